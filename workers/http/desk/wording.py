"""An item in the words of a moderator, for the templates."""

from collections.abc import Iterator
from itertools import pairwise

import pycld2

from ...core.findings import Assessment, Finding

LABELS = {
    "attack": ("Attack", "an attack on someone"),
    "insult": ("Insult", "an insult"),
    "threat": ("Threat", "a threat"),
    "identity_hate": ("Hate", "hate for a group"),
    "toxic": ("Toxic", "rude or hostile"),
    "severe_toxic": ("Very toxic", "very hostile"),
    "obscene": ("Obscene", "obscene"),
}
"""Each label's name, and what such a comment reads as. In the order of their keys, from 1."""
_NAMES = {label: name for label, (name, _) in LABELS.items()} | {
    "too_long": "Too long",
    "language": "Unread language",
    "author.hold": "Author on hold",
    "author.suspend": "Author suspended",
}
_LANGUAGES = {code: name.title() for name, code in pycld2.LANGUAGES} | {"he": "Hebrew"}


def label_name(label: str) -> str:
    return _NAMES.get(label) or label.replace("rule.", "Rule: ", 1)


def language_name(code: str) -> str:
    return _LANGUAGES.get(code, code)


def reason(finding: Finding) -> str:
    what = LABELS[finding.subject][1] if finding.subject in LABELS else finding.subject
    match finding.kind:
        case "block":
            return f"Reads strongly as {what}"
        case "review":
            return f"May be {what}"
        case "quote":
            return f"Quotes something that reads as {what}"
        case "too_long":
            return f"Too long to check: only its first {finding.threshold:,.0f} characters are here"
        case "language":
            return "In a language that the model does not read"
        case "author":
            return f"Its author is {'on hold' if finding.subject == 'hold' else 'suspended'}"
        case _:
            where = "A quote in it matches" if finding.match and finding.match.quoted else "Matches"
            return f"{where} the house rule “{finding.subject}”"


def pieces(item: Assessment) -> Iterator[tuple[str, bool, bool]]:
    """The text in parts, each with whether it drove the score and whether it is quoted."""
    text, quotes = item.comment.text, item.body.quotes if item.body else ()
    spans = [(span["start"], span["end"]) for span in item.spans or ()]
    marked, quoted = bytearray(len(text) + 1), bytearray(len(text) + 1)
    cuts = {0, len(text)}
    for mask, ranges in ((marked, spans), (quoted, quotes)):
        for start, end in ranges:
            end = min(end, len(text))
            mask[start:end] = b"\1" * (end - start)
            cuts |= {start, end}
    for start, end in pairwise(sorted(cuts)):
        yield text[start:end], bool(marked[start]), bool(quoted[start])


def duration(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) > 0:
            return f"{count} {unit}{'s' * (count > 1)}"
    return "under a minute"
