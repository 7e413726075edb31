"""Runs kernels as plain Python while there is little work, and compiled by Numba after that.

Importing Numba takes longer than a whole `bcmr lookup`, so this module does it only on demand.
Kernels allocate nothing: that lets them run without reference counting, which halves both their
compile time and the cost of calling a helper.
"""

import functools
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
import xxhash

from bcmr.runtime import machine

P = ParamSpec("P")
R = TypeVar("R")

# Interpreting this many bytes of text takes about as long as loading the compiled kernels.
INTERPRETED_BYTES = 20_000

_KERNEL_CONSTANTS = ("jit.py", "machine.py", "method.py", "words.py")  # files that kernels use but that hold none
_lock = threading.RLock()
_thread = threading.local()
_unregistered: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_interpreted_bytes = 0
on_first_compile: Callable[[], None] | None = None


def expect(text_bytes: int = INTERPRETED_BYTES) -> None:
    """Announce work. Without an argument, switch to compiled kernels at once."""
    global _interpreted_bytes
    _interpreted_bytes += text_bytes
    _thread.is_compiled = _interpreted_bytes >= INTERPRETED_BYTES


def is_compiled() -> bool:
    """It changes only when this thread announces work, so arguments that were chosen for one mode run in that mode."""
    if not hasattr(_thread, "is_compiled"):
        expect(0)
    return _thread.is_compiled  # type: ignore[no-any-return]


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """A small function that kernels call; it is inlined into them."""
    _unregistered.append((function, {"forceinline": True}))
    return function


def float_helper(function: Callable[P, R]) -> Callable[P, R]:
    """A helper whose floating-point sums may be reordered, so that they vectorise."""
    _unregistered.append((function, {"fastmath": _REORDERING}))
    return function


_REORDERING = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class Kernel(Generic[P, R]):
    """A loop over arrays that Python code calls. Compiled, it releases the GIL."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.interpreted = function
        self._compiled: Callable[P, R] | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if not is_compiled():
            with np.errstate(over="ignore"):  # hashes wrap on purpose
                return self.interpreted(*args, **kwargs)
        return (self._compiled or self._compile())(*args, **kwargs)

    def _compile(self) -> Callable[P, R]:
        with _lock:
            self._compiled = self._compiled or _dispatcher(self.interpreted)
            return self._compiled


kernel = Kernel


def _dispatcher(function: Callable[P, R]) -> Callable[P, R]:
    import numba
    from numba.extending import register_jitable

    if on_first_compile and not kernel_cache().exists():
        on_first_compile()
    machine.register()
    while _unregistered:
        small_function, options = _unregistered.pop()
        register_jitable(**_OPTIONS, **options)(small_function)
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(kernel_cache())
    try:
        compiled: Callable[P, R] = numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = users_folder
    return compiled


def cache_folder() -> Path:
    """bcmr's folder in the user's cache, or a temporary one where that cannot be written."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("BCMR_CACHE") or user_cache_path("bcmr"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(_temporary_cache().name)
    return folder


@functools.cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="bcmr-cache-")


@functools.cache
def kernel_cache() -> Path:
    """Numba misses a change to a helper in another file, so the folder is named for all of them."""
    digest = xxhash.xxh3_64()
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        code = source.read_bytes()
        if b"bcmr.runtime.jit" in code or source.name in _KERNEL_CONSTANTS:
            digest.update(code)
    return cache_folder() / "kernels" / digest.hexdigest()
