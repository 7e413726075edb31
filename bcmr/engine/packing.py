"""Turns a frame of named arrays into compressed msgpack, and back. The format is in shards/README.md."""

import threading
from typing import Any

import msgpack
import numpy as np
import zstandard

from bcmr.runtime.arrays import Array, Bytes, unsigned
from bcmr.runtime.jit import helper, kernel

# Shards hold few repeats but skewed bytes. So zstd hardly searches, and its Huffman coder does the work.
_SETTINGS = zstandard.ZstdCompressionParameters(
    strategy=zstandard.STRATEGY_FAST, window_log=17, hash_log=6, min_match=7, write_checksum=1, write_content_size=1
)
_thread = threading.local()


@helper
def _transpose_by(width: int, items: Bytes, planes: Bytes, to_planes: bool) -> None:
    count = len(items) // width
    if to_planes:
        for item in range(count):
            for byte in range(width):
                planes[unsigned(byte * count + item)] = items[unsigned(item * width + byte)]
    else:
        for item in range(count):
            for byte in range(width):
                items[unsigned(item * width + byte)] = planes[unsigned(byte * count + item)]


@kernel
def _transpose(width: int, items: Bytes, planes: Bytes, to_planes: bool) -> None:
    """Planes hold every item's first byte, then every second byte, and so on. A constant width lets loops vectorise."""
    if width == 2:
        _transpose_by(2, items, planes, to_planes)
    elif width == 4:
        _transpose_by(4, items, planes, to_planes)
    else:
        _transpose_by(width, items, planes, to_planes)


def _as_planes(array: Array) -> list[Any]:
    items = planes = np.require(array, requirements="CW").reshape(-1).view(np.uint8)
    if array.itemsize > 1:
        planes = np.empty_like(items)
        _transpose(array.itemsize, items, planes, True)
    return [array.dtype.str, planes.data]


def array_of(dtype: str, data: bytes) -> Array:
    """A new array, which kernels may write to."""
    items = planes = np.frombuffer(data, np.uint8).copy()
    if (width := np.dtype(dtype).itemsize) > 1:
        items = np.empty_like(planes)
        _transpose(width, items, planes, False)
    return items.view(dtype)


def _codecs() -> Any:
    if not hasattr(_thread, "compressor"):
        _thread.compressor = zstandard.ZstdCompressor(compression_params=_SETTINGS)
        _thread.decompressor = zstandard.ZstdDecompressor()
    return _thread


def pack(message: dict[str, Any]) -> bytes:
    packer = msgpack.Packer(default=_as_planes, autoreset=False)
    packer.pack(message)
    with packer.getbuffer() as packed:
        return _codecs().compressor.compress(packed)  # type: ignore[no-any-return]


def unpack(data: bytes) -> dict[str, Any]:
    """Arrays are left as the arguments of `array_of`."""
    return msgpack.unpackb(_codecs().decompressor.decompress(data))  # type: ignore[no-any-return]
