"""Shard files: zstd-compressed msgpack frames of arrays, each addressed to one later task.

A task writes one file, so files grow with tasks and never with pairs of them. The format is in
shards/README.md.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import IO, Any, NamedTuple

import msgpack
import numpy as np
import xxhash
import zstandard

from bcmr.runtime import storage
from bcmr.runtime.arrays import Array, Ints, offsets_of, value_positions
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.hashing import group_by

Frame = dict[str, Array]
# A skippable zstd frame: magic, size, the table's offset, and a checksum of all that precedes it.
_TRAILER = struct.Struct("<IIQQ")
_SKIPPABLE = 0x184D2A50
_LEVEL = -30  # most of a shard is hashes, on which a harder effort only loses time


class Shard(NamedTuple):
    path: str
    table: Ints  # a row for each frame: destination, start, end
    facts: dict[str, Any]  # small results for the client


class Inbox(NamedTuple):
    """Where the frames for one destination lie."""

    paths: Sequence[str]
    ranges: Ints  # a row for each frame: position in `paths`, start, end

    def frames(self) -> Iterator[Frame]:
        for path, start, end in self.ranges.tolist():
            yield _read_frame(self.paths[path], start, end)

    def joined(self) -> Frame:
        return join(list(self.frames()))


def join(frames: list[Frame]) -> Frame:
    return {name: np.concatenate([frame[name] for frame in frames]) for name in frames[0]}


def inboxes(shards: Sequence[Shard], destinations: int) -> list[Inbox]:
    table = np.concatenate([shard.table for shard in shards])
    senders = np.repeat(np.arange(len(shards)), [len(shard.table) for shard in shards])
    order = np.argsort(table[:, 0], kind="stable")
    ranges = np.column_stack([senders, table[:, 1:]])[order]
    edges = np.searchsorted(table[order, 0], np.arange(destinations + 1))
    paths = [shard.path for shard in shards]
    return [Inbox(paths, ranges[start:end]) for start, end in pairwise(edges)]


def frame_of(shard: Shard, destination: int = 0) -> Frame:
    [(_, start, end)] = shard.table[shard.table[:, 0] == destination].tolist()
    return _read_frame(shard.path, start, end)


def narrowed(values: Array) -> Array:
    """Non-negative integers in the smallest type that holds them."""
    largest = int(values.max(initial=0))
    return values.astype(np.min_scalar_type(largest) if largest < 1 << 32 else np.int64, copy=False)


def _pack_array(array: Array) -> list[Any]:
    return [array.dtype.str, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data]


def _checksum_for(path: str) -> xxhash.xxh3_64:
    """It covers the shard's name and its folder's, so that a shard is valid only in its own place."""
    return xxhash.xxh3_64("/".join(path.split("/")[-2:]).encode())


class ShardWriter:
    def __init__(self, file: IO[bytes], path: str) -> None:
        self._file = file
        self._compressor = zstandard.ZstdCompressor(level=_LEVEL, write_checksum=True)
        self._packer = msgpack.Packer(default=_pack_array, autoreset=False)
        self._checksum = _checksum_for(path)
        self._position = 0
        self.table: list[tuple[int, int, int]] = []

    def _append(self, message: Any) -> None:
        self._packer.pack(message)
        with self._packer.getbuffer() as packed:
            data = self._compressor.compress(packed)
        self._packer.reset()
        self._checksum.update(data)
        self._position += self._file.write(data)

    def send(self, destination: int, **arrays: Array) -> None:
        start = self._position
        self._append(arrays)
        self.table.append((destination, start, self._position))

    def route(
        self, destinations: Ints, count: int, ragged: dict[str, tuple[Array, Ints]] | None = None, **columns: Array
    ) -> None:
        """Send each row to its destination. A ragged column's lengths go as `<name>_lengths`."""
        order, edges = group_by(destinations, count)
        for destination in range(count):
            rows = order[edges[destination] : edges[destination + 1]]
            frame = {name: column[rows] for name, column in columns.items()}
            for name, (values, offsets) in (ragged or {}).items():
                frame[name] = values[value_positions(offsets, rows)]
                frame[f"{name}_lengths"] = narrowed(offsets[rows + 1] - offsets[rows])
            self.send(destination, **frame)

    def close(self, facts: dict[str, Any]) -> None:
        start = self._position
        self._append({"table": np.array(self.table, np.int64), "facts": facts})
        self._file.write(_TRAILER.pack(_SKIPPABLE, _TRAILER.size - 8, start, self._checksum.intdigest()))


def ragged_column(frame: Frame, name: str) -> tuple[Array, Ints]:
    return frame[name], offsets_of(frame[f"{name}_lengths"])


def _unpack(data: bytes) -> Any:
    return msgpack.unpackb(zstandard.ZstdDecompressor().decompress(data))


def _read_frame(path: str, start: int, end: int) -> Frame:
    try:
        message = _unpack(storage.read(path, start, end))
    except (zstandard.ZstdError, FileNotFoundError) as error:
        raise BcmrError(f"The shard {path} was damaged or removed during the run. Run again to rebuild it.") from error
    return {name: np.frombuffer(data, dtype) for name, (dtype, data) in message.items()}


def _pieces(file: IO[bytes], size: int) -> Iterable[bytes]:
    return (file.read(min(1 << 22, size - start)) for start in range(0, size, 1 << 22))


def finished_shard(path: str) -> Shard | None:
    """The shard, if it is there and whole."""
    try:
        with storage.open_file(path) as file:
            end = file.seek(max(file.seek(0, 2) - _TRAILER.size, 0))
            magic, _, start, expected = _TRAILER.unpack(file.read())
            if magic != _SKIPPABLE or start > end:
                return None
            file.seek(start)
            footer = _unpack(file.read(end - start))
            file.seek(0)
            checksum = _checksum_for(path)
            for piece in _pieces(file, end):
                checksum.update(piece)
            if checksum.intdigest() != expected:
                return None
    except (FileNotFoundError, struct.error, zstandard.ZstdError):
        return None
    return Shard(path, np.frombuffer(footer["table"][1], np.int64).reshape(-1, 3), footer["facts"])


def make_shard(path: str, fill: Callable[..., dict[str, Any] | None], *arguments: Any) -> Shard:
    """Reuse the shard at `path`, or have `fill(writer, *arguments)` write it and return its facts."""
    if shard := finished_shard(path):
        return shard
    with storage.write_atomically(path, tidy=False) as file:
        writer = ShardWriter(file, path)
        facts = fill(writer, *arguments) or {}
        writer.close(facts)
    return Shard(path, np.array(writer.table, np.int64).reshape(-1, 3), facts)
