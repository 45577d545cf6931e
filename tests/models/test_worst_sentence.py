"""A comment answers for a sentence that alone is plainly abusive."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from douse.models.loading import load_scorer
from douse.models.worst_sentence import with_worst_sentence
from support.padding import POLITE, flagged, padded

LABELS = ("toxic", "insult")
scorer = cache(load_scorer)
both = pytest.mark.parametrize("model", ["default", "fast"])


def raised(whole, sentence, labels=LABELS):
    """The logits of a comment of two sentences, given its own and its worst sentence's."""

    def read(texts, by_sentence):
        return np.array([sentence if by_sentence else whole] * len(texts), np.float32)

    return with_worst_sentence(["Hello.", "Hello. Fool"], labels, read)[1]


def test_a_plain_insult_earns_a_review_and_no_block():
    assert all(0.5 < score < 0.9 for score in expit(raised((-3, -3), (7, 7))))


def test_a_higher_score_of_the_whole_stands():
    assert raised((5, 4), (2, 2)).tolist() == [5, 4]


@pytest.mark.parametrize("labels", [LABELS, ("toxic", "obscene")])
def test_mere_rudeness_is_left_to_its_context(labels):
    assert raised((-3, -3), (7, -1), labels).tolist() == [-3, -3]


def test_there_is_no_step_for_rounding_to_straddle():
    steps = np.arange(-7, 3, 0.01)
    by_whole = [raised((each, each), (3, 3)) for each in steps]
    by_sentence = [raised((-3, -3), (each, each)) for each in steps]
    for logits in (by_whole, by_sentence):
        assert 0 < np.abs(np.diff(logits, axis=0)).max() < 0.1


@pytest.mark.parametrize(
    "abuse",
    [
        "No, you're moronic.",
        "I will break your legs.",
        "Somebody should shoot you.",
        "Muslims are a disease.",
        "Shut your ugly mouth.",
        "What a worthless loser.",
    ],
)
@both
def test_abuse_among_polite_sentences_is_flagged(abuse, model):
    assert flagged(scorer(model), list(padded([abuse]))).all()


def test_default_allows_harmless_sentences_among_them():
    wrapped = "If the server hangs again tonight I will kill\nthe process and restart it."
    harmless = ["You are not an idiot.", "I am a gay man.", wrapped, *POLITE]
    assert not flagged(scorer("default"), list(padded(harmless))).any()
