# Once installed, this folder is the package above `workers` and `schemas`.
# pyright: reportMissingImports=false
"""Comment moderation: `score` for texts, and `Moderator` for comments with authors."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .schemas.comment import BadMessage
    from .schemas.errors import UserError
    from .schemas.escalation import Escalation
    from .schemas.verdict import Verdict
    from .workers.core.history.store import HistoryUnavailable
    from .workers.core.moderator import Moderator, Outcome

__all__ = [
    "BadMessage",
    "Escalation",
    "HistoryUnavailable",
    "Moderator",
    "Outcome",
    "UserError",
    "Verdict",
    "score",
]


def score(texts: str | Iterable[str], *, model: str | None = None) -> "list[Verdict]":
    """A verdict for each text, in order. The first call loads the model."""
    every = [texts] if isinstance(texts, str | bytes) else texts
    documents = ({"id": number, "text": text} for number, text in enumerate(every, 1))
    moderator = _moderator(model)
    # Read here as plain comments, so that no text is skipped as Debezium's placeholder.
    return moderator.moderate(map(moderator.preparer.comment, documents)).verdicts


@cache
def _moderator(model: str | None) -> "Moderator":
    from .workers.core.moderator import Moderator

    own_names = {"DOUSE_FIELDS__ID": "", "DOUSE_FIELDS__TEXT": ""}
    return Moderator({"DOUSE_MODEL": model, **own_names}, store=None)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports on first use, so that `import douse` takes no time."""
        if name not in __all__:
            raise AttributeError(f"module 'douse' has no attribute {name!r}")
        module = {
            "BadMessage": "schemas.comment",
            "Escalation": "schemas.escalation",
            "HistoryUnavailable": "workers.core.history.store",
            "UserError": "schemas.errors",
            "Verdict": "schemas.verdict",
        }.get(name, "workers.core.moderator")
        return getattr(import_module(f".{module}", __name__), name)
