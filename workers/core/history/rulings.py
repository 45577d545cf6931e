"""From moderators' decisions to the rulings that a record keeps."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter

from ....schemas.decision import Decision
from .entries import CommentKey, Entry, Ruling, may_be_same_comment

_content = attrgetter("decision", "digest", "label")


def is_undated(decision: Decision, now: float) -> bool:
    return decision.decided_at is None or decision.decided_at.timestamp() > now


def rulings_for(decisions: Sequence[Decision], stored: Sequence[Entry], now: float) -> list[Ruling]:
    """The rulings for one author's decisions.

    A ruling's time is part of its identity, so undated decisions that repeat their comment's latest
    rulings take those times, and add nothing.
    """
    rulings: list[Ruling] = []
    undated: dict[CommentKey, list[int]] = defaultdict(list)
    comments = [(decision.community or "", decision.id) for decision in decisions]
    later = Counter(comments)
    for index, (decision, comment) in enumerate(zip(decisions, comments, strict=True)):
        later[comment] -= 1
        if decision.decided_at and not is_undated(decision, now):
            when = decision.decided_at.timestamp()
        else:
            # A microsecond apart, so that of several on one comment the last holds.
            when = now - 1e-6 * later[comment]
            undated[comment].append(index)
        label = decision.label if decision.decision == "uphold" else None
        rulings.append(
            Ruling(
                comment, decision.text_digest, when, decision.decision, label, decision.moderator
            )
        )
    history: dict[str, list[Entry]] = defaultdict(list)
    for entry in stored:
        history[entry.comment[1]].append(entry)
    for comment, indices in undated.items():
        if repeated := _latest_if_same([rulings[index] for index in indices], history[comment[1]]):
            for index, ruling in zip(indices, repeated, strict=True):
                rulings[index] = ruling
    return rulings


def _latest_if_same(rulings: Sequence[Ruling], entries: Sequence[Entry]) -> list[Ruling]:
    entries = [entry for entry in entries if may_be_same_comment(entry, rulings[0])]
    texts = {ruling.digest for ruling in rulings}
    if None not in texts:
        entries = [entry for entry in entries if entry.digest is None or entry.digest in texts]
    last = [entry for entry in entries[-len(rulings) :] if isinstance(entry, Ruling)]
    same = [*map(_content, last)] == [*map(_content, rulings)]
    return last if same and last[-1].time >= max(entry.time for entry in entries) else []
