"""Verdicts and escalations for people. Users' text stays text in a terminal."""

import re
from collections.abc import Mapping
from typing import Any

ACTION_STYLES = {"allow": "green", "review": "yellow", "block": "bold red"}

# Control characters, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The same length as `text`, so that offsets into it still hold."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def plural(count: float, noun: str) -> str:
    return f"{round(count, 4):.10g} {noun}{'s' * (count != 1)}"


def describe_reasons(verdict: Mapping[str, Any]) -> str:
    shadow = [f"[shadow {r['action']}] {_describe(r)}" for r in verdict.get("shadow", ())]
    return ", ".join([*map(_describe, verdict["reasons"]), *shadow])


def _describe(reason: Mapping[str, Any]) -> str:
    name, value = reason["rule"], f"{round(reason['value'], 2):g}"
    if "matched" not in reason:
        return name if name == "language" else f"{name} {value}"
    details = [entry for key, entry in reason["matched"].items() if key != "patterns"]
    details += [value] * (reason["threshold"] > 1) + ["quoted"] * reason.get("quoted", False)
    return printable(f"{name} ({', '.join(details)})") if details else name


def describe_verdict(verdict: Mapping[str, Any]) -> str:
    parts = [f"{verdict['action']:6}", verdict["id"]]
    if verdict["author_id"]:
        parts.append(f"by {verdict['author_id']}")
    if (author := verdict["author"]) and author["points"]:
        parts.append(f"({plural(author['points'], 'point')}, {author['level']})")
    if verdict.get("language") not in (None, "en"):
        parts.append(f"in {verdict['language']}")
    parts.append(describe_reasons(verdict))
    parts += [f"[without {part}]" for part in verdict["degraded"]]
    parts.append(verdict.get("text", "")[:200])
    return printable("  ".join(filter(None, parts)))


def describe_escalation(escalation: Mapping[str, Any]) -> str:
    line = "{author_id}: {old_level} → {new_level} at {points:g} points".format_map(escalation)
    if comments := [comment["id"] for comment in escalation["comments"]]:
        line += f", for {', '.join(comments[-5:])}"
        line += f" and {len(comments) - 5} more" if len(comments) > 5 else ""
    if escalation["lapses_at"]:
        line += f"; lapses {str(escalation['lapses_at'])[:10]}"
    return printable(f"escalation  {line}")
