"""Bytes to lines of text."""

import codecs
import re
from collections.abc import Iterator
from io import BufferedIOBase

MAX_LINE_BYTES = 64 << 20


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if re.match(rb"[\x80-\xff]{2}[\xc0-\xff]{3}", error.object[error.start : error.start + 5]):
        raise error  # no Western word is all accents
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("bcmr-windows-1252", _as_windows_1252)


def decode(data: bytes) -> str:
    """UTF-8, with any other byte read as Windows-1252: real exports mix the two."""
    return data.decode("utf-8-sig", "bcmr-windows-1252")


def arriving_lines(stream: BufferedIOBase) -> Iterator[list[bytes | None]]:
    """All the whole lines that have arrived, without waiting for more. None is a line past the limit."""
    pieces: list[bytes] = []
    size = 0
    while chunk := stream.read1(1 << 18):
        *ended, rest = chunk.split(b"\n")
        if ended:
            first = b"".join([*pieces, ended[0]]) if size + len(ended[0]) <= MAX_LINE_BYTES else None
            yield [first, *ended[1:]]
            pieces, size = [], 0
        size += len(rest)
        pieces = [*pieces, rest] if size <= MAX_LINE_BYTES else []
    if size:
        yield [b"".join(pieces) if pieces else None]
