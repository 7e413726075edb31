"""A file's bytes, decompressed and as UTF-8, cut into blocks of whole lines."""

import codecs
import contextlib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pyarrow as pa

from bcmr.corpus import archives
from bcmr.corpus.download import local_copy
from bcmr.runtime import storage
from bcmr.runtime.arrays import Ints
from bcmr.runtime.errors import BcmrError
from bcmr.text.lines import MAX_LINE_BYTES, decode
from bcmr.text.texts import Texts, to_arrow

BLOCK_BYTES = 4 << 20
HEAD_BYTES = 1 << 18
_LAST_CHARACTER = re.compile(rb"[\xc0-\xff][\x80-\xbf]*\Z")


def extended(unfinished: bytes, chunks: Iterator[bytes]) -> bytes | None:
    """An unfinished record with more after it, or None at the end. A long one doubles, as each try starts afresh."""
    pieces, wanted = [unfinished], min(len(unfinished), MAX_LINE_BYTES - len(unfinished))
    for chunk in chunks:
        pieces.append(chunk)
        if (wanted := wanted - len(chunk)) < 0:
            break
    return b"".join(filter(None, pieces)) if pieces[1:] else None


@dataclass(frozen=True)
class Stream:
    path: str
    compression: str | None = None
    encoding: str | None = None  # None: UTF-8, with any other byte read as Windows-1252
    member: str | None = None  # of a zip
    copy: str = ""  # where it was downloaded to

    @property
    def files(self) -> list[str]:
        return [self.path]

    @property
    def is_seekable(self) -> bool:
        return not (self.compression or self.encoding)

    def locate(self, row: int) -> tuple[str, int]:
        return self.path, row

    def file_numbers(self, rows: Ints) -> Ints:
        return np.zeros(len(rows), np.int64)

    def open(self) -> IO[bytes]:
        return storage.open_file(local_copy(self.path, self.copy) if self.copy else self.path)

    def decoded_as(self, encoding: str | None) -> "Stream":
        found = encoding or json.detect_encoding(self.head())
        try:
            codecs.lookup(found)
        except LookupError:
            raise BcmrError(f"Unknown --encoding {found!r}. Try utf-8, cp1252 or utf-16.") from None
        return replace(self, encoding=found if encoding or not found.startswith("utf-8") else None)

    def _pieces(self, size: int) -> Iterator[bytes]:
        with self.open() as file:
            yield from archives.decompressed(file, self.compression, self.member, size)

    def chunks(self, size: int | None = None) -> Iterator[bytes]:
        pieces = self._pieces(size or BLOCK_BYTES)
        if self.encoding:
            pieces = (text.encode(errors="replace") for text in codecs.iterdecode(pieces, self.encoding))
        try:
            for number, piece in enumerate(pieces):
                yield piece if number else piece.removeprefix(codecs.BOM_UTF8)
        except UnicodeError as error:
            raise self._wrong_encoding(error) from error
        except archives.ERRORS as error:
            if not self.compression:
                raise
            raise self._cannot_unpack(error) from error

    def utf8_chunks(self) -> Iterator[bytes]:
        """Chunks that are valid UTF-8, and so never end within a character."""
        held = b""
        for chunk in self.chunks():
            data = held + chunk
            last = _LAST_CHARACTER.search(data, max(len(data) - 4, 0))
            held = last[0] if last else b""
            yield self.utf8(data[: len(data) - len(held)])
        yield self.utf8(held)

    def _cannot_unpack(self, error: Exception) -> BcmrError:
        if "too much memory" in str(error):
            return BcmrError(
                f"{self.path} was compressed with a window that takes over 128 MB of memory to read. "
                "Unpack it with `zstd -d --long=31`."
            )
        if isinstance(error, RuntimeError):  # a zip with a password, or of a rare method
            return BcmrError(f"Cannot unpack {self.path} ({error}). Unpack it first.")
        lines = 0
        with contextlib.suppress(*archives.ERRORS):
            for piece in self._pieces(4096):
                lines += piece.count(b"\n")
        return BcmrError(
            f"{self.path} is cut short or damaged after line {lines:,} ({error}). Copy or download it again."
        )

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
        with self.open() as file:
            size = file.seek(0, io.SEEK_END)
            for number in range(stripe, -(-size // BLOCK_BYTES), stripes):
                start, end = number * BLOCK_BYTES, (number + 1) * BLOCK_BYTES
                file.seek(max(start - 1, 0))
                data = file.read(end - file.tell())
                first = (data.find(b"\n") + 1 or len(data)) if start else 3 * data.startswith(codecs.BOM_UTF8)
                last = max(data.rfind(b"\n") + 1, first)
                pieces: list[bytes | memoryview] = [memoryview(data)[first:]]  # a view spares a copy
                while pieces[-1] and pieces[-1][-1:] != b"\n":
                    more = file.read(1 << 16)
                    pieces.append(more[: more.find(b"\n") + 1 or None])
                    self._check_line(first + sum(map(len, pieces)) - last, data[last : last + 40])
                yield number, b"".join(pieces)

    def _check_line(self, length: int, start: bytes) -> None:
        if length > MAX_LINE_BYTES:
            raise BcmrError(
                f"{self.path}: the line that starts {start[:40].decode(errors='replace')!r} is longer than the "
                f"limit of {MAX_LINE_BYTES >> 20} MB. Put each review on a line of its own."
            )
