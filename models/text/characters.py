"""Folds any Unicode text to the lower-case ASCII that a reader would see in it."""

import codecs
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from confusable_homoglyphs.confusables import confusables_data
from numpy.typing import NDArray

# Marks lie outside ASCII, so no folded text can forge one.
START = "¶"
FOREIGN = "¤"
EMOJI = "§"
SPACED = "·"
PADDING = 16
"""Spaces after the last word, so that a fixed-size key can be read at the start of any word."""

_FLAG = re.compile("[\U0001f1e6-\U0001f1ff]{2}")
# With what parts them, so that a text in another script is folded in one call.
_NON_ASCII_WORDS = re.compile(r"[^\0-\x7f](?:[\0-\x7f]{0,8}+[^\0-\x7f]++)++")
# Alphabets, Chinese and Korean are left out for speed: none gives more than a few letters.
_MAY_EXPAND = re.compile("[\xa9-\xbe\u2021-\u33ff\ufb00-\U0010ffff]")
_THREE_OR_MORE = re.compile(b"\1\1\1+")
_CONTROLS = bytes([*range(9), *range(14, 32), 127])
_LOWER = bytes.maketrans(_CONTROLS, bytes(len(_CONTROLS))).lower()
"""Also turns controls into zeros."""
# What is left can stand for a letter (a$$, sh!t, f*ck) or belong to a word (you're).
_SEPARATORS = b'\t\v\f"&()/<=>[\\]^_`{}~'
_PAUSES = b"\n\r,-.:;?"
_LOWER_WORDS = _LOWER.translate(
    bytes.maketrans(_SEPARATORS + _PAUSES, b" " * len(_SEPARATORS) + b"\n" * len(_PAUSES))
)


class Folded(NamedTuple):
    """Words as spans of one Latin-1 text, which spares making a string of each."""

    text: bytearray
    """Between its words are spaces, and a newline for each mark that ends a clause."""
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]


def characters(texts: Iterable[str]) -> bytes:
    """The folded texts, each one after a START."""
    return _fold(texts, START, _LOWER)


def folded_words(texts: Iterable[str]) -> Folded:
    """The folded texts' words, each text's after a START.

    `i d i o t` becomes SPACED + `idiot`, and an empty span for each letter but the first.
    """
    text = bytearray(_fold(texts, f" {START} ", _LOWER_WORDS))
    text += b" " * PADDING
    codes = np.frombuffer(text, np.uint8)
    blank = codes <= ord(" ")
    (edges,) = (blank[1:] != blank[:-1]).nonzero()
    starts, lengths = edges[::2] + 1, edges[1::2] - edges[::2]
    lone = (lengths == 1) & (codes.take(starts) < 128)
    for run in _THREE_OR_MORE.finditer(lone.tobytes()):
        first, end = run.span()
        place = slice(starts[first], starts[end - 1] + 1)
        word = SPACED.encode("latin-1") + text[place].translate(None, b" \n")
        text[place] = word.ljust(place.stop - place.start)
        lengths[first], lengths[first + 1 : end] = len(word), 0
    return Folded(text, starts, lengths)


def expanded_length(text: str) -> int:
    """Its length once emoji and ligatures are spelled out, which bounds its number of tokens."""
    if text.isascii():
        return len(text)
    return len(text) + sum(map(_growth, _MAY_EXPAND.findall(text)))


@lru_cache(maxsize=1 << 15)
def _growth(character: str) -> int:
    return max(len(_fold_character(character)), len(unicodedata.normalize("NFKC", character))) - 1


def _fold(texts: Iterable[str], start: str, table: bytes) -> bytes:
    # As a codec's error handler, Python code runs only where a text leaves ASCII.
    encoded = [text.encode("ascii", "douse-fold") for text in texts]
    return start.encode("latin-1").join([b"", *encoded]).translate(table).replace(b"\0", b"")


def _fold_run(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    text, start = error.object, error.start
    if not (words := _NON_ASCII_WORDS.match(text, start)):
        return _fold_character(text[start]).encode("latin-1"), start + 1
    run = _FLAG.sub("\N{WAVING WHITE FLAG}", words[0])
    return "".join(map(_fold_character, run)).encode("latin-1"), words.end()


codecs.register_error("douse-fold", _fold_run)


@lru_cache(maxsize=1 << 15)
def _fold_character(character: str) -> str:
    if character.isascii():
        return character
    category = unicodedata.category(character)
    spelled = anyascii(character)
    if category.startswith("Z"):
        return " "
    if category[0] in "CM" or not spelled:
        return ""
    if category.startswith("L"):
        base = unicodedata.normalize("NFKD", character)[0]
        if base.isascii() or unicodedata.name(base, "").startswith("LATIN"):
            return spelled
        return _look_alike(base)
    if len(spelled) > 2 and spelled[0] == spelled[-1] == ":":
        return f" {EMOJI} {spelled.strip(':').replace('_', ' ')} "
    # Circled letters and curly quotes have one plain form; arrows and the like only part words.
    return spelled if len(spelled) == 1 else " "


def _look_alike(letter: str) -> str:
    """By shape, not by sound: Cyrillic `с` is `c`, and Chinese does not turn into pinyin."""
    shapes = [
        glyph["c"]
        for form in (letter, letter.lower(), letter.upper())
        for glyph in confusables_data.get(form, ())
        if len(glyph["c"]) == 1 and glyph["c"].isascii() and glyph["c"].isalpha()
    ]
    # Unicode files every upright stroke under l, capital I included.
    return next((shape for shape in shapes if shape != "l"), "l" if shapes else FOREIGN)
