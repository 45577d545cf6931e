"""Opens a file or stdin as a stream of plain bytes, however it was packed."""

import codecs
import gzip
import io
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path
from tarfile import TarError, TarFile
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from xopen import xopen

from ..scorer import ModelError
from .columns import listed

STDIN = Path("-")
HEAD_BYTES = 1 << 16
MAX_ROW_SIZE = 1 << 24
"""The most characters in one line or cell. No real comment comes near it."""

Opener = Callable[[], IO[bytes]]

_HIDDEN = re.compile(r"/$|^__MACOSX/|(^|/)(\.[^./]|Thumbs\.db$|desktop\.ini$)")


class Source(closing["Source"]):
    """The decompressed contents of a file, to be read once. `head` shows how they start."""

    def __init__(
        self,
        path: Path,
        encoding: str | None = None,
        *,
        several: bool = False,
        opener: Opener | None = None,
    ) -> None:
        """`encoding` is for text that is not marked as Unicode. With `several`, a folder or an
        archive of many files gives their openers in `files`, and is not read itself.
        """
        super().__init__(self)
        self.name, self.head = "stdin" if path == STDIN else str(path), b""
        self.files: dict[str, Opener] = {}
        on_disk = path != STDIN and not opener
        self.can_reopen = on_disk and (path.is_file() or path.is_dir())
        self._size = path.stat().st_size if self.can_reopen else None
        with ExitStack() as self._resources:
            try:
                self._open(path, opener, several)
            except OSError as error:
                raise ModelError(f"cannot open {path}: {error.strerror}") from None
            except (BadZipFile, TarError, RuntimeError, ValueError) as error:
                raise ModelError(f"{self.name} is truncated, damaged or locked: {error}") from None
            self._resources = self._resources.pop_all()
        marked = json.detect_encoding(self.head)
        self.encoding = encoding if encoding and marked == "utf-8" else marked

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

    @cached_property
    def seekable(self) -> IO[bytes]:
        """The contents as a file that can seek: the file itself, or else a temporary copy."""
        if self.stream is self._plain and self.can_reopen:
            file = self._file
        else:
            shutil.copyfileobj(self.stream, file := self._own(TemporaryFile()))  # noqa: SIM115
        file.seek(0)
        return file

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

    def _start(self, inner: Any) -> IO[bytes]:
        self.stream = io.BufferedReader(_FullReads(inner, self.name), HEAD_BYTES)
        self.head = self.stream.peek(HEAD_BYTES)
        return self.stream

    def _open(self, path: Path, opener: Opener | None, several: bool) -> None:
        if several and path.is_dir():
            inside = filter(Path.is_file, path.rglob("*"))
            files = {file.relative_to(path).as_posix(): partial(file.open, "rb") for file in inside}
            self._list(files, several)
            return
        opener = opener or partial(path.open, "rb")
        self._file = sys.stdin.buffer if path == STDIN else self._own(opener())
        self._plain = self._start(self._file)
        # xopen does not know the frame that pzstd starts with.
        packing = "zst" if self.head.startswith(b"\x50\x2a\x4d\x18") else None
        if self.head.startswith(b"\x1f\x8b"):
            # xopen's own gzip reader drops the last rows before a truncation.
            self._start(gzip.GzipFile(fileobj=self._plain))
        elif (inner := xopen(self._plain, "rb", threads=0, format=packing)) is not self._plain:
            self._start(self._own(inner))
        if self.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            archive = self._own(ZipFile(self.seekable))
            files = {name: partial(archive.open, name) for name in archive.namelist()}
        elif self.head.startswith((b"ustar\x00", b"ustar  \x00"), 257):
            archive = self._own(TarFile(fileobj=self.seekable))
            files = {m.name: partial(archive.extractfile, m) for m in archive if m.isfile()}
        else:
            return
        self._list(files, several)
        # A workbook is an archive itself, which `files` lets the caller open in turn.
        if len(self.files) == 1 and not (several and next(iter(self.files)).endswith(".xlsx")):
            self._start(self._own(self.files.popitem()[1]()))
            del self.seekable

    def _list(self, files: dict[str, Any], several: bool) -> None:
        self.files = {name: files[name] for name in sorted(files) if not _HIDDEN.search(name)}
        if not self.files or (len(self.files) > 1 and not several):
            raise ModelError(f"{self.name} holds {len(self.files)} files ({listed(self.files)})")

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
