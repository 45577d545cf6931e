"""HTML comment bodies, read as the text that a reader sees."""

import re
from collections import Counter
from typing import NamedTuple

import lxml.etree as etree

# Any other tag, known or not, may stand inside a word.
_BREAKS = re.compile(
    "address|article|aside|blockquote|br|caption|d[dlt]|details|div|figcaption|figure|footer|form"
    "|h[1-6r]|header|iframe|img|li|[ou]l|p|pre|script|section|style|summary|table|t[dhr]|video"
)
_TAG = re.compile("<(/?)(?=[a-zA-Z])")
# A browser reads no markup inside these elements, and shows the content of the last three.
_RAW_TEXT = ("iframe", "noembed", "noframes", "noscript", "script", "style", "title")
_RAW_TEXT_END = re.compile(rf"</(?:{'|'.join(_RAW_TEXT)})[\s/>]", re.IGNORECASE)
_SHOWN_RAW_TEXT = re.compile(r"<(?:plaintext|textarea|xmp)[\s/>]", re.IGNORECASE)
_NOT_A_BARE_TAG = re.compile(r"<(?!/?[a-zA-Z]{1,10}>)")
_BLANK_LINES = re.compile(r"\n{2,}")


class Rendered(NamedTuple):
    text: str
    quotes: list[tuple[int, int]]
    """Where each blockquote starts and ends in `text`."""
    links: list[tuple[int, str]]
    """Where each link starts in `text`, and its target."""


class _Renderer:
    """A parser target. Each tag comes as a start tag: `open-NAME` or `close-NAME`."""

    def __init__(self) -> None:
        self.raw_text_ends = 0
        self._parts: list[str] = []
        self._length = 0
        self._open: Counter[str] = Counter()
        self._quotes: list[tuple[int, int]] = []
        self._quote_start = 0
        self._links: list[tuple[int, str]] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        kind, _, name = tag.partition("-")
        if kind == "close" and name in _RAW_TEXT:
            self.raw_text_ends += 1
        if kind == "close" and not (self._open[name] or name in ("p", "br")):
            return  # As a browser does with a stray end tag.
        self._open[name] = max(0, self._open[name] + (1 if kind == "open" else -1))
        if _BREAKS.fullmatch(name):
            self.data("\n")
        if kind == "close":
            if name == "blockquote" and not self._open[name]:
                self._quotes.append((self._quote_start, self._length))
        elif name == "blockquote" and self._open[name] == 1:
            self._quote_start = self._length
        elif name == "a" and attributes.get("href"):
            self._links.append((self._length, attributes["href"]))
        elif name == "img":  # Platforms draw emoji as images, and keep the character in `alt`.
            self.data(attributes.get("alt", "") + "\n")

    def data(self, text: str) -> None:
        if not self._parts:
            text = text.lstrip()
        elif self._parts[-1].endswith("\n"):
            text = text.lstrip("\n")
        if text:
            self._parts.append(_BLANK_LINES.sub("\n", text))
            self._length += len(self._parts[-1])

    def close(self) -> Rendered:
        return Rendered("".join(self._parts).rstrip(), self._quotes, self._links)


def render_html(html: str) -> Rendered:
    if "<" not in html and "&" not in html:
        return Rendered(html, [], [])
    rendered = _parse(html, renderer := _Renderer())
    # Where this parser and a browser would disagree, no comment or attribute may hide words.
    if _SHOWN_RAW_TEXT.search(html) or renderer.raw_text_ends < len(_RAW_TEXT_END.findall(html)):
        return _parse(_NOT_A_BARE_TAG.sub("&lt;", html), _Renderer())
    return rendered


def _parse(html: str, renderer: _Renderer) -> Rendered:
    # libxml2 searches all open elements for each end tag, which takes quadratic time.
    flat = _TAG.sub(lambda tag: "<close-" if tag[1] else "<open-", html)
    parser = etree.HTMLParser(target=renderer, encoding="utf-8", huge_tree=True)
    return etree.fromstring(b"<body>" + flat.encode(errors="replace"), parser)


def html_to_text(html: str) -> str:
    return render_html(html).text
