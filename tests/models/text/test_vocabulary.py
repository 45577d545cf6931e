import random
import string

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.models.folder import read_model
from douse.models.loading import model_folder
from douse.models.text import vocabulary as module
from douse.models.text.lexicon import GUESS
from douse.models.text.vocabulary import MARKS, Tokens, Vocabulary
from support.disguises import DISGUISES

WORDS = read_model(model_folder("fast")).vocabulary
TRICKY = st.text("ai1 !*'#$@.-_\0¶·¤оé🖕\u200b\ud83d")


def read(text):
    return " ".join(WORDS.words[id_] for id_ in WORDS.encode([text]).ids[1:]).replace(
        f"{GUESS} ", ""
    )


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("text", ["you pathetic little bastard", "many lovely pictures"])
def test_a_disguise_is_read_as_the_plain_text(disguise, text):
    assert read(DISGUISES[disguise](text)) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a$$hole f**k sh!t!!", "asshole fuck shit"),
        ("*very* 'good' #news @home", "very good news home"),
        ("You’re ℝ𝕀𝔾ℍ𝕋, ⓢⓘⓡ", "you're right sir"),
        ("ІDІОТ", "idiot"),
        ("so s t  u p i d, am I a b a d one", "so stupid am i a bad one"),
        ("1999 and 20,000", "0 and 0 0"),
        ("🌷🖕🏿", "§ tulip § middle finger"),
        ("🇩🇮🇨🇰", "§ flag white § flag white"),
        ("石头 idiot", "¤ idiot"),
        ("你是idiot", "¤ idiot"),
    ],
)
def test_readings(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize("word", ["Nishit", "Scunthorpe", "Penistone", "Matsushita", "Harshit"])
def test_no_rude_word_is_found_inside_an_innocent_one(word):
    assert not set(read(word).split()) & set(WORDS.rude)


def test_every_word_is_read_as_itself():
    plain = {word: id_ for id_, word in enumerate(WORDS.words) if word.isascii() and word.isalpha()}
    assert WORDS.encode(list(plain)).ids[1::2].tolist() == list(plain.values())


@pytest.mark.parametrize("length", [7, 8, 9, 15, 16, 17])
def test_a_word_is_not_taken_for_one_that_it_begins_with(length):
    word = string.digits.join("ab").ljust(20, "c")[:length]
    vocabulary = Vocabulary([*MARKS, word])
    found = [len(MARKS) in vocabulary.encode([text]).ids for text in (word, word + "9", word[:-1])]
    assert found == [True, False, False]


@pytest.mark.parametrize("vocabulary", [WORDS, Vocabulary()], ids=["words", "characters"])
@given(texts=st.lists(st.text() | TRICKY, min_size=1, max_size=5))
def test_any_text_is_encoded_as_it_is_alone(vocabulary, texts):
    tokens = vocabulary.encode(texts)
    alone = [vocabulary.encode([text]).ids for text in texts]
    assert tokens.lengths.tolist() == [len(ids) for ids in alone]
    np.testing.assert_array_equal(tokens.flat(), np.concatenate(alone))


@given(st.lists(st.integers(1, 700), min_size=1, max_size=5), st.integers(1, 130))
def test_windows_cover_each_span_and_stay_inside_it(lengths, size):
    lengths = np.array(lengths)
    starts = lengths.cumsum() - lengths
    windows, firsts = Tokens(np.arange(lengths.sum()), starts, lengths).windows(size, size // 3)
    assert windows.lengths.max() <= size
    owned = np.split(np.arange(len(windows.starts)), firsts[1:])
    for start, length, own in zip(starts, lengths, owned, strict=True):
        assert set(windows.take(own).flat()) == set(range(start, start + length))


def test_unique_words_do_not_grow_the_cache_without_bound(monkeypatch):
    monkeypatch.setattr(module, "_CACHED_WORDS", 200)
    vocabulary, rng = Vocabulary(WORDS.words, WORDS.rude), random.Random(0)
    for size, count, cached in [(10_000, 10, 0), (12, 1000, 200)]:
        for _ in range(count):
            vocabulary.encode(["".join(rng.choices(string.ascii_lowercase, k=size))])
        assert vocabulary._read_cached.cache_info().currsize == cached


def test_a_batch_with_more_new_words_than_the_cache_holds_is_read_whole(monkeypatch):
    monkeypatch.setattr(module, "_CACHED_WORDS", 20)
    vocabulary = Vocabulary(WORDS.words, WORDS.rude)
    texts = [f"qz{letter}x's stu{letter}pid" for letter in string.ascii_lowercase]
    np.testing.assert_array_equal(vocabulary.encode(texts).ids, WORDS.encode(texts).ids)
