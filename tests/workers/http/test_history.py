import signal
from collections import defaultdict
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.workers.http.records import _calls, _Job
from support.door import SERVE, Door

CHECK, RECORD = "/v1/moderate", "/v1/moderate?record=true"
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


def test_a_held_authors_draft_goes_to_review_until_a_pardon(door):
    def action():
        draft = {"id": "draft", "text": "hello", "author_id": "held"}
        return door.post(CHECK, draft).body["verdicts"][0]["action"]

    door.post(RECORD, [threat("a", "held"), threat("b", "held")])
    assert action() == "review"
    pardon = {"decision": "pardon", "id": "a", "author_id": "held"}
    [fall] = door.post("/v1/decisions", pardon).body["escalations"]
    assert (fall["old_level"], fall["new_level"], fall["cause"]) == ("hold", "warn", "pardon")
    assert action() == "allow"


def test_a_list_with_a_bad_item_records_nothing(door):
    assert door.post(RECORD, [threat("a", "partial"), {"id": "b"}]).status == 400
    assert standing(door, "partial")["points"] == 0
    answer = door.post("/v1/decisions", {"decision": "forgive", "id": "a", "author_id": "u"})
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
    door = open_door(DOUSE_REDIS__URL=own_redis.url, DOUSE_REDIS__TIMEOUT="2s")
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
    assert door.post("/v1/decisions", pardon).status == 503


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
