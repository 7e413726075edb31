"""Runs kernels as plain Python while there is little work, and compiled by Numba after that.

Importing Numba takes longer than a whole `bcmr lookup`, so this module does it only on demand.
Kernels allocate nothing: that lets them run without reference counting, which halves both their
compile time and the cost of calling a helper.
"""

import contextlib
import functools
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from bcmr.runtime import machine
from bcmr.runtime.version import __version__

P = ParamSpec("P")
R = TypeVar("R")

# Interpreting this many bytes of text takes about as long as loading the compiled kernels.
INTERPRETED_BYTES = 20_000

_lock = threading.RLock()
_thread = threading.local()
_unregistered: list[Any] = []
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
    return _as_helper(function, forceinline=True)


def float_helper(function: Callable[P, R]) -> Callable[P, R]:
    """A helper whose floating-point sums may be reordered, so that they vectorise."""
    return _as_helper(function, fastmath=_REORDERING)


def _as_helper(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    vars(function)["compile_options"] = _OPTIONS | options
    _unregistered.append(function)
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
        _make_forks_wait()
        with _lock:
            self._compiled = self._compiled or _dispatcher(self.interpreted)
            return self._compiled


kernel = Kernel


def _dispatcher(function: Callable[P, R]) -> Callable[P, R]:
    import numba
    from numba.extending import register_jitable

    from bcmr.runtime.kernel_cache import KernelCache

    versions = f"bcmr{__version__}-numba{numba.__version__}-numpy{np.__version__}-{sys.implementation.cache_tag}"
    folder = cache_folder() / "kernels" / versions
    if on_first_compile and not folder.exists():
        on_first_compile()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    machine.register()
    while _unregistered:
        small_function = _unregistered.pop()
        register_jitable(**small_function.compile_options)(small_function)
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(folder, function, _OPTIONS)
    return compiled  # type: ignore[no-any-return]


@functools.cache
def _make_forks_wait() -> None:
    """A compilation's locks would stay held in the child, which lacks the thread that holds them."""
    import logging  # noqa: F401 (its own hook must run after ours, since compiling needs the lock that it takes)

    held: list[Any] = []

    def wait() -> None:
        _lock.acquire()
        held.append(_lock)
        if compiler := sys.modules.get("numba.core.compiler_lock"):
            compiler.global_compiler_lock.acquire()
            held.append(compiler.global_compiler_lock)

    def release() -> None:
        for _ in range(len(held)):
            held.pop().release()

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=wait, after_in_parent=release, after_in_child=release)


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
