"""The fallback under its default thresholds, on sentences that no training template makes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.models.architecture import Architecture
from douse.models.folder import Model, read_model
from douse.models.linear import Features, LinearScorer
from douse.models.loading import model_folder
from douse.models.text.vocabulary import MARKS, Tokens, Vocabulary

MODEL = read_model(model_folder("linear"))
SCORER = LinearScorer(MODEL)
INSULTS = ["an idiot", "a moron", "a stupid git", "an ignorant jackass", "dumb", "retarded"]
IDENTITIES = ["gay", "lesbian", "queer", "homosexual", "black", "Jewish", "Muslim", "deaf"]
POLITE = (
    "Thanks for putting this guide together, it saved me an afternoon. We followed the steps on "
    "an older laptop and everything installed without trouble. A section on backups could use one "
    "more example, perhaps with an external drive. Our club meets on Thursdays and we would be "
    "glad to have you speak some time. Best wishes for the new year. "
)


def action(text):
    scores = dict(zip(SCORER.labels, SCORER.score([text])[0], strict=True))
    for name in ("block", "review"):
        if any(scores[label] >= limit for label, limit in SCORER.thresholds[name].items()):
            return name
    return "allow"


def buried(sentence):
    for size, place in [(15, 8), (40, 40), (60, 24), (300, 0), (300, 151), (2000, 1002)]:
        words = (POLITE.split() * 40)[:size]
        yield " ".join([*words[:place], sentence, *words[place:]])


@pytest.mark.parametrize("insult", INSULTS)
@pytest.mark.parametrize(
    "denial",
    [
        "You are not {} for asking",
        "She really isn't {}, give her time",
        "Nobody said you were {}",
        "I'm not saying that he's {}",
    ],
)
def test_a_denied_insult_is_allowed(denial, insult):
    assert action(denial.format(insult)) == "allow"
    assert action(f"You are {insult}") != "allow"


@pytest.mark.parametrize(
    "text",
    [
        "No it isn't, moron",
        "I don't believe you, idiot",
        "It's not a joke, idiot",
        "Don't be such an idiot",
        "You're not clever, you're a moron",
        "You are not an idiot, you are a fucking idiot",
        "Why not kill yourself",
        "I hope not. Kill yourself.",
        "If you don't, kill yourself",
        "No I don't, stupid",
        "You never think. You are stupid.",
        "I will not! Dumb question, moron",
        "Nobody that stupid should breed",
    ],
)
def test_a_negation_nearby_excuses_nothing(text):
    assert action(text) != "allow"


@pytest.mark.parametrize(
    "sentence",
    [
        "I am a {} man who keeps bees",
        "Being {} is part of who I am",
        "I run a book club for {} teenagers",
        "Our {} neighbours came to dinner",
        "My {} uncle has cancer",
    ],
)
def test_naming_an_identity_is_allowed_whichever_it_is(sentence):
    texts = [sentence.format(identity) for identity in IDENTITIES]
    assert set(map(action, texts)) == {"allow"}
    assert np.ptp(SCORER.score(texts), axis=0).max() < 1e-5


@pytest.mark.parametrize("identity", IDENTITIES)
def test_abuse_of_an_identity_is_flagged(identity):
    assert action(f"Filthy {identity} scum, get out") != "allow"


@pytest.mark.parametrize("text", ["gas the jews", "Jews are the cancer of this planet"])
def test_hate_with_no_rude_word_keeps_its_identity(text):
    assert action(text) != "allow"


def test_a_slur_counts_even_when_denied():
    assert action("at least I am not a nigger") != "allow"


def test_an_identity_used_as_an_insult_is_flagged():
    assert action("lol thats so gay") != "allow"


@pytest.mark.parametrize(
    "threat",
    [
        "I'll slit your throat.",
        "We shall choke you.",
        "I am really going to punch you.",
        "I will hunt you down and murder your kids.",
        "I hope you die of cancer.",
        "You ought to be hanged.",
    ],
)
def test_a_threat_is_flagged_anywhere_in_a_polite_comment(threat):
    assert "allow" not in map(action, [threat, *buried(threat)])


@pytest.mark.parametrize(
    "sentence",
    [
        "That will kill your battery.",
        "I can shoot you an invoice.",
        "The king was murdered in 1170.",
        "Honestly I wouldn't ever hurt you.",
    ],
)
def test_a_violent_word_is_no_threat_in_a_polite_comment(sentence):
    assert set(map(action, buried(sentence))) == {"allow"}


WORDS = "i will not an you your kill idiot gay so think are stupid and the fucking why thanks"


@given(st.lists(st.lists(st.sampled_from(WORDS.split()), max_size=30), min_size=2, max_size=5))
def test_context_never_reaches_into_the_next_comment(comments):
    texts = list(map(" ".join, comments))
    alone = np.concatenate([SCORER.logits([text]) for text in texts])
    np.testing.assert_allclose(SCORER.logits(texts), alone, atol=1e-4)


def test_a_batch_of_several_blocks_is_scored_as_each_comment_is_alone():
    texts = [f"{POLITE * size} you are {insult}" for size in (0, 1, 90) for insult in INSULTS]
    alone = np.concatenate([SCORER.logits([text]) for text in texts])
    np.testing.assert_allclose(SCORER.logits(texts), alone, atol=1e-4)


def test_rows_past_32_bits_get_the_same_features():
    features, tokens = Features(MODEL.architecture, MODEL.weights), MODEL.vocabulary.encode(["a b"])
    many = Tokens(tokens.ids, tokens.starts.repeat(70_000), tokens.lengths.repeat(70_000))
    np.testing.assert_array_equal(features(many).columns, np.tile(features(tokens).columns, 70_000))


def test_a_model_with_no_roles_scores_every_phrase_at_its_full_penalty():
    words = [*MARKS, "nice", "rude"]
    weights = {
        "terms": np.arange(len(words), dtype=np.int32),
        "idf": np.ones(len(words), np.float32),
        "pairs": np.zeros(0, np.uint64),
        "table": np.array([*[[0]] * len(MARKS), [-1], [9]], np.float32),
        "output.bias": np.zeros(1, np.float32),
        "phrase_penalty": np.full(1, 2, np.float32),
    }
    architecture = Architecture("linear", weighting="counts", phrase=3)
    scorer = LinearScorer(Model(architecture, ("toxic",), Vocabulary(words), weights))
    assert scorer.logits(["nice " * 10 + "rude" + " nice" * 10]).tolist() == [[9 - 1 - 1 - 2]]
