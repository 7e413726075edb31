"""Three processor instructions for kernels, each with its meaning in plain Python."""

from typing import Any

from bcmr.runtime.arrays import Array, Bytes, wide

_registered = False


def prefetch(array: Array, position: int) -> None:
    """Start loading array[position] into the cache. The position may lie outside the array."""


def load_eight(data: Bytes, position: int) -> Any:
    """Eight bytes as a little-endian int64."""
    return wide(int.from_bytes(data[position : position + 8], "little", signed=True))


def store_eight(data: Bytes, position: int, value: Any) -> None:
    data[position : position + 8] = list(int(value).to_bytes(8, "little", signed=True))


def register() -> None:
    """Tell Numba how to compile them."""
    global _registered
    if _registered:
        return
    _registered = True
    from llvmlite import ir
    from numba import extending, types

    def address(context: Any, builder: Any, signature: Any, args: Any, bits: int) -> Any:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        if signature.args[0].layout == "C":
            return builder.bitcast(builder.gep(array.data, [args[1]]), ir.IntType(bits).as_pointer())
        offset = builder.mul(args[1], builder.extract_value(array.strides, 0))  # a field of records
        start = builder.bitcast(array.data, ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(start, [offset]), ir.IntType(bits).as_pointer())

    def emit_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, word = address(context, builder, signature, args, 8), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], shape)
        builder.call(function, [pointer, word(0), word(3), word(1)])
        return context.get_dummy_value()

    def emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args, 64), align=1)

    def emit_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], address(context, builder, signature, args, 64), align=1)
        return context.get_dummy_value()

    numba: Any = extending
    numba.type_callable(prefetch)(lambda _: lambda array, position: types.none)
    numba.type_callable(load_eight)(lambda _: lambda data, position: types.int64)
    numba.type_callable(store_eight)(lambda _: lambda data, position, value: types.none)
    numba.lower_builtin(prefetch, types.Array, types.int64)(emit_prefetch)
    numba.lower_builtin(load_eight, types.Array, types.int64)(emit_load)
    numba.lower_builtin(store_eight, types.Array, types.int64, types.int64)(emit_store)
