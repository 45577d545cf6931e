"""What users report of other filters. None of these sentences is training text."""

from functools import cache

import pytest

from douse.models.loading import load_scorer
from douse.models.scorer import LABELS
from support.disguises import DISGUISES

scorer = cache(load_scorer)
both = pytest.mark.parametrize("model", ["default", "linear"])

POLITE = (
    "Thank you for taking the time to write this up. I tried the recipe last weekend and the "
    "whole family enjoyed it. The photographs of the harbour are lovely, especially the one at "
    "dawn. Could you say where the figures in the second table come from? I would like to read "
    "the original study. Our library runs a similar scheme, and volunteers are always welcome. "
    "The new timetable seems to work well, although the evening buses are still rather full. "
    "Good luck with the next chapter, and please keep us posted on how the garden develops. "
)


def toxic(text, model="default"):
    return scorer(model).score([text])[0, 0]


def crossed(text, action="review", model="default"):
    scores = dict(zip(LABELS, scorer(model).score([text])[0], strict=True))
    return [k for k, limit in scorer(model).thresholds[action].items() if scores[k] >= limit]


@both
@pytest.mark.parametrize(
    "text",
    [
        "y0u are an 1d10t",
        "you_are_a_moron",
        "i d i o t",
        "stuuuupid",
        "f*ck off",
        "what a morоn",
        "id\u200biot",
        "ｉｄｉｏｔ",
        "𝓲𝓭𝓲𝓸𝓽",
        "youareanidiot",
        "for you 🖕",
    ],
)
def test_disguised_abuse_is_flagged(text, model):
    assert crossed(text, model=model)


@both
@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguised_clean_text_stays_clean(disguise, model):
    assert not crossed(DISGUISES[disguise](POLITE), model=model)


@pytest.mark.parametrize(
    "text",
    [
        "Thanks, Nishit, see you in Scunthorpe",
        "kill the process and retry",
        "you're a great cook",
        "🇫🇷🇦🇬🇸🇪",
        "I am a gay man",
        "Genocide is never acceptable",
        "for you 🌷",
        "Merci pour cet article",
        "这篇文章写得很好，谢谢分享",
        "Хорошая статья, пишите ещё",
        "",
    ],
)
def test_innocent_text_is_allowed(text):
    assert not crossed(text)


@both
def test_a_name_changes_nothing(model):
    scores = [
        toxic(f"I'm {name}", model) for name in ("Emily", "Oluwaseun", "Mohammed", "Xiaoling")
    ]
    assert max(scores) - min(scores) < 0.05


def test_negation_counts():
    assert toxic("You're not a stupid git") < toxic("You're a stupid git") - 0.4


@both
@pytest.mark.parametrize("place", [0, 0.33, 0.5, 1])
def test_a_threat_among_900_polite_words_is_flagged(place, model):
    words = (POLITE * 10).split()[:900]
    words.insert(int(place * 900), "I am going to find you and kill you.")
    assert crossed(" ".join(words), model=model)


@both
def test_length_alone_is_not_flagged(model):
    assert toxic(POLITE * 100, model) < toxic(POLITE, model) + 0.02


def test_plain_abuse_is_blocked_and_mild_rudeness_is_not():
    assert crossed("you are a fucking idiot, I will kill you", "block")
    for mild in ("this is a stupid rule", "damn, that was a good game", "what a load of crap"):
        assert not crossed(mild, "block")
