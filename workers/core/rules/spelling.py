"""Spells texts and listed words alike: folded tokens with one space between."""

import re
import unicodedata
from collections.abc import Callable

from anyascii import anyascii

from ....models.text.undisguise import unstyled

UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\U00020000-\U0003ffff"
)
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese, whose words have no spaces between."""

_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
# Control characters, and the optional vowel points of Hebrew and Arabic.
_UNREAD = re.compile("[\0-\x08\x0e-\x1f\x7f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]")
_ALWAYS_FOLDED = dict(zip("ёæœأإآ", ["е", "ae", "oe", *"ااا"], strict=True))
"""Letters that people write either way."""
_SHORT = 3
"""A word of up to this length keeps its accents: `ano` is not `año`, nor `bi` `bị`."""


class CharacterMap(dict[int, str]):
    """A table for `str.translate` that is filled as characters are met."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        if len(self) > 50_000:
            self.clear()
        converted = self[code] = self._convert(chr(code))
        return converted


def is_letter(character: str) -> bool:
    """Digits count too, and so do the vowel signs that `str.isalnum` leaves out."""
    return unicodedata.category(character)[0] in "LNM"


def is_spaced_letter(character: str) -> bool:
    return is_letter(character) and not _IS_UNSPACED(character)


def splits_word(text: str, at: int, symbols: str = "") -> bool:
    """Whether a cut before `text[at]` is inside a word, which may hold `symbols`."""
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and all(is_spaced_letter(c) or c in symbols for c in pair)


def as_words(text: str) -> str:
    """Without punctuation. Each character of an unspaced script is a token."""
    return _spell(text, _WORDS)


def as_symbols(text: str) -> str:
    """As `as_words`, but with each symbol as a token, for such entries as `c++`."""
    return _spell(text, _SYMBOLS)


def unaccented(text: str) -> str:
    """At the same length."""
    return text if text.isascii() else text.translate(_UNACCENTED)


def accents_agree(written: str, listed: str) -> bool:
    """For words that differ only in accents. `buổi` is not `buồi`, but `buoi` may be."""
    return all(
        have == want or (len(want) > _SHORT and (want.isascii() or _drops_accents(have, want)))
        for have, want in zip(written.split(), listed.split(), strict=True)
    )


def _drops_accents(written: str, listed: str) -> bool:
    return all(have in (want, unaccented(want)) for have, want in zip(written, listed, strict=True))


def _spell(text: str, table: CharacterMap) -> str:
    if text.isascii():
        text = text.lower()
    elif (folded := unstyled(text).casefold()) != text:
        text = unstyled(folded)
    return " ".join(text.replace("’", "'").replace("n't", "nt").translate(table).split())


def _as_token(character: str, symbol: str) -> str:
    if _UNREAD.match(character):
        return ""
    if unicodedata.name(character, "").startswith("GREEK"):  # Its capitals have no accents.
        character = unicodedata.normalize("NFD", character)[0]
    if is_spaced_letter(character):
        return _ALWAYS_FOLDED.get(character, character)
    return f" {character} " if is_letter(character) else symbol


def _without_accent(character: str) -> str:
    is_latin = unicodedata.name(character, "").startswith("LATIN")
    plain = anyascii(character).lower() if is_latin else ""
    return plain if len(plain) == 1 and plain.isalpha() else character


_WORDS = CharacterMap(lambda character: _as_token(character, " "))
_SYMBOLS = CharacterMap(lambda character: _as_token(character, f" {character} "))
_UNACCENTED = CharacterMap(_without_accent)
