"""The bytes in which sorted windows travel.

A window is four numbers: the step from the last pair of head and second slot; its ending, which is
its third slot and class, as a step too if the pair is the same; its count less one; and its sum of
emphasis. A control byte gives the width of each in two bits. Nothing here branches on a width.
"""

from typing import Any, NamedTuple

from bcmr.runtime.arrays import Bytes, unsigned, wide
from bcmr.runtime.jit import helper
from bcmr.runtime.machine import load_eight, store_eight

RESTART = 0  # a control byte that no window has: steps count from zero again, so codes can be joined end to end
MAX_CODE_BYTES = 32  # of a window, with the bytes that an eight-byte store may spill
_WIDTHS = 0x6210  # in bytes, a hexadecimal digit for each value of the two bits


class Code(NamedTuple):
    controls: Bytes
    data: Bytes


@helper
def _write_number(data: Bytes, size: int, number: int) -> tuple[int, int]:
    """Gives the new size and the width's two bits."""
    kind = wide(number > 0) + wide(number > 0xFF) + wide(number > 0xFFFF)
    store_eight(data, size, number)
    return size + (_WIDTHS >> 4 * kind & 15), kind


@helper
def write_window(code: Code, window: int, size: int, pair_step: int, ending: int, count: int, emphasis: int) -> int:
    size, pair_kind = _write_number(code.data, size, pair_step)
    size, ending_kind = _write_number(code.data, size, ending)
    size, count_kind = _write_number(code.data, size, count - 1)
    size, emphasis_kind = _write_number(code.data, size, emphasis)
    code.controls[unsigned(window)] = pair_kind | ending_kind << 2 | count_kind << 4 | emphasis_kind << 6
    return size


@helper
def _read_number(data: Bytes, position: int, kind: int) -> tuple[int, Any]:
    width = _WIDTHS >> 4 * (kind & 3) & 15
    return position + width, load_eight(data, position) & ((1 << 8 * width) - 1)


@helper
def read_window(data: Bytes, position: int, control: int) -> tuple[int, int, int, int, int]:
    """The next position and the four numbers. `data` must have eight bytes to spare."""
    position, pair_step = _read_number(data, position, control)
    position, ending = _read_number(data, position, control >> 2)
    position, repeats = _read_number(data, position, control >> 4)
    position, emphasis = _read_number(data, position, control >> 6)
    return position, pair_step, ending, repeats + 1, emphasis
