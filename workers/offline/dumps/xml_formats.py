"""Disqus, WordPress and Stack Exchange exports."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from ....models.data.records import Record
from ....models.data.streams import HEAD_BYTES, MAX_ROW_SIZE, Source
from ....schemas.errors import UserError
from .reading import Reading

_ROOT = re.compile(r"<(?:[\w.-]+:)?([\w.-]+)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# XML forbids control characters, raw or by number, but exporters write them all the same.
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_CONTROL_REFERENCE = re.compile(
    rb"&#(?:x0{0,3}(?:[0-8BCEFbcef]|1[0-9A-Fa-f])|0{0,3}(?:[0-8]|1[124-9]|2\d|3[01]));"
)
_DEEPEST = 100

_DISQUS = {"text": "message", "id": "id", "author_id": "author.username", "created_at": "createdAt"}
_WORDPRESS = {
    "text": "comment_content",
    "id": "comment_id",
    "author_id": "comment_user_id",
    "created_at": "comment_date_gmt",
}
_STACK_EXCHANGE = {"text": "Text", "id": "Id", "author_id": "UserId", "created_at": "CreationDate"}


def read_xml(source: Source, fields: Mapping[str, str]) -> Reading:
    root = _ROOT.search(_COMMENT.sub("", source.start()))
    match root[1] if root else "":
        case "disqus":
            # Where deletion is the decision to learn from, deleted posts that have text are rows.
            skip = _disqus_wiped if fields.get("decision") else _disqus_deleted
            posts = _records(source, "post", _fields)
            return Reading("Disqus", posts, None, _DISQUS, "html", skip)
        case "rss" if "wordpress.org/export" in source.start():
            comments = _records(source, "comment", _wordpress_fields)
            return Reading("WordPress", comments, None, _WORDPRESS, "html", _wordpress_notice)
        case "comments":
            rows = _records(source, "row", lambda row: row.attrib)
            return Reading("Stack Exchange", rows, None, _STACK_EXCHANGE)
        case other:
            raise UserError(
                f"{source.name} starts with <{other}>, so it is not a Disqus or WordPress export "
                "or Stack Exchange's Comments.xml"
            )


def _disqus_deleted(post: dict[str, Any]) -> str | None:
    return "deleted" if post.get("isDeleted") in ("true", "1") else None


def _disqus_wiped(post: dict[str, Any]) -> str | None:
    return None if post.get("message") else _disqus_deleted(post)


def _wordpress_fields(element: Element) -> dict[str, Any]:
    comment = _fields(element)
    if comment.get("comment_user_id") == "0":  # a guest
        comment["comment_user_id"] = None
    if str(comment.get("comment_date_gmt") or "0000").startswith("0000"):
        comment["comment_date_gmt"] = comment.get("comment_date")
    if comment.get("comment_approved") == "0":
        comment["comment_approved"] = "pending"
    return comment


def _wordpress_notice(comment: dict[str, Any]) -> str | None:
    kind = comment.get("comment_type")
    return kind if kind in ("pingback", "trackback") else None


def _fields(element: Element) -> dict[str, Any]:
    """Children and attributes by name. Disqus's `dsq:id` attribute wins over its `id` child."""
    fields: dict[str, Any] = {
        _local(child.tag): _fields(child)
        if len(child) or child.attrib
        else (child.text or "").strip()
        for child in element
    }
    return fields | {_local(name): value for name, value in element.attrib.items()}


def _records(
    source: Source, tag: str, fields_of: Callable[[Element], dict[str, Any]]
) -> Iterator[Record]:
    parents: list[Element] = []
    row, number = None, 0
    for event, element in _events(source):
        if event == "start":
            parents.append(element)
            if len(parents) > _DEEPEST:
                raise UserError(f"{source.name} nests elements over {_DEEPEST} deep")
            if row is None and _local(element.tag) == tag:
                row = element
            continue
        parents.pop()
        if element is row:
            row, number = None, number + 1
            yield number, fields_of(element)
        if row is None and parents:
            parents[-1].remove(element)  # so that memory stays flat


def _events(source: Source) -> Iterator[tuple[str, Element]]:
    if "<!ENTITY" in source.start().partition("<![CDATA[")[0]:
        raise UserError(f"{source.name} defines XML entities, which no export does")
    parser, unparsed = XMLPullParser(("start", "end")), 0
    try:
        for chunk in _chunks(source):
            parser.feed(chunk)
            unparsed += len(chunk)
            for event in parser.read_events():
                unparsed = 0
                yield cast(tuple[str, Element], event)
            if unparsed > MAX_ROW_SIZE:
                raise UserError(f"{source.name} has an element of over {MAX_ROW_SIZE:,} bytes")
        parser.close()
        yield from cast(Iterator[tuple[str, Element]], parser.read_events())
    except (ParseError, ValueError, LookupError) as error:
        raise UserError(f"{source.name} is truncated or not valid XML: {error}") from None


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
