"""Decompresses a file. Every stream in it is read, and one that is cut short or damaged is an error."""

import bz2
import functools
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import pyarrow as pa

ERRORS = (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, pa.ArrowException)
_MAGIC = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
    rb"BZh\d[1\x17]": "bz2",
    rb"\xfd7zXZ": "xz",
}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": functools.partial(zlib.decompressobj, zlib.MAX_WBITS | 16),
    "bz2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
}
_READ_BYTES = 1 << 19


def compression_of(start: bytes) -> str | None:
    return next((name for pattern, name in _MAGIC.items() if re.match(pattern, start)), None)


def _streams(file: IO[bytes], compression: str, size: int) -> Iterator[bytes]:
    """The standard library's files ignore a later stream that they cannot read, and so would lose its rows."""
    data = file.read(_READ_BYTES)
    while data:
        decompressor = _DECOMPRESSORS[compression]()
        while not decompressor.eof:
            yield (piece := decompressor.decompress(data, size))
            data = getattr(decompressor, "unconsumed_tail", b"")  # only zlib hands its input back
            if not (piece or data or decompressor.eof) and not (data := file.read(_READ_BYTES)):
                raise EOFError("it ends within a stream")
        data = decompressor.unused_data.lstrip(b"\0")  # zeros may pad a stream
        while not data and (more := file.read(_READ_BYTES)):
            data = more.lstrip(b"\0")


def decompressed(file: IO[bytes], compression: str | None, member: str | None, size: int) -> Iterator[bytes]:
    """Pieces of about `size` bytes. `member` names a file within a zip."""
    if compression not in _DECOMPRESSORS:
        if member:
            file = zipfile.ZipFile(file).open(member)  # noqa: SIM115
        elif compression:  # Arrow, unlike zstandard's reader, raises where an archive is cut short
            file = pa.CompressedInputStream(file, compression)
        yield from iter(functools.partial(file.read, size), b"")
        return
    pieces, held = [], 0
    for piece in _streams(file, compression, size):
        pieces.append(piece)
        if (held := held + len(piece)) >= size:
            yield b"".join(pieces)
            pieces, held = [], 0
    if held:
        yield b"".join(pieces)
