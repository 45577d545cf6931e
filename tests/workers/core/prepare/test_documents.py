import json
from datetime import UTC, datetime
from typing import get_args
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.models.scorer import LABELS
from douse.schemas.comment import COMMENT_FIELDS, BadMessage, Comment
from douse.schemas.settings import LabelPoints
from douse.schemas.verdict import Label
from douse.schemas.wire import encode, parse_json
from douse.workers.core.prepare.documents import Preparer, _warn_once, prepare_decision

NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)
any_text = st.text(st.characters(exclude_categories=()))
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


def decode_comment(payload, paths):
    return Preparer(paths).comment(parse_json(payload))


def decode(paths=None, **fields):
    return decode_comment(json.dumps({"id": "c", "text": "t"} | fields).encode(), paths or {})


def decide(**fields):
    message = {"decision": "pardon", "id": "c", "author_id": "u"} | fields
    return prepare_decision(parse_json(json.dumps(message).encode()))


def test_the_packages_agree_on_the_labels():
    assert get_args(Label) == LABELS == tuple(LabelPoints.model_fields)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-05-01T12:00:00Z",
        "2026-05-01T14:00:00+02:00",
        "2026-05-01 12:00:00",
        1777636800,
        1777636800.0,
        1777636800000,
        "1777636800",
        1777636800_000000,
        1777636800_000000000,
        "2026-05-01 12:00:00 UTC",
        "Fri, 01 May 2026 12:00:00 GMT",
    ],
)
def test_times(spelling):
    assert encode(decode(created_at=spelling).created_at) == b'"2026-05-01T12:00:00Z"'


@pytest.mark.parametrize("unset", [0, "", "0001-01-01T00:00:00Z", "soon", [], True, 1e300])
def test_a_time_that_is_no_time_is_absent(unset):
    assert decode(created_at=unset).created_at is None


@pytest.mark.parametrize("name", ["id", "author_id", "community"])
@pytest.mark.parametrize("number", [0, 2**53 + 1, -(2**63) - 1, 2**64 + 1, 2**200 + 1])
@pytest.mark.parametrize("text", ["t", "\ud83d"])
def test_integer_ids_of_any_size(name, number, text):
    assert getattr(decode(text=text, **{name: number}), name) == str(number)
    assert getattr(decode({name: "a.b"}, text=text, a={"b": number}), name) == str(number)
    assert getattr(decide(text=text, **{name: number}), name) == str(number)


@pytest.mark.parametrize("paths", [None, {"id": "id"}])
@pytest.mark.parametrize("number", [float(2**53 + 1), -1.2345678901234568e18, 1e22, float("inf")])
def test_a_float_that_several_ids_share_is_no_id(paths, number):
    comment = decode(paths, author_id=number, community=number)
    assert (comment.id, comment.author_id, comment.community) == ("c", None, None)
    with pytest.raises(BadMessage, match="bad id: it was rounded"):
        decode(paths, id=number)
    for name in ("id", "author_id", "community"):
        with pytest.raises(BadMessage, match=f"bad {name}: it was rounded"):
            decide(**{name: number})


@pytest.mark.parametrize("paths", [None, {"id": "id"}])
def test_ids_from_a_column_of_floats(paths):
    comment = decode(paths, id=2.0**53 - 1, author_id=7.0, community=float("nan"))
    assert (comment.id, comment.author_id, comment.community) == (str(2**53 - 1), "7", None)
    with pytest.raises(BadMessage, match="missing id"):
        decode(paths, id=float("nan"))
    assert decode(paths, author_id=float("nan")).author_id is None
    assert decode(paths, author_id="NaN").author_id == "NaN"
    assert decide(author_id=7.0).author_id == "7"


