import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.schemas.comment import BadMessage, Comment
from douse.workers.core.prepare.debezium import PLACEHOLDER, BadUpdate
from douse.workers.core.prepare.documents import Preparer
from douse.workers.core.prepare.skips import Skip, final_deletes
from support.changes import (
    COLUMNS,
    NOW,
    YEAR_AGO,
    event,
    flattened,
    key_only,
    mongo_event,
    row,
    wrapped,
)

OID = "65a1b2c3d4e5f60718293a4b"
DOCUMENT = {
    "_id": {"$oid": OID},
    "body": "fine",
    "user_id": {"$numberLong": "7"},
    "forum": "news",
    "created_at": {"$date": YEAR_AGO * 1000},
}


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def prepare(document, key=None, **paths):
    return Preparer(COLUMNS | paths).prepare(document, NOW, lambda: key)


def old_comment(text="fine", id="1", edited=None):
    return Comment(id, text, "7", "news", at(YEAR_AGO), edited and at(edited))


@pytest.fixture(params=["bare", "wrapped", "wrapped, by path", "bare, by path"])
def read(request):
    prefix = {"wrapped, by path": "payload.after.", "bare, by path": "after."}.get(request.param)
    columns = {name: name for name in ("id", "created_at", "updated_at")} | COLUMNS
    paths = {name: prefix + column for name, column in columns.items()} if prefix else {}
    wrap = wrapped if "wrapped" in request.param else dict
    return lambda document, key=None: prepare(wrap(document), key and wrap(key), **paths)


@pytest.mark.parametrize("op", "cru")
def test_a_text_of_unknown_age_is_as_old_as_its_row(read, op):
    assert read(event(op, None, row(updated=NOW))) == old_comment()


def test_an_edit_is_as_of_its_update(read):
    edit = event("u", row(), row(body="new", updated=NOW - 9), at=NOW - 8)
    assert read(edit) == old_comment("new", edited=NOW - 9)
    assert read(event("u", row(body=None), row(updated=NOW))) == old_comment(edited=NOW)
    updated_at_stays = event("u", row(), row(body="new"), at=NOW - 8)
    assert read(updated_at_stays) == old_comment("new", edited=NOW - 8)


def test_a_before_with_only_key_columns_proves_no_edit(read):
    assert read(event("u", key_only(1), row(updated=NOW))) == old_comment()


def test_a_column_that_only_edits_move_is_believed():
    snapshot = event("r", None, row(edited_at=NOW - 5))
    assert prepare(snapshot, updated_at="edited_at") == old_comment(edited=NOW - 5)
    assert prepare(event("r", None, row(edited_at=None)), updated_at="edited_at") == old_comment()


@pytest.mark.parametrize("created_at", [None, 0, 9223372036825200000])
def test_an_old_row_with_no_date_is_not_held_against_its_author(created_at):
    undated = row(created_at=created_at, updated_at=None)
    assert [prepare(event(op, None, undated)).author_id for op in "ruc"] == [None, None, "7"]
    assert prepare(event("u", undated, undated | {"body": "new"})).author_id == "7"


def test_a_new_row_with_no_date_is_as_of_its_commit():
    created = event("c", None, {"id": 1, "body": "fine"}, at=NOW - 60)
    assert prepare(created).created_at == at(NOW - 60)


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (event("d", row()), Skip("deleted", "1", "news")),
        (event("d", key_only(1)), Skip("deleted", "1")),
        (event("d", key_only(1, forum=0)), Skip("deleted", "1")),
        (event("d", row(id=1e300)), Skip("deleted")),
        (event("d", "{broken"), Skip("deleted")),
        (event("d"), Skip("deleted")),
        (event("u", row(), row(body=None)), Skip("deleted", "1", "news")),
        (event("u", None, row(body=None)), Skip("deleted", "1", "news")),
        (event("r", None, row(body=None)), Skip("no_text")),
        (event("u", row(), row(updated=NOW, likes=1)), Skip("unchanged")),
        (event("u", None, row(body=PLACEHOLDER)), Skip("placeholder")),
        (event("c", None, row(body=PLACEHOLDER)), Skip("placeholder")),
        (event("t"), Skip("no_row")),
        ({"op": "m", "source": {}, "message": {"content": "aGk="}}, Skip("no_row")),
    ],
)
def test_skips(read, document, expected):
    assert read(document) == expected


def test_only_the_key_tells_a_community_from_its_columns_default(read):
    delete = event("d", key_only(1, forum="general"))
    assert read(delete, {"id": 1}) == Skip("deleted", "1")
    assert read(delete, {"id": 1, "forum": "general"}) == Skip("deleted", "1", "general")


@pytest.mark.parametrize("fields", [["__op"], ["__deleted"], ["__op", "__deleted"]])
def test_flattened_rows(read, fields):
    assert read(flattened(event("d", row()), fields)) == Skip("deleted", "1", "news")
    assert read(flattened(event("u", None, row(updated=NOW)), fields)) == old_comment()
    assert read(flattened(event("u", None, row(body=PLACEHOLDER)), fields)) == Skip("placeholder")


