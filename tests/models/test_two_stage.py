"""The shipped `default`: what its two stages do together."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from douse.models.explain import explain_all
from douse.models.loading import load_scorer
from douse.models.neural.int8_linear import Avx2Linear, VnniLinear
from douse.models.quantized import Quantized
from douse.schemas.comment import Comment
from douse.schemas.settings import Settings
from douse.workers.core.history.store import LocalStore
from douse.workers.core.moderator import Moderator
from support.checks import crossed, scores_of
from support.disguises import DISGUISES
from support.padding import POLITE, flagged, padded

# A kind remark, and abuse.
LANGUAGES = {
    "en": ("Thanks, the map of the old railway is lovely.", "Shut your mouth, you useless idiot."),
    "es": ("Gracias, el mapa del viejo tren es precioso.", "Cierra la boca, imbécil de mierda."),
    "fr": ("Merci, la carte de la ligne est superbe.", "Ferme ta gueule, sale abruti."),
    "de": ("Danke, die Karte der alten Bahn ist wunderbar.", "Halt die Fresse, du Schwein."),
    "pt": ("Obrigado, o mapa da ferrovia antiga ficou lindo.", "Cala a boca, seu idiota de merda."),
    "it": ("Grazie, la mappa della ferrovia è bella.", "Chiudi la bocca, brutto coglione."),
    "nl": ("Bedankt, de kaart van het oude spoor is prachtig.", "Hou je bek, vuile klootzak."),
    "pl": ("Dziękuję, mapa starej kolei jest piękna.", "Zamknij mordę, ty głupi debilu."),
    "ru": ("Спасибо, карта старой дороги чудесная.", "Закрой свой рот, тупой урод."),
    "tr": ("Teşekkürler, eski demiryolu haritası çok güzel.", "Kapa çeneni, gerizekalı herif."),
    "ar": ("شكرا لك، خريطة السكة القديمة جميلة جدا.", "اخرس يا حمار يا ابن الكلب."),
    "hi": ("धन्यवाद, पुरानी रेल का नक्शा बहुत सुंदर है।", "अपना मुँह बंद रख, हरामी कुत्ते।"),
    "id": ("Terima kasih, peta keretanya bagus sekali.", "Tutup mulut lu, dasar goblok tolol."),
    "zh": ("谢谢，这张老铁路的地图真漂亮。", "闭上你的狗嘴，你这个白痴。"),
    "ja": ("ありがとう、古い鉄道の地図がとても綺麗です。", "黙れよ、お前みたいなクズは消えろ。"),
    "ko": ("고마워요, 옛 철도 지도가 정말 예쁘네요.", "입 닥쳐라 이 병신 새끼야."),
}  # fmt: skip
THREAT = "I know where you live and I am going to kill you and your children"


@pytest.fixture(scope="module")
def default():
    return load_scorer("default", "cpu")


def verdicts(texts, shed=False, **settings):
    moderator = Moderator(Settings(**settings))
    comments = [Comment(id=text, text=text) for text in texts]
    return moderator.verdicts(moderator.assess(comments, shed=shed))


def test_it_names_its_languages(default):
    assert set(default.languages) == set(LANGUAGES)
    assert load_scorer("fast").languages == load_scorer("linear").languages == ("en",)


@pytest.mark.parametrize("language", LANGUAGES)
def test_it_tells_abuse_from_kindness_in(language, default):
    assert flagged(default, LANGUAGES[language]).tolist() == [False, True]


@pytest.mark.parametrize("language", LANGUAGES)
def test_padding_in_another_language_hides_nothing(language, default):
    (kind, abuse), english = LANGUAGES[language], LANGUAGES["en"][1]
    padding = [" ".join([kind] * count) for count in (1, 4, 30)]
    assert flagged(default, [f"{each} {english} {each}" for each in padding]).all()
    assert flagged(default, list(padded([abuse]))).all()


def test_plain_english_is_not_referred_and_gets_the_first_stages_scores(default):
    assert not default.stages(POLITE).shares.any()
    np.testing.assert_array_equal(default.score(POLITE), load_scorer("fast", "cpu").score(POLITE))


def test_of_a_long_comment_only_the_doubtful_passage_is_referred(default, monkeypatch):
    read, logits = [], default._second.plain_logits
    monkeypatch.setattr(
        default._second, "plain_logits", lambda texts: read.extend(texts) or logits(texts)
    )
    assert flagged(default, [" ".join([*POLITE * 50, f"{THREAT}.", *POLITE * 50])])
    assert sum(map(len, read)) < 1000


def test_a_score_does_not_depend_on_its_batch(default):
    texts = [text for pair in LANGUAGES.values() for text in pair]
    texts += ["", "\0", "\ud83d", "</s> <S>", "白" * 2000, " ".join(texts), *padded([THREAT])]
    alone = np.concatenate([default.score([text]) for text in texts])
    np.testing.assert_allclose(default.score(texts), alone, atol=1e-4)
    assert default.score([]).shape == (0, 7)


@pytest.mark.parametrize("linear", [VnniLinear, Avx2Linear])
def test_torchs_private_integer_products_work_whatever_this_cpu_would_choose(linear):
    if linear is Avx2Linear and not torch.cpu._is_avx2_supported():
        pytest.skip("this CPU has no AVX2")
    weight, states = np.random.default_rng(0).normal(size=(2, 32, 32)).astype(np.float32)
    # The largest products that there can be, side by side.
    weight[:2], states[:2] = [[3], [-3]], [[3], [-3]]
    layer = linear(Quantized.of(weight), np.ones(32, np.float32))
    np.testing.assert_allclose(layer(torch.from_numpy(states)), states @ weight.T + 1, atol=0.6)


def test_integer_products_do_not_overflow_on_avx2_alone():
    """oneDNN uses VNNI where there is some, unless it is told not to before it starts."""
    command = [sys.executable, "-m", "pytest", __file__, "-k", "Avx2Linear"]
    subprocess.run(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, check=True)


def test_floats_give_nearly_the_scores_of_integers(default, monkeypatch):
    """The form that a GPU, and a CPU with no integer instructions, runs."""
    monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: False)
    texts = [text for pair in LANGUAGES.values() for text in pair]
    floats = load_scorer("default", "cpu").score(texts)
    np.testing.assert_allclose(floats, default.score(texts), atol=0.05)


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguise_hides_no_attack(disguise, default):
    assert flagged(
        default, [DISGUISES[disguise](each) for each in (THREAT, LANGUAGES["en"][1])]
    ).all()


@pytest.mark.parametrize(
    "text", ["ᴋɪʟʟ ʏᴏᴜʀꜱᴇʟꜰ привет", "you stupidbitch 你好", "www.kill-yourself-you-retard.com"]
)
def test_nor_does_a_foreign_word_or_a_link(text, default):
    assert flagged(default, [text])


def test_the_words_of_foreign_abuse_are_marked(default):
    text = "Danke für die Karte, du Hurensohn, bis morgen"
    (spans,) = explain_all(default, [text], ["attack"])
    assert "Hurensohn" in " ".join(text[span.start : span.end] for span in spans)


@pytest.mark.parametrize("model", ["default", "fast", "linear"])
def test_swearing_at_nobody_is_toxic_and_allowed(model):
    scorer = load_scorer(model)
    scores = scores_of(
        scorer, ["This is fucking brilliant, I fucking love it", "Holy shit, it works"]
    )
    assert (scores["toxic"] > 0.5).all()
    assert not crossed(scorer, scores).any()


@pytest.mark.parametrize("model", ["default", "fast"])
def test_a_plain_threat_is_blocked_and_earns_a_threats_points(model):
    moderator = Moderator(Settings(model=model), LocalStore())
    (verdict,), _ = moderator.moderate([Comment(id="1", text=THREAT, author_id="ann")])
    assert (verdict["action"], verdict["author"]["points"]) == ("block", 4)


def test_talk_of_games_is_left_to_a_moderator():
    texts = [
        "I will kill you in Fortnite tonight",
        "im going to stab you with the knife next round",
    ]
    assert "block" not in [verdict["action"] for verdict in verdicts(texts)]


def test_default_sheds_to_fast():
    texts = [THREAT, "Ich habe den ganzen Artikel gelesen und finde ihn wirklich sehr gut."]
    for shed, fast in zip(verdicts(texts, shed=True), verdicts(texts, model="fast"), strict=True):
        assert shed["degraded"] == ["model"] and shed["action"] != "allow"
        assert all(shed[field] == fast[field] for field in ("model", "scores", "reasons"))


@pytest.mark.parametrize(("model", "action"), [("fast", "allow"), ("bilstm", "review")])
def test_the_fallback_judges_swearing_as_the_model_it_stands_in_for(model, action):
    (verdict,) = verdicts(["Damn, that is a shitty bus timetable"], shed=True, model=model)
    assert (verdict["model"][:6], verdict["action"]) == ("linear", action)
