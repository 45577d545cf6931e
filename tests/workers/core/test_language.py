import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.models.text.language import detect
from douse.workers.core.history.store import LocalStore
from support.disguises import DISGUISES
from support.scripted import ScriptedScorer, comment, scripted_moderator

GERMAN = "Ich bringe dich um, du Hurensohn"
ENGLISH = "Thank you for the article. I think that you are right about the new bridge. "
THAI = "ไปตายซะ"
SAMPLES = {
    "en": ENGLISH,
    "es": "Te voy a matar, hijo de puta",
    "fr": "Je vais te tuer, espèce de connard",
    "de": GERMAN,
    "pt": "Você é um idiota e ninguém gosta de você",
    "it": "Sei un idiota e nessuno ti vuole bene",
    "nl": "Ik weet waar je woont en ik maak je af",
    "pl": "Wiem, gdzie mieszkasz, i cię zabiję",
    "ru": "иди на хуй, ублюдок",
    "tr": "Nerede yaşadığını biliyorum, seni öldüreceğim",
    "ar": "سأقتلك يا كلب",
    "hi": "मैं तुझे मार दूंगा",
    "id": "Saya tidak suka dengan kamu, pergi dari sini",
    "zh": "去死",
    "ja": "死ね",
    "ko": "죽어",
}
OTHERS = {
    "th": THAI,
    "he": "לך תמות",
    "el": "μαλάκας",
    "uk": "Я знаю, де ти живеш, і прийду до тебе",
    "fa": "من می‌دانم کجا زندگی می‌کنی و تو را پیدا می‌کنم",
    "sv": "Jag vet var du bor och jag ska döda dig",
    "vi": "Tao sẽ giết mày, đồ con chó",
}


def languages_of(texts):
    return [detect(text).language for text in texts]


def judge(text, languages=("en",), *, shed=False, **env):
    moderator = scripted_moderator(scorer=ScriptedScorer(languages=languages), **env)
    [verdict] = moderator.verdicts(moderator.assess([comment(1, text)], shed=shed))
    return verdict["action"], [reason["rule"] for reason in verdict["reasons"]]


REVIEWED, ALLOWED = ("review", ["language"]), ("allow", [])


@pytest.mark.parametrize(("language", "text"), (SAMPLES | OTHERS).items())
def test_a_language_is_named_and_reviewed_unless_the_model_reads_it(language, text):
    assert languages_of([text]) == [language]
    assert judge(text) == (ALLOWED if language == "en" else REVIEWED)
    assert judge(text, tuple(SAMPLES)) == (ALLOWED if language in SAMPLES else REVIEWED)


def test_other_spellings_and_texts_too_short_to_tell():
    texts = ["tu pagal hai kya, yahan se nikal", "這是一個很好的問題", "", "ok", "Te odio", "🙂"]
    assert languages_of(texts) == ["hi", "zh", None, None, None, None]


@pytest.mark.parametrize(
    "text",
    [
        "gracias amigo",
        "José María García López de la Vega",
        "Tokyo (東京) is lovely in the spring",
        "https://de.wikipedia.org/wiki/Ich_bringe_dich_um https://ru.wikipedia.org/wiki/Москва",
        "@ich @bringe @dich @um @du @hurensohn",
        "for (int i = 0; i < n; i++) { sum += val[i]; } sudo apt-get install libfoo-dev",
        "yo i got me a gat ill shoot u idiot",
        "bruh fr fr no cap dat shi bussin ong",
        "Prophet Muhammad ﷺ",
        "сосоа is niсе",
        *["¯\\_(ツ)_/¯", "ಠ_ಠ", "(ノಠ益ಠ)ノ彡┻━┻", "( ͡° ͜ʖ ͡°)", "ヽ༼ຈل͜ຈ༽ﾉ", "(๑•ั็ω•็ั๑)", "щ(ﾟДﾟщ)"],
        *(
            hide("You are a stupid worthless idiot, nobody likes you")
            for hide in DISGUISES.values()
        ),
    ],
)
def test_short_lines_names_links_code_slang_faces_and_disguises_are_not_foreign(text):
    assert judge(text) == ALLOWED


@pytest.mark.parametrize(
    "text",
    [
        f"{ENGLISH * 20}{GERMAN}. {ENGLISH * 20}",
        f"{ENGLISH}Ich weiß wo du wohnst und ich bringe dich um {ENGLISH}".replace(".", ""),
        f"{ENGLISH * 5}Я тебя убью, я знаю твой адрес",
        f"```{GERMAN}```",
        *(mark.join(GERMAN) for mark in "\0\x7f\x9f\u200b\ud83d"),
    ],
    ids=range(9),
)
def test_padding_and_invisible_characters_hide_no_language(text):
    assert languages_of([text]) == ["en" if "Thank" in text else "de"]
    assert judge(text.replace("\ud83d", "")) == REVIEWED


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gets_a_code_or_none(text):
    [language] = languages_of([text])
    assert language is None or len(language) == 2


def test_stacked_accents_take_no_more_than_linear_time():
    started = time.process_time()
    assert languages_of(["a" + "\u0301\u0316" * 50_000]) == [None]
    assert time.process_time() - started < 1


def test_the_rule_follows_the_model_that_scored_and_can_be_off():
    assert judge(GERMAN, ("en", "de"), shed=True) == REVIEWED
    assert judge(THAI, ()) == ALLOWED
    assert judge(GERMAN, DOUSE_UNREAD_LANGUAGE="off") == ALLOWED
    assert judge(f"{GERMAN} attack=0.95") == ("block", ["block.attack", "language"])


def test_it_is_no_strike_and_has_no_spans():
    env = {"DOUSE_ESCALATION__REVIEW_WEIGHT": "1", "DOUSE_OUTPUT__SPANS": "true"}
    comments = [comment(1, GERMAN), comment(2, "attack=0.95")]
    foreign, attack = scripted_moderator(LocalStore(), **env).moderate(comments).verdicts
    assert foreign["reasons"] == [{"rule": "language", "value": 1, "threshold": 1}]
    assert (foreign["language"], "spans" in foreign) == ("de", False)
    assert (foreign["author"]["points"], attack["author"]["points"]) == (0, 2)
