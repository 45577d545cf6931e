"""Takes out what a reader does not see as words: links, colour codes and emphasis in a word."""

import re
from collections.abc import Container
from functools import partial

from .substitution import sub_in_words

_LINK = re.compile(
    r"""(?: https?:// | \bwww\.
          | (?<![\w.-]) (?:[a-z0-9-]{1,63}+\.){1,4} (?:com|org|net|be|ly|io|gg|tv|co)/
        ) [!#-(*-;=?-Z_a-z~]*""",
    re.VERBOSE | re.ASCII,
)
_SLASH, _WWW = re.compile("/"), re.compile(r"www\.")
_PHRASE = re.compile(r"(?<![a-z\d])[a-z]++(?:[-_,][a-z]++(?!\d))+")
# Any address has a few words with dots between.
_DOTTED_PHRASE = re.compile(r"(?<![a-z\d.])[a-z]++(?:[.+][a-z]++(?!\d)){4,}")
_JOINER = re.compile("[-_,.+]")
_COLOUR = re.compile(r"§\d|§(?P<word>[a-fk-or][a-z]*)|\x03\d{0,2}(?:,\d{1,2})?")
_EMOJI_LETTER = re.compile(r":regional_indicator_([a-z]):")
_EMOJI_LETTERS = re.compile(rf"{_EMOJI_LETTER.pattern}(?: ?{_EMOJI_LETTER.pattern})*")
_EMPHASIS = re.compile(r"[*_~|`]+")
_MARK_IN_WORD = re.compile(r"[*_~|`](?<=[^\W_].)[*_~|`]*+[^\W_]")
_EMPHASISED = re.compile(r"(?<![\w*~|`])[*_~|`]*+(?:[^\W_]++[*_~|`]++)++[^\W_]++[*_~|`]*+")


def without_markup(text: str, known: Container[str]) -> str:
    """`known` words tell markup from what only looks like it: `mo**ro**n` from `f**k`."""
    # These searches for one character cost a hundredth of the patterns'.
    if "/" in text:
        text = sub_in_words(_SLASH, _LINK, partial(_link, known), text)
    if "www." in text:
        text = sub_in_words(_WWW, _LINK, partial(_link, known), text)
    if "§" in text or "\x03" in text:
        text = _COLOUR.sub(partial(_uncoloured, known), text)
    if "_" in text:
        text = _EMOJI_LETTERS.sub(partial(_spelled, known), text)
    if "*" in text or "_" in text or "~" in text or "|" in text or "`" in text:
        text = sub_in_words(_MARK_IN_WORD, _EMPHASISED, partial(_unemphasised, known), text)
    return text


def _link(known: Container[str], link: re.Match[str]) -> str:
    """A phrase that is spelled out in a link is there for anyone to read."""
    path = link[0].partition("?")[0].lower()
    runs = [_JOINER.split(run) for run in _PHRASE.findall(path) + _DOTTED_PHRASE.findall(path)]
    phrases = [words for words in runs if 2 * sum(map(known.__contains__, words)) > len(words)]
    return " ".join([" link", *map(" ".join, phrases), ""])


def _uncoloured(known: Container[str], code: re.Match[str]) -> str:
    word = code["word"] or ""
    return word if len(word) > 2 and word in known else word[1:]


def _spelled(known: Container[str], emoji: re.Match[str]) -> str:
    letters = _EMOJI_LETTER.sub(r"\1", emoji[0])
    return word if (word := letters.replace(" ", "")) in known else letters


def _unemphasised(known: Container[str], word: re.Match[str]) -> str:
    bare, marks = _EMPHASIS.subn("", word[0])
    # Underscores also stand for spaces.
    foreign = not bare.isascii() and "_" not in word[0]
    return bare if marks % 2 == 0 and (foreign or bare.lower() in known) else word[0]
