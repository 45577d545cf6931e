import copy
import json
from datetime import timedelta
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from douse.schemas.comment import Comment
from douse.schemas.settings import Escalating
from douse.schemas.wire import encode
from douse.workers.core.findings import Assessment
from douse.workers.core.history.escalator import Escalator
from douse.workers.core.history.store import LocalStore
from douse.workers.offline.replay import ledger
from douse.workers.offline.replay.scratch import scratch_database
from support.replays import START
from support.scripted import comment, scripted_moderator

posts = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from(["news", None]),
    st.sampled_from(["allow", "review", "block", "block"]),
    st.sampled_from(["toxic", "threat"]),
    st.integers(0, 100),
)
rules = st.builds(
    Escalating,
    scope=st.sampled_from(["platform", "community"]),
    review_weight=st.sampled_from([0, 0.5]),
)


def verdict(number, author, community, action, label, day):
    reason = {"rule": f"{action}.{label}", "value": 0.95, "threshold": 0.9}
    return {
        "id": f"c{number}",
        "author_id": author,
        "community": community,
        "created_at": START + timedelta(days=day),
        "action": action,
        "reasons": [] if action == "allow" else [reason],
        "text_digest": "0" * 16,
        "model": "words",
    }


def through_ledger(verdicts, escalating):
    with scratch_database() as database:
        book = ledger.Ledger(database, escalating, START + timedelta(days=365))
        for number, v in enumerate(verdicts):
            names = (v["author_id"], v["community"], v["id"], v["text_digest"])
            reasons = ledger.pack_reasons(v["reasons"])
            book.add(number, [(0, *names, v["created_at"].timestamp(), v["action"], reasons)])
        book.settle()
        for v in verdicts:
            v["author"] = {"points": 0, "level": "none"}
        for change in book.changes():
            verdicts[change.number] |= json.loads(change.fields)
        return [json.loads(message) for _, message in book.escalations()]


@settings(max_examples=150)
@given(st.lists(posts, max_size=60), rules, st.sampled_from([1, 4, 2000]))
def test_any_order_reads_as_the_live_worker_would_in_time_order(posts, escalating, batch):
    replayed = [verdict(number, *post) for number, post in enumerate(posts)]
    live = copy.deepcopy(replayed)
    escalator = Escalator(LocalStore(), escalating)
    in_time = sorted(live, key=lambda v: v["created_at"])
    expected = []
    for v in in_time:
        written = Comment(v["id"], "", v["author_id"], v["community"], v["created_at"])
        one = Assessment(written, v["text_digest"], "", {}, [*map(ledger._finding, v["reasons"])])
        expected += [json.loads(encode(event)) for event in escalator.apply([one])]
        v |= {key: one.as_verdict()[key] for key in ("action", "reasons", "author")}
    with patch.object(ledger, "_BATCH", batch):
        escalations = through_ledger(replayed, escalating)
    assert replayed == live
    assert {e["id"]: e for e in escalations} == {e["id"]: e for e in expected}
    assert [e["at"] for e in escalations] == [e["at"] for e in expected]


def test_a_change_replaces_its_three_fields_and_no_other():
    trap = '"action":,"text_digest":'
    moderator = scripted_moderator(DOUSE_OUTPUT__TEXT="true")
    [scored] = moderator.moderate([comment(trap, trap, trap, START, updated_at=START)]).verdicts
    fields = {
        "action": "review",
        "reasons": [{"rule": "author.hold", "value": 8.0, "threshold": 6.0}],
        "author": {"points": 8.0, "level": "hold"},
    }
    change = ledger.Change(0, "allow", "review", "hold", encode(fields))
    assert change.applied_to(encode(scored)) == encode(scored | fields)


def test_a_row_that_is_in_the_dump_twice_escalates_once():
    twice = [verdict(0, "a", None, "block", "threat", 0) for _ in range(2)]
    with patch.object(ledger, "_BATCH", 1):
        [escalation] = through_ledger(twice, Escalating())
    assert escalation["new_level"] == "warn"
    assert [v["author"]["points"] for v in twice] == [4, 4]
