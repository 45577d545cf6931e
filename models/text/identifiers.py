"""Replaces handles, e-mail addresses and ids, which are not words, unless they are used as words.

What is in doubt is left as it is, for the model to read.
"""

import re
from functools import partial

from .lexicon import COMMON, Lexicon
from .substitution import sub_in_words

_HANDLE, _EMAIL, _ID = "@someone", "email", "123"

# Not one that goes on in symbols, as `@b1+ch` does.
_MENTION = re.compile(
    r"<@[!&]?\d{1,24}>|(?<![\w@/])(@|/?u/)((?a:\w(?:[.-]?\w){1,39}+))(?![\w@]|[*$!+#]\w)"
)
_MENTIONS = re.compile(rf"(?:(?:{_MENTION.pattern})[ ,]{{0,2}})+")
_ADDRESS = re.compile(
    r"""(?<![\w.+-]) @? (?P<local>[\w.+-]{1,64}+)
    @ (?P<domain>(?:[a-z\d-]{1,63}+\.){1,4}) (?:com|org|net|edu|gov|info|social|[a-z]{2})\b""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_ONE_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_SEPARATOR = re.compile(r"[_.+-]+")
_LETTERS = re.compile(r"[A-Za-z]+")
_SUFFIX = "0123456789_-"
_SENTENCE_WORDS = frozenset(
    "you your youre yourself u ur urself is are all off up die kys kill gas hang rape hate".split()  # noqa: SIM905
)
"""A name with one of these says something, as `@you_are_an_idiot` does."""
_MOST_WORDS_IN_A_NAME = 4
# Where a noun or an adjective is due: "you are an @idiot99", "kiss my A55".
_WORD_IS_DUE = re.compile(
    r"""(?: \b (?: an? | my | your | ur | his | her | so | (?:you|u)(?:['’]?re|\ are|\ r)
                 | (?:pain|kick|it)\ (?:in|up)\ the | (?:up|off),?\ you )
          | (?:^|[,.!?]\ ) (?:you|u)
        ) \ +\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_REACH = 24

# Most texts are ruled out by these. They read every digit as 0, since a pattern that opens with
# one fixed character scans several times as fast.
_ZERO = ord("0")
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_MAY_HAVE_TOKEN = re.compile(
    rb"0(?:(?<=[A-Za-z].)|(?<=[A-Za-z][-_].)|(?=[-_]?[A-Za-z]))(?:(?<=[\w-]{4})|[\w-]{3})"
)
_MAY_HAVE_MODEL_NUMBER = re.compile(rb"0(?<=[ -][A-Za-z].)0")
_AT, _DIGIT = re.compile("@"), re.compile("[0-9]")
_TOKEN = re.compile(r"(?<![\w-])(?=[A-Za-z_-]*+[0-9])[A-Za-z0-9_-]{7,}+(?!\w)")
_HEX = re.compile(r"[0-9a-f-]+|[0-9A-F-]+")
_SERIAL = re.compile(r"(?!.*[A-Za-z]{4}).*?[0-9]{4}")
_NOT_LEET = re.compile(r"[2689]")
_CASE_CHANGE = re.compile(r"[a-z][0-9]*[A-Z]")
_VOWEL = re.compile(r"[aeiouy0134]", re.IGNORECASE)
_MODEL_NUMBER = re.compile(
    r"\b([A-Za-z]{1,20}+)[ -]([A-Za-z][0-9]{2,3}[a-z]?)\b(?![ -]?(?i:h[o0]le|hat|wipe|face|clown))"
)
_NUMBERED = frozenset(
    """apartment apt building bus exit flat flight galaxy gate highway item junction locker model
    order platform road room route samsung seat section sony table ticket unit""".split()  # noqa: SIM905
)


def without_identifiers(text: str, lexicon: Lexicon) -> str:
    if "@" in text:
        text = sub_in_words(_AT, _ADDRESS, partial(_address, lexicon), text)
    if "@" in text or ("/" in text and "u/" in text):
        text = _MENTIONS.sub(partial(_mentions, lexicon), text)
    zeroed = text.encode("ascii", "replace").translate(_DIGITS_AS_ZERO)
    if _ZERO not in zeroed:
        return text
    if _MAY_HAVE_TOKEN.search(zeroed):
        text = sub_in_words(_DIGIT, _TOKEN, partial(_token, lexicon), text)
    if _MAY_HAVE_MODEL_NUMBER.search(zeroed):
        text = _MODEL_NUMBER.sub(partial(_model_number, lexicon), text)
    return text


def _word_is_due(text: str, start: int) -> bool:
    return bool(_WORD_IS_DUE.search(text, max(start - _REACH, 0), start))


def _says_something(name: str, lexicon: Lexicon) -> bool:
    parts = [part.rstrip(_SUFFIX) for part in _SEPARATOR.split(name)]
    words = [word for part in parts if part for word in lexicon.words_in(part)]
    if sum(word in lexicon.rank and len(word) > 2 for word in words) > _MOST_WORDS_IN_A_NAME:
        return True
    all_rude = len(words) > 1 and all(map(lexicon.is_rude, words))
    return all_rude or not _SENTENCE_WORDS.isdisjoint(words)


def _is_one_word(spelling: str, lexicon: Lexicon) -> bool:
    words = lexicon.words_in(spelling)
    return len(words) == 1 and words[0] in lexicon.rank


def _address(lexicon: Lexicon, address: re.Match[str]) -> str:
    local, domain = address["local"], address["domain"]
    if (
        _word_is_due(address.string, address.start())
        or _is_one_word(f"{local}@{domain.partition('.')[0]}", lexicon)  # dumb@ss.com
        or _says_something(f"{local}.{domain}", lexicon)
    ):
        return address[0]
    return _EMAIL


def _mentions(lexicon: Lexicon, run: re.Match[str]) -> str:
    """Handles in a row are judged together, since they could spell a sentence."""
    names = [name for _, name in _MENTION.findall(run[0])]
    if _word_is_due(run.string, run.start()) or any(_says_something(n, lexicon) for n in names):
        return run[0]
    return _MENTION.sub(partial(_mention, lexicon), run[0])


def _mention(lexicon: Lexicon, mention: re.Match[str]) -> str:
    sigil, name = mention.groups()
    # Anyone can put an @ before a word, or write it for an `a`.
    if sigil == "@" and (
        _ONE_WORD.fullmatch(name) or name[:2].lower() in ("ss", "55") or _is_one_word(name, lexicon)
    ):
        return mention[0]
    return _HANDLE


def _token(lexicon: Lexicon, match: re.Match[str]) -> str:
    token = match[0]
    if not (runs := _LETTERS.findall(token)) or not _looks_random(token):
        return token
    words = lexicon.words_in(token.rstrip(_SUFFIX))
    spelled = sum(len(word) for word in words if len(word) > 3 or lexicon.is_rude(word))
    if 3 * spelled >= 2 * len("".join(words)) > 0 or _word_is_due(match.string, match.start()):
        return token
    # A word that is written out between its digits is there for anyone to read.
    long = [run for run in runs if len(run) > 3 or len(runs) == 1]
    plain = [run for run in long if _ONE_WORD.fullmatch(run) and run.lower() in lexicon.rank]
    return " ".join([_ID, *plain])


def _looks_random(token: str) -> bool:
    """Unlike a word of any language that has digits for some of its letters."""
    stem = token.rstrip(_SUFFIX)
    return bool(
        _HEX.fullmatch(token)
        or _SERIAL.match(token)
        or _NOT_LEET.search(stem)
        or len(_CASE_CHANGE.findall(token)) > 1
        or 4 * len(_VOWEL.findall(stem)) < len(stem)
    )


def _model_number(lexicon: Lexicon, match: re.Match[str]) -> str:
    """`A55` could be a disguise, so the word before it must show that it is not."""
    before, number = match.groups()
    word = before.lower()
    if not _is_one_word(number, lexicon) or _word_is_due(match.string, match.start(2)):
        return match[0]
    rare = word not in lexicon.rank or lexicon.rank[word] >= COMMON
    named = before.istitle() and rare and not lexicon.is_rude(word)
    if word in _NUMBERED or (number[0].isupper() and (named or word == "the")):
        return f"{before} {_ID}"
    return match[0]
