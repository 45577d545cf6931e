"""Each repair against its plain definition, on alphabets so small that words are often near."""

import math

from hypothesis import given
from hypothesis import strategies as st

from douse.models.text.segmentation import Splitter
from douse.models.text.typos import LONGEST_WORD, Speller
from douse.models.text.vocabulary import MARKS, Vocabulary


def words(shortest, longest):
    return st.lists(st.text("abz", min_size=shortest, max_size=longest), max_size=30, unique=True)


def shortened(word):
    return [word[:cut] + word[cut + 1 :] for cut in range(1, len(word))]


def corrections(word, likely):
    """Best first."""
    inside = word[0], sorted(word), word[-1]
    yield from (other for other in likely if (other[0], sorted(other), other[-1]) == inside)
    for spelling in [word, *shortened(word)]:
        near = [other for other in likely if other == spelling]
        near += [other for other in likely if spelling in shortened(other)]
        if near and (spelling == word or len(word) > 5 or set(near[0]) == set(word)):
            yield near[0]


@given(words(1, 8), words(4, 8))
def test_a_slip_is_corrected_to_the_nearest_and_then_commonest_word(likely, typed):
    expected = [next(corrections(word, likely), None) for word in typed]
    assert list(map(Speller(likely).correct, typed)) == expected


def test_slips_are_corrected_up_to_the_longest_word():
    longest = "pneumonoultramicroscopics"
    typed = ["stpuid", "bcdf", longest[:LONGEST_WORD], longest[:-1] + "x"]
    assert list(map(Speller(["stupid", longest]).correct, typed)) == ["stupid", None, longest, None]


@given(words(3, 6), words(1, 10))
def test_a_word_backs_off_to_its_longest_opening(openings, typed):
    vocabulary = Vocabulary([*MARKS, *(f"{opening}-" for opening in openings)])
    typed = [word for word in typed if not any(letter * 3 in word for letter in word)]
    longest = [max(filter(word.startswith, openings), key=len, default="") for word in typed]
    assert list(vocabulary.read(typed)) == [[f"{stem}-" if stem else MARKS[0]] for stem in longest]


def splits(word, pieces):
    if not word:
        yield []
    for piece in filter(word.startswith, pieces):
        yield from ([piece, *rest] for rest in splits(word[len(piece) :], pieces))


@given(words(2, 4), st.text("abz", min_size=1, max_size=10))
def test_a_joined_word_is_split_into_its_likeliest_pieces(known, word):
    def rarity(pieces):
        return math.prod(10 * (known.index(piece) + 1) for piece in pieces)

    found = Splitter(known, ()).split(word)
    assert (found and rarity(found)) == min(map(rarity, splits(word, known)), default=None)
    assert not found or "".join(found) == word


def test_a_loose_split_keeps_unknown_letters_together():
    splitter = Splitter(["you", "are", "a", "fool"], ())
    assert splitter.split("youareaqxfool") is None
    assert splitter.split("youareaqxfool", loosely=True) == ["you", "are", "a", "qx", "fool"]
