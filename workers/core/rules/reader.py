"""Reads texts through disguises, and quickly passes over those that hold no listed word."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, filterfalse

from ....models.folder import read_model
from ....models.loading import model_folder
from ....models.text.characters import FOREIGN, characters
from ....models.text.language import detect
from ....models.text.lexicon import COMMON, LEET
from ....models.text.undisguise import Undisguiser, unstyled
from ....models.text.vocabulary import Vocabulary
from .chunks import UsualWords, chunks_of
from .spelling import as_words, unaccented

_EDGES = "!'*_~`|#“”‘’«»¿¡…"
_LETTER = "[a-zà-ɏа-яё]"
_SPACED = re.compile(rf" {_LETTER}(?: {_LETTER}){{2,}}(?=[ !'])")
_STRETCHED = re.compile(r"(.)\1\1").search
_HAS_ASCII = re.compile("[a-z0-9@*]").search
_HAS_LETTER = re.compile("[a-z]").search
_HAS_APOSTROPHE = re.compile("['’]").search
_IS_PLAIN = re.compile("[a-z]{2,}|[a-z]+'[a-z]+|[ai]").fullmatch
_MASKED = re.compile(r"[a-z][*#%]++(?!\d)|\x03").search
_UNMARKED = str.maketrans("", "", "*_~`'")
_FOREIGN = FOREIGN.encode("latin-1")
_JOINED = 16
"""A shorter word is never split, or `Penistone` would be."""
_MOST_SPLIT_WORDS = 20
_TEXTS_AT_ONCE = 1000
"""So that their arrays stay in the CPU's cache."""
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
        plain = (w for w in filter(_IS_PLAIN, known.words) if w.removesuffix("'s") in words)
        usual = [word for word in plain if not is_anchored(as_words(word) if "'" in word else word)]
        self._usual = UsualWords([*usual, " "])
        self._contractions = {word.encode(): as_words(word) for word in usual if "'" in word}
        self._readings = self._contractions.copy()
        """Any other usual word reads as it is written."""
        self._notable: set[bytes] = set()
        """The chunks that are anchored or split."""

    def read(self, texts: Sequence[str]) -> Iterator[tuple[int, str]]:
        """The index and the words of each text that an entry may match."""
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            yield from self._read_some(texts[first : first + _TEXTS_AT_ONCE], first)

    def _read_some(self, texts: Sequence[str], first: int) -> Iterator[tuple[int, str]]:
        if len(self._readings) > _CACHED_CHUNKS:
            self._readings, self._notable = self._contractions.copy(), set()
        readings, notable = self._readings, self._notable
        chunks, owners, spaced = self._usual.others(texts)
        new = set(filterfalse(readings.__contains__, chunks))
        self._learn(new)
        noted: dict[int, dict[bytes, None]] = defaultdict(dict, {index: {} for index in spaced})
        places = compress(zip(owners, chunks, strict=True), map(notable.__contains__, chunks))
        for index, chunk in places:
            noted[index][chunk] = None
        for index, own_notable in noted.items():
            own = chunks_of(texts[index])
            if own_notable or _SPACED.search(f" {b' '.join(own).decode().lower()} "):
                yield first + index, self._words(texts[index], own, own_notable)
        for chunk in new:
            if len(chunk) > _LONGEST_CACHED:
                del readings[chunk]
                notable.discard(chunk)

    def _words(self, text: str, chunks: Sequence[bytes], notable: Collection[bytes]) -> str:
        """If symbols split a listed word, the words come twice: as they are, and with it whole."""
        readings = self._readings
        swapped = {chunk for chunk in notable if _is_swap(chunk.decode(), readings[chunk])}
        # Only English words are known, and `tiro` is no disguise of `trio`.
        if swapped and detect(text).language in (None, "en"):
            swapped.clear()
        read = [c.decode() if c in swapped or c not in readings else readings[c] for c in chunks]
        words = whole = f" {' '.join(' '.join(read).split())} "
        split = [readings[chunk] for chunk in notable if self._is_split(chunk)]
        for pieces in split[:_MOST_SPLIT_WORDS]:
            whole = whole.replace(f" {pieces} ", f" {pieces.replace(' ', '')} ")
        return with_letters_joined((f"{words}.{whole}" if split else words).strip(), self._join)

    def _is_split(self, chunk: bytes) -> bool:
        """As `gro.bnik` is, but not `pen.is` or `l'oser`."""
        words = self._readings[chunk]
        whole = words.replace(" ", "")
        if whole == words or len(whole) < 4 or unaccented(whole) not in self._listed:
            return False
        rank = english().rank
        common = all(len(word) > 1 and rank.get(word, COMMON) < COMMON for word in words.split())
        return not (common or _HAS_APOSTROPHE(chunk.decode()))

    def _join(self, letters: str) -> str:
        word = as_words(letters[::2])
        if len(word) < 4 or unaccented(word) in self._known:
            return word
        return as_words(*self._undisguise([letters]))

    def _learn(self, chunks: Iterable[bytes]) -> None:
        suspects: list[tuple[bytes, str, str]] = []
        for chunk in chunks:
            text = chunk.decode()
            if chunk.isalpha() and self._is_odd(text):
                suspects.append((chunk, text, text))
                continue
            if chunk.isalpha() or chunk.isdigit():
                self._note(chunk, text)
                continue
            plain = text if chunk.replace(b" ", b"").isalnum() else as_words(text)
            if " " in text:  # Each of its pieces is also a chunk.
                self._readings[chunk] = plain
                if self._is_split(chunk):
                    self._notable.add(chunk)
            elif self._may_be_disguised(text, unaccented(plain)):
                suspects.append((chunk, text, plain))
            else:
                self._note(chunk, plain)
        if suspects:
            repairs = self._undisguise([text for _, text, _ in suspects])
            for (chunk, _, plain), repair in zip(suspects, map(as_words, repairs), strict=True):
                self._note(chunk, plain if plain == repair else max(plain, repair, key=self._fit))

    def _fit(self, words: str) -> int:
        """How well a reading fits the entries. One long word counts for more than its pieces."""
        listed, is_anchored, tokens = self._listed, self._is_anchored, unaccented(words).split()
        return sum(len(word) ** 2 for word in tokens if word in listed or is_anchored(word))

    def _may_be_disguised(self, text: str, plain: str) -> bool:
        """As a listed word. This spares most chunks the Undisguiser, which takes far longer."""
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
        if self._is_anchored(reading) or (" " in reading and self._is_split(chunk)):
            self._notable.add(chunk)


def _is_swap(written: str, reading: str) -> bool:
    return written != reading and sorted(written) == sorted(reading)


def _anagram(word: str) -> str:
    return word[:1] + word[-1:] + "".join(sorted(word))
