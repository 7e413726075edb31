"""A model as one file: a signature, the manifest's length, the manifest, then each part at a multiple of 64 bytes."""

import os
import struct
from typing import IO, Any

from bcmr.index.parts import Part, size_of
from bcmr.index.sealed import damaged, seal, unseal
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError

SUFFIX = ".bcmr"
_SIGNATURE = b"\x89bcmr\r\n\x1a"  # as in PNG, a transfer in text mode shows at once
_OPENING = struct.Struct("<8sI")
_ALIGNMENT = 64


def is_single_file(path: str) -> bool:
    """A local file is known by its signature. Anything else that is not a folder goes by its name."""
    if storage.is_remote(path):
        return path.endswith(SUFFIX) or "?" in path  # no folder has a query
    if path.endswith(SUFFIX):
        return not os.path.isdir(path)
    return os.path.isfile(path) and storage.read(path, 0, len(_SIGNATURE)) == _SIGNATURE


def write(file: IO[bytes], manifest: dict[str, Any], parts: dict[str, Part]) -> int:
    """Gives the file's size."""
    sealed = seal(manifest)
    size = file.write(_OPENING.pack(_SIGNATURE, len(sealed)) + sealed)
    for name in manifest["parts"]:
        size += file.write(bytes(-size % _ALIGNMENT))
        size += file.write(parts[name].whole().view("u1").data)
    return size


def _read_up_to(file: IO[bytes], size: int) -> bytes:
    """A download gives what has arrived, which may be less than was asked for."""
    data = bytearray()
    while len(data) < size and (more := file.read(min(size - len(data), 1 << 20))):
        data += more
    return bytes(data)


def _header_size(opening: bytes, path: str) -> int:
    if len(opening) < _OPENING.size or not opening.startswith(_SIGNATURE):
        raise BcmrError(f"{path} is not an exported bcmr model, or is damaged. Make one with `bcmr export`.")
    _, manifest_size = _OPENING.unpack(opening)
    return _OPENING.size + int(manifest_size)


def read_header(file: IO[bytes], path: str) -> bytes:
    """All that comes before the parts. It holds their checksums, so it tells any two models apart."""
    opening = _read_up_to(file, _OPENING.size)
    return opening + _read_up_to(file, _header_size(opening, path) - len(opening))


def contents(data: memoryview, path: str) -> tuple[bytes, dict[str, Any], dict[str, Part]]:
    """The header, the manifest and the parts, which stay where they are."""
    end = _header_size(bytes(data[: _OPENING.size]), path)
    if end > len(data):
        raise damaged(path, "truncated or damaged")
    header = bytes(data[:end])
    manifest = unseal(header[_OPENING.size :], path)
    parts = {}
    for name, entry in manifest["parts"].items():
        start = end + -end % _ALIGNMENT
        if any(data[end:start]):
            raise damaged(path)
        end = start + size_of(entry)
        parts[name] = Part(name, entry, data[start:end], path, start)
    if end != len(data):
        raise damaged(path)
    return header, manifest, parts
