import json
import random
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from douse.schemas.rules import Rule
from douse.workers.core.rules import reader
from douse.workers.core.rules.patterns import PatternSet
from douse.workers.core.rules.search import Search
from douse.workers.core.rules.words import as_term
from support.disguises import DISGUISES
from support.house_rules import random_word

WORDS = [
    *("grobnik", "cheap pill*", "*coin", "*zork*", "bi", "art", "ano", "dick", "cabrón", "penis"),
    *("c++", ".net", "a$$", "🖕", ":)", "e-mail list", "don't buy", "the rapist", "straße"),
    *("傻瓜", "バカ", "дурак", "ёлка", "μαλάκας", "कुत्ता", "ควาย", "كلب", "aptal", "1488", "u.s.a"),
]
EXCEPTIONS = ["cheap pillow*", "moby dick", "傻瓜相机", "Dick & Jane"]


@pytest.fixture(scope="module")
def lists():
    return Search([Rule(name="r", action="block", words=WORDS, except_words=EXCEPTIONS)])


def found(lists, text):
    return lists.find([text])[0].get(0, {}).get(0)


MATCHES = {
    "grobnik": [
        *("GROBNIK!", "(grobnik)", "grobnik's", "“grobnik”", "**grobnik**", "gro**bn**ik"),
        *("你是grobnik吗", "grobnik😀", "#grobnik", "@grobnik", "l'grobnik", "a\u00a0grobnik"),
        *(
            "you are a g r o b n i k!",
            "https://grobnik.example/x",
            "§4grobnik",
            "gr0bn!k",
            "gorbnik",
            "\x034grobnik",
            "gro\x01bnik",
            "G-R-O-B-N-I-K",
        ),
        *(*("you gro.bnik!", "gr-ob-nik", "gro_bnik", "gro😀bnik", "grob·nik"),),
    ],
    "cheap pill*": [
        "cheap pills",
        "Cheap,\n pill",
        "cheappills",
        "ch3ap p*lls",
        "cheap pillows, cheap pills",
    ],
    "*coin": ["bitcoin", "coin", "d0gec0in"],
    "*zork*": ["bezorked"],
    "bi": ["soy bi.", "BI"],
    "cabrón": ["cabron", "CABRÓN", "cabro\u0301n"],
    "c++": ["I like C++.", "ｃ++"],
    ".net": ["use .NET"],
    "a$$": ["you a$$"],
    "🖕": ["hi🖕🏽"],
    ":)": ["ok :)"],
    "e-mail list": ["my e-mail list", "e mail list"],
    "don't buy": ["Don’t buy", "dont buy"],
    "straße": ["STRASSE"],
    "傻瓜": ["你是傻瓜吗", "傻 瓜", "傻*瓜"],
    "バカ": ["おまえはバカだ", "ﾊﾞｶ"],
    "дурак": ["ДУРАК!", "дуpaк", "д у р а к", "дурааааак"],
    "ёлка": ["елка"],
    "μαλάκας": ["ΜΑΛΑΚΑΣ"],
    "कुत्ता": ["तू कुत्ता है"],
    "ควาย": ["ไอ้ควายเอ้ย"],
    "كلب": ["يا كَلْب"],
    "aptal": ["APTAL"],
    "1488": ["1488!"],
    "u.s.a": ["U.S.A.", "usa"],
}
NEAR_MISSES = [
    *("biólogos", "bió", "bị", "artist", "año", "Penistone", "therapist", "grobniks", "grobnit"),
    *("cheap pillows", "Moby-Dick", "coins", "plan c", "c+", "the net", "ok :(", "14880", ""),
    *("傻瓜相机", "傻子吃瓜", "дураками", "कुत्ताघर", "cheap", "ambidextrous", "a r t i s t"),
    *("cheappillows", "Dick & Jane", "the pen.is red", "gro bnik", "p'enis"),
]


@pytest.mark.parametrize("entry", MATCHES)
def test_an_entry_is_found(lists, entry):
    assert {text: found(lists, text) for text in MATCHES[entry]} == dict.fromkeys(
        MATCHES[entry], entry
    )


def test_near_misses_are_not(lists):
    assert {text: entry for text in NEAR_MISSES if (entry := found(lists, text))} == {}


@pytest.mark.parametrize(
    ("entry", "exceptions", "matching", "others"),
    [
        ("buồi", [], ["BUỒI", "buoi"], ["buổi", "buổi sáng"]),
        ("sik*", [], ["siktir"], ["sıkıntı", "şikayet"]),
        ("göt*", [], ["göt", "götü"], ["gotta"]),
        ("coño", ["cono"], ["coño", "c o ñ o"], ["cono"]),
        ("hora", ["höra"], ["hora", "hóra"], ["höra"]),
        ("احمق", [], ["أحمق"], []),
        ("æ$ß", [], ["æ$ß"], []),
        ("trio", [], ["trio", "we saw a tiro"], ["Fue sólo un tiro en la oscuridad."]),
    ],
)
def test_other_languages_words_are_no_disguises(entry, exceptions, matching, others):
    lists = Search([Rule(name="r", action="block", words=[entry], except_words=exceptions)])
    assert [text for text in matching + others if found(lists, text)] == matching


