"""Shard files: zstd-compressed msgpack frames of arrays, each addressed to one later task.

A task writes one file, so files grow with tasks and never with pairs of them. The format is in
shards/README.md.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np
import xxhash
import zstandard

from bcmr.engine.packing import array_of, pack, unpack
from bcmr.runtime import storage
from bcmr.runtime.arrays import Array, Ints, offsets_of
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.hashing import group_by
from bcmr.runtime.ragged import gather_rows

Frame = dict[str, Array]
Ragged = tuple[Array, Ints]  # values and offsets
# A skippable zstd frame: magic, size, the table's offset, and a checksum of all that precedes it.
_TRAILER = struct.Struct("<IIQQ")
_SKIPPABLE = 0x184D2A50
_PLACE = np.dtype([("destination", "<i8"), ("start", "<i8"), ("end", "<i8")])


class Shard(NamedTuple):
    path: str
    table: Array  # the place of each frame
    facts: dict[str, Any]  # small results for the client


class Inbox(NamedTuple):
    """Where the frames for one destination lie."""

    paths: Sequence[str]  # by frame
    places: Array

    def frames(self) -> Iterator[Frame]:
        for path, (_, start, end) in zip(self.paths, self.places.tolist(), strict=True):
            yield _read_frame(path, start, end)

    def joined(self) -> Frame:
        return join(list(self.frames()))


def join(frames: list[Frame]) -> Frame:
    return {name: np.concatenate([frame[name] for frame in frames]) for name in frames[0]}


def inboxes(shards: Sequence[Shard], destinations: int, first: int = 0) -> list[Inbox]:
    table = np.concatenate([shard.table for shard in shards])
    paths = np.repeat(np.array([shard.path for shard in shards], object), [len(shard.table) for shard in shards])
    order = np.argsort(table["destination"], kind="stable")
    edges = np.searchsorted(table["destination"][order], first + np.arange(destinations + 1))
    return [Inbox(paths[order[start:end]].tolist(), table[order[start:end]]) for start, end in pairwise(edges)]


def frame_of(shard: Shard, destination: int = 0) -> Frame:
    [(_, start, end)] = shard.table[shard.table["destination"] == destination].tolist()
    return _read_frame(shard.path, start, end)


def narrowed(values: Array) -> Array:
    """Non-negative integers in the smallest type that holds them."""
    largest = int(values.max(initial=0))
    return values.astype(np.min_scalar_type(largest) if largest < 1 << 32 else np.int64, copy=False)


class Cut(NamedTuple):
    """A column in order of destination."""

    values: Array
    edges: Ints


def cut_rows(destinations: Ints, count: int, ragged: dict[str, Ragged], columns: Frame) -> dict[str, Cut]:
    """Orders rows by their destination. A ragged column's lengths go as `<name>_lengths`."""
    order, edges = group_by(destinations, count)
    cuts = {name: Cut(column.take(order, axis=0), edges) for name, column in columns.items()}
    for name, column in ragged.items():
        values, offsets = gather_rows(*column, order)
        cuts |= {name: Cut(values, offsets[edges]), f"{name}_lengths": Cut(narrowed(np.diff(offsets)), edges)}
    return cuts


def ragged_column(frame: Frame, name: str) -> Ragged:
    return frame[name], offsets_of(frame[f"{name}_lengths"])


def _checksum_for(path: str) -> xxhash.xxh3_64:
    """It covers the shard's name and its folder's, so that a shard is valid only in its own place."""
    return xxhash.xxh3_64("/".join(path.split("/")[-2:]).encode())


class ShardWriter:
    def __init__(self, file: IO[bytes], path: str) -> None:
        self._file, self._path = file, path
        self._checksum = _checksum_for(path)
        self.is_hasty = False  # set it to spend disk in place of time, on a shard that will soon be gone
        self._position = 0
        self._places: list[tuple[int, int, int]] = []

    def _append(self, message: dict[str, Any]) -> None:
        data = pack(message, is_hasty=self.is_hasty)
        self._checksum.update(data)
        self._position += self._file.write(data)

    def send(self, destination: int, **arrays: Array) -> None:
        start = self._position
        self._append(arrays)
        self._places.append((destination, start, self._position))

    def send_cuts(self, first: int, count: int, cuts: dict[str, Cut]) -> None:
        """A frame for each of `count` destinations, even an empty one."""
        for number in range(count):
            frame = {name: values[edges[number] : edges[number + 1]] for name, (values, edges) in cuts.items()}
            self.send(first + number, **frame)

    def route(self, destinations: Ints, count: int, ragged: dict[str, Ragged] | None = None, **columns: Array) -> None:
        """Send each row straight to its destination. Where tasks may be thousands, use a Shuffle."""
        self.send_cuts(0, count, cut_rows(destinations, count, ragged or {}, columns))

    def close(self, facts: dict[str, Any]) -> Shard:
        start, table = self._position, np.array(self._places, _PLACE)
        self._append({"table": table.view(np.int64), "facts": facts})
        self._file.write(_TRAILER.pack(_SKIPPABLE, _TRAILER.size - 8, start, self._checksum.intdigest()))
        return Shard(self._path, table, facts)


def _read_frame(path: str, start: int, end: int) -> Frame:
    try:
        message = unpack(storage.read(path, start, end))
    except (zstandard.ZstdError, FileNotFoundError) as error:
        raise BcmrError(f"The shard {path} was damaged or removed during the run. Run again to rebuild it.") from error
    return {name: array_of(*packed) for name, packed in message.items()}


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
            footer = unpack(file.read(end - start))
            file.seek(0)
            checksum = _checksum_for(path)
            for piece in _pieces(file, end):
                checksum.update(piece)
            if checksum.intdigest() != expected:
                return None
    except (FileNotFoundError, struct.error, zstandard.ZstdError):
        return None
    return Shard(path, array_of(*footer["table"]).view(_PLACE), footer["facts"])


def make_shard(path: str, fill: Callable[..., Any], *arguments: Any) -> Shard:
    """Reuse the shard at `path`, or have `fill(writer, *arguments)` write it.

    That returns the shard's facts, as a named tuple or a dictionary, or None.
    """
    if shard := finished_shard(path):
        return shard
    with storage.write_atomically(path, tidy=False) as file:
        writer = ShardWriter(file, path)
        facts = fill(writer, *arguments) or {}
        return writer.close(facts if isinstance(facts, dict) else facts._asdict())
