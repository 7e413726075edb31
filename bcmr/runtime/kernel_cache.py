"""Keeps compiled kernels on disk, one checked file each, named for everything that went into it.

Numba's own cache misses a change to a helper in another file, trusts a damaged file, and numbers
its files in a way that lets two machines that compile at once load each other's code.
"""

import contextlib
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash
from numba.core import caching, compiler, serialize, types

from bcmr.runtime import machine, storage

_CHECKSUM_BYTES = 16
_NAMED_TUPLE_TYPE: Any = types.BaseNamedTuple
_TUPLE_TYPE: Any = types.BaseTuple
_OPTIONS = "compile_options"  # the attribute that `jit` gives a helper


def _names_in(code: CodeType) -> list[str]:
    nested = (name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names_in(inner))
    return [*code.co_names, *nested]


def _reached(value: Any, names: list[str], seen: set[Any]) -> Iterator[object]:
    """Describes a value and all that it uses. Of a module, only the attributes among `names` are used."""
    if isinstance(value, FunctionType | ModuleType):
        yield value.__name__
    if isinstance(value, FunctionType):
        if value not in seen and value.__module__.partition(".")[0] != "numpy":
            seen.add(value)
            names = _names_in(value.__code__)
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            used += [cell.cell_contents for cell in value.__closure__ or ()]
            options = getattr(value, _OPTIONS, {}).items()
            yield from _reached((value.__module__, value.__code__, value.__defaults__, *options, *used), names, seen)
    elif isinstance(value, ModuleType):
        members = [vars(value).get(name) for name in names] if value is not np else []
        yield from _reached([member for member in members if not isinstance(member, ModuleType)], names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        yield from _reached(value.co_consts, names, seen)
    elif isinstance(value, _NAMED_TUPLE_TYPE):
        yield from _reached((value.instance_class, *value.types), names, seen)
    elif isinstance(value, tuple | list | set | frozenset | _TUPLE_TYPE):
        yield len(value), getattr(value, "_fields", None)
        for item in sorted(value, key=repr) if isinstance(value, set | frozenset) else value:
            yield from _reached(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, xxhash.xxh3_128_digest(value.tobytes())
    else:
        yield value, getattr(value, "_fields", None)


def fingerprint(*values: Any) -> str:
    return xxhash.xxh3_128_hexdigest(repr(list(_reached(values, [], set()))).encode())


class KernelCache(caching.NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, folder: Path, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._stem = f"{folder}/{function.__name__.strip('_')}"
        self._code = fingerprint(function, *options.items(), machine.register.__code__)

    def _path(self, argument_types: Any, codegen: Any) -> str:
        return f"{self._stem}-{fingerprint(self._code, argument_types, codegen.magic_tuple())}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            stored = storage.read(self._path(sig, target_context.codegen()))
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != xxhash.xxh3_128_digest(payload):
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses, which another process could not use
            return
        path, payload = self._path(sig, cres.codegen), serialize.dumps(cres._reduce())
        # A full or read-only cache costs only time.
        with contextlib.suppress(OSError), storage.write_atomically(path) as file:
            file.write(xxhash.xxh3_128_digest(payload) + payload)
