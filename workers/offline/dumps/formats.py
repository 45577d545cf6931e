"""Tells a dump's format from its contents, and picks its reader."""

import html
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....models.data.columns import TEXT_NAMES
from ....models.data.kaggle import impermium_text, is_impermium
from ....models.data.streams import Source
from ....models.data.tables import Table
from .json_formats import read_json, starts_as_json
from .mapping import known_names
from .parquet import read_parquet
from .reading import Reading
from .xml_formats import read_xml


def read_any(source: Source, fields: Mapping[str, str]) -> Reading:
    if source.head.startswith(b"PAR1"):
        return read_parquet(source, fields)
    start, text = source.start(), fields.get("text")
    if start.startswith("<"):
        return read_xml(source, fields)
    if starts_as_json(start):
        return read_json(source, text or "text")
    table = Table(source, known_names(fields), [text] if text else TEXT_NAMES)
    reading = Reading(
        "TSV" if table.delimiter == "\t" else "CSV", table, table.columns, untyped=True
    )
    if is_impermium(table.columns):
        return replace(reading, format="Impermium CSV", unescape=impermium_text)
    return reading


def with_reddit_rules(reading: Reading, columns: list[str]) -> Reading:
    """Reddit's rows mean the same in whichever format they were saved."""
    if "subreddit" not in columns or "body" not in columns:
        return reading
    return replace(
        reading, format=f"Reddit {reading.format}", unescape=html.unescape, skip_reason=_withdrawn
    )


def _withdrawn(record: dict[str, Any]) -> str | None:
    body = record.get("body")
    return body[1:-1] if body in ("[deleted]", "[removed]") else None
