"""Reads a word that is not in the vocabulary: undoes its disguise, or backs off to its start."""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from .characters import FOREIGN, SPACED
from .joined import Splitter

UNKNOWN = "¿"
NUMBER = "0"
GUESS = "±"
"""Goes before a reading that may be wrong, so that a model can learn how far to trust it."""
STEM_END = "-"
STEM_LENGTHS = (6, 5, 4, 3)

_COMMON = 10_000
_LONGEST_WORD = 24
_LEET = str.maketrans("0345789@$!+|", "oeastbgasitl")
_MASKS = str.maketrans(f"#%{FOREIGN}", "***")
_STRETCH = re.compile(r"([a-z])\1\1+")
_PARTS = re.compile(rf"[a-z]+(?:'[a-z]+)?|\d+|{FOREIGN}+")


class Lexicon:
    def __init__(self, words: Sequence[str], rude: Sequence[str]) -> None:
        """Both are in order of frequency. `rude` are those that people have cause to disguise."""
        self._rank = dict(zip(words, range(len(words)), strict=True))
        self._rude = dict(zip(rude, range(-len(rude), 0), strict=True))
        self._words = words
        self._by_length: dict[int, tuple[list[str], np.ndarray]] = {}

    def read(self, word: str) -> list[str]:
        """The entries of the vocabulary that stand for `word`. Takes time linear in its length."""
        if word in self._rank:
            return [word]
        if word.isascii() and word.isalpha():
            return self._read_letters(word)
        if word.isdigit():
            return [NUMBER]
        if word[0] == SPACED:
            plain = self._unleet(word[1:]) or word[1:].strip("!'")
            spaced = plain.isalpha() and plain not in self._rank and self._splitter.loosely(plain)
            return self._read_pieces(spaced) if spaced else self._read_symbols(plain)
        return self._read_symbols(word)

    def _read_letters(self, word: str) -> list[str]:
        if _STRETCH.search(word):
            if plain := self._unstretch(word):
                return [plain]
            word = _STRETCH.sub(r"\1\1", word)
        if len(word) <= _LONGEST_WORD and (plain := self._correct(word)):
            return [GUESS, plain]
        if pieces := self._splitter.strictly(word):
            return [GUESS, *pieces]
        if len(word) > 15 and (pieces := self._splitter.loosely(word)):
            return self._read_pieces(pieces)
        return [self._stem(word)]

    def _read_pieces(self, pieces: list[str]) -> list[str]:
        return [piece if piece in self._rank else self._stem(piece) for piece in pieces]

    def _read_symbols(self, word: str) -> list[str]:
        word = word.strip("'").rstrip("!").removesuffix("'s")
        bare = word.strip("*#%!'|+")
        emphasised = word.startswith("*") and word.endswith("*")
        if bare in self._rank and (
            bare == word or emphasised or (len(bare) > 2 and self._rank[bare] < _COMMON)
        ):
            return [bare]
        if bare.isdigit():
            return [NUMBER]
        if len(word) <= _LONGEST_WORD:
            if plain := self._unleet(word):
                return [plain]
            if plain := self._unmask(word):
                return [GUESS, plain]
        parts = _PARTS.findall(word)
        if FOREIGN in word:
            # Short runs of look-alikes occur in every Russian or Greek word.
            parts = [FOREIGN, *(part for part in parts if len(part) > 3 and part in self._rank)]
        elif len(parts) > 2 and not all(part in self._rank for part in parts):
            plain = word.translate(_LEET).replace("1", "i").replace("'", "")
            if plain.isalpha() and sum(map(str.isalpha, word)) * 2 >= len(word):
                return self.read(plain)
        return [
            entry
            for part in parts
            for piece in self._uncontract(part)
            for entry in self.read(piece)
        ]

    def _uncontract(self, part: str) -> list[str]:
        return [part] if part in self._rank else part.split("'")

    def _unleet(self, word: str) -> str | None:
        if word.isdigit():
            return None
        first, *rest = word.translate(_LEET).split("1", 4)
        for_ones = itertools.product("il", repeat=len(rest))
        return self._likeliest(first + "".join(map(str.__add__, ones, rest)) for ones in for_ones)

    def _unstretch(self, word: str) -> str | None:
        first, *rest = _STRETCH.split(word)
        runs = list(zip(rest[::2], rest[1::2], strict=True))
        if len(runs) > 4:
            return self._likeliest([_STRETCH.sub(r"\1", word)])
        choices = [(letter + after, letter * 2 + after) for letter, after in runs]
        return self._likeliest(first + "".join(ends) for ends in itertools.product(*choices))

    def _unmask(self, word: str) -> str | None:
        masked = word.translate(_LEET).translate(_MASKS).replace("1", "i")
        if "*" not in masked or not masked.strip("*") or len(word) < 3:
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

    def _correct(self, word: str) -> str | None:
        """The likely word that is one slip away: a letter dropped, added, changed or moved."""
        if len(word) < 4:
            return None
        near = self._near
        if match := near.get(_scrambled(word)) or near.get(word):
            return match
        for cut in range(1, len(word)):
            match = near.get(word[:cut] + word[cut + 1 :])
            # So short a word is one change away from too many others.
            if match and (len(word) > 5 or set(match) == set(word)):
                return match
        return None

    def _stem(self, word: str) -> str:
        for length in STEM_LENGTHS:
            if (stem := word[:length] + STEM_END) in self._rank:
                return stem
        return UNKNOWN

    def _likeliest(self, candidates: Iterable[str]) -> str | None:
        known = [word for word in candidates if word in self._rank]
        return min(known, key=lambda word: self._rude.get(word, self._rank[word]), default=None)

    @cached_property
    def _likely(self) -> list[str]:
        plain = [word for word in self._words[:_COMMON] if word.isascii() and word.isalpha()]
        return [*self._rude, *plain]

    @cached_property
    def _near(self) -> dict[str, str]:
        """Each likely word: under itself, scrambled, and with each later letter left out."""
        likely = sorted(self._likely, key=self._rank.__getitem__, reverse=True)
        shortened = {
            word[:cut] + word[cut + 1 :]: word for word in likely for cut in range(1, len(word))
        }
        return shortened | {key: word for word in likely for key in (word, _scrambled(word))}

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self._words, self._rude)


def _scrambled(word: str) -> str:
    """The same whatever the order of the inner letters."""
    return f"{word[0]}{word[-1]} {''.join(sorted(word[1:-1]))}"
