"""Takes out what a reader does not see as words: links, colour codes and emphasis in a word."""

import re
from collections.abc import Container

LINK = " link "

_LINK = re.compile(
    r"""(?: https?:// | \bwww\.
          | (?<![\w.-]) (?:[a-z0-9-]{1,63}\.){1,4} (?:com|org|net|be|ly|io|gg|tv|co)/
        ) [!#-(*-;=?-Z_a-z~]*""",
    re.VERBOSE | re.ASCII,
)
_COLOUR = re.compile(r"§[0-9a-fk-or]|\x03\d{0,2}(?:,\d{1,2})?")
_EMOJI_LETTER = re.compile(r":regional_indicator_([a-z]):")
_EMPHASIS = re.compile(r"[*_~|`]+")
_EMPHASISED = re.compile(r"(?<![\w*~|`])[*_~|`]*+(?:[^\W_]++[*_~|`]++)++[^\W_]++[*_~|`]*+")


def without_markup(text: str, known: Container[str]) -> str:
    """`known` words tell emphasis (`mo**ro**n`) from masked letters (`f**k`)."""

    def unemphasised(word: re.Match[str]) -> str:
        bare, marks = _EMPHASIS.subn("", word[0])
        paired = marks % 2 == 0
        return bare if paired and (bare.lower() in known or not bare.isascii()) else word[0]

    # These searches for one character cost a hundredth of the patterns'.
    if "/" in text or "www." in text:
        text = _LINK.sub(LINK, text)
    if "§" in text or "\x03" in text:
        text = _COLOUR.sub("", text)
    if "_" in text:
        text = _EMOJI_LETTER.sub(r"\1", text)
    if "*" in text or "_" in text or "~" in text or "|" in text or "`" in text:
        text = _EMPHASISED.sub(unemphasised, text)
    return text
