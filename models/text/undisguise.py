"""Undoes disguises in text of any language, and keeps its accents, scripts and punctuation."""

import re
import unicodedata
from collections.abc import Sequence

from anyascii import anyascii

from .characters import SPACED
from .lexicon import COMMON, GUESS
from .markup import without_markup
from .vocabulary import Vocabulary

# Controls, zero-width and direction marks, stacked accents, fillers, surrogates and tags.
_INVISIBLE = re.compile(
    "[\0-\x08\x0e-\x1f\x7f\xad\u0300-\u036f\u0640\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\ud800-\udfff\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
_LIGATURES = re.compile("[\u3300-\u3357\ufdf0-\ufdfd]+")
"""NFKC spells each out in up to 18 letters, which would multiply the time that a text takes."""
_STACKED = re.compile("[\u0300-\u036f]{4,}")
_STYLED = re.compile("[ʙɢʜɪʟɴʀʏꜰꜱᴀ-ᴢ\U0001f150-\U0001f189]")
"""Small capitals and letters in black boxes, which NFKC leaves as they are."""
_LETTER = "a-zà-ɏа-яё"
_SPACED = re.compile(rf"(?<![\w'’])[{_LETTER}]([ ._*/|-])[{_LETTER}](?:\1[{_LETTER}])+(?!\w)")
_WORD = re.compile(
    rf"{SPACED}?[{_LETTER}\d@$ɐ-ԯ](?:[{_LETTER}\d@$ɐ-ԯ*#!|+']{{0,60}}[{_LETTER}\d$ɐ-ԯ*])?"
)
_STRETCH = re.compile(r"(\D)\1{2,}")
_LEET_INSIDE = re.compile(r"(?<=[a-z])[013457@$!](?=[a-z])")
_LEET = dict(zip("013457@$!", "oieastasi", strict=True))
_CYRILLIC = re.compile("[бгджзилпфцчшщъыьэюяй]")
_AS_CYRILLIC = str.maketrans("aceopxykmtb03@", "асеорхукмтвоза")
_LATIN = re.compile("[a-zà-ɏ]")
_JOINED, _JOINED_COMMON = 14, 8
"""From these lengths, an unknown word may be several words, or common ones, with no spaces."""


class Undisguiser:
    """English words are repaired against a vocabulary, and others by rule."""

    def __init__(self, english: Vocabulary) -> None:
        self._english = english
        self._rude = set(english.rude)

    def __call__(self, texts: Sequence[str]) -> list[str]:
        """In lower case, and without markup."""
        return self.repaired([without_markup(text, self._english.rank) for text in texts])

    def repaired(self, texts: Sequence[str]) -> list[str]:
        """In lower case. For texts whose markup has been removed."""
        known = self._english.rank
        texts = [_normalised(text) for text in texts]
        unknown = [*{word for text in texts for word in _WORD.findall(text) if word not in known}]
        readings = zip(unknown, self._english.read(unknown), strict=True)
        repairs = {word: self._repair(word, reading) for word, reading in readings}
        return [
            _STRETCH.sub(r"\1\1\1", _WORD.sub(lambda word: repairs.get(word[0], word[0]), text))
            for text in texts
        ]

    def _repair(self, word: str, reading: list[str]) -> str:
        spaced, word = word[0] == SPACED, word.removeprefix(SPACED)
        if _CYRILLIC.search(word):
            return _STRETCH.sub(r"\1", word.translate(_AS_CYRILLIC))
        if not _LATIN.search(word):
            return _STRETCH.sub(r"\1", word)
        entries = [entry for entry in reading if entry != GUESS]
        whole = all(entry.isascii() and entry.replace("'", "").isalpha() for entry in entries)
        common = len(word) >= _JOINED_COMMON and all(map(self._is_common, entries))
        joined = (spaced or common or len(word) >= _JOINED) and "".join(entries) == word
        likely = len(entries) == 1 and self._is_likely(word, *entries, guessed=GUESS in reading)
        if whole and (likely or (joined and len(word) >= 3 * len(entries))):
            return " ".join(entries)
        return _STRETCH.sub(r"\1", _LEET_INSIDE.sub(lambda mark: _LEET[mark[0]], word))

    def _is_likely(self, word: str, entry: str, *, guessed: bool) -> bool:
        """Strictly, since many a word of another language is one letter from an English one."""
        if len(word) < 4 or "'" in word:
            return "$" in word and entry in self._rude
        if guessed and word.isalpha():
            return entry in self._rude and sorted(entry) == sorted(word)
        return self._is_common(entry)

    def _is_common(self, entry: str) -> bool:
        return entry in self._rude or self._english.rank[entry] < COMMON


def unstyled(text: str) -> str:
    """With plain letters for styled ones, and without what a reader cannot see."""
    text = _STACKED.sub("", _LIGATURES.sub(" ", text))
    text = _STYLED.sub(lambda letter: anyascii(letter[0]).strip(":")[:1], text)
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def _normalised(text: str) -> str:
    text = unstyled(text).replace("İ", "i").lower()  # Lowered, İ would keep its dot as an accent.
    text = _SPACED.sub(lambda letters: SPACED + letters[0][::2], text)
    return " ".join(text.replace("_", " ").replace("’", "'").split())
