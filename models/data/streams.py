"""Opens a file or stdin as a stream of plain bytes, however it was compressed."""

import codecs
import gzip
import io
import json
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from ..scorer import ModelError
from .columns import listed

STDIN = Path("-")
HEAD_BYTES = 1 << 16
MAX_ROW_SIZE = 1 << 24
"""The most characters in one line or cell. No real comment comes near it."""


class Source(closing["Source"]):
    """The decompressed contents of a file, to be read once. `head` shows how they start."""

    def __init__(self, path: Path) -> None:
        super().__init__(self)
        self.name = "stdin" if path == STDIN else str(path)
        self._size = path.stat().st_size if path != STDIN and path.is_file() else None
        with ExitStack() as self._resources:
            try:
                self._file = sys.stdin.buffer if path == STDIN else self._own(path.open("rb"))
            except OSError as error:
                raise ModelError(f"cannot open {path}: {error.strerror}") from None
            self._plain = self._start(self._file)
            # xopen does not know the frame that pzstd starts with.
            packing = "zst" if self.head.startswith(b"\x50\x2a\x4d\x18") else None
            if self.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                self._start(self._own(self._open_zip()))
            elif self.head.startswith(b"\x1f\x8b"):
                # xopen's own gzip reader drops the last rows before a truncation.
                self._start(gzip.GzipFile(fileobj=self._plain))
            elif (inner := xopen(self._plain, "rb", threads=0, format=packing)) is not self._plain:
                self._start(self._own(inner))
            self._resources = self._resources.pop_all()
        self.encoding = json.detect_encoding(self.head)

    def start(self) -> str:
        """The head as text, without leading space, to tell the format by."""
        return self.head.decode(self.encoding, "ignore").lstrip()

    def pieces(self) -> Iterator[str]:
        """The text in pieces of any size. Bytes that are not text become lone surrogates."""
        chunks = iter(self.stream.read1, b"")
        return self._checked(codecs.iterdecode(chunks, self.encoding, "surrogateescape"))

    def lines(self) -> Iterator[str]:
        """The same text, in lines with their endings."""
        text = io.TextIOWrapper(self.stream, self.encoding, "surrogateescape", newline="")
        return self._checked(iter(lambda: text.readline(MAX_ROW_SIZE), ""))

    def random_access(self) -> IO[bytes]:
        """The contents as a file that can seek: the file itself, or else a temporary copy."""
        if self.stream is self._plain and self._size is not None:
            return self._file
        copy = self._own(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(self.stream, copy)
        return copy

    def progress(self) -> float | None:
        """The fraction of the file's bytes read so far, or None for a pipe."""
        if self._size is None:
            return None
        return 1.0 if self._file.closed or not self._size else self._file.tell() / self._size

    def close(self) -> None:
        self._resources.close()

    def _checked(self, pieces: Iterable[str]) -> Iterator[str]:
        try:
            for piece in pieces:
                if len(piece) >= MAX_ROW_SIZE:
                    raise ModelError(f"{self.name} has a line of over {MAX_ROW_SIZE:,} characters")
                yield piece
        except UnicodeError as error:  # only UTF-16 and UTF-32 can fail
            raise ModelError(f"{self.name} is truncated or damaged: {error}") from None

    def _start(self, inner: Any) -> io.BufferedReader:
        self.stream = io.BufferedReader(_FullReads(inner, self.name), HEAD_BYTES)
        self.head = self.stream.peek(HEAD_BYTES)
        return self.stream

    def _open_zip(self) -> IO[bytes]:
        try:
            archive = self._own(zipfile.ZipFile(self.random_access()))
            names = [name for name in archive.namelist() if _is_content(name)]
            if "[Content_Types].xml" in names or "mimetype" in names:
                raise ModelError(f"{self.name} is an office document: save it as CSV UTF-8")
            if len(names) != 1:
                raise ModelError(
                    f"{self.name} holds {len(names)} files ({listed(names)}): "
                    "unzip it and name the one to read"
                )
            return archive.open(names[0])
        except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
            raise ModelError(f"{self.name} is truncated, damaged or locked: {error}") from None

    def _own(self, resource: Any) -> Any:
        return self._resources.enter_context(resource)


class _FullReads(io.RawIOBase):
    """Fills each buffer, and reports damage only once every byte before it has been read."""

    def __init__(self, inner: Any, name: str) -> None:
        self._read, self._name, self._damage = inner.readinto1, name, None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        try:
            while not self._damage and size < len(buffer) and (n := self._read(buffer[size:])):
                size += n
        except Exception as error:  # Each codec has its own.
            self._damage = ModelError(f"{self._name} is truncated or damaged: {error}")
        if self._damage and not size:
            raise self._damage
        return size


def _is_content(name: str) -> bool:
    return not (name.endswith("/") or name.startswith("__MACOSX/") or Path(name).name[0] == ".")
