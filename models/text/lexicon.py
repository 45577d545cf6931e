"""Reads words that are not in the vocabulary: undoes a disguise, or backs off to a word's start."""

import itertools
import re
from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .characters import FOREIGN, SPACED
from .segmentation import Splitter
from .typos import LONGEST_WORD, Speller

UNKNOWN = "¿"
NUMBER = "0"
GUESS = "±"
"""Goes before a reading that may be wrong, so that a model can learn how far to trust it."""
STEM_END = "-"
STEM_LENGTHS = (6, 5, 4, 3)

COMMON = 10_000

# As tables these are strings: translating with a dict raises an error for each absent letter.
LEET = bytes.maketrans(b"0345789@$!+|", b"oeastbgasitl").decode("latin-1")
_LEET_AND_MASKS = LEET.translate(str.maketrans(f"1#%{FOREIGN}", "i***"))
_MASK = re.compile(f"[*#%{FOREIGN}]")
_STRETCH = re.compile(r"([a-z])\1\1+")
_NOT_LETTERS = re.compile("[^a-z12]")
_PARTS = re.compile(rf"[a-z]+(?:'[a-z]+)?|\d+|{FOREIGN}+")


class Lexicon:
    def __init__(self, words: Sequence[str], rude: Sequence[str]) -> None:
        """Both are in order of frequency. `rude` are those that people have cause to disguise."""
        self.rank = dict(zip(words, range(len(words)), strict=True))
        self._rude = dict(zip(rude, range(-len(rude), 0), strict=True))
        self._words = words

    def read(self, word: str) -> bytes:
        """The ids that stand for a folded word, as packed int32. Takes linear time."""
        rank, ids = self.rank, array("i")
        for part in self._parts(word):
            for entry in [part] if part in rank else self._read_letters(part):
                ids.append(rank[entry])
        return ids.tobytes()

    def is_rude(self, word: str) -> bool:
        return word in self._rude

    def words_in(self, spelling: str) -> list[str]:
        """The words that it spells, digits read as letters. A few may be unknown. [] if none."""
        letters = _NOT_LETTERS.sub("", spelling.lower().translate(LEET).replace("6", "g"))
        for one in "il" if "1" in letters else "i":
            plain = letters.replace("1", one)
            plain = (_STRETCH.search(plain) and self._unstretch(plain)) or plain
            if words := [plain] if plain in self.rank else self._splitter.split(plain, True):
                return words
        return []

    def _read_letters(self, word: str) -> list[str]:
        if _STRETCH.search(word):
            if plain := self._unstretch(word):
                return [plain]
            word = _STRETCH.sub(r"\1\1", word)
        if correction := self._speller.correct(word):
            return [GUESS, correction]
        if pieces := self._splitter.split(word):
            return [GUESS, *pieces]
        if len(word) > 15 and (pieces := self._splitter.split(word, loosely=True)):
            return self._read_pieces(pieces)
        return [self._stem(word)]

    def _stem(self, word: str) -> str:
        """The longest of its prefixes that the vocabulary has."""
        for length in STEM_LENGTHS:
            if (stem := word[:length] + STEM_END) in self.rank:
                return stem
        return UNKNOWN

    def _parts(self, word: str) -> list[str]:
        """Entries of the vocabulary, and runs of letters that are still to be read."""
        if word.isalpha() or word in self.rank:
            return [word]
        if word.isdigit():
            return [NUMBER]
        if not word:
            return []
        if word[0] == SPACED:
            plain = self._unleet(word[1:]) or word[1:].strip("!'")
            joined = plain.isalpha() and plain not in self.rank
            pieces = joined and self._splitter.split(plain, loosely=True)
            return self._read_pieces(pieces) if pieces else self._read_symbols(plain)
        return self._read_symbols(word)

    def _read_pieces(self, pieces: list[str]) -> list[str]:
        return [piece if piece in self.rank else self._stem(piece) for piece in pieces]

    def _read_symbols(self, word: str) -> list[str]:
        word = word.strip("'").rstrip("!").removesuffix("'s")
        bare = word.strip("*#%!'|+")
        if bare in self.rank and (
            bare == word
            or word[0] == word[-1] == "*"
            or (len(bare) > 2 and self.rank[bare] < COMMON)
        ):
            return [bare]
        if bare.isdigit():
            return [NUMBER]
        if len(word) <= LONGEST_WORD:
            if plain := self._unleet(word):
                return [plain]
            if _MASK.search(word) and (plain := self._unmask(word)):
                return [GUESS, plain]
        parts = _PARTS.findall(word)
        if FOREIGN in word:
            # Short runs of look-alikes occur in every Russian or Greek word.
            parts = [FOREIGN, *(part for part in parts if len(part) > 3 and part in self.rank)]
        elif len(parts) > 2 and not all(map(self.rank.__contains__, parts)):
            plain = word.translate(LEET).replace("1", "i").replace("'", "")
            if plain.isalpha() and sum(map(str.isalpha, word)) * 2 >= len(word):
                return [plain]
        entries: list[str] = []
        for part in parts:
            for piece in [part] if part in self.rank else part.split("'"):
                entries += self._parts(piece)
        return entries

    def _unleet(self, word: str) -> str | None:
        if word.isdigit():
            return None
        spellings = [word.translate(LEET)]
        for _ in range(min(word.count("1"), 4)):
            spellings = [each.replace("1", letter, 1) for each in spellings for letter in "il"]
        return self._likeliest(spellings)

    def _unstretch(self, word: str) -> str | None:
        first, *rest = _STRETCH.split(word)
        runs = list(zip(rest[::2], rest[1::2], strict=True))
        if len(runs) > 4:
            return self._likeliest([_STRETCH.sub(r"\1", word)])
        choices = [(letter + after, letter * 2 + after) for letter, after in runs]
        return self._likeliest(first + "".join(ends) for ends in itertools.product(*choices))

    def _unmask(self, word: str) -> str | None:
        masked = word.translate(_LEET_AND_MASKS)
        if not masked.strip("*") or len(word) < 3 or len(word) not in self._by_length:
            return None
        if FOREIGN in word and (masked.count("*") > 1 or len(word) < 5):
            return None
        entries, letters = self._by_length[len(word)]
        pattern = np.frombuffer(masked.encode("latin-1"), np.uint8)[:, None]
        matches = np.flatnonzero(((letters == pattern) | (pattern == ord("*"))).all(axis=0))
        return entries[matches[0]] if len(matches) else None

    def _likeliest(self, candidates: Iterable[str]) -> str | None:
        known = filter(self.rank.__contains__, candidates)
        return min(known, key=lambda word: self._rude.get(word, self.rank[word]), default=None)

    @cached_property
    def _likely(self) -> list[str]:
        plain = [word for word in self._words[:COMMON] if word.isascii() and word.isalpha()]
        return [*self._rude, *plain]

    @cached_property
    def _by_length(self) -> dict[int, tuple[list[str], NDArray[np.uint8]]]:
        """The likely words of each length, and their letters with a row for each place."""
        tables = {}
        for length, group in itertools.groupby(sorted(self._likely, key=len), len):
            entries = list(group)
            letters = np.frombuffer("".join(entries).encode(), np.uint8).reshape(-1, length)
            tables[length] = entries, letters.T.copy()
        return tables

    @cached_property
    def _speller(self) -> Speller:
        return Speller(sorted(self._likely, key=self.rank.__getitem__))

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self._words, self._rude)
