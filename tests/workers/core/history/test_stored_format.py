"""released_records.json has the keys that commit 566477f wrote, and what it exported from them."""

import json
import uuid
from pathlib import Path

import pytest

from douse.schemas.errors import UserError
from douse.schemas.wire import encode
from douse.workers.core.history.export import export_record
from support.history import BORDERLINE, DAY, THREAT, Platform, redis_store
from support.scripted import comment

RELEASED = json.loads(Path(__file__).with_name("released_records.json").read_bytes())
ANN = next(iter(RELEASED["keys"]))
WRITTEN_AT = 1777636800


@pytest.fixture
def released(redis_url):
    namespace = uuid.uuid4().hex
    platform = Platform(redis_store(redis_url, namespace))
    platform.key = lambda key: key.replace("::", f":{namespace}:")
    for key, fields in RELEASED["keys"].items():
        platform.store.client.hset(platform.key(key), mapping=fields)
    return platform


def exported(platform):
    settings, records = platform.moderator.settings.escalation, platform.store.records()
    records = sorted(records, key=lambda record: record[0])
    return json.loads(encode([export_record(*one, settings, RELEASED["at"]) for one in records]))


def without_new_fields(new, old):
    if isinstance(old, dict):
        return {name: without_new_fields(new[name], old[name]) for name in old}
    if isinstance(old, list):
        return [without_new_fields(*pair) for pair in zip(new, old, strict=True)]
    return new


def test_released_records_open_whole(released):
    assert without_new_fields(exported(released), RELEASED["exported"]) == RELEASED["exported"]


def test_what_a_release_stored_pruned_or_erased_is_not_added_again(released):
    before = exported(released)
    verdicts = released.send(
        comment("upheld", BORDERLINE, at=WRITTEN_AT + 60),
        comment("pruned", THREAT, at=WRITTEN_AT - 90 * DAY),
        comment("x", THREAT, "bob", at=WRITTEN_AT),
    )
    assert [verdict["author"]["points"] for verdict in verdicts] == [6, 0, 0]
    decision = {"decision": "uphold", "id": "upheld", "author_id": "ann"}
    released.moderator.decide([decision | {"decided_at": WRITTEN_AT + 2 * DAY}])
    assert exported(released) == before


def test_evidence_for_an_unknown_label_is_kept_and_earns_nothing(released):
    strike = {"comment": ["", "spam"], "digest": "0" * 16, "time": WRITTEN_AT, "edited": False}
    strike |= {"model": "default@00000000", "evidence": [["block", "links", 5, 3]]}
    fields = {"last": 10, "e:" + "0" * 24: f"10 {json.dumps(strike)}"}
    released.store.client.hset(released.key(ANN), mapping=fields)
    released.moderator.decide([{"decision": "uphold", "id": "spam", "author_id": "ann"}])
    assert released.send(comment("c", at=RELEASED["at"]))[0]["author"]["points"] == 6
    [spam] = [strike for strike in exported(released)[0]["strikes"] if strike["id"] == "spam"]
    assert (spam["evidence"][0]["label"], spam["points"]) == ("links", 0)


def test_a_record_in_a_newer_format_is_left_alone(released):
    client, key = released.store.client, released.key(ANN)
    client.hset(key, "format", "2")
    before = client.hgetall(key)
    with pytest.raises(UserError, match="newer douse"):
        released.send(comment("c2", THREAT))
    assert client.hgetall(key) == before