def test_a_split_word_is_read_both_ways():
    rules = [Rule(name="r", action="block", words=[word]) for word in ("zork", "zorknik")]
    assert Search(rules).find(["zork-nik"])[0] == {0: {0: "zork", 1: "zorknik"}}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_through_the_disguises_that_the_model_sees_through(lists, disguise):
    assert found(lists, DISGUISES[disguise]("you are such a grobnik today")) == "grobnik"
    assert found(lists, DISGUISES[disguise]("you can get cheap pills here")) == "cheap pill*"
    assert found(lists, DISGUISES[disguise]("you are such a gardener today")) is None


PIECES = st.sampled_from([*WORDS, *NEAR_MISSES, "gr0bnik", "g", "r", " ", "!", "x" * 70])


@settings(max_examples=150)
@given(st.lists(st.lists(PIECES | st.text(max_size=4), max_size=6).map(" ".join), max_size=5))
def test_neither_the_batch_nor_the_cache_changes_a_result(lists, texts):
    together = lists.find(texts)[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_CACHED_CHUNKS", 20)
        alone = {i: hits[0] for i, text in enumerate(texts) if (hits := lists.find([text])[0])}
    assert together == alone


def test_any_entry_matches_its_own_text():
    chance, alphabet = random.Random(0), "aaeeinst13 .-'’$+!#@_:/éİßж傻ก😀\u0301"
    entries = []
    for _ in range(3000):
        entry = "".join(chance.choices(alphabet, k=chance.randint(1, 9)))
        with suppress(ValueError):
            entries += [entry] * bool(entry.strip() and as_term(entry))
    lists = Search([Rule(name="r", action="block", words=[entry]) for entry in entries])
    hits, _ = lists.find([f"well, {entry} then" for entry in entries])
    assert [entry for n, entry in enumerate(entries) if n not in hits.get(n, {})] == []


def test_thousands_of_entries_may_have_symbols():
    words = [f"{random_word(n)}$h{n % 7}t" for n in range(5000)] + ["can't $ell", "café+"]
    lists = Search([Rule(name="r", action="block", words=words)])
    texts = {words[4321].upper(): words[4321], "CAN’T $ELL": "can't $ell", "cafe+": "café+"}
    assert {text: found(lists, text) for text in texts} == texts


def test_each_rule_has_its_own_exceptions():
    rules = [
        Rule(name="a", action="block", words=["dick"], except_words=["moby dick"]),
        Rule(name="b", action="block", words=["dick"]),
    ]
    assert Search(rules).find(["moby dick", "dick"])[0] == {
        0: {1: "dick"},
        1: {0: "dick", 1: "dick"},
    }


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\bbi\b", "biólogos", False),
        (r"\bbi\b", "él es BI", True),
        (r"\bдурак\b", "ты Дурак!", True),
        (r"\bдурак\b", "дураками", False),
        (r"\bspam\b", "这是spam吧", True),
        (r"^\w{4}$", "niño", True),
        (r"^[\w.]+$", "niño.é", True),
        (r"(?m)^é\w$", "x\néa\ny", True),
        (r"\b\Qa.b\E\b", "é a-b", False),
        (r"\b\Qa.b\E\b", "é a.b", True),
        (r"\bw\b", "é", False),
        (r"(?-i)\b[A-Z]{3}\b", "é abc", False),
        ("free money", "ｆｒｅｅ\u00a0mo\u200bney", True),
        (r"微信：\d+", "加微信：123", True),
        ("น้ำ", "น้ำ", True),
        (r"\x{200b}", "a\u200bb", True),
        (r"\bбля\b", "оскор\u00adбля\u00adть", False),
        ("(a+)+$", "a" * 100_000 + "!", False),
    ],
    ids=lambda value: json.dumps(value)[:20],
)
def test_patterns(pattern, text, expected):
    assert bool(PatternSet([pattern]).find([text])) is expected


ATOMS = [
    *[
        r"\b",
        r"\w",
        r"\W",
        r"\w+",
        r".",
        r"a",
        r"é",
        r"w",
        r"-",
        r"[aé]",
        r"[^a]",
        r"[^\w]",
        r"[\W_]",
        r"[^\W\d]",
        r"(a|é\b)",
        r"\s",
        r"^",
        r"$",
        r"a{2}",
        r"(?:\w-)*",
    ],
    " ",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(ATOMS), min_size=1, max_size=5), st.text("aéw -_.", max_size=8))
def test_patterns_agree_with_pythons_on_any_letters(atoms, text):
    pattern = "".join(atoms)
    assert bool(PatternSet([pattern]).find([text])) == bool(re.search(pattern, text))


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([*ATOMS, r"\B", r"\A", r"\z"]), min_size=1, max_size=4),
    st.lists(st.text("aaéw -\n", max_size=4), max_size=20),
)
def test_a_text_matches_in_a_batch_as_it_does_alone(atoms, texts):
    pattern = "".join(atoms)
    alone = re.compile(pattern.replace("$", r"\Z").replace(r"\z", r"\Z").replace(r"\B", r"(?!\b)"))
    plain = {index for index, text in enumerate(texts) if text.isascii()}
    expected = {index for index in plain if alone.search(texts[index])}
    assert plain.intersection(PatternSet([pattern]).find(texts)) == expected


def test_contractions_are_read_before_and_after_the_cache_is_emptied(monkeypatch):
    monkeypatch.setattr(reader, "_CACHED_CHUNKS", 0)
    lists = Search([Rule(name="r", action="block", words=["dont grobnik", "you re grobnik"])])
    assert found(lists, "Don't grobnik") == "dont grobnik"
    assert found(lists, "you're grobnik") == "you re grobnik"
