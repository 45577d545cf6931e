"""Takes the rows out of an XML document one at a time."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from ....models.data.streams import HEAD_BYTES, MAX_ROW_SIZE, Source
from ....models.scorer import ModelError

_ROOT = re.compile(r"<(?:[\w.-]+:)?([\w.-]+)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# XML forbids control characters, raw or by number, but exporters write them all the same.
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_CONTROL_REFERENCE = re.compile(
    rb"&#(?:x0{0,3}(?:[0-8BCEFbcef]|1[0-9A-Fa-f])|0{0,3}(?:[0-8]|1[124-9]|2\d|3[01]));"
)
_DEEPEST = 100


def root_tag(start: str) -> str:
    return root[1] if (root := _ROOT.search(_COMMENT.sub("", start))) else ""


def _fields(element: Element) -> dict[str, Any]:
    """Children and attributes by name. Disqus's `dsq:id` attribute wins over its `id` child."""
    fields: dict[str, Any] = {
        _local(child.tag): _fields(child)
        if len(child) or child.attrib
        else (child.text or "").strip()
        for child in element
    }
    return fields | {_local(name): value for name, value in element.attrib.items()}


def xml_rows(source: Source, tag: str) -> Iterator[dict[str, Any]]:
    parents: list[Element] = []
    row = None
    for event, element in _events(source):
        if event == "start":
            parents.append(element)
            if len(parents) > _DEEPEST:
                raise ModelError(f"{source.name} nests elements over {_DEEPEST} deep")
            if row is None and _local(element.tag) == tag:
                row = element
            continue
        parents.pop()
        if element is row:
            row = None
            yield _fields(element)
        if row is None and parents:
            parents[-1].remove(element)  # so that memory stays flat


def _events(source: Source) -> Iterator[tuple[str, Element]]:
    if "<!ENTITY" in source.start().partition("<![CDATA[")[0]:
        raise ModelError(f"{source.name} defines XML entities, which no export does")
    parser, unparsed = XMLPullParser(("start", "end")), 0
    try:
        for chunk in _chunks(source):
            parser.feed(chunk)
            unparsed += len(chunk)
            for event in parser.read_events():
                unparsed = 0
                yield cast(tuple[str, Element], event)
            if unparsed > MAX_ROW_SIZE:
                raise ModelError(f"{source.name} has an element of over {MAX_ROW_SIZE:,} bytes")
        parser.close()
        yield from cast(Iterator[tuple[str, Element]], parser.read_events())
    except (ParseError, ValueError, LookupError) as error:
        raise ModelError(f"{source.name} is truncated or not valid XML: {error}") from None


def _chunks(source: Source) -> Iterator[bytes]:
    is_utf8 = source.encoding.startswith("utf-8")
    # WordPress plugins often print blank lines before the declaration.
    chunk = source.stream.read1(HEAD_BYTES).lstrip()
    while chunk:
        if is_utf8:
            if b"&" in chunk[-9:]:
                chunk += source.stream.readline(HEAD_BYTES)
            chunk = _CONTROL_REFERENCE.sub(b" ", chunk.translate(_CONTROLS_TO_SPACES))
        yield chunk
        chunk = source.stream.read1(HEAD_BYTES)


@lru_cache(maxsize=256)
def _local(name: str) -> str:
    return name.rpartition("}")[2]
