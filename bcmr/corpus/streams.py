"""A file's bytes, decompressed and as UTF-8, cut into blocks of whole lines."""

import codecs
import contextlib
import io
import json
import lzma
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError
from bcmr.text.lines import MAX_LINE_BYTES, decode
from bcmr.text.texts import Texts, to_arrow

BLOCK_BYTES = 4 << 20
HEAD_BYTES = 1 << 18
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
    rb"BZh\d[1\x17]": "bz2",
    rb"\xfd7zXZ": "xz",
}
_ARCHIVE_ERRORS = (OSError, EOFError, lzma.LZMAError, pa.ArrowException)


@dataclass(frozen=True)
class Stream:
    path: str
    compression: str | None
    encoding: str | None = None  # None: UTF-8, with any other byte read as Windows-1252

    @classmethod
    def of(cls, path: str) -> "Stream":
        magic = storage.read(path, 0, 8)
        return cls(path, next((name for pattern, name in _COMPRESSIONS.items() if re.match(pattern, magic)), None))

    @property
    def is_seekable(self) -> bool:
        return not (self.compression or self.encoding)

    def decoded_as(self, encoding: str | None) -> "Stream":
        found = encoding or json.detect_encoding(self.head())
        try:
            codecs.lookup(found)
        except LookupError:
            raise BcmrError(f"Unknown --encoding {found!r}. Try utf-8, cp1252 or utf-16.") from None
        return Stream(self.path, self.compression, found if encoding or not found.startswith("utf-8") else None)

    @contextlib.contextmanager
    def _decompressed(self) -> Iterator[Any]:
        with storage.open_file(self.path) as file:
            if self.compression == "xz":
                yield lzma.open(file)  # noqa: SIM115
            else:
                # Arrow, unlike zstandard's reader, raises where an archive is cut short.
                yield pa.CompressedInputStream(file, self.compression) if self.compression else file

    def chunks(self, size: int | None = None) -> Iterator[bytes]:
        size = size or BLOCK_BYTES
        with self._decompressed() as file:
            try:
                reader: Any = io.TextIOWrapper(file, self.encoding, newline="") if self.encoding else file
                first = True
                while chunk := reader.read(size):
                    chunk = chunk.encode(errors="replace") if self.encoding else chunk
                    yield chunk.removeprefix(codecs.BOM_UTF8) if first else chunk
                    first = False
            except UnicodeError as error:
                raise self._wrong_encoding(error) from error
            except _ARCHIVE_ERRORS as error:
                if not self.compression:
                    raise
                raise BcmrError(
                    f"{self.path} is cut short or damaged after line {self._readable_lines():,} ({error}). "
                    "Copy or download it again."
                ) from error

    def _readable_lines(self) -> int:
        lines = 0
        with contextlib.suppress(*_ARCHIVE_ERRORS), self._decompressed() as file:
            while chunk := file.read(4096):
                lines += chunk.count(b"\n")
        return lines

    def _wrong_encoding(self, error: UnicodeError) -> BcmrError:
        tried = self.encoding or "UTF-8 or Windows-1252"
        return BcmrError(f"{self.path} is not {tried} text ({error}). Name its encoding with --encoding.")

    def head(self) -> bytes:
        return next(self.chunks(HEAD_BYTES), b"")

    def utf8(self, block: bytes) -> bytes:
        try:
            to_arrow(Texts(np.frombuffer(block, np.uint8), np.array([0, len(block)]))).validate(full=True)
        except pa.ArrowInvalid:
            try:
                return decode(block).encode()
            except UnicodeError as error:
                raise self._wrong_encoding(error) from error
        return block

    def line_blocks(self, stripe: int, stripes: int) -> Iterator[tuple[int, bytes]]:
        """One of several readers' share of the blocks. A block's number never depends on `stripes`."""
        if self.is_seekable:
            yield from self._seek_line_blocks(stripe, stripes)
            return
        number, unfinished = 0, b""
        for chunk in self.chunks():
            cut = chunk.rfind(b"\n") + 1
            self._check_line(len(unfinished) + (chunk.find(b"\n") if cut else len(chunk)), unfinished)
            if cut:
                if number % stripes == stripe:
                    yield number, unfinished + memoryview(chunk)[:cut]
                number, unfinished = number + 1, b""
            unfinished += chunk[cut:]
        if unfinished and number % stripes == stripe:
            yield number, unfinished

    def _seek_line_blocks(self, stripe: int, stripes: int) -> Iterator[tuple[int, bytes]]:
        """A block holds the lines that start within its range of bytes."""
        with storage.open_file(self.path) as file:
            size = file.seek(0, io.SEEK_END)
            for number in range(stripe, -(-size // BLOCK_BYTES), stripes):
                start, end = number * BLOCK_BYTES, (number + 1) * BLOCK_BYTES
                file.seek(max(start - 1, 0))
                data = file.read(end - file.tell())
                block = data[data.find(b"\n") + 1 or len(data) :] if start else data.removeprefix(codecs.BOM_UTF8)
                line_start, pieces = block.rfind(b"\n") + 1, [block]
                while pieces[-1] and not pieces[-1].endswith(b"\n"):
                    more = file.read(1 << 16)
                    pieces.append(more[: more.find(b"\n") + 1 or None])
                    self._check_line(sum(map(len, pieces)) - line_start, block[line_start : line_start + 40])
                yield number, b"".join(pieces)

    def _check_line(self, length: int, start: bytes) -> None:
        if length > MAX_LINE_BYTES:
            raise BcmrError(
                f"{self.path}: the line that starts {start[:40].decode(errors='replace')!r} is longer than the "
                f"limit of {MAX_LINE_BYTES >> 20} MB. Put each review on a line of its own."
            )
