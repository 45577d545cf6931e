"""Reads texts through disguises, and quickly passes over those that hold no listed word."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import filterfalse

from ....models.folder import read_model
from ....models.loading import model_folder
from ....models.text.characters import FOREIGN, characters
from ....models.text.lexicon import COMMON
from ....models.text.undisguise import Undisguiser
from ....models.text.vocabulary import Vocabulary
from .spelling import as_words

# The symbols that are left can stand for a letter, or be markup inside a word.
_BREAKS = b'"&()/<=>[\\]^{},-.:;?'
_AS_CHUNKS = bytes(range(256)).lower().translate(bytes.maketrans(_BREAKS, b" " * len(_BREAKS)))
_EDGES = "!'*_~`|#“”‘’«»¿¡…"
_LETTER = "[a-zà-ɏа-яё]"
_SPACED = re.compile(rf" {_LETTER}(?: {_LETTER}){{2,}}(?=[ !'])")
_IS_LETTER = re.compile(_LETTER, re.IGNORECASE).fullmatch
_STRETCHED = re.compile(r"(.)\1\1").search
_HAS_ASCII = re.compile("[a-z0-9@*]").search
_FOREIGN = FOREIGN.encode("latin-1")
_JOINED = 16
"""A shorter word is never split, or `Penistone` would be."""
_CACHED_CHUNKS = 200_000
_LONGEST_CACHED = 60


@cache
def english() -> Vocabulary:
    """Whichever model scores, so that a rule means the same with each."""
    return read_model(model_folder("fast")).vocabulary


def with_letters_joined(words: str, join: Callable[[str], str] = lambda run: run[::2]) -> str:
    """`u s a` becomes `usa`."""
    return _SPACED.sub(lambda run: " " + join(run[0][1:]), f" {words} ")[1:-1]


class Reader:
    """A text is cut into chunks at spaces and punctuation, and each distinct chunk is read once.

    `listed` are the tokens of all entries. No entry can match a text unless `is_anchored` holds
    for the reading of one of its chunks.
    """

    def __init__(self, listed: Collection[str], is_anchored: Callable[[str], bool]) -> None:
        known = english()
        own = [word for word in listed if word.isascii() and word.isalpha()]
        words = dict.fromkeys([*known.words[:COMMON], *own, *known.words[COMMON:]])
        # A mask such as f**k stands for the first of these that fits.
        rude = dict.fromkeys([*filter(listed.__contains__, known.rude), *known.rude, *own])
        self._undisguise = Undisguiser(Vocabulary(list(words), list(rude)))
        self._undisguise(["w4rm up, f*rst c4lll b*ilds ttables"])
        self._known = {*words, *listed}
        self._anagrams = {_anagram(word) for word in own if len(word) > 3}
        self._is_anchored = is_anchored
        plain = (word for word in words if word.isascii() and word.isalpha() and len(word) > 1)
        self._usual = [word.encode() for word in filterfalse(is_anchored, [*plain, "a", "i"])]
        self._forget()

    def read(self, texts: Sequence[str]) -> Iterator[tuple[int, str]]:
        """The index and the words of each text that an entry may match."""
        if len(self._readings) > _CACHED_CHUNKS:
            self._forget()
        flat = [text.encode(errors="replace").translate(_AS_CHUNKS) for text in texts]
        dull, readings = self._dull, self._readings
        unusual = [
            (index, [*filterfalse(dull.__contains__, chunks)])
            for index, chunks in enumerate(map(bytes.split, flat))
            if not dull.issuperset(chunks)
        ]
        new = {chunk for _, chunks in unusual for chunk in chunks if chunk not in readings}
        self._learn(new)
        for index, chunks in unusual:
            if not self._anchored.isdisjoint(chunks) or (
                not self._letters.isdisjoint(chunks) and _is_spaced(flat[index])
            ):
                yield index, self._words(flat[index])
        for chunk in new:
            if len(chunk) > _LONGEST_CACHED:
                del readings[chunk]
                self._dull.discard(chunk)
                self._anchored.discard(chunk)

    def _forget(self) -> None:
        self._readings: dict[bytes, str] = {}
        self._dull = set(self._usual)
        self._anchored: set[bytes] = set()
        self._letters: set[bytes] = set()

    def _words(self, line: bytes) -> str:
        reading = self._readings.get
        words = " ".join([reading(chunk, chunk.decode()) for chunk in line.split()])
        return with_letters_joined(" ".join(words.split()), self._join)

    def _join(self, letters: str) -> str:
        word = as_words(letters[::2])
        if len(word) < 4 or word in self._known:
            return word
        return as_words(*self._undisguise([letters]))

    def _learn(self, chunks: Iterable[bytes]) -> None:
        suspects: list[tuple[bytes, str, str]] = []
        for chunk in chunks:
            text = chunk.decode()
            plain = text if chunk.isalnum() else as_words(text)
            if self._may_be_disguised(text, plain):
                suspects.append((chunk, text, plain))
            else:
                self._note(chunk, plain)
        if suspects:
            repairs = self._undisguise([text for _, text, _ in suspects])
            for (chunk, _, plain), repair in zip(suspects, map(as_words, repairs), strict=True):
                spoiled = self._is_anchored(plain) and not self._is_anchored(repair)
                self._note(chunk, plain if spoiled else repair)

    def _may_be_disguised(self, text: str, plain: str) -> bool:
        known = self._known
        if not (text.isascii() or _HAS_ASCII(text)) and _FOREIGN in characters([text]):
            return bool(_STRETCHED(plain))  # Wholly in another script, and no look-alike.
        if not text.isalpha():
            bare = text.strip(_EDGES).replace("’", "'").removesuffix("'s")
            if bare.isdigit() or bare in known or bare.replace("'", "") in known:
                return False
            if not bare.isalpha() or bare != text.strip(_EDGES.replace("*", "")):
                return any(map(str.isalpha, plain))
        if plain in known:
            return False
        if not plain.isascii() or len(plain) >= _JOINED or _STRETCHED(plain):
            return True
        return _anagram(plain) in self._anagrams

    def _note(self, chunk: bytes, reading: str) -> None:
        self._readings[chunk] = reading
        if self._is_anchored(reading):
            self._anchored.add(chunk)
        elif len(reading) == 1 and _IS_LETTER(reading):
            self._letters.add(chunk)
        else:
            self._dull.add(chunk)


def _is_spaced(line: bytes) -> bool:
    return bool(_SPACED.search(f" {' '.join(line.decode().lower().split())} "))


def _anagram(word: str) -> str:
    return word[:1] + word[-1:] + "".join(sorted(word))
