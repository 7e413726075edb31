"""Turns a frame of named arrays into compressed msgpack, and back. The format is in shards/README.md."""

import threading
from typing import Any

import msgpack
import numpy as np
import zstandard

from bcmr.runtime.arrays import Array, Bytes, unsigned
from bcmr.runtime.jit import kernel

# Shards hold few repeats but skewed bytes. So zstd hardly searches, and its Huffman coder does the work.
_SETTINGS = zstandard.ZstdCompressionParameters(
    strategy=zstandard.STRATEGY_FAST, window_log=17, hash_log=6, min_match=7, write_checksum=1, write_content_size=1
)
_HASTY_LEVEL = -1000
_thread = threading.local()


@kernel
def _split_bytes(items: Array, planes: Bytes) -> None:
    """Planes hold every item's lowest byte, then every second byte, and so on."""
    for byte in range(items.itemsize):
        plane = planes[byte * len(items) :]
        for item in range(len(items)):
            plane[item] = (items[item] >> unsigned(8 * byte)) & unsigned(255)


@kernel
def _join_bytes(planes: Bytes, items: Array) -> None:
    for item in range(len(items)):
        items[item] = planes[item]
    for byte in range(1, items.itemsize):
        plane = planes[byte * len(items) :]
        for item in range(len(items)):
            items[item] |= unsigned(plane[item]) << unsigned(8 * byte)


def _as_planes(array: Array) -> list[Any]:
    items = planes = np.require(array, requirements=["C", "W"]).reshape(-1).view(f"<u{array.itemsize}")
    if array.itemsize > 1:
        planes = np.empty(items.nbytes, np.uint8)
        _split_bytes(items, planes)
    return [array.dtype.str, planes.data]


def array_of(dtype: str, data: bytes) -> Array:
    """A new array, which kernels may write to."""
    planes, width = np.frombuffer(data, np.uint8), np.dtype(dtype).itemsize
    if width == 1:
        return planes.view(dtype).copy()
    items = np.empty(len(planes) // width, f"<u{width}")
    _join_bytes(planes, items)
    return items.view(dtype)


def _codecs() -> Any:
    if not hasattr(_thread, "compressor"):
        _thread.compressor = zstandard.ZstdCompressor(compression_params=_SETTINGS)
        _thread.hasty_compressor = zstandard.ZstdCompressor(level=_HASTY_LEVEL, write_checksum=True)
        _thread.decompressor = zstandard.ZstdDecompressor()
    return _thread


def pack(message: dict[str, Any], *, is_hasty: bool) -> bytes:
    compressor = _codecs().hasty_compressor if is_hasty else _codecs().compressor
    packer = msgpack.Packer(default=_as_planes, autoreset=False)
    packer.pack(message)
    with packer.getbuffer() as packed:
        return compressor.compress(packed)  # type: ignore[no-any-return]


def unpack(data: bytes) -> dict[str, Any]:
    """Arrays are left as the arguments of `array_of`."""
    return msgpack.unpackb(_codecs().decompressor.decompress(data))  # type: ignore[no-any-return]
