"""Opens a model's folder or its single file, here or at a URL. The layouts are in docs/formats.md."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from typing import IO, Any

from bcmr.index import single_file
from bcmr.index.parts import Part, bytes_of
from bcmr.index.sealed import REMEDY, checksum, damaged, read_sealed
from bcmr.index.single_file import is_single_file
from bcmr.runtime import jit, storage
from bcmr.runtime.arrays import Array
from bcmr.runtime.errors import BcmrError

POINTER = "bcmr-model.json"
GENERATIONS = "generations"
MANIFEST = "manifest.json"
GENERATION_NAME = re.compile(r"\d{8}T\d{6}-[0-9a-f]{8}")
_DOWNLOAD_BYTES = 1 << 23


class Generation:
    """One immutable version of a model. Its files stay readable even if a retrain removes them.

    For an exported model, `folder` is the file and `name` is a checksum of its content.
    """

    def __init__(self, parts: dict[str, Part], manifest: dict[str, Any], folder: str = "", name: str = "") -> None:
        self.parts, self.manifest, self.folder, self.name = parts, manifest, folder, name
        # An array may be a part of its own or a field of a part's records, and readers need not know which.
        fields = {name: part.field(name) for part in parts.values() for name in part.dtype.names or ()}
        self.columns = fields | parts

    def array(self, column: str) -> Array:
        return self.columns[column].whole()

    def for_kernels(self, column: str) -> Any:
        """Compiled kernels need the plain array; interpreted ones read, and so check, only a few pages."""
        return self.array(column) if jit.is_compiled() else self.columns[column]

    def verify(self) -> int:
        return sum(self.array(part).nbytes for part in self.parts)


def read_pointer(folder: str) -> dict[str, Any]:
    try:
        return read_sealed(f"{folder}/{POINTER}")
    except (FileNotFoundError, NotADirectoryError):
        if os.path.isfile(folder):
            raise BcmrError(f"{folder} is not a bcmr model folder, nor a file from `bcmr export`.") from None
        if set(storage.names_in(folder)) - {GENERATIONS}:
            raise BcmrError(
                f"{folder} is not a bcmr model folder: it has no {POINTER}. Name a model with -m."
            ) from None
        raise _no_model(folder) from None


def _no_model(path: str) -> BcmrError:
    if storage.is_remote(path):
        return BcmrError(
            f"There is no model at {path}, or no access to it. An exported model's name must end in .bcmr."
        )
    return BcmrError(f"There is no model at {path}. Train one with `bcmr train CORPUS`, or name one with -m.")


def current_generation(path: str) -> str:
    """Its name, without opening it."""
    if not is_single_file(path):
        return str(read_pointer(path)["generation"])
    with _streamed(path) as file:
        return checksum(single_file.read_header(file, path))


def previous_generation(path: str) -> str:
    if is_single_file(path):
        raise BcmrError(f"{path} is an exported model, which has no previous generation. A model folder keeps one.")
    if not (name := read_pointer(path)["previous"]):
        raise BcmrError(f"The model {path} has no previous generation: it was trained once, or is rolled back already.")
    return str(name)


def parts_in(files: str, manifest: dict[str, Any], in_memory: bool = False) -> dict[str, Part]:
    paths = {part: f"{files}/{part}.bin" for part in manifest["parts"]}
    return {part: Part(part, manifest["parts"][part], bytes_of(path, in_memory), path) for part, path in paths.items()}


def open_generation(location: storage.Location, name: str | None = None, in_memory: bool = False) -> Generation:
    """The current generation, unless one is named."""
    path = storage.absolute(location)
    if not is_single_file(path):
        return _open_in_folder(path, name, in_memory)
    try:
        data = bytes_of(_downloaded_file(path) if storage.is_remote(path) else path, in_memory)
    except FileNotFoundError:
        raise _no_model(path) from None
    header, manifest, parts = single_file.contents(data, path)
    if name and name != checksum(header):
        raise BcmrError(f"The model {path} has been replaced by another. Load the model again.")
    return Generation(parts, manifest, path, checksum(header))


def _open_in_folder(folder: str, name: str | None, in_memory: bool) -> Generation:
    current = name or read_pointer(folder)["generation"]
    try:
        if not GENERATION_NAME.fullmatch(current):
            raise damaged(f"{folder}/{POINTER}")
        files = f"{folder}/{GENERATIONS}/{current}"
        manifest = read_sealed(f"{files}/{MANIFEST}")
        if not all(part.isidentifier() for part in manifest["parts"]):
            raise damaged(f"{files}/{MANIFEST}")
        local = _downloaded_parts(files, manifest) if storage.is_remote(files) else files
        return Generation(parts_in(local, manifest, in_memory), manifest, folder, current)
    except FileNotFoundError as error:
        if name:
            raise BcmrError(
                f"Generation {name} of the model {folder} is gone. "
                "A folder keeps only two, and `bcmr export` makes a copy that lasts."
            ) from error
        if read_pointer(folder)["generation"] != current:  # retrained twice while it was being opened
            return _open_in_folder(folder, None, in_memory)
        raise BcmrError(f"The model {folder} is damaged: {error.filename or error} is missing. {REMEDY}") from error


def discard(path: str) -> None:
    """Windows cannot delete a file that some process has mapped. The next clearing takes what this one leaves."""
    with contextlib.suppress(OSError):
        storage.remove(path)


@contextlib.contextmanager
def _streamed(path: str) -> Iterator[IO[bytes]]:
    """Read from start to end, which any web server allows."""
    try:
        file = storage.filesystem(path).open(path, block_size=0) if storage.is_remote(path) else storage.open_file(path)
    except FileNotFoundError:
        raise _no_model(path) from None
    with file:
        yield file


def _cache_for(source: str, name: str) -> str:
    """A folder for the local copy of a remote generation. Older generations of the same model make way for it."""
    cache = f"{jit.cache_folder()}/models/{checksum(source.encode())}"
    storage.make_folder(f"{cache}/{name}")
    others = [f"{cache}/{other}" for other in storage.names_in(cache) if other != name]
    with contextlib.suppress(FileNotFoundError):  # another process is clearing them
        for older in sorted(others, key=os.path.getmtime)[:-1]:
            discard(older)
    return f"{cache}/{name}"


def _downloaded_parts(files: str, manifest: dict[str, Any]) -> str:
    generations, _, name = files.rpartition("/")
    cache = _cache_for(generations, name)
    for part, entry in manifest["parts"].items():
        path = f"{cache}/{part}.bin"
        try:
            Part(part, entry, bytes_of(path), path).whole()
        except (FileNotFoundError, BcmrError):
            with storage.open_file(f"{files}/{part}.bin") as remote, storage.write_atomically(path) as local:
                shutil.copyfileobj(remote, local)
    return cache


def _downloaded_file(url: str) -> str:
    with _streamed(url) as remote:
        header = single_file.read_header(remote, url)
        path = f"{_cache_for(url.partition('?')[0], checksum(header))}/model{single_file.SUFFIX}"
        try:
            _, manifest, parts = single_file.contents(bytes_of(path), path)
            Generation(parts, manifest).verify()
        except (FileNotFoundError, BcmrError):
            with storage.write_atomically(path) as local:
                local.write(header)
                shutil.copyfileobj(remote, local, _DOWNLOAD_BYTES)
    return path
