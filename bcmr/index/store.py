"""Opens a model folder. The layout is in docs/formats.md; `publish` writes it."""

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

FORMAT_VERSION = 1
POINTER = "bcmr-model.json"
GENERATIONS = "generations"
MANIFEST = "manifest.json"
PAGE_BYTES = 1 << 16
GENERATION_NAME = re.compile(r"\d{8}T\d{6}-[0-9a-f]{8}")
_CHECKSUM_DIGITS = 16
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


class Part:
    """A mapped array whose pages are each checked when first read, so a large model opens as fast as a small one."""

    def __init__(self, path: str, entry: dict[str, Any]) -> None:
        self._path, self._checksums = path, entry["checksums"]
        kind = np.dtype(entry["dtype"])
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size != entry["length"] * kind.itemsize:
                raise BcmrError(f"The model file {path} is truncated or damaged. {_RETRAIN}")
            self._bytes = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b"")
        self._values = np.frombuffer(self._bytes, kind)
        self._page_length = PAGE_BYTES // kind.itemsize
        self._unchecked = set(range(-(-size // PAGE_BYTES)))

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, where: int | slice) -> Any:
        first, last = (where.start, where.stop - 1) if isinstance(where, slice) else (where, where)
        for page in range(first // self._page_length, last // self._page_length + 1):
            if page in self._unchecked:
                self._check(page)
        return self._values[where]

    def take(self, positions: Array) -> Array:
        if self._unchecked:
            for page in self._unchecked.intersection((positions.ravel() // self._page_length).tolist()):
                self._check(page)
        return self._values.take(positions)

    def _check(self, page: int) -> None:
        expected = self._checksums[page * _CHECKSUM_DIGITS : (page + 1) * _CHECKSUM_DIGITS]
        if checksum(self._bytes[page * PAGE_BYTES : (page + 1) * PAGE_BYTES]) != expected:
            raise BcmrError(f"The model file {self._path} is damaged near byte {page * PAGE_BYTES:,}. {_RETRAIN}")
        self._unchecked.discard(page)

    def whole(self) -> Array:
        for page in self._unchecked.copy():
            self._check(page)
        return self._values


class Generation:
    """One immutable version of a model. Its files stay readable even if a retrain removes them."""

    def __init__(self, files: str, manifest: dict[str, Any], folder: str = "", name: str = "") -> None:
        self.manifest, self.folder, self.name = manifest, folder, name
        self.parts = {part: Part(f"{files}/{part}.bin", entry) for part, entry in manifest["parts"].items()}

    def array(self, part: str) -> Array:
        return self.parts[part].whole()

    def for_kernels(self, part: str) -> Any:
        """Compiled kernels need the plain array; interpreted ones read, and so check, only a few pages."""
        return self.array(part) if jit.is_compiled() else self.parts[part]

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
