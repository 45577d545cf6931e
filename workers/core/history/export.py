"""A record as plain data: all that is stored, and what it means."""

from typing import Any

from ....schemas.settings import Escalating
from .entries import Author, Ruling, Strike, as_datetime
from .record import AuthorRecord
from .store import EntryLog


def export_record(author: Author, log: EntryLog, settings: Escalating, at: float) -> dict[str, Any]:
    record = AuthorRecord(settings, (entry for _, entry in log.entries))
    counted = set(record.counted(at))
    earnings = dict(record.earnings())
    lapses_at = record.lapses_at(at)

    def common(entry: Strike | Ruling) -> dict[str, Any]:
        community, comment_id = entry.comment
        return {
            "id": comment_id,
            "community": community or None,
            "text_digest": entry.digest,
            "at": as_datetime(entry.time),
        }

    def worth(entry: Strike | Ruling) -> dict[str, Any]:
        earning = earnings.get(entry)
        return {"points": earning.points if earning else 0.0, "counted": earning in counted}

    entries = sorted((entry for _, entry in log.entries), key=lambda entry: entry.time)
    return {
        "author_id": author.id,
        "community": author.community or None,
        "at": as_datetime(at),
        **record.standing(at),
        "lapses_at": as_datetime(lapses_at) if lapses_at else None,
        "strikes": [
            common(strike)
            | {
                "edited": strike.edited,
                "model": strike.model,
                "evidence": [item._asdict() for item in strike.evidence],
                "decision": record.decision_on(strike),
            }
            | worth(strike)
            for strike in entries
            if isinstance(strike, Strike)
        ],
        "decisions": [
            common(ruling)
            | {"decision": ruling.decision, "label": ruling.label, "moderator": ruling.moderator}
            | worth(ruling)
            for ruling in entries
            if isinstance(ruling, Ruling)
        ],
    }
