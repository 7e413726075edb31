"""Opens a model folder. The layout is in docs/formats.md; `publish` writes it."""

import copy
import json
import mmap
import os
import re
from typing import Any

import numpy as np
import xxhash

from bcmr.runtime import jit, storage
from bcmr.runtime.arrays import Array
from bcmr.runtime.errors import BcmrError

FORMAT_VERSION = 2
POINTER = "bcmr-model.json"
GENERATIONS = "generations"
MANIFEST = "manifest.json"
PAGE_BYTES = 1 << 16
GENERATION_NAME = re.compile(r"\d{8}T\d{6}-[0-9a-f]{8}")
_CHECKSUM_DIGITS = 16
_FORMAT_1_FIELDS = {
    "nodes": ("fixed", "free", "words", "negative", "positive", "sign"),
    "phrase_counts": ("phrase_negative", "phrase_positive", "negative_emphasis", "positive_emphasis"),
    "bounds": ("least_positive", "least_negative"),
}
_RETRAIN = "Restore it from a copy, or train again."


def checksum(data: Any) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def seal(content: dict[str, Any]) -> bytes:
    """JSON with a checksum of its own content."""
    content = {"format_version": FORMAT_VERSION, **content}
    return json.dumps({**content, "checksum": checksum(json.dumps(content).encode())}, indent=1).encode()


def read_sealed(path: str) -> dict[str, Any]:
    try:
        content = dict(json.loads(storage.read(path)))
        version, expected = int(content["format_version"]), content.pop("checksum", None)
    except (ValueError, TypeError, KeyError) as error:
        raise BcmrError(f"The model file {path} is damaged. {_RETRAIN}") from error
    if version > FORMAT_VERSION:
        raise BcmrError(
            f"{path} has model format {version}, which is newer than this bcmr reads ({FORMAT_VERSION}). Upgrade bcmr."
        )
    if checksum(json.dumps(content).encode()) != expected:
        raise BcmrError(f"The model file {path} is damaged. {_RETRAIN}")
    return content


def read_pointer(folder: str) -> dict[str, Any]:
    try:
        return read_sealed(f"{folder}/{POINTER}")
    except (FileNotFoundError, NotADirectoryError):
        if os.path.isfile(folder) or set(storage.names_in(folder)) - {GENERATIONS}:
            raise BcmrError(
                f"{folder} is not a bcmr model folder: it has no {POINTER}. Name a model with -m."
            ) from None
        raise BcmrError(
            f"There is no model at {folder}. Train one with `bcmr train CORPUS`, or name one with -m."
        ) from None


def dtype_of(entry: dict[str, Any]) -> np.dtype[Any]:
    """A part holds numbers, or records written as pairs of a field's name and type."""
    return np.dtype(entry["dtype"] if isinstance(entry["dtype"], str) else list(map(tuple, entry["dtype"])))


class Part:
    """A mapped array whose pages are each checked when first read, so a large model opens as fast as a small one."""

    def __init__(self, path: str, entry: dict[str, Any]) -> None:
        self._path, self._checksums = path, entry["checksums"]
        self.dtype = dtype_of(entry)
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size != entry["length"] * self.dtype.itemsize:
                raise BcmrError(f"The model file {path} is truncated or damaged. {_RETRAIN}")
            self._bytes = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b"")
        self._values = np.frombuffer(self._bytes, self.dtype)
        self._unchecked = set(range(-(-size // PAGE_BYTES)))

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
            raise BcmrError(f"The model file {self._path} is damaged near byte {page * PAGE_BYTES:,}. {_RETRAIN}")
        self._unchecked.discard(page)

    def whole(self) -> Array:
        for page in self._unchecked.copy():
            self._check(page)
        return self._values


def _with_names(part: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored records as runs of plain numbers."""
    if part not in _FORMAT_1_FIELDS or not isinstance(entry["dtype"], str):
        return entry
    names = _FORMAT_1_FIELDS[part]
    return entry | {"dtype": [[name, entry["dtype"]] for name in names], "length": entry["length"] // len(names)}


class Generation:
    """One immutable version of a model. Its files stay readable even if a retrain removes them."""

    def __init__(self, files: str, manifest: dict[str, Any], folder: str = "", name: str = "") -> None:
        self.manifest, self.folder, self.name = manifest, folder, name
        entries = manifest["parts"].items()
        self.parts = {part: Part(f"{files}/{part}.bin", _with_names(part, entry)) for part, entry in entries}
        # An array may be a part of its own or a field of a part's records, and readers need not know which.
        fields = {name: part.field(name) for part in self.parts.values() for name in part.dtype.names or ()}
        self.columns = fields | self.parts

    def array(self, column: str) -> Array:
        return self.columns[column].whole()

    def for_kernels(self, column: str) -> Any:
        """Compiled kernels need the plain array; interpreted ones read, and so check, only a few pages."""
        return self.array(column) if jit.is_compiled() else self.columns[column]

    def verify(self) -> int:
        return sum(self.array(part).nbytes for part in self.parts)


def open_generation(location: storage.Location, name: str | None = None) -> Generation:
    folder = storage.absolute(location)
    current = name or read_pointer(folder)["generation"]
    try:
        if not GENERATION_NAME.fullmatch(current):
            raise BcmrError(f"The model file {folder}/{POINTER} is damaged. {_RETRAIN}")
        files = f"{folder}/{GENERATIONS}/{current}"
        manifest = read_sealed(f"{files}/{MANIFEST}")
        if not all(part.isidentifier() for part in manifest["parts"]):
            raise BcmrError(f"The model file {files}/{MANIFEST} is damaged. {_RETRAIN}")
        return Generation(_cached(files, manifest) if storage.is_remote(files) else files, manifest, folder, current)
    except FileNotFoundError as error:
        if name:
            raise BcmrError(f"Generation {name} of the model {folder} is gone. Load the model again.") from error
        if read_pointer(folder)["generation"] != current:  # retrained twice while it was being opened
            return open_generation(folder)
        raise BcmrError(f"The model {folder} is damaged: {error.filename or error} is missing. {_RETRAIN}") from error


def _cached(files: str, manifest: dict[str, Any]) -> str:
    """A local copy of a remote generation. Older generations of the same model make way for it."""
    import shutil

    generations, _, name = files.rpartition("/")
    cache = f"{jit.cache_folder()}/models/{checksum(generations.encode())}"
    storage.make_folder(f"{cache}/{name}")
    for older in sorted(set(storage.names_in(cache)) - {name})[:-1]:
        storage.remove(f"{cache}/{older}")
    for part, entry in manifest["parts"].items():
        path = f"{cache}/{name}/{part}.bin"
        try:
            Part(path, entry).whole()
        except (FileNotFoundError, BcmrError):
            with storage.open_file(f"{files}/{part}.bin") as remote, storage.write_atomically(path) as local:
                shutil.copyfileobj(remote, local)
    return f"{cache}/{name}"
