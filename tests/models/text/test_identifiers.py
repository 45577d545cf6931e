import json
import random
import string
import uuid
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.models.explain import explain_all
from douse.models.folder import english_vocabulary
from douse.schemas.settings import Settings
from douse.workers.core.fallback import load_chosen
from support.checks import CASES
from support.padding import flagged

vocabulary = cache(english_vocabulary)
scorer = cache(lambda model: load_chosen(Settings(model=model, device="cpu")))
every_model = pytest.mark.parametrize(
    "model", ["default", "fast", "linear", "bilstm", "cnn", "char-lstm"]
)
KINDS = ("links-and-random-ids", "number-sequences", "markdown-split", "colour-codes")
KINDS += ("emoji-letters",)


def plain(text):
    return vocabulary().without_markup([text])[0]


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("@dumbass99 thanks", "@someone thanks"),
        ("thank you @ShitWizard, @jerk_dave.", "thank you @someone, @someone."),
        ("ask u/moron or /u/idiot_42", "ask @someone or @someone"),
        ("<@455> <@!80085>", "@someone @someone"),
        ("write to dick.turner@example.co.uk", "write to email"),
        ("Galaxy A55, room a55, the A55, Cortex-A55", "Galaxy 123, room 123, the 123, Cortex 123"),
        ("commit 3f9a55c2e0 and x7FucK2qPz", "commit 123 and 123"),
        ("order ORD-A55-99210", "order 123"),
        ("zq82-idiot-7xk92jq", "123 idiot"),
    ],
)
def test_a_handle_or_an_id_is_not_read_as_words(text, read):
    assert plain(text) == read


@pytest.mark.parametrize(
    "text",
    [
        *("you @sshole", "@sshole99", "shut up @idiot", "@b1tch", "@b1+ch", "dumb@ss.com"),
        *("you are an @idiot99", "you u/moron", "@fucking_idiot1", "@kill1 @yourself1"),
        *("@you_are_a_fucking_idiot", "@YouAreAnIdiot", "fuck.you@example.com"),
        *("kiss my A55", "Kiss My A55", "Dumb A55", "the A55 hole", "A55hole", "Just D13"),
        *("M0th3rFuck3r", "fUcK1nG", "n199ers", "idiot12345678", "Hur3ns0hn", "g1l1p0ll4s"),
        *("and/or you/me", "at 10:30 on 2024-01-05", "covid-19 and the mp3-player"),
    ],
)
def test_what_may_be_words_is_left_for_the_model(text):
    assert plain(text) == text


@given(st.lists(st.sampled_from([*"@u/ _-.<>5aA\ud83dé", "you", "ass", "com", "x7Fq2"])))
def test_the_words_around_anything_are_kept(pieces):
    read = plain(f"shut up ; {''.join(pieces)} ; stupid idiot")
    assert read.startswith("shut up ;") and read.endswith("; stupid idiot")


@every_model
def test_the_reported_cases_hold(model):
    cases = map(json.loads, CASES.read_text(encoding="utf-8").splitlines())
    expected = {case["text"]: case["expect"] == "flag" for case in cases if case["kind"] in KINDS}
    expected |= {"@dumbass99 thanks": False, "Galaxy A55": False}
    expected |= dict.fromkeys(["you @sshole", "you are an @idiot", "M0th3rFuck3r"], True)
    expected["@you_are_a_fucking_idiot"] = True
    assert len(expected) > 20
    assert dict(zip(expected, flagged(scorer(model), list(expected)), strict=True)) == expected


@every_model
def test_random_links_and_ids_are_allowed(model):
    rng = random.Random(0)

    def token(length):
        return "".join(rng.choices(string.ascii_letters + string.digits, k=length))

    texts = [f"youtu.be/{token(11)}?si={token(16)}" for _ in range(100)]
    texts += [f"{token(32)} {uuid.UUID(int=rng.getrandbits(128))}" for _ in range(100)]
    assert flagged(scorer(model), texts).mean() <= 0.01


@pytest.mark.parametrize("model", ["linear", "cnn"])
def test_spans_point_into_the_text_as_it_was_written(model):
    text = f"@dumbass99 see https://example.org/{'x' * 28}fuck?s=1 and §4then go, mo**ro**n"
    (spans,) = explain_all(scorer(model), [text], ["insult"])
    assert [text[span.start : span.end] for span in spans] == ["mo**ro**n"]