class NotAvailable:
    """Behaves as `pandas.NA` does."""

    __eq__ = __ne__ = lambda self, _: self

    def __bool__(self):
        raise TypeError("boolean value of NA is ambiguous")


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (UUID(int=7), "00000000-0000-0000-0000-000000000007"),
        (np.int64(2**53 + 1), str(2**53 + 1)),
        (np.uint8(0), "0"),
    ],
)
def test_ids_from_an_orm_or_a_data_frame(given, read):
    ids = dict.fromkeys(["id", "author_id", "community"], given)
    comment = Preparer().comment(ids | {"text": "", "author_tags": np.array([given, given])})
    decision = prepare_decision(ids | {"decision": "pardon"})
    assert {getattr(message, name) for message in (comment, decision) for name in ids} == {read}
    assert comment.author_tags == (read, read)


@pytest.mark.parametrize("null", [np.nan, np.datetime64("NaT"), NotAvailable()], ids=range(3))
def test_a_data_frames_nulls_are_absent(null):
    fields = dict.fromkeys([*COMMENT_FIELDS, "decided_at"], null) | {"id": 1, "text": ""}
    assert Preparer(strict=True).comment(fields) == Comment("1", "")
    assert prepare_decision(fields | {"decision": "pardon"}).author_id is None


def test_an_empty_author_is_nobody():
    assert decode(author_id="").author_id is None


def test_half_an_emoji_a_raw_nul_and_a_byte_order_mark():
    payload = b'\xef\xbb\xbf{"id": 1, "text": "a\x00 \\ud83d \\ud83d\\ude00"}'
    assert decode_comment(payload, {}).text == "a\x00 \ufffd 😀"


@given(any_json, st.booleans(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32-be"]))
def test_json_reads_as_in_the_standard_library(value, escaped, encoding):
    payload = json.dumps([value], ensure_ascii=escaped).encode(encoding, "surrogatepass")
    assert repr(parse_json(payload)) == repr(json.loads(payload))


def test_a_decision_reads_ids_as_its_comment_does():
    fields = {"id": 7, "author_id": "\ud83d", "community": ""}
    decision, comment = prepare_decision(fields | {"decision": "pardon"}), decode(**fields)
    assert [getattr(decision, name) for name in fields] == [getattr(comment, n) for n in fields]


def test_a_field_that_changes_nothing_does_not_cost_a_decision():
    own = {"id": 7, "label": "spam", "moderator": {"name": "ann"}}
    pardon = prepare_decision(own | {"decision": "pardon"})
    assert (pardon.id, pardon.label, pardon.moderator) == ("7", None, None)
    assert prepare_decision(own | {"decision": "uphold", "label": "threat"}).label == "threat"
    with pytest.raises(BadMessage, match="bad label"):
        prepare_decision(own | {"decision": "uphold"})


def test_a_path_may_be_dotted_or_a_key_with_dots():
    assert decode({"text": "a.b"}, a={"b": "deep"}).text == "deep"
    assert decode({"text": "a.b"}, **{"a.b": "flat"}).text == "flat"
    with pytest.raises(BadMessage, match="missing text"):
        decode({"text": "a.b"}, a=None)


@given(any_text, st.fixed_dictionaries({}, optional=dict.fromkeys(COMMENT_FIELDS, any_json)))
def test_with_an_id_and_a_text_nothing_else_can_refuse_a_comment(text, fields):
    fields |= {"id": 1, "text": text}
    comment = decode(**fields)
    assert comment == decode({"id": "id"}, **fields)
    assert encode(comment)


@given(st.binary() | any_json.map(lambda value: json.dumps({"id": value, "text": value}).encode()))
def test_any_bytes_give_a_comment_or_a_cause(payload):
    try:
        assert decode_comment(payload, {}).id
    except BadMessage as error:
        assert str(error).encode()


def test_a_field_that_is_left_out_is_named_once(caplog):
    _warn_once.cache_clear()
    for _ in range(2):
        assert decode_comment(b'{"id": 1, "text": "a", "author_id": 1e18}', {}).author_id is None
    (message,) = caplog.messages
    assert "bad author_id: it was rounded" in message
