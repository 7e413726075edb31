"""Joins many small files of one layout into one stream, since a table has a cost that a few rows do not repay."""

import codecs
import contextlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from bcmr.corpus.streams import Stream
from bcmr.runtime.arrays import Ints, offsets_of

_SMALL_BYTES = 8 << 10
_MANY_FILES = 100
_KEY = re.compile(rb'"([^"\\]*)"\s*:')


def _content(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read().removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") + b"\n"


@dataclass(frozen=True)
class JoinedStream(Stream):
    """Its `path` is the first file's."""

    parts: tuple[str, ...] = ()
    rows_before: Ints = field(default_factory=lambda: np.zeros(1, np.int64))  # by part, leaving out the headers
    header_lines: int = 0

    @property
    def files(self) -> list[str]:
        return list(self.parts)

    @property
    def is_seekable(self) -> bool:
        return False

    def _pieces(self, size: int) -> Iterator[bytes]:
        held = bytearray()
        for number, path in enumerate(self.parts):
            held += _content(path).split(b"\n", self.header_lines * (number > 0))[-1]
            if len(held) >= size or number + 1 == len(self.parts):
                yield bytes(held)
                held.clear()

    def file_numbers(self, rows: Ints) -> Ints:
        return np.maximum(np.searchsorted(self.rows_before, rows - self.header_lines) - 1, 0)

    def locate(self, row: int) -> tuple[str, int]:
        [part] = self.file_numbers(np.array([row]))
        return self.parts[part], row - int(self.rows_before[part])


def _layout(content: bytes) -> tuple[tuple[bytes, ...], int, int] | None:
    """What files must share to be joined, a file's header lines, and its rows. None if it must be read alone."""
    first_line = content.partition(b"\n")[0]
    if content.startswith(b"{") and first_line.rstrip().endswith(b"}"):
        return (b"lines", *_KEY.findall(first_line)), 0, content.count(b"\n")
    if content.startswith((b"{", b"[")):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(content)
            return (content[:1], *dict.fromkeys(_KEY.findall(content))), 0, len(value) if type(value) is list else 1
    # An open quote would run into the next file, and a header that no line feed ends would take the rows with it.
    elif content.count(b'"') % 2 == 0 and not re.search(rb"\0|\r.", first_line):
        return (first_line,), 1, re.sub(rb'"[^"]*"', b"", content).count(b"\n") - 1
    return None


def join_small_files(paths: Iterable[str]) -> list[JoinedStream]:
    """The caller checks that each reads as a table of the layout that was assumed."""
    groups: defaultdict[tuple[tuple[bytes, ...], int], dict[str, int]] = defaultdict(dict)
    small = [path for path in paths if os.path.isfile(path) and os.path.getsize(path) < _SMALL_BYTES]
    for path in small if len(small) >= _MANY_FILES else ():
        if found := _layout(_content(path)):
            layout, header_lines, rows = found
            groups[layout, header_lines][path] = rows
    return [
        JoinedStream(
            next(iter(rows)),
            parts=tuple(rows),
            rows_before=offsets_of(np.array(list(rows.values())))[:-1],
            header_lines=header_lines,
        )
        for (_, header_lines), rows in groups.items()
        if len(rows) >= _MANY_FILES
    ]
