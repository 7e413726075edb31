"""Writes a new generation of a model, then switches the pointer file to it.

A folder cannot be replaced atomically, and an object store cannot rename. One small file can.
"""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from bcmr.index.store import (
    FORMAT_VERSION,
    GENERATION_NAME,
    GENERATIONS,
    MANIFEST,
    PAGE_BYTES,
    POINTER,
    Generation,
    checksum,
    read_pointer,
    seal,
)
from bcmr.runtime import storage
from bcmr.runtime.arrays import Array, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.hashing import range_of

_LOCK = ".lock"
_ABANDONED_SECONDS = 24 * 3600


def check_writable(location: storage.Location) -> None:
    """Refuse a folder that holds anything but a bcmr model, before any work is done."""
    folder = storage.absolute(location)
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise BcmrError(f"{folder} is a file, and a model is a folder. Choose another place with -o.")
    names = {name for name in storage.names_in(folder) if not name.startswith(f".{POINTER}")} - {
        ".DS_Store",
        ".gitkeep",
    }
    inside = storage.names_in(f"{folder}/{GENERATIONS}") if GENERATIONS in names else []
    is_unfinished = names <= {GENERATIONS} and all(name == _LOCK or GENERATION_NAME.fullmatch(name) for name in inside)
    if POINTER not in names and not is_unfinished:
        raise BcmrError(
            f"{folder} holds files that are not a bcmr model, so it is left alone. Choose a new folder with -o."
        )
    parent = folder
    while not storage.is_remote(parent) and not os.path.exists(parent):
        parent = os.path.dirname(parent)
    if not storage.is_remote(parent) and not (os.path.isdir(parent) and os.access(parent, os.W_OK)):
        raise BcmrError(f"Cannot write the model into {parent}. Choose another place with -o.")


class Draft:
    """A generation being written, a piece of each array at a time."""

    def __init__(self, files: str) -> None:
        self.files = files
        self.manifest: dict[str, Any] = {"format_version": FORMAT_VERSION}
        self._kinds: dict[str, np.dtype[Any]] = {}
        self._lengths: dict[str, int] = {}

    def append(self, part: str, values: Array) -> None:
        kind = self._kinds.setdefault(part, values.dtype.newbyteorder("<"))
        self._lengths[part] = self.length(part) + values.size
        with open(f"{self.files}/{part}.bin", "ab") as file:
            file.write(np.ascontiguousarray(values, kind).reshape(-1).view(np.uint8).data)

    def length(self, part: str) -> int:
        return self._lengths.get(part, 0)

    def append_offsets(self, part: str, lengths: Array, of: str) -> None:
        """Where rows of the given lengths will end in the part `of`, which must be appended to next."""
        if not self.length(part):
            self.append(part, np.zeros(1, np.int64))
        self.append(part, self.length(of) + np.cumsum(lengths, dtype=np.int64))

    def _pages(self, part: str, size: int = PAGE_BYTES) -> Iterator[bytes]:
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
            for page in self._pages(part):
                digest.update(page)
        return digest.hexdigest()

    def open(self) -> Generation:
        """Finish the arrays, and map them."""
        self.manifest["parts"] = {
            part: {
                "dtype": kind.descr if kind.names else kind.str,
                "length": self.length(part),
                "checksums": "".join(map(checksum, self._pages(part))),
            }
            for part, kind in sorted(self._kinds.items())
        }
        return Generation(self.files, self.manifest)


@contextlib.contextmanager
def publishing(location: storage.Location) -> Iterator[Draft]:
    """The draft becomes the model only if the block ends without an error."""
    folder = storage.absolute(location)
    check_writable(folder)
    name = f"{_timestamp(time.time())}-{secrets.token_hex(4)}"
    files = f"{folder}/{GENERATIONS}/{name}"
    storage.make_folder(f"{folder}/{GENERATIONS}")
    with storage.exclusive(f"{folder}/{GENERATIONS}/{_LOCK}"), contextlib.ExitStack() as stack:
        try:
            storage.make_folder(files)
            draft = Draft(stack.enter_context(tempfile.TemporaryDirectory()) if storage.is_remote(files) else files)
            yield draft
            _commit(draft, files)
        except BaseException:
            storage.remove(files)
            raise
        _switch(folder, name)


def _timestamp(seconds: float) -> str:
    return time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))


def _commit(draft: Draft, files: str) -> None:
    if "parts" not in draft.manifest:
        draft.open()
    for part in draft.manifest["parts"]:
        with open(f"{draft.files}/{part}.bin", "r+b") as local:
            if storage.is_remote(files):
                with storage.write_atomically(f"{files}/{part}.bin") as remote:
                    shutil.copyfileobj(local, remote)
            else:
                os.fsync(local.fileno())
    with storage.write_atomically(f"{files}/{MANIFEST}", durable=True) as file:
        file.write(seal(draft.manifest))


def _switch(folder: str, name: str) -> None:
    try:
        old = read_pointer(folder)
    except BcmrError:
        old = {}
    with storage.write_atomically(f"{folder}/{POINTER}", durable=True) as file:
        file.write(seal({"generation": name, "previous": old.get("generation")}))
    # Without a lock, as on an object store, a recent stranger may be another run's unfinished work.
    settled = _timestamp(time.time() - _ABANDONED_SECONDS)
    for other in filter(GENERATION_NAME.fullmatch, storage.names_in(f"{folder}/{GENERATIONS}")):
        is_stale = not storage.is_remote(folder) or other == old.get("previous") or other < settled
        if old and is_stale and other not in (name, old["generation"]):
            storage.remove(f"{folder}/{GENERATIONS}/{other}")
