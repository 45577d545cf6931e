"""Reads texts through disguises, and quickly passes over those that hold no listed word."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, filterfalse

from ....models.folder import read_model
from ....models.loading import model_folder
from ....models.text.characters import FOREIGN, characters
from ....models.text.lexicon import COMMON, LEET
from ....models.text.undisguise import Undisguiser, unstyled
from ....models.text.vocabulary import Vocabulary
from .chunks import UsualWords, chunks_of
from .spelling import as_words, unaccented

_EDGES = "!'*_~`|#“”‘’«»¿¡…"
_LETTER = "[a-zà-ɏа-яё]"
_SPACED = re.compile(rf" {_LETTER}(?: {_LETTER}){{2,}}(?=[ !'])")
_IS_LETTER = re.compile(_LETTER, re.IGNORECASE).fullmatch
_STRETCHED = re.compile(r"(.)\1\1").search
_HAS_ASCII = re.compile("[a-z0-9@*]").search
_HAS_LETTER = re.compile("[a-z]").search
_IS_PLAIN = re.compile("[a-z]+").fullmatch
_MASKED = re.compile(r"[a-z][*#%]++(?!\d)|\x03").search
_UNMARKED = str.maketrans("", "", "*_~`'")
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
        self._listed, self._known = listed, {*words, *listed}
        self._anagrams = {_anagram(word) for word in own if len(word) > 3}
        self._is_anchored = is_anchored
        plain = (word for word in known.words if len(word) > 1 and _IS_PLAIN(word))
        self._usual = UsualWords([*filterfalse(is_anchored, ["a", "i", *plain]), " "])
        self._readings: dict[bytes, str] = {}
        self._notable: dict[bytes, bool] = {}
        """True for a chunk that is anchored, and False for a lone letter."""

    def read(self, texts: Sequence[str]) -> Iterator[tuple[int, str]]:
        """The index and the words of each text that an entry may match."""
        readings, notable = self._readings, self._notable
        if len(readings) > _CACHED_CHUNKS:
            readings.clear()
            notable.clear()
        chunks, owners = self._usual.others(texts)
        new = set(filterfalse(readings.__contains__, chunks))
        self._learn(new)
        anchored: dict[int, bool] = {}
        places = compress(zip(owners, chunks, strict=True), map(notable.__contains__, chunks))
        for index, chunk in places:
            anchored[index] = anchored.get(index) or notable[chunk]
        for index, is_anchored in anchored.items():
            own = chunks_of(texts[index])
            if is_anchored or _SPACED.search(f" {b' '.join(own).decode().lower()} "):
                words = " ".join([readings.get(chunk, chunk.decode()) for chunk in own])
                yield index, with_letters_joined(" ".join(words.split()), self._join)
        for chunk in new:
            if len(chunk) > _LONGEST_CACHED:
                del readings[chunk]
                notable.pop(chunk, None)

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
                self._note(chunk, max(plain, repair, key=self._fit))

    def _fit(self, words: str) -> int:
        """How well a reading fits the entries. One long word counts for more than its pieces."""
        listed, is_anchored = self._listed, self._is_anchored
        return sum(len(word) ** 2 for word in words.split() if word in listed or is_anchored(word))

    def _may_be_disguised(self, text: str, plain: str) -> bool:
        """As a listed word. This spares most chunks the Undisguiser, which takes far longer."""
        if text.isascii() and text.isalpha():
            return self._is_odd(text)
        if not text.isascii():
            if not _HAS_ASCII(text) and _FOREIGN in characters([text]):
                return bool(_STRETCHED(plain))  # Wholly in another script, and no look-alike.
            if not plain.isascii() or "§" in text:
                return plain not in self._known
            text = unaccented(unstyled(text)).lower().replace("’", "'")
        bare = text.strip(_EDGES).removesuffix("'s")
        if bare in self._known or not _HAS_LETTER(bare):
            return False
        if _MASKED(text) or bare.count("1") > 1:
            return True
        letters = bare.translate(_UNMARKED).translate(LEET)
        return any(
            word in self._listed or self._is_anchored(word) or self._is_odd(word)
            for word in {letters.replace("1", "i"), letters.replace("1", "l")}
        )

    def _is_odd(self, word: str) -> bool:
        if word in self._known:
            return False
        if len(word) >= _JOINED or _STRETCHED(word):
            return word.isalpha()
        return _anagram(word) in self._anagrams

    def _note(self, chunk: bytes, reading: str) -> None:
        self._readings[chunk] = reading
        if self._is_anchored(reading):
            self._notable[chunk] = True
        elif len(reading) == 1 and _IS_LETTER(reading):
            self._notable[chunk] = False


def _anagram(word: str) -> str:
    return word[:1] + word[-1:] + "".join(sorted(word))