def test_flattened_rows_with_no_added_fields():
    assert prepare(row(body=PLACEHOLDER)) == Skip("placeholder")
    assert prepare(wrapped(row(updated=NOW))) == old_comment()
    assert prepare(wrapped(row()), id="payload.id", text="payload.body") == old_comment()
    assert prepare(wrapped(None)) == Skip("no_row")


@pytest.mark.parametrize("path", ["source.db", "payload.source.db"])
def test_a_field_may_come_from_the_events_source(path):
    assert prepare(wrapped(event("c", None, row())), community=path).community == "site"
    assert prepare(event("d", key_only(1)), {"id": 1}, community=path).community == "site"


def test_mongodb():
    edited = DOCUMENT | {"body": "new"}
    assert prepare(mongo_event("c", DOCUMENT)) == old_comment(id=OID)
    assert prepare(mongo_event("u", DOCUMENT), id="_id") == old_comment(id=OID)
    assert prepare(mongo_event("u", DOCUMENT, {"likes": 1, "bod": 1})) == Skip("unchanged")
    assert prepare(mongo_event("u", DOCUMENT, before=DOCUMENT)) == Skip("unchanged")
    assert prepare(mongo_event("u", edited, {"body": "new"})) == old_comment("new", OID, NOW)
    without_text = {"_id": {"$oid": OID}}
    assert prepare(mongo_event("u", without_text, removed=["body"])) == Skip("deleted", OID)


@pytest.mark.parametrize(
    ("spelling", "id"),
    [
        ({"$oid": OID}, OID),
        ({"$numberLong": "1004"}, "1004"),
        (1004, "1004"),
        ("abc", "abc"),
        (
            {"$binary": "ASNFZ4mrTe+BI0VniavN7w==", "$type": "04"},
            "01234567-89ab-4def-8123-456789abcdef",
        ),
    ],
)
def test_mongodb_names_a_document_in_the_records_key(spelling, id):
    key = {"id": json.dumps(spelling)}
    assert prepare(mongo_event("c", DOCUMENT | {"_id": spelling})).id == id
    assert prepare(mongo_event("d"), key) == Skip("deleted", id)
    only_the_change = prepare(mongo_event("u", None, {"body": "new"}), key)
    assert (only_the_change.id, only_the_change.text) == (id, "new")


@pytest.mark.parametrize(
    "date", [{"$numberLong": str(YEAR_AGO * 1000)}, at(YEAR_AGO).isoformat()], ids=["number", "ISO"]
)
def test_mongodb_dates(date):
    created = mongo_event("r", DOCUMENT | {"created_at": {"$date": date}})
    assert prepare(created) == old_comment(id=OID)


@pytest.mark.parametrize(
    "extra",
    [
        {"op": True},
        {"op": "d"},
        {"op": "d", "source": {"app": "web"}, "before": {"id": 2}, "after": None},
        {"op": "u", "after": {"id": 2, "body": "other"}},
        {"payload": event("d", row())},
        wrapped(row(id=2)),
        {"__op": "moved", "__deleted": "no"},
    ],
)
def test_an_ordinary_comment_may_have_an_events_field_names(extra):
    assert prepare(row(updated=NOW) | extra) == old_comment(edited=NOW)


def test_a_payload_that_is_no_event_is_read_by_its_paths():
    document = {"payload": {"op": "d", "id": 1, "body": "fine"}}
    assert prepare(document, id="payload.id", text="payload.body").text == "fine"


def test_a_wrong_mapping_is_refused_without_the_text_that_was_replaced():
    with pytest.raises(BadMessage, match="missing text"):
        prepare(event("c", None, row()), text="content")
    with pytest.raises(BadUpdate, match="missing text") as refusal:
        prepare(wrapped(event("u", row(body="secret"), row(body="gone"))), text="content")
    assert "secret" not in str(refusal.value.event)
    assert prepare(refusal.value.event) == old_comment("gone")


def test_a_delete_is_final_unless_its_comment_comes_again():
    here, anywhere = Skip("deleted", "1", "news"), Skip("deleted", "1")
    assert final_deletes([old_comment(), here, here, Skip("deleted")]) == [("news", "1")]
    assert final_deletes([here, anywhere, old_comment()]) == []
    assert final_deletes([here, Comment("1", "", community="sport")]) == [("news", "1")]


NAMES = ["id", "_id", "body", "forum", "created_at", "updated_at", "$date", "$binary", "$type"]
NAMES += ["updatedFields", "removedFields", "ts_ms", "payload", "schema"]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a", "{", "04"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=6,
)
parts = dict.fromkeys(["after", "source", "updateDescription"], values | values.map(json.dumps))


@given(st.sampled_from("crudtm"), values, st.fixed_dictionaries({}, optional=parts), values)
def test_any_event_gives_a_comment_a_skip_or_a_cause(op, before, rest, key):
    try:
        prepared = prepare({"op": op, "before": before, **rest}, key)
    except BadMessage:
        assert op != "d"
    else:
        assert op != "d" or prepared.reason == "deleted"
