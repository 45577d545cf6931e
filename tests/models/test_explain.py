from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from douse.models.explain import MOST_UNFOLD_STEPS, explain_all, unfold
from douse.models.scorer import ModelError
from support.word_scorer import WordScorer


def explain(scorer, text, label):
    return explain_all(scorer, [text], [label])[0]


def highlighted(text, label="toxic"):
    return [text[span.start : span.end] for span in explain(WordScorer(), text, label)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("🌷  Well,\n\tyou IDIOT!!", ["IDIOT"]),
        ("an idiot and a moron and an idiot", ["idiot", "moron", "idiot"]),
        ("you idiot moron, leave", ["idiot moron"]),
        ("such an i d i o t really", ["i d i o t"]),
        ("you are not an idiot", []),
        ("thanks for the article", []),
        ("", []),
    ],
)
def test_the_words_that_drove_the_score_are_found(text, expected):
    assert highlighted(text) == expected


def test_each_label_has_its_own_explanation():
    text = "idiot, I will hurt you"
    assert highlighted(text, "threat") == ["hurt"]
    both = explain_all(WordScorer(), [text, "fine", text] * 30, ["threat", "toxic", "toxic"] * 30)
    assert (
        both
        == [explain(WordScorer(), text, "threat"), [], explain(WordScorer(), text, "toxic")] * 30
    )


@pytest.mark.parametrize("place", range(0, 61))
def test_a_phrase_is_found_wherever_the_passages_are_cut(place):
    words = [f"word{number}" for number in range(60)]
    words.insert(place, "hurt you")
    assert highlighted(" ".join(words), "threat") == ["hurt"]


@pytest.mark.parametrize("unit", ["idiot number {} ", "{}.idiot.", "polite words {} "])
def test_the_model_reads_a_long_text_only_a_few_times(unit):
    text = "idiot " + "".join(unit.format(number) for number in range(100_000))
    scorer = WordScorer()
    assert explain(scorer, text, "toxic")
    assert scorer.characters_read < 3 * len(text)
    scorer = WordScorer()
    assert unfold(scorer, text)[-1][0] == len(text)
    assert scorer.characters_read < 5 * len(text)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.sampled_from(["idiot", "hurt you", " ", "\n", "!"]) | st.text(max_size=9), max_size=80
    )
)
def test_spans_are_ordered_apart_and_inside_the_text(pieces):
    text = " ".join(pieces)
    spans = explain(WordScorer(), text, "toxic")
    assert all(0 <= start < end <= len(text) and 0 < weight <= 1 for start, end, weight in spans)
    assert all(one.end < other.start for one, other in pairwise(spans))
    assert bool(spans) == ("idiot" in pieces or "hurt you" in pieces)


def test_a_label_that_the_model_lacks_is_refused():
    with pytest.raises(ModelError, match="has no label insult"):
        explain(WordScorer(), "idiot", "insult")


def test_unfolding_scores_the_text_up_to_each_word():
    steps = unfold(WordScorer(), "well you idiot go ")
    assert [end for end, _ in steps] == [4, 8, 14, 18]
    np.testing.assert_allclose([scores[0] for _, scores in steps], [0.01, 0.01, 0.95, 0.95])
    assert len(unfold(WordScorer(), "word " * 500)) == MOST_UNFOLD_STEPS
    assert [end for end, _ in unfold(WordScorer(), "")] == [0]
