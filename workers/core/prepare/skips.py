"""Events that get no verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ....schemas.comment import Comment

SkipReason = Literal["deleted", "unchanged", "placeholder", "no_text", "no_row"]


@dataclass(frozen=True, slots=True)
class Skip:
    """An event that gets no verdict. A delete names its comment if it can."""

    reason: SkipReason
    id: str | None = None
    community: str | None = None
    """None also where a delete does not say."""


def final_deletes(prepared: Iterable[Comment | Skip]) -> list[tuple[str | None, str]]:
    """The community and id of each comment that a batch deletes and does not then post again."""
    deleted: dict[str, set[str | None]] = {}
    for item in prepared:
        if not isinstance(item, Skip):
            if item.id in deleted:
                deleted[item.id] -= {item.community, None}
        elif item.id is not None:
            deleted.setdefault(item.id, set()).add(item.community)
    return [(community, id) for id, communities in deleted.items() for community in communities]
