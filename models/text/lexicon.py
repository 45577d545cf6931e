"""Reads a word that is not in the vocabulary: undoes its disguise, or backs off to its start."""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from .characters import FOREIGN, SPACED
from .joined import Splitter
from .slips import LONGEST_WORD, Speller

UNKNOWN = "¿"
NUMBER = "0"
GUESS = "±"
"""Goes before a reading that may be wrong, so that a model can learn how far to trust it."""
STEM_END = "-"
STEM_LENGTHS = (6, 5, 4, 3)

_COMMON = 10_000
# As tables these are strings: translating with a dict raises an error for each absent letter.
_LEET = bytes.maketrans(b"0345789@$!+|", b"oeastbgasitl").decode("latin-1")
_LEET_AND_MASKS = _LEET.translate(str.maketrans(f"1#%{FOREIGN}", "i***"))
_MASK = re.compile(f"[*#%{FOREIGN}]")
_STRETCH = re.compile(r"([a-z])\1\1+")
_PARTS = re.compile(rf"[a-z]+(?:'[a-z]+)?|\d+|{FOREIGN}+")


class Lexicon:
    def __init__(self, words: Sequence[str], rude: Sequence[str]) -> None:
        """Both are in order of frequency. `rude` are those that people have cause to disguise."""
        self.rank = dict(zip(words, range(len(words)), strict=True))
        self._rude = dict(zip(rude, range(-len(rude), 0), strict=True))
        self._words = words
        self._by_length: dict[int, tuple[list[str], np.ndarray]] = {}

    def read(self, word: str) -> list[str]:
        """The entries of the vocabulary that stand for `word`. Takes time linear in its length."""
        if word in self.rank:
            return [word]
        if word.isascii() and word.isalpha():
            return self._read_letters(word)
        if word.isdigit():
            return [NUMBER]
        if word[0] == SPACED:
            plain = self._unleet(word[1:]) or word[1:].strip("!'")
            joined = plain.isalpha() and plain not in self.rank
            pieces = joined and self._splitter.split(plain, loosely=True)
            return self._read_pieces(pieces) if pieces else self._read_symbols(plain)
        return self._read_symbols(word)

    def _read_letters(self, word: str) -> list[str]:
        if _STRETCH.search(word):
            if plain := self._unstretch(word):
                return [plain]
            word = _STRETCH.sub(r"\1\1", word)
        if plain := self._speller.correct(word):
            return [GUESS, plain]
        if pieces := self._splitter.split(word):
            return [GUESS, *pieces]
        if len(word) > 15 and (pieces := self._splitter.split(word, loosely=True)):
            return self._read_pieces(pieces)
        return [self._stem(word)]

    def _read_pieces(self, pieces: list[str]) -> list[str]:
        return [piece if piece in self.rank else self._stem(piece) for piece in pieces]

    def _read_symbols(self, word: str) -> list[str]:
        word = word.strip("'").rstrip("!").removesuffix("'s")
        bare = word.strip("*#%!'|+")
        if bare in self.rank and (
            bare == word
            or word[0] == word[-1] == "*"
            or (len(bare) > 2 and self.rank[bare] < _COMMON)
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
            plain = word.translate(_LEET).replace("1", "i").replace("'", "")
            if plain.isalpha() and sum(map(str.isalpha, word)) * 2 >= len(word):
                return self.read(plain)
        entries: list[str] = []
        for part in parts:
            for piece in [part] if part in self.rank else part.split("'"):
                entries += self.read(piece)
        return entries

    def _unleet(self, word: str) -> str | None:
        if word.isdigit():
            return None
        spellings = [word.translate(_LEET)]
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
        if not masked.strip("*") or len(word) < 3:
            return None
        if FOREIGN in word and (masked.count("*") > 1 or len(word) < 5):
            return None
        if len(word) not in self._by_length:
            entries = [entry for entry in self._likely if len(entry) == len(word)]
            letters = np.frombuffer("".join(entries).encode(), np.uint8).reshape(-1, len(word))
            self._by_length[len(word)] = entries, letters.T.copy()
        entries, letters = self._by_length[len(word)]
        pattern = np.frombuffer(masked.encode("latin-1"), np.uint8)[:, None]
        matches = np.flatnonzero(((letters == pattern) | (pattern == ord("*"))).all(axis=0))
        return entries[matches[0]] if len(matches) else None

    def _stem(self, word: str) -> str:
        stems = self._stems
        for length in STEM_LENGTHS:
            if (opening := word[:length]) in stems:
                return stems[opening]
        return UNKNOWN

    def _likeliest(self, candidates: Iterable[str]) -> str | None:
        likeliest, best = None, len(self.rank)
        for word in candidates:
            if word in self.rank and (place := self._rude.get(word, self.rank[word])) < best:
                likeliest, best = word, place
        return likeliest

    @cached_property
    def _likely(self) -> list[str]:
        plain = [word for word in self._words[:_COMMON] if word.isascii() and word.isalpha()]
        return [*self._rude, *plain]

    @cached_property
    def _stems(self) -> dict[str, str]:
        return {word[:-1]: word for word in self._words if word[-1] == STEM_END}

    @cached_property
    def _speller(self) -> Speller:
        return Speller(sorted(self._likely, key=self.rank.__getitem__))

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self._words, self._rude)
