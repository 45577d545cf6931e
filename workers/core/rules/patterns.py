"""Regular expressions in linear time, with `\\b` and `\\w` that know every script."""

import re
from collections.abc import Sequence
from itertools import filterfalse

import re2
from more_itertools import chunked

from ....models.text.undisguise import unstyled
from .spelling import CharacterMap, is_spaced_letter

_OPTIONS = re2.Options()
_OPTIONS.case_sensitive = _OPTIONS.log_errors = False
_IN_CLASS = {r"\w": r"\pL\pN\pM_", r"\W": r"\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\pS\pZ\pC"}
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_PIECE = re.compile(
    rf"""(?P<syntax> \(\?P?<\w+> | \(\?[a-zA-Z-]*[:)] | \{{\d+(?:,\d*)?\}}
                   | [()|*+?^$] | \\[bBAz] )
       | \[\^?\]?(?: \[:\^?\w+:\] | {_ESCAPE} | [^]] )*\] | {_ESCAPE} | .""",
    re.VERBOSE | re.DOTALL,
)
_HAS_OTHER_LETTERS = re.compile(r"[^\W\0-\x7f]").search
_TEXTS_A_CALL = 16
"""A call costs more than reading a comment, so this many are ruled out together."""


def escaped(text: str) -> str:
    return "".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def check_pattern(pattern: str) -> None:
    """Raises ValueError."""
    if "\b" in pattern:
        raise ValueError("in double quotes, \\b is a backspace: put the pattern in single quotes")
    try:
        compiled = re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        if re.search(r"\(\?<?[=!]|\\[1-9]", pattern):
            cause += " (RE2 has no lookaround or backreferences)"
        raise ValueError(cause) from None
    if compiled.search(""):
        raise ValueError("it matches even an empty comment")


class PatternSet:
    """Searches in any case. One pass finds the patterns whose literal parts a text holds, and only
    those are run.

    RE2's own `\\b` and `\\w` know only ASCII. So in a text with other letters, each character is
    set between two that say its kind (`é` becomes `wéw`, and `!` becomes `-!-`), and the patterns
    are rewritten to match that.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._filter = re2.Filter()
        # These may name what `unstyled` changes: a full-width colon, ❤️ or the Thai vowel in น้ำ.
        self._literal = {
            n for n, p in enumerate(patterns) if unstyled(p) != p or re.search(r"\\[xp]", p)
        }
        pieces = (piece[0] for p in patterns for piece in _PIECE.finditer(_unquoted(p)))
        self._has_anchors = not {"^", "$", r"\A", r"\z"}.isdisjoint(pieces)
        try:
            for pattern in patterns:
                self._filter.Add(pattern, _OPTIONS)
            self._filter.Compile()
            self._framed = {
                number: re2.compile(_framed(pattern), _OPTIONS)
                for number, pattern in enumerate(patterns)
                if re.search(r"\\[bBwW]", pattern)
            }
        except re2.error:
            raise ValueError("the patterns are too large") from None

    def find(self, texts: Sequence[str]) -> dict[int, list[int]]:
        """By the index of each text that has any, the indexes of the patterns that it matches."""
        match = self._filter.Match
        found = {i: self._match_other(text) for i, text in enumerate(texts) if not text.isascii()}
        for group in chunked(filterfalse(found.__contains__, range(len(texts))), _TEXTS_A_CALL):
            # Joined, the texts lose their ends, so with `^` or `$` only the literal parts can tell.
            if match("\n".join([texts[index] for index in group]).encode(), self._has_anchors):
                found |= {index: match(texts[index].encode()) for index in group}
        return {index: sorted(numbers) for index, numbers in found.items() if numbers}

    def _match_other(self, text: str) -> list[int] | None:
        found = self._match(plain := unstyled(text))
        if self._literal and plain != text:
            return [*self._literal.intersection(self._match(text) or ()).union(found or ())]
        return found

    def _match(self, text: str) -> list[int] | None:
        if not (self._framed and _HAS_OTHER_LETTERS(text)):
            return self._filter.Match(text)
        if not (numbers := self._filter.Match(text, potential=True)):
            return None
        plain, framed = text.encode(), text.translate(_FRAMES).encode()
        return [
            n
            for n in numbers
            if (
                self._framed[n].search(framed)
                if n in self._framed
                else self._filter.re(n).search(plain)
            )
        ]


def _unquoted(pattern: str) -> str:
    return _QUOTED.sub(lambda q: q[0] if q[1] is None else escaped(q[1]), pattern)


def _framed(pattern: str) -> str:
    return rf"\A(?s:...)*(?:{_PIECE.sub(_framed_piece, _unquoted(pattern))})"


def _framed_piece(found: re.Match[str]) -> str:
    piece = found[0]
    if found["syntax"]:
        return piece
    if piece in (r"\w", r"\W"):
        return "(?s:w..)" if piece == r"\w" else r"(?s:[\n-]..)"
    if piece[0] == "[":
        piece = re.sub(_ESCAPE, lambda e: _IN_CLASS.get(e[0], e[0]), piece)
    return f"(?:{_FRAME}{piece}{_FRAME})"


def _frame(character: str) -> str:
    if character == "\n":
        return "\n\n\n"  # So that `^` and `$` still find a line's ends.
    kind = "w" if character == "_" or is_spaced_letter(character) else "-"
    return kind + character + kind


_FRAME = r"[w\n-]"
_FRAMES = CharacterMap(_frame)
