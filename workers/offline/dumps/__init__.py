"""Reads a dump of comments, in any supported format, as a stream of rows."""

from .dump import Dump, read_dump
from .mapping import parse_fields
from .rows import Rejected, Row, Skipped

__all__ = ["Dump", "Rejected", "Row", "Skipped", "parse_fields", "read_dump"]
