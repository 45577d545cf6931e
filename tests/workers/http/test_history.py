import json
import signal
from collections import defaultdict
from types import SimpleNamespace
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.workers.core.history import retries
from douse.workers.http.v1.author_records import _calls, _Job
from support.door import SERVE, Door
from support.tools import wait_for

CHECK, RECORD, DECIDE = "/v1/moderate", "/v1/moderate?record=true", "/v1/decisions"
ANALYZE = {"comment": {"text": "idiot"}, "requestedAttributes": {"TOXICITY": {}}}


def threat(id, author):
    """Earns 4 points, which is a warning."""
    return {"id": id, "text": "I will hurt you", "author_id": author}


def standing(door, author):
    answer = door.post(CHECK, {"id": "draft", "text": "hello", "author_id": author})
    return answer.body["verdicts"][0]["author"]


@pytest.fixture(scope="module")
def door(tmp_path_factory, redis_url):
    variables = {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid4().hex}
    with Door(tmp_path_factory.mktemp("door"), **variables) as door:
        yield door


def test_a_draft_punishes_nobody(door):
    answer = door.post(CHECK, threat("c", "drafter")).body
    assert (answer["verdicts"][0]["action"], answer["escalations"]) == ("block", [])
    assert standing(door, "drafter") == {"points": 0, "level": "none"}


def test_a_repeated_request_counts_once_and_returns_its_escalation_again(door):
    first, second = (door.post(RECORD, threat("c", "repeater")).body for _ in range(2))
    assert first["recorded"]
    assert [e["new_level"] for e in first["escalations"]] == ["warn"]
    assert second["escalations"] == first["escalations"]
    assert standing(door, "repeater") == {"points": 4, "level": "warn"}


@pytest.mark.parametrize("when", [None, "2026-01-01T00:00:00Z", "2999-01-01T00:00:00Z"])
def test_a_repeated_decision_returns_its_escalation_again(door, when):
    author = uuid4().hex
    door.post(RECORD, threat("c", author) | {"created_at": "2025-12-31T00:00:00Z"})
    pardon = {"decision": "pardon", "id": "c", "author_id": author, "decided_at": when}
    first, second = (door.post(DECIDE, pardon).body["escalations"] for _ in range(2))
    assert [e["new_level"] for e in first] == ["none"]
    assert second == first


def test_a_moderator_corrects_a_miss_and_undoes_it(door):
    miss = {"decision": "uphold", "id": "c", "author_id": "sly", "moderator": "m1"}
    assert door.post(DECIDE, miss | {"label": "rude"}).status == 400
    assert door.post(DECIDE, miss | {"label": "threat", "author_id": None}).status == 200
    answers = [door.post(DECIDE, miss | {"label": "threat"}).body for _ in range(2)]
    assert answers[0] == answers[1] and standing(door, "sly")["points"] == 4
    [fall] = door.post(DECIDE, miss | {"decision": "undo"}).body["escalations"]
    assert (fall["cause"], fall["points"]) == ("undo", 0)


def test_of_undated_decisions_the_last_holds(door):
    def points_after(*words):
        door.post(DECIDE, [{"decision": word, "id": "c", "author_id": "torn"} for word in words])
        return standing(door, "torn")["points"]

    door.post(RECORD, threat("c", "torn"))
    assert [points_after(word) for word in ("pardon", "uphold", "pardon")] == [0, 4, 0]
    assert [points_after("pardon", "uphold") for _ in range(2)] == [4, 4]
    assert points_after("pardon", "uphold", "pardon") == 0
    door.post(RECORD, threat("c", "torn") | {"text": "I will hurt you more"})
    assert standing(door, "torn")["points"] == 4
    assert points_after("pardon") == 0


@pytest.mark.parametrize(("count", "days_apart"), [(300, 0), (3, 100)])
def test_a_repeated_list_returns_escalations_that_pruning_would_erase(door, count, days_apart):
    author = uuid4().hex
    comments = [
        threat(n, author) | {"created_at": 1_700_000_000 + n + n * days_apart * 86400}
        for n in range(count)
    ]
    first = door.post(RECORD, comments).body["escalations"]
    assert len(first) == 3
    for _ in range(2):
        standing(door, author)
        assert door.post(RECORD, comments).body["escalations"] == first


def test_pruning_waits_only_for_the_escalated_and_not_for_ever(monkeypatch):
    held = []

    def unpruned():
        return sum(not call.committed for call in held)

    delay = retries.RetryWindow(SimpleNamespace(defer_pruning=held.append))
    delay.after_call({"flooder"}, {"flooder"})
    delay.after_call({"other"}, set())
    assert unpruned() == 1
    for _ in range(499):
        delay.after_call({"flooder"}, set())
    assert unpruned() == 500
    for _ in range(2000):
        delay.after_call({"flooder"}, set())
    assert held[0].committed and unpruned() == 500
    monkeypatch.setattr(retries, "time", SimpleNamespace(monotonic=lambda: float("inf")))
    assert unpruned() == 0


