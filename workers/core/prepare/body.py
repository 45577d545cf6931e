"""A comment's text as its readers see it: the author's own words apart from those quoted."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .html import render_html

MAX_TEXT_LENGTH = 100_000

# Not a spoiler (>!), an emoticon (>:( and >_<) or a link to a post (>>123).
_QUOTED_LINE = re.compile(
    r"^ {0,3}+(?!>>\d)(?:>|&gt;)++(?![!:;=<]|[_.](?:<|>|&[lg]t;)).*", re.MULTILINE
)
_QUOTE_MARKS = re.compile(r"^(?: *+(?:>|&gt;))++", re.MULTILINE)
_BBCODE_QUOTE = re.compile(r"\[(?:(/)quote|quote(?:[= ]([^\]\n]{0,300}))?)\]", re.IGNORECASE)
_WORD = re.compile(r"[^\W_\u115f\u1160\u3164\uffa0]")  # Hangul's fillers are letters, but blank.

Range = tuple[int, int]


class Body(NamedTuple):
    text: str
    """All of it. Digests and spans refer to this."""
    own: str
    """The author's words, up to MAX_TEXT_LENGTH."""
    quoted: str = ""
    quotes: Sequence[Range] = ()
    """Where the quotes are in `text`, in order."""
    hrefs: Sequence[tuple[int, str]] = ()
    """Where each HTML link starts in `text`, and its target, which `text` need not show."""

    def only(self, *, quoted: bool) -> str:
        """`text` with the other words blanked, so that offsets into it still hold."""
        pieces = _split(self.text, self.quotes)
        kept = (p if index % 2 == quoted else " " * len(p) for index, p in enumerate(pieces))
        return "".join(kept)[:MAX_TEXT_LENGTH]


def read_body(text: str, *, html: bool = False) -> Body:
    text, quotes, hrefs = render_html(text) if html else (text, [], ())
    # These searches cost a hundredth of the patterns'.
    if ">" in text or "&gt;" in text:
        quotes += [line.span() for line in _QUOTED_LINE.finditer(text)]
    if "[/" in text:
        quotes += _bbcode_quotes(text)
    if quotes:
        pieces = _split(text, quotes := _merged(quotes))
        own = "\n".join(filter(None, map(str.strip, pieces[::2])))
        # A comment that is only a quote is judged as the author's.
        if _WORD.search(own):
            # A tag's attribution is shown above its quote, and may be any words.
            quoted = _BBCODE_QUOTE.sub(r" \2 ", "\n".join(pieces[1::2]))
            return Body(text, own[:MAX_TEXT_LENGTH], quoted[:MAX_TEXT_LENGTH], quotes, hrefs)
    return Body(text, text[:MAX_TEXT_LENGTH], "", (), hrefs)


def without_quote_marks(text: str) -> str:
    """The same words, all of which `read_body` takes as the author's."""
    return _QUOTE_MARKS.sub("", re.sub(r"(?i)\[/quote\]", " ", text))


def _bbcode_quotes(text: str) -> Iterator[Range]:
    """A tag that is never closed shows as text, and so quotes nothing."""
    starts: list[int] = []
    for tag in _BBCODE_QUOTE.finditer(text):
        if not tag[1]:
            starts.append(tag.start())
        elif starts:
            yield starts.pop(), tag.end()


def _merged(ranges: list[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(ranges):
        # The lines of one quote are read together.
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _split(text: str, quotes: Sequence[Range]) -> list[str]:
    """The author's words and the quotes in turn, starting and ending with the author's."""
    cuts = [0, *(cut for quote in quotes for cut in quote), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]
