import json
from datetime import timedelta
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from douse.schemas.comment import Comment
from douse.schemas.settings import Escalating, Settings
from douse.schemas.wire import encode
from douse.workers.core.findings import Assessment, Finding
from douse.workers.core.history.escalator import Escalator
from douse.workers.core.history.record import CLEAN
from douse.workers.core.history.store import LocalStore
from douse.workers.offline.replay import timeline
from douse.workers.offline.replay.scratch import scratch_database
from support.replays import START

posts = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from(["news", None]),
    st.sampled_from(["allow", "review", "block", "block"]),
    st.sampled_from(["toxic", "threat"]),
    st.integers(0, 100),
    st.sampled_from([None, None, 5.0]),
)
rules = st.builds(
    Escalating,
    scope=st.sampled_from(["platform", "community"]),
    review_weight=st.sampled_from([0, 0.5]),
)


def assessment(number, author, community, action, label, day, points=None):
    comment = Comment(f"c{number}", "", author, community, START + timedelta(days=day))
    found = [] if action == "allow" else [Finding(action, label, action, 0.95, 0.9, label, points)]
    return Assessment(comment, "0" * 16, "words", {}, found)


def through_timeline(assessments, escalating):
    with scratch_database() as database:
        arrival = START + timedelta(days=365)
        line = timeline.Timeline(database, Settings(escalation=escalating), arrival)
        line.add(assessments[:7])
        line.add(assessments[7:])
        line.judge()
        for number, one in enumerate(assessments):
            [amendment] = line.amendments(number, number + 1).values() or [None]
            one.findings, one.standing = amendment[:2] if amendment else (one.findings, CLEAN)
        return [json.loads(message) for _, message in line.escalations()]


@settings(max_examples=150)
@given(st.lists(posts, max_size=60), rules, st.sampled_from([1, 4, 2000]))
def test_any_order_reads_as_the_live_worker_would_in_time_order(posts, escalating, batch):
    live, replayed = ([assessment(n, *post) for n, post in enumerate(posts)] for _ in range(2))
    escalator = Escalator(LocalStore(), escalating)
    in_time = sorted(live, key=lambda one: one.written_at)
    expected = [json.loads(encode(event)) for one in in_time for event in escalator.apply([one])]
    with patch.object(timeline, "_BATCH", batch):
        escalations = through_timeline(replayed, escalating)
    assert [one.as_verdict() for one in replayed] == [one.as_verdict() for one in live]
    assert {e["id"]: e for e in escalations} == {e["id"]: e for e in expected}
    assert [e["at"] for e in escalations] == [e["at"] for e in expected]


def test_a_row_that_is_in_the_dump_twice_escalates_once():
    twice = [assessment(0, "a", None, "block", "threat", 0) for _ in range(2)]
    with patch.object(timeline, "_BATCH", 1):
        [escalation] = through_timeline(twice, Escalating())
    assert escalation["new_level"] == "warn"
    assert [one.standing["points"] for one in twice] == [4, 4]
