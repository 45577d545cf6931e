import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.models.quantized import Quantized, packed, unpacked
from douse.models.text.markup import without_markup
from douse.models.text.pieces import SPECIAL, Pieces, framed_windows
from douse.models.text.undisguise import Undisguiser
from douse.models.text.vocabulary import MARKS, Vocabulary
from douse.models.text.windows import passages

WORDS = ["you", "are", "an", "so", "the", "link", "idiot", "moron", "stupid", "fuck", "ass"]
undisguise = Undisguiser(Vocabulary([*MARKS, *WORDS], WORDS[-5:]))


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("you mo**ro**n", "you moron"),
        ("**id**iot and ||stu||pid", "idiot and stupid"),
        ("§4idi§lot", "idiot"),
        (":regional_indicator_s::regional_indicator_o:", "so"),
        (":regional_indicator_s: :regional_indicator_o:", "so"),
        ("see https://example.org/a55?x=fuck, ok", "see  link  ok"),
        ("youtu.be/Fuk9a55 is good", " link  is good"),
        ("https://example.org/你是白痴", " link 你是白痴"),
        ("www.fuck-you.com/you_are_an_idiot/a1-ass", " link fuck you you are an idiot "),
        ("http://you.are.an.idiot.com www.a.b.org", " link you are an idiot com   link "),
        ("§fuck §cyou", "fuck you"),
        ("убью_тебя_сука", None),
        ("f**k and f*ck*ng are masks, snake_case is not", None),
        ("idiot/moron and/or you.idiot/fool", None),
    ],
)
def test_markup_goes_and_words_stay(text, read):
    assert without_markup(text, WORDS) == (read or text)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("You 1D10T", "you idiot"),
        ("f*ck a$$ stuuuupid stpuid", "fuck ass stupid stupid"),
        ("y o u a r e a n i d i o t", "you are an idiot"),
        ("𝓲𝓭𝓲𝓸𝓽 mоrоn id\u200biot ídíót", "idiot moron idiot idiot"),
        ("ɪᴅɪᴏᴛ 🅵🆄🅲🅺 f/u/c/k a s s stupidass", "idiot fuck fuck ass stupid ass"),
        ("ты пидoр, с у к а", "ты пидор, сука"),
        ("h u r e n s o h n, Hur3nsohn, puuuuta", "hurensohn, hurensohn, puta"),
        ("você é idiota, schön, 1000 años", None),
        ("你好。 तुम कैसे हो? مرحبا 안녕 море", None),
    ],
)
def test_disguises_are_undone_and_other_languages_left_alone(text, read):
    assert undisguise([text]) == [read or text]


@given(st.lists(st.text(st.characters(exclude_categories=())), max_size=4))
def test_any_text_is_read_the_same_in_any_batch(texts):
    assert undisguise(texts) == [undisguise([text])[0] for text in texts]
    assert "".join(undisguise(texts)).encode() is not None


@given(st.lists(st.sampled_from(["word", "a.", "白" * 70, "\n", "x" * 19, "No!"]), max_size=200))
def test_passages_are_short_and_leave_nothing_out(words):
    text = " ".join(f"{word}{chr(0x5000 + place)}{word}" for place, word in enumerate(words))
    found = passages(text, 200)
    assert max(map(len, found)) <= 200
    assert set("".join(found)) == set(text)
    assert sum(map(len, found)) <= 1.6 * len(text)


@given(st.integers(0, 1000))
def test_windows_are_short_and_leave_nothing_out(count):
    ids = list(range(10, 10 + count))
    found, _ = framed_windows([ids], 32)
    assert max(map(len, found)) <= 32
    assert {id_ for window in found for id_ in window[1:-1]} == set(ids)


def test_a_text_is_cut_into_its_likeliest_pieces_and_spells_no_special_one():
    scores = {"": -1, "▁": -2, "▁you": -3, "▁yo": -2, "u": -2, "r": -4, "<": -5, "s": -5, ">": -5}
    pieces = dict.fromkeys(SPECIAL, 0) | scores
    encoded = Pieces(pieces, Vocabulary([*MARKS, *WORDS], [])).encode(["Your  白痴", "<S>", ""])
    assert [[list(pieces)[id_] for id_ in ids] for ids in encoded] == [
        ["▁you", "r", "▁", "<UNK>"],
        ["▁", "<", "s", ">"],
        [],
    ]


def test_four_bits_are_stored_without_further_loss():
    matrix = np.random.default_rng(0).normal(size=(50, 384)).astype(np.float32)
    quantized = Quantized.of(matrix, bits=4)
    np.testing.assert_array_equal(unpacked(packed(quantized.values)), quantized.values)
    assert np.square(quantized.floats() - matrix).mean() < 0.013
