"""Writes the arrays of a new generation, and checksums them on the way."""

import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xxhash

from bcmr.index.parts import PAGE_BYTES
from bcmr.index.sealed import FORMAT_VERSION
from bcmr.index.store import Generation, parts_in
from bcmr.runtime import storage
from bcmr.runtime.arrays import Array, Ints
from bcmr.runtime.hashing import range_of

_DIGEST_READ_BYTES = 1 << 20  # each read has to win the GIL back from the threads that fit the model


class _PageChecksums:
    def __init__(self) -> None:
        self.size = 0
        self._full_pages: list[str] = []
        self._last_page = xxhash.xxh3_64()

    def add(self, data: memoryview) -> None:
        while len(data):
            room = PAGE_BYTES - self.size % PAGE_BYTES
            piece, data = data[:room], data[room:]
            self._last_page.update(piece)
            self.size += len(piece)
            if len(piece) == room:
                self._full_pages.append(self._last_page.hexdigest())
                self._last_page.reset()

    def digits(self) -> str:
        return "".join(self._full_pages) + (self._last_page.hexdigest() if self.size % PAGE_BYTES else "")


class Draft:
    """A generation being written, a piece of each array at a time."""

    def __init__(self, files: str, on_open: Callable[["Draft"], object] = lambda _: None) -> None:
        self.files, self._on_open = files, on_open
        self.manifest: dict[str, Any] = {"format_version": FORMAT_VERSION}
        self._kinds: dict[str, np.dtype[Any]] = {}
        self._checksums: dict[str, _PageChecksums] = {}

    def append(self, part: str, values: Array) -> None:
        kind = self._kinds.setdefault(part, values.dtype.newbyteorder("<"))
        data = np.ascontiguousarray(values, kind).reshape(-1).view(np.uint8).data
        self._checksums.setdefault(part, _PageChecksums()).add(data)
        path = f"{self.files}/{part}.bin"
        with storage.naming_errors(path), open(path, "ab") as file:
            file.write(data)

    def length(self, part: str) -> int:
        return self._checksums[part].size // self._kinds[part].itemsize if part in self._checksums else 0

    def append_offsets(self, part: str, lengths: Array, of: str) -> None:
        """Where rows of the given lengths will end in the part `of`, which must be appended to next."""
        if not self.length(part):
            self.append(part, np.zeros(1, np.int64))
        self.append(part, self.length(of) + np.cumsum(lengths, dtype=np.int64))

    def _pages(self, part: str, size: int) -> Iterator[bytes]:
        with open(f"{self.files}/{part}.bin", "rb") as file:
            yield from iter(lambda: file.read(size), b"")

    def add_directory(self, part: str, of: str) -> None:
        """For sorted keys, or records that start with one: where each of many small key ranges begins."""
        buckets, seen, kind = self.length(of) + 1, 0, self._kinds[of]
        for page in self._pages(of, PAGE_BYTES * kind.itemsize):
            values = np.frombuffer(page, kind)
            keys: Ints = values[kind.names[0]] if kind.names else values
            homes = range_of(keys, buckets) - self.length(part)
            sizes = np.bincount(homes + 1)  # the first range may have begun on the page before
            self.append(part, (seen + np.cumsum(sizes)[:-1]).astype(np.int32))
            seen += len(keys)
        self.append(part, np.full(buckets + 1 - self.length(part), seen, np.int32))

    def digest(self, settings: dict[str, Any], parts: list[str]) -> str:
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        for part in parts:
            numbers = self.length(part) * len(self._kinds[part].names or [part])
            digest.update(f"{part} {numbers}".encode())
            for page in self._pages(part, _DIGEST_READ_BYTES):
                digest.update(page)
        return digest.hexdigest()

    def list_parts(self) -> None:
        self.manifest["parts"] = {
            part: {
                "dtype": kind.descr if kind.names else kind.str,
                "length": self.length(part),
                "checksums": self._checksums[part].digits(),
            }
            for part, kind in sorted(self._kinds.items())
        }

    def open(self) -> Generation:
        """Map the arrays that are written so far."""
        self.list_parts()
        self._on_open(self)
        return Generation(parts_in(self.files, self.manifest), self.manifest)
