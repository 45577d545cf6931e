from hypothesis import given
from hypothesis import strategies as st

from douse.workers.stream.offsets import Batch, OffsetTracker

STEPS = st.sampled_from(["fetch", "fetch", "begin", "finish", "rebalance"])


@given(st.lists(st.tuples(STEPS, st.integers(0, 99))))
def test_the_safe_offset_is_exactly_the_first_unfinished_record(steps):
    tracker, events, finished = OffsetTracker(), [], set()
    committed = position = 0
    for step, choice in steps:
        batch = events[choice % len(events)] if events else Batch([], {}, abandoned=True)
        if step == "fetch":
            position += 1
            if tracker.add(fetched := Batch([position - 1], {"p": position})):
                events.append(fetched)
        elif step == "begin":
            batch.begun = True
        elif step == "finish" and batch.begun and not batch.finished:
            finished |= set() if batch.abandoned else set(batch.records)
            tracker.finish(batch)
        elif step == "rebalance":
            position = committed = tracker.committable.get("p", committed)
            finished = set(range(committed))
            tracker.abandon()
            assert all(event.finished or event.abandoned for event in events)
        assert tracker.committable.get("p", committed) == min(set(range(position + 1)) - finished)
