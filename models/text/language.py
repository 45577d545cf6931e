"""Which languages a comment is in.

CLD2 alone overlooks a foreign sentence in English text, and takes slang, names and code for rare
languages. So it is asked about each script apart, and about each run of words that is not English.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Literal, NamedTuple

import pycld2
from anyascii import anyascii

# Common English words that are not common in another language.
_ENGLISH = """
about actually after again ain't aint all always and another any anyone anything are around ass
away back because been before being better bitch bitches both but can can't cant could damn did
didn't does doesn't doing don't dont down dude enough ever every everyone everything feel first
from fuck fucking get gets getting give goes going gonna good got gotta great guy guys hate have
he's here him his hoe's hoes how i'd i'll i'm i've if into isn't it it's its just keep know life
like little look looks lot love made make makes many maybe more most much need never new nigga
niggas not nothing now off one only other our out own people please pretty probably really right
said same say see she shit should some someone something still such sure take than thank thanks
that that's thats the their them then there there's these they they're thing things think this
those though thought through time too trying up very wanna wasn't way well went were what when
where which while who why with without won't work would y'all yeah year years yes you you're your
"""
# Common in English and elsewhere, so they say nothing.
_SHARED = """
a also am an as at be by come day do even for go had has he her i im in is lmao lol man me my no of
oh ok on or over rt so to u ur us want was we will ya yo
"""
# CLD2 does not know Hindi in Latin letters.
_HINDI = """
aaj aap abhi accha apna apne apni aur baap baat bahut bhai bhi chahiye diya dunga gaya gaye gayi hai
hain hoga hoon hota hote jaise kabhi kaise kar karna karo karta karte kisi kiya koi kuch kya kyun
liye mein meri mujhe nahi nahin nhi raha rahe rahi saale sab sirf tera tere teri toh tujhe tum tumhe
wala wale wali woh yaar yeh
"""
_KINDS = {
    form + mark: kind
    for kind, words in (("e", _ENGLISH), ("s", _SHARED))
    for word in words.split()
    for form in (word, word.capitalize(), word.upper())
    for mark in ("", *",.!?")
}
"""A token is `e` for English, `s` for shared, or else `w`."""
_NOT_ENGLISH = re.compile("(?<![sw])(?:s*+w){5}[sw]*")
"""Five or more other tokens, with no English one between them."""
_HINDI_WORDS = frozenset(_HINDI.split())
_LETTERS = "[A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ]++"
# Mentions, paths and most code are not words.
_WORD = re.compile(
    rf"""(?<!\S)[("“„«¿¡*`]*+({_LETTERS}(?:['-]{_LETTERS})*+)[)"”“»*`,.:!?]*+(?![!-~])"""
)
_SENTENCE_END = re.compile(r" (?<=[.!?] )")
_STRETCH = re.compile(r"(.)\1\1+")
_LINK = re.compile(r"https?://[!-~]*+(?:(?<=[/=#_])\S*)?")
# Controls, stacked accents, invisible marks, surrogates, and signs that NFKC spells out in Arabic.
_IGNORED = re.compile(
    "[\0-\x08\x0e-\x1f\x7f-\x9f\xad\u0300-\u036f\u0640\u064b-\u065f\u115f\u1160\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufdf0-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
_IGNORED_ASCII = bytes(code for code in range(128) if _IGNORED.match(chr(code)))

# A script is named after its commonest language. Each `other` has only one or two.
_SCRIPTS = re.compile(
    "(?=[\u0386-\ud7a3])(?:"
    "(?P<ru>[\u0400-\u0481\u048a-\u052f]{2,})"
    "|(?P<ar>[\u0620-\u064a\u066e-\u06d3\u06d5]{2,})"
    "|(?P<hi>[\u0900-\u0963]{2,})"
    "|(?P<zh>[\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff]{2,})"
    "|(?P<ko>[\uac00-\ud7a3]{2,})"
    "|(?P<other>[\u0386-\u03ce\u0531-\u05ea\u0980-\u10ff\u1200-\u137f\u1780-\u17d3]{2,}))"
)
_LATIN = re.compile("[A-Za-z]")
_KANA = re.compile("[\u3041-\u30fa]")
_UKRAINIAN = re.compile("[їєґ]|^(?=.*і).*и", re.DOTALL)
_NOT_RUSSIAN_OR_ARABIC = re.compile("[Ђ-Џђ-ԯٹ-ۓ]")
_KAOMOJI = frozenset("ノ彡シツ益皿つっーへヘಠಥლ")
_LOOK_ALIKES = frozenset("аеорсухкіјѕԁһԛԝАВЕКМНОРСТУХІЈЅαεικνορτυχΑΒΕΖΗΙΚΜΝΟΡΤΥΧ")

# CLD2's old codes, and languages that it cannot tell from a bigger one.
_CODES = {"iw": "he", "jw": "jv", "nn": "no", "ms": "id", "bh": "hi", "sco": "en"}
LANGUAGES = frozenset(_CODES.get(code, code) for _, code in pycld2.LANGUAGES if len(code) == 2)
"""`detect` gives no other code."""
_MAJOR = frozenset(["de", "es", "fr", "id", "it", "nl", "pl", "pt", "tr"])
_MINOR = re.compile("bs|ca|cs|da|et|fi|hr|hu|is|lt|lv|no|ro|sk|sl|so|sq|sr|sv|sw|tl|vi")
"""CLD2 is trusted on a few words of a major language, a line of a minor one, and more of others."""
# The major language that CLD2 takes for each of these.
_NEIGHBOURS = {"af": "nl", "fy": "nl", "az": "tr", "tk": "tr", "jv": "id", "su": "id", "lb": "de"}
_NEIGHBOURS |= {"co": "it", "ia": "it", "rm": "it", "gl": "pt", "oc": "fr"}
_NEIGHBOURS |= {"ca": "es", "cs": "pl", "sk": "pl", "ro": "pt"}
_FEW_WORDS, _LINE, _LONG = 18, 40, 80
"""In characters."""

_Part = tuple[str, int]
"""A language, and about how many characters are in it."""


class Detection(NamedTuple):
    language: str | None
    """The main one, in ISO 639-1. None if the text is too short to tell."""
    clear: frozenset[str] = frozenset()
    """Each language that the text, or a substantial part of it, is clearly in."""


_UNKNOWN = Detection(None)
_BRIEF_ENGLISH = Detection("en")
_CLEAR_ENGLISH = Detection("en", frozenset(["en"]))


def detect(text: str) -> Detection:
    if "://" in text:
        text = _LINK.sub(" ", text)
    parts: list[_Part] = []
    if text.isascii():
        text = text.encode().translate(None, _IGNORED_ASCII).decode()
    else:
        text = _IGNORED.sub("", _normalised("NFC", text))
        text = _normalised("NFKC", text).replace("’", "'")
        parts += _in_other_scripts(text)
    tokens = text.split()
    kinds = "".join(map(_KINDS.get, tokens, repeat("w")))
    english = kinds.count("e")
    mostly_english = english * 8 > len(tokens)
    whole = None if mostly_english else _in_latin(" ".join(tokens))
    if whole:
        parts.append(whole)
    has_run = "wwwww" in kinds.replace("s", "")  # A quarter of the pattern's cost.
    if has_run and (not whole or whole[0] == "en" or len(text) > 2 * _LONG):
        for run in _NOT_ENGLISH.finditer(kinds):
            for sentence in _SENTENCE_END.split(" ".join(tokens[run.start() : run.end()])):
                if part := _in_latin(sentence, excerpt=True):
                    parts.append(part)
    if not parts:
        return _CLEAR_ENGLISH if english > 3 else _BRIEF_ENGLISH if mostly_english else _UNKNOWN
    sizes: dict[str, int] = {}
    for language, size in parts:
        sizes[language] = sizes.get(language, 0) + size
    if mostly_english:
        sizes["en"] = sizes.get("en", 0) + len(text) - sum(sizes.values())
    return Detection(max(sizes, key=sizes.__getitem__), frozenset(sizes))


def _normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """In slices, since the time for a run of accents grows with its square."""
    starts = range(0, len(text), 500)
    return "".join([unicodedata.normalize(form, text[start : start + 500]) for start in starts])


def _in_other_scripts(text: str) -> Iterator[_Part]:
    runs: dict[str, list[str]] = {}
    for run in _SCRIPTS.finditer(text):
        runs.setdefault(run.lastgroup or "", []).append(run[0])
    latin = len(_LATIN.findall(text)) if runs else 0
    for script, words in runs.items():
        part = " ".join(words)
        letters = set(filter(str.isalpha, set(part)))
        if len(letters) < 2 or letters <= _KAOMOJI or (latin and letters <= _LOOK_ALIKES):
            continue
        size = len(part) * (3 if script in ("zh", "ko") else 1)
        # A word or two among other text is a name or a quotation.
        if size < _FEW_WORDS and (size < max(3, latin) or len(runs) > 1):
            continue
        if script == "zh":
            yield "ja" if _KANA.search(part) else "zh", size
        elif script == "other":
            if language := _ask(part, bestEffort=True):
                yield language, size
        elif script == "ru" and _UKRAINIAN.search(text):
            yield "kk" if _ask(part) == "kk" else "uk", size  # Kazakh has those letters too.
        elif size >= _LONG or _NOT_RUSSIAN_OR_ARABIC.search(part):
            yield _ask(part, hintLanguage=script) or script, size
        else:
            yield script, size


def _in_latin(text: str, *, excerpt: bool = False) -> _Part | None:
    """An excerpt was picked for not looking English, so it needs stronger evidence."""
    if len(text) < _FEW_WORDS:
        return None
    words = [word for word in _WORD.findall(text) if len(word) > 1]
    part = " ".join(words)
    if len(words) < 4 or len(part) < _FEW_WORDS:
        return None
    if len(_HINDI_WORDS.intersection(part.lower().split())) > 1:
        return "hi", len(part)
    language = _ask(part)
    if language == "en":
        return language, len(part)
    if not language or not _is_foreign_prose(words, text):
        return None
    if excerpt and _ask(part, hintLanguage="en") == "en":
        return None
    if language not in _MAJOR:
        neighbour = _NEIGHBOURS.get(language)
        if not _MINOR.fullmatch(language) and len(part) < _LONG:
            language = neighbour
        elif len(part) < (_LINE if excerpt or part.isascii() else _FEW_WORDS):
            return None
        else:
            language = _ask(part, hintLanguage=neighbour or "en")
    return (language, len(part)) if language else None


def _is_foreign_prose(words: Sequence[str], text: str) -> bool:
    """Not names, code, a chant, or English in disguise."""
    sample = words[:20]
    return (
        len({word for word in words if not word.istitle() and word not in _KINDS}) >= 3
        and sum(map(str.istitle, words)) * 3 <= len(words) * 2
        and sum(map(text.count, "=_(){}[];")) * 2 < len(words)
        and sum(_outline(word) in _ENGLISH_OUTLINES for word in sample) * 6 < len(sample)
    )


def _outline(word: str) -> str:
    """The same whether a word is accented, stretched or has its inner letters swapped."""
    word = (word if word.isascii() else anyascii(word)).lower()
    if _STRETCH.search(word):
        word = _STRETCH.sub(r"\1", word)
    return word[:1] + "".join(sorted(word[1:-1])) + word[-1:]


_ENGLISH_OUTLINES = frozenset(map(_outline, _ENGLISH.split()))


def _ask(text: str, **options: object) -> str | None:
    try:
        reliable, _, found = pycld2.detect(text, isPlainText=True, **options)
    except pycld2.error:
        return None
    code: str = found[0][1]
    code = _CODES.get(code, code)
    return code if reliable and len(code) == 2 and code != "un" else None
