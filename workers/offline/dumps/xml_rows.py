"""Takes the rows out of an XML document one at a time."""

import re
from collections.abc import Iterator
from typing import Any

import ijson
import lxml.etree as etree

from ....models.data.streams import HEAD_BYTES, MAX_ROW_SIZE, Source
from ....models.scorer import ModelError

# XML forbids control characters, raw or by number, but exporters write them all the same.
_CONTROL = re.compile(
    rb"[\0-\x08\x0b\x0c\x0e-\x1f]"
    rb"|&#(?:x0{0,3}(?:[0-8BCEFbcef]|1[0-9A-Fa-f])|0{0,3}(?:[0-8]|1[124-9]|2\d|3[01]));"
)


def root_tag(start: str) -> str:
    tags = re.finditer(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?([\w.-]+)", start, re.DOTALL)
    return next((tag[1] for tag in tags if tag[1]), "")


def xml_rows(source: Source, tag: str) -> Iterator[dict[str, Any]]:
    """libxml2 limits depth and the expansion of entities, and loads no external ones."""
    size = 0

    def counted(chunk: bytes) -> bytes:
        nonlocal size
        if size > MAX_ROW_SIZE:
            raise ModelError(f"{source.name} has an element of over {MAX_ROW_SIZE:,} characters")
        size += len(chunk.decode(source.encoding, "ignore"))
        return chunk

    file = ijson.from_iter(map(counted, _chunks(source)))
    options = {"remove_comments": True, "remove_pis": True, "resolve_entities": "internal"}
    try:
        for _, element in etree.iterparse(file, huge_tree=True, **options):
            if next(element.iterancestors("{*}" + tag), None) is None:
                size = 0
                if _local(element.tag) == tag:
                    yield _fields(element)
                element.clear()  # With its earlier siblings, so that memory stays flat.
                while element.getprevious() is not None:
                    del element.getparent()[0]
    except (etree.XMLSyntaxError, RecursionError) as error:
        cause = " ".join(getattr(error, "msg", "too deep").split())
        raise ModelError(f"{source.name} is truncated or not valid XML: {cause}") from None


def _fields(element: Any) -> dict[str, Any]:
    """Children and attributes by name. Disqus's `dsq:id` attribute wins over its `id` child."""
    fields = {
        _local(e.tag): _fields(e) if len(e) or e.attrib else (e.text or "").strip() for e in element
    }
    return fields | {_local(name): value for name, value in element.items()}


def _chunks(source: Source) -> Iterator[bytes]:
    is_utf16 = b"\0" in source.head[:4]
    # WordPress plugins often print blank lines before the declaration.
    chunk = source.stream.read1().lstrip()
    while chunk:
        if b"&" in chunk[-9:]:
            chunk += source.stream.readline(HEAD_BYTES)
        yield chunk if is_utf16 else _CONTROL.sub(b" ", chunk)
        chunk = source.stream.read1()


def _local(name: str) -> str:
    return name.rpartition("}")[2]
