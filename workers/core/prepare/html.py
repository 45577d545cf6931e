"""HTML comment bodies, read as the text that a reader sees."""

import re

import lxml.etree as etree

_INLINE = re.compile(
    "a|abbr|b|big|cite|code|del|em|font|i|ins|mark|q|s|small|span|strike|strong|sub|sup|tt|u|wbr"
)
_BLANK_LINES = re.compile(r"\n{2,}")


class _Text:
    """A parser target, so that no tree is built and depth costs nothing."""

    def __init__(self) -> None:
        self.parts: list[str] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.end(tag)
        # Platforms draw emoji as images, and keep the character in `alt`.
        if tag == "img":
            self.parts.append(attributes.get("alt", ""))

    def end(self, tag: str) -> None:
        if not _INLINE.fullmatch(tag):
            self.parts.append("\n")

    def data(self, text: str) -> None:
        self.parts.append(text)

    def close(self) -> str:
        return _BLANK_LINES.sub("\n", "".join(self.parts)).strip()


def html_to_text(html: str) -> str:
    if "<" not in html and "&" not in html:
        return html
    parser = etree.HTMLParser(target=_Text(), encoding="utf-8", huge_tree=True)
    return etree.fromstring(b"<body>" + html.encode(errors="replace"), parser)
