"""Opens a file or stdin as a stream of plain bytes, however it was compressed."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Self, cast

from ..scorer import ModelError
from .columns import listed

STDIN = Path("-")
HEAD_BYTES = 1 << 16
MAX_ROW_SIZE = 1 << 24
"""The most characters in one line or cell. No real comment comes near it."""

_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class Source:
    """The decompressed contents of a file, to be read once. `head` shows how they start."""

    def __init__(self, path: Path) -> None:
        self.name = "stdin" if path == STDIN else str(path)
        self._damage: tuple[type[Exception], ...] = _DAMAGE
        self._resources = ExitStack()
        try:
            self._file = sys.stdin.buffer if path == STDIN else self._own(path.open("rb"))
        except OSError as error:
            raise ModelError(f"cannot open {path}: {error.strerror}") from None
        sized = path != STDIN and self._file.seekable()
        self._size = os.fstat(self._file.fileno()).st_size if sized else None
        self._plain = True
        try:
            self._unpack()
        except BaseException:
            self.close()
            raise
        self.encoding = json.detect_encoding(self.head)

    def start(self) -> str:
        """The head as text, without leading space, to tell the format by."""
        return self.head.decode(self.encoding, "ignore").lstrip()

    def pieces(self) -> Iterator[str]:
        """The text in pieces of any size. Bytes that are not text become lone surrogates."""
        chunks = iter(partial(self.stream.read1, HEAD_BYTES), b"")
        with self._decoding():
            yield from codecs.iterdecode(chunks, self.encoding, "surrogateescape")

    def lines(self) -> Iterator[str]:
        """The same text, in lines with their endings."""
        text = io.TextIOWrapper(self.stream, self.encoding, "surrogateescape", newline="")
        with self._decoding():
            while line := text.readline(MAX_ROW_SIZE):
                if len(line) == MAX_ROW_SIZE:
                    raise ModelError(f"{self.name} has a line of over {MAX_ROW_SIZE:,} characters")
                yield line

    def random_access(self) -> IO[bytes]:
        """The contents as a file that can seek: the file itself, or else a temporary copy."""
        if self._plain and self._size is not None:
            return self._file
        return self._spooled(self.stream)

    def progress(self) -> float | None:
        """The fraction of the file's bytes read so far, or None for a pipe."""
        if self._size is None:
            return None
        return 1.0 if self._file.closed or not self._size else self._file.tell() / self._size

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:  # only UTF-16 and UTF-32 can fail
            raise ModelError(f"{self.name} is truncated or damaged: {error}") from None

    def _unpack(self) -> None:
        self._start(self._file)
        if self.head.startswith(b"\x1f\x8b"):
            unpacked = gzip.open(self.stream)  # noqa: SIM115
        elif self.head.startswith(b"BZh") and self.head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
            unpacked = bz2.open(self.stream)  # noqa: SIM115
        elif self.head.startswith(b"\xfd7zXZ\x00"):
            unpacked = lzma.open(self.stream)  # noqa: SIM115
        elif self.head.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
            unpacked = self._open_zstd()
        elif self.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            unpacked = self._open_zip()
        else:
            return
        self._plain = False
        self._start(self._own(unpacked))

    def _start(self, inner: Any) -> None:
        reader = _Checked(inner, self.name, self._damage)
        self.head = reader.head
        self.stream = io.BufferedReader(reader, HEAD_BYTES)

    def _open_zstd(self) -> Any:
        # Imported here, so that training on other files needs no more than torch and numpy.
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        self._damage += (zstd.ZstdError,)
        # Reddit's dumps are written with a 2 GiB window.
        return zstd.open(self.stream, options={zstd.DecompressionParameter.window_log_max: 31})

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

    def _spooled(self, stream: IO[bytes]) -> IO[bytes]:
        copy = self._own(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        return copy

    def _own(self, resource: Any) -> Any:
        return self._resources.enter_context(resource)


class _Checked(io.RawIOBase):
    """Reads ahead by a head, and reports damage only once every byte before it has been read."""

    def __init__(self, inner: Any, name: str, damage: tuple[type[Exception], ...]) -> None:
        self._inner, self._name, self._damage = inner, name, damage
        self._failure: ModelError | None = None
        self.head = b""
        while len(self.head) < HEAD_BYTES and (more := self._next(HEAD_BYTES)):
            self.head += more
        if self._failure and not self.head:
            raise self._failure
        self._unread = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread.read(len(buffer)) or self._next(len(buffer))
        if self._failure and not data:
            raise self._failure
        buffer[: len(data)] = data
        return len(data)

    def _next(self, size: int) -> bytes:
        if self._failure is None:
            try:
                return cast(bytes, self._inner.read1(size))
            except self._damage as error:
                self._failure = ModelError(f"{self._name} is truncated or damaged: {error}")
        return b""


def _is_content(name: str) -> bool:
    return not (name.endswith("/") or name.startswith("__MACOSX/") or Path(name).name[0] == ".")
