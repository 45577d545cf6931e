import json
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.door import Door

TEXT = st.text(st.sampled_from("a <&.\x00é😀\ud83d"), max_size=6)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
PERSPECTIVE = {"comment": {"text": "idiot"}, "languages": ["en"], "clientToken": "t"}
VALID = {
    "/v1/moderate?record=true": {
        "id": "c",
        "text": "idiot",
        "author_id": "u",
        "community": "news",
        "created_at": 1_700_000_000,
        "updated_at": 1_700_000_001,
    },
    "/v1/decisions": {
        "decision": "uphold",
        "id": "c",
        "author_id": "u",
        "community": "news",
        "decided_at": 1_700_000_000,
    },
    "/v1alpha1/comments:analyze": {
        **PERSPECTIVE,
        "requestedAttributes": {"TOXICITY": {"scoreThreshold": 0.5}},
        "spanAnnotations": True,
    },
    "/v1alpha1/comments:suggestscore": {
        **PERSPECTIVE,
        "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}},
        "communityId": "news",
    },
}


@st.composite
def with_one_value_changed(draw, document):
    if not isinstance(document, dict) or draw(st.integers(0, 5)) == 5:
        return draw(TEXT | ANYTHING)
    key = draw(st.sampled_from(list(document)))
    return {**document, key: draw(with_one_value_changed(document[key]))}


@pytest.fixture(scope="module")
def door(tmp_path_factory, redis_url):
    variables = {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid4().hex}
    variables |= {"DOUSE_HTTP__FEEDBACK_FILE": "feedback.jsonl", "DOUSE_HTML": "true"}
    with Door(tmp_path_factory.mktemp("door"), **variables) as door:
        yield door


@pytest.mark.parametrize("path", VALID)
@given(data=st.data())
def test_any_value_in_any_field_is_answered_or_refused(door, path, data):
    document = data.draw(with_one_value_changed(VALID[path]))
    assert door.post(path, json.dumps(document)).status in (200, 400), door.log
