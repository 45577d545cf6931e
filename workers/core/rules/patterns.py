"""Regular expressions in linear time, with `\\b` and `\\w` that know every script."""

import re
from collections.abc import Sequence

import re2

from ....models.text.undisguise import unstyled
from .spelling import CharacterMap, is_spaced_letter

_MEMORY = 256 * 2**20
"""A ceiling: RE2 takes only what the texts make it need."""
_LETTERS = r"\pL\pN\pM_"
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_PIECE = re.compile(
    rf"""(?P<syntax> \(\?P?<\w+> | \(\?[a-zA-Z-]*[:)] | \{{\d+(?:,\d*)?\}}
                   | [()|*+?^$] | \\[bBAz] )
       | \[\^?\]?(?: \[:\^?\w+:\] | {_ESCAPE} | [^]] )*\] | {_ESCAPE} | .""",
    re.VERBOSE | re.DOTALL,
)
_HAS_OTHER_LETTERS = re.compile(r"[^\W\0-\x7f]").search


def escaped(text: str) -> str:
    return "".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def check_pattern(pattern: str) -> None:
    """Raises ValueError."""
    if "\b" in pattern:
        raise ValueError("in double quotes, \\b is a backspace: put the pattern in single quotes")
    try:
        compiled = re2.compile(pattern, _options(memory=8 * 2**20))
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        if re.search(r"\(\?<?[=!]|\\[1-9]", pattern):
            cause += " (RE2 has no lookaround or backreferences)"
        raise ValueError(cause) from None
    if compiled.search(""):
        raise ValueError("it matches even an empty comment")


class PatternSet:
    """Searches for all of its patterns in one pass, in any case.

    RE2's own `\\b` and `\\w` know only ASCII. So in a text with other letters, each character is
    set between two that say its kind (`é` becomes `wéw`, and `!` becomes `-!-`), and the patterns
    are rewritten to match that.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._match = _compiled(patterns).Match
        self._match_framed = None
        if any(re.search(r"\\[bBwW]", pattern) for pattern in patterns):
            self._match_framed = _compiled([_framed(pattern) for pattern in patterns]).Match

    def find(self, texts: Sequence[str]) -> dict[int, list[int]]:
        """By the index of each text that has any, the indexes of the patterns that it matches."""
        match, other = self._match, self._match_other
        found = [match(text.encode()) if text.isascii() else other(text) for text in texts]
        return {index: sorted(numbers) for index, numbers in enumerate(found) if numbers}

    def _match_other(self, text: str) -> list[int] | None:
        text = unstyled(text)
        if self._match_framed and _HAS_OTHER_LETTERS(text):
            return self._match_framed(text.translate(_FRAMES))
        return self._match(text)


def _options(memory: int = _MEMORY) -> re2.Options:
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.max_mem = False, False, memory
    return options


def _compiled(patterns: Sequence[str]) -> re2.Set:
    compiled = re2.Set.SearchSet(_options())
    try:
        for pattern in patterns:
            compiled.Add(pattern)
        compiled.Compile()
    except re2.error:
        raise ValueError("the patterns are too large together") from None
    return compiled


def _framed(pattern: str) -> str:
    pattern = _QUOTED.sub(lambda q: q[0] if q[1] is None else escaped(q[1]), pattern)
    return rf"\A(?s:...)*(?:{_PIECE.sub(_framed_piece, pattern)})"


def _framed_piece(found: re.Match[str]) -> str:
    piece = found[0]
    if found["syntax"]:
        return piece
    if piece in (r"\w", r"\W"):
        return "(?s:w..)" if piece == r"\w" else r"(?s:[\n-]..)"
    if piece[0] == "[":
        piece = re.sub(_ESCAPE, lambda e: _LETTERS if e[0] == r"\w" else e[0], piece)
    return f"(?:{_FRAME}{piece}{_FRAME})"


def _frame(character: str) -> str:
    if character == "\n":
        return "\n\n\n"  # So that `^` and `$` still find a line's ends.
    kind = "w" if character == "_" or is_spaced_letter(character) else "-"
    return kind + character + kind


_FRAME = r"[w\n-]"
_FRAMES = CharacterMap(_frame)
