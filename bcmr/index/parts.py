"""One stored array, checked page by page."""

import copy
import mmap
import os
from typing import Any

import numpy as np

from bcmr.index.sealed import checksum, damaged
from bcmr.runtime.arrays import Array

PAGE_BYTES = 1 << 16
_CHECKSUM_DIGITS = 16
_FORMAT_1_FIELDS = {
    "nodes": ("fixed", "free", "words", "negative", "positive", "sign"),
    "phrase_counts": ("phrase_negative", "phrase_positive", "negative_emphasis", "positive_emphasis"),
    "bounds": ("least_positive", "least_negative"),
}


def bytes_of(path: str, in_memory: bool = False) -> memoryview:
    """A mapped file costs nothing to open, but one in memory is safe from whatever then happens to the file."""
    with open(path, "rb") as file:
        if in_memory:
            return np.fromfile(file, np.uint8).data.toreadonly()
        is_empty = not os.fstat(file.fileno()).st_size
        return memoryview(b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _dtype_of(entry: dict[str, Any]) -> np.dtype[Any]:
    """A part holds numbers, or records written as pairs of a field's name and type."""
    return np.dtype(entry["dtype"] if isinstance(entry["dtype"], str) else list(map(tuple, entry["dtype"])))


def size_of(entry: dict[str, Any]) -> int:
    return int(entry["length"]) * _dtype_of(entry).itemsize


class Part:
    """An array whose pages are each checked when first read, so a large model opens as fast as a small one."""

    def __init__(self, name: str, entry: dict[str, Any], data: memoryview, path: str, start: int = 0) -> None:
        """`data` lies at `start` in the file `path`."""
        if len(data) != size_of(entry):
            raise damaged(path, "truncated or damaged")
        self._bytes, self._checksums, self._path, self._start = data, entry["checksums"], path, start
        self.dtype = _dtype_of(entry)
        if name in _FORMAT_1_FIELDS and not self.dtype.names:  # it stored records as runs of plain numbers
            self.dtype = np.dtype([(field, self.dtype) for field in _FORMAT_1_FIELDS[name]])
        self._values = np.frombuffer(data, self.dtype)
        self._unchecked = set(range(-(-len(data) // PAGE_BYTES)))

    def field(self, name: str) -> "Part":
        """One field of each record. It shares this part's checks."""
        view = copy.copy(self)
        view._values = self._values[name]
        return view

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, where: int | slice) -> Any:
        start, stop = (where.start, where.stop) if isinstance(where, slice) else (where, where + 1)
        size = self.dtype.itemsize
        for page in range(int(start) * size // PAGE_BYTES, (int(stop) * size - 1) // PAGE_BYTES + 1):
            if page in self._unchecked:
                self._check(page)
        return self._values[where]

    def take(self, positions: Array) -> Array:
        if self._unchecked:
            starts = positions.astype(np.int64) * self.dtype.itemsize
            pages = np.append(starts, starts + self.dtype.itemsize - 1) // PAGE_BYTES
            for page in self._unchecked.intersection(pages.tolist()):
                self._check(page)
        return self._values[positions]

    def _check(self, page: int) -> None:
        expected = self._checksums[page * _CHECKSUM_DIGITS : (page + 1) * _CHECKSUM_DIGITS]
        if checksum(self._bytes[page * PAGE_BYTES : (page + 1) * PAGE_BYTES]) != expected:
            raise damaged(self._path, f"damaged near byte {self._start + page * PAGE_BYTES:,}")
        self._unchecked.discard(page)

    def whole(self) -> Array:
        for page in self._unchecked.copy():
            self._check(page)
        return self._values
