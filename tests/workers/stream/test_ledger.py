from hypothesis import given
from hypothesis import strategies as st

from douse.workers.stream.ledger import Batch, Ledger


@given(
    st.lists(st.tuples(st.sampled_from(["add", "add", "finish", "abandon"]), st.integers(0, 99)))
)
def test_the_safe_offset_is_exactly_the_end_of_the_finished_start(steps):
    ledger, every, current = Ledger(), [], []
    for step, choice in steps:
        if step == "add":
            current.append(Batch([], {"p": len(every)}))
            every.append(current[-1])
            ledger.add(current[-1])
        elif step == "finish" and every:
            ledger.finish(every[choice % len(every)])
        elif step == "abandon":
            ledger.abandon()
            assert all(batch.finished or batch.abandoned for batch in current)
            current = []
        unfinished = next((n for n, b in enumerate(current) if not b.finished), len(current))
        assert ledger.safe == (current[unfinished - 1].ends if unfinished else {})