def test_a_client_that_stops_waiting_loses_no_strike(door):
    body = json.dumps(threat("c", "impatient"))
    door.hold()
    with door.connect() as connection:
        head = f"POST {RECORD} HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        door.settle()
    door.settle()
    door.release()
    wait_for(lambda: standing(door, "impatient")["points"] == 4, "the strike", 30)


def test_a_held_authors_draft_goes_to_review_until_a_pardon(door):
    def action():
        draft = {"id": "draft", "text": "hello", "author_id": "held"}
        return door.post(CHECK, draft).body["verdicts"][0]["action"]

    door.post(RECORD, [threat("a", "held"), threat("b", "held")])
    assert action() == "review"
    pardon = {"decision": "pardon", "id": "a", "author_id": "held"}
    [fall] = door.post(DECIDE, pardon).body["escalations"]
    assert (fall["old_level"], fall["new_level"], fall["cause"]) == ("hold", "warn", "pardon")
    assert action() == "allow"


def test_a_list_with_a_bad_item_records_nothing(door):
    assert door.post(RECORD, [threat("a", "partial"), {"id": "b"}]).status == 400
    assert standing(door, "partial")["points"] == 0
    answer = door.post(DECIDE, {"decision": "forgive", "id": "a", "author_id": "u"})
    assert (answer.status, answer.body["error"]["message"][:12]) == (400, "bad decision")


def test_requests_in_one_batch_each_get_their_own_escalations(door):
    door.hold()
    draft = door.send(CHECK, threat("c", "bystander"))
    others = [door.send(RECORD, threat("c", f"other{n}")) for n in range(5)]
    same = {id: door.send(RECORD, threat(id, "same")) for id in "ab"}
    door.settle()
    door.release()
    assert draft().body["escalations"] == []
    for n, answer in enumerate(others):
        assert [e["author_id"] for e in answer().body["escalations"]] == [f"other{n}"]
    levels = set()
    for id, answer in same.items():
        [escalation] = answer().body["escalations"]
        assert id in [comment["id"] for comment in escalation["comments"]]
        levels.add(escalation["new_level"])
    assert levels == {"warn", "hold"}
    assert standing(door, "bystander")["points"] == 0


@given(st.lists(st.tuples(st.sampled_from(["record", "decide"]), st.sets(st.sampled_from("abc")))))
def test_shared_calls_keep_each_authors_changes_apart_and_in_order(drawn):
    jobs = [_Job(kind, [], authors) for kind, authors in drawn]
    calls = _calls(jobs)
    assert sorted(index for call in calls for index in call) == list(range(len(jobs)))
    seen = defaultdict(list)
    for call in calls:
        authors = [author for index in call for author in jobs[index].changes]
        assert len(authors) == len(set(authors))
        assert len({jobs[index].kind for index in call}) == 1
        for index in call:
            for author in jobs[index].changes:
                seen[author].append(index)
    assert all(indices == sorted(indices) for indices in seen.values())


def test_a_frozen_redis_holds_up_only_the_requests_that_need_it(open_door, own_redis):
    redis = own_redis.process
    door = open_door(DOUSE_REDIS__URL=own_redis.url, DOUSE_REDIS__TIMEOUT="10s")
    redis.send_signal(signal.SIGSTOP)
    waiting = door.send(RECORD, threat("c", "u"))
    door.settle()
    assert door.post("/v1alpha1/comments:analyze", ANALYZE).status == 200
    assert door.post(CHECK, {"id": 1, "text": "no author"}).status == 200
    assert door.get("/readyz").status == 200
    assert door.metric("douse_http_requests_total", status="503") == 0
    assert waiting().status == 503
    redis.send_signal(signal.SIGCONT)
    assert door.post(RECORD, threat("c", "u")).body["verdicts"][0]["author"]["points"] == 4


def test_optional_redis_lets_verdicts_flow_but_loses_no_decision(open_door, tmp_path):
    door = open_door(DOUSE_REDIS__URL=f"unix://{tmp_path}/no", DOUSE_REDIS__OPTIONAL="true")
    answer = door.post(RECORD, threat("c", "u")).body
    assert (answer["verdicts"][0]["degraded"], answer["recorded"]) == (["history"], False)
    pardon = {"decision": "pardon", "id": "c", "author_id": "u"}
    assert door.post(DECIDE, pardon).status == 503


def test_a_wrong_redis_address_stops_start_up(tmp_path):
    door = Door(tmp_path, SERVE, DOUSE_REDIS__URL=f"unix://{tmp_path}/no")
    assert door.process.wait(60) == 2
    [line] = door.log.splitlines()
    assert "DOUSE_REDIS__URL" in line


def test_a_comment_that_later_comes_through_kafka_counts_once(open_door, deployment):
    rules = {"DOUSE_MODEL": "linear", "DOUSE_BLOCK__THREAT": "0"}
    door = open_door(SERVE, **deployment.env, **rules)
    [first] = door.post(RECORD, threat("c", "u")).body["verdicts"]
    deployment.produce([threat("c", "u"), threat("d", "u")])
    deployment.start_worker(**rules)
    points = {
        verdict["id"]: verdict["author"]["points"] for verdict in deployment.read("results", 2)
    }
    assert points["c"] == first["author"]["points"] > 0
    assert standing(door, "u")["points"] == points["d"] == 2 * points["c"]
