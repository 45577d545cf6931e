"""Reads a dump of comments, in any supported format, as a stream of rows."""

from .dump import Dump, read_dump
from .rows import Rejected, Row, Skipped

__all__ = ["Dump", "Rejected", "Row", "Skipped", "read_dump"]
