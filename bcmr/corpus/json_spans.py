"""The one JSON grammar: finds where values stand, and unescapes strings. All else stays as it was written."""

from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.spans import BACKSLASH, LINE_FEED, QUOTE, SPACE, Spans, copy_bytes, find
from bcmr.runtime.arrays import Bytes, Int32s, Ints, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.text.texts import Texts, to_arrow

MAX_NESTING = 200
OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET, COMMA, COLON = b"{}[],:"
# What was found. The negative ones stand in place of a value's end.
SOUND, BLANK, UNFINISHED, BROKEN, TOO_DEEP = 0, 1, -1, -2, -3
_ESCAPES = np.frombuffer(
    bytes(dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)).get(byte, 0) for byte in range(256)), np.uint8
)
_HEX_DIGITS = np.array(["0123456789abcdef".find(chr(byte).lower()) for byte in range(256)])
_LETTER_U, _QUESTION_MARK = b"u?"


class Fields(NamedTuple):
    keys: Spans
    values: Spans
    owners: Int32s  # the object that each is in


@helper
def _after_spaces(data: Bytes, position: int, stop: int) -> int:
    while position < stop and data[position] <= SPACE:
        position += 1
    return position


@helper
def _string_end(data: Bytes, opening: int, stop: int) -> int:
    position = find(data, opening + 1, stop, QUOTE, BACKSLASH, LINE_FEED)
    while position < stop and data[position] == BACKSLASH:
        position = find(data, position + 2, stop, QUOTE, BACKSLASH, LINE_FEED)
    if position == stop:
        return UNFINISHED
    return position + 1 if data[position] == QUOTE else BROKEN


@helper
def _value_end(data: Bytes, start: int, stop: int) -> int:
    """Within a nested value, only its strings and the balance of its brackets are checked."""
    depth, position = 0, start
    while position < stop:
        byte = data[position]
        is_closing = byte == CLOSE_BRACE or byte == CLOSE_BRACKET
        if depth == 0 and (is_closing or byte == COMMA or byte <= SPACE):
            return position if position > start else BROKEN
        position = _string_end(data, position, stop) if byte == QUOTE else position + 1
        depth += wide(byte == OPEN_BRACE or byte == OPEN_BRACKET) - wide(is_closing)
        if position < 0 or (depth == 0 and (is_closing or byte == QUOTE)):
            return position
        if depth > MAX_NESTING:
            return TOO_DEEP
    return UNFINISHED


@kernel
def _find_items(data: Bytes, position: int, items: Spans) -> tuple[int, int, int]:
    count = 0
    while position < len(data) and data[position] != CLOSE_BRACKET:
        if data[position] <= SPACE or data[position] == COMMA:
            position += 1
            continue
        end = _value_end(data, position, len(data))
        if end < 0:
            return count, position, end
        items.starts[count], items.ends[count] = position, end
        count, position = count + 1, end
    return count, position, SOUND if position < len(data) else UNFINISHED


def find_items(data: Bytes, position: int, room: Spans) -> tuple[Spans, int, int]:
    """From a position within an array: its whole items, where they end, and SOUND if the array ends there."""
    count, end, verdict = _find_items(data, position, room)
    return room.first(count), int(end), int(verdict)


@helper
def _read_object(data: Bytes, start: int, stop: int, out: Fields, count: int) -> tuple[int, int]:
    """Gives the object's end, and the new count of fields."""
    if data[start] != OPEN_BRACE:
        return BROKEN, count
    position = _after_spaces(data, start + 1, stop)
    if position < stop and data[position] == CLOSE_BRACE:
        return position + 1, count
    while position < stop and data[position] == QUOTE:
        key_end = _string_end(data, position, stop)
        colon = _after_spaces(data, max(key_end, position), stop)
        if colon == stop or data[colon] != COLON:
            break
        value = _after_spaces(data, colon + 1, stop)
        end = _value_end(data, value, stop)
        if end < 0:
            return end, count
        out.keys.starts[count], out.keys.ends[count] = position, key_end
        out.values.starts[count], out.values.ends[count] = value, end
        count += 1
        position = _after_spaces(data, end, stop)
        if position < stop and data[position] == CLOSE_BRACE:
            return position + 1, count
        if position == stop or data[position] != COMMA:
            break
        position = _after_spaces(data, position + 1, stop)
    return BROKEN, count


@kernel
def _find_fields(data: Bytes, objects: Spans, verdicts: Ints, out: Fields) -> int:
    count = 0
    for owner in range(len(verdicts)):
        stop = wide(objects.ends[owner])
        start = _after_spaces(data, wide(objects.starts[owner]), stop)
        # Lines cut out of an array keep their commas.
        while stop > start and (data[stop - 1] <= SPACE or data[stop - 1] == COMMA):
            stop -= 1
        objects.starts[owner], objects.ends[owner] = start, stop
        verdicts[owner] = BLANK
        if start < stop:
            end, found = _read_object(data, start, stop, out, count)
            verdicts[owner] = SOUND if end == stop else TOO_DEEP if end == TOO_DEEP else BROKEN
            while end == stop and count < found:
                out.owners[count] = owner
                count += 1
    return count


def find_fields(data: Bytes, objects: Spans) -> tuple[Fields, Ints]:
    """The fields of the sound objects, and a verdict on each. Trims the objects' spans."""
    most = int((objects.ends - objects.starts).sum()) // 4 + 1
    out = Fields(Spans.empty(most), Spans.empty(most), np.empty(most, np.int32))
    verdicts = np.empty(len(objects.starts), np.int64)
    count = _find_fields(data, objects, verdicts, out)
    return Fields(out.keys.first(count), out.values.first(count), out.owners[:count].copy()), verdicts


@helper
def _code_unit(data: Bytes, position: int, stop: int) -> int:
    """The value of an escape with four hexadecimal digits, or a negative number."""
    if position + 6 > stop or data[position] != BACKSLASH or data[position + 1] != _LETTER_U:
        return -1
    unit = 0
    for digit in range(position + 2, position + 6):
        unit = unit << 4 | _HEX_DIGITS[data[digit]]
    return unit


@helper
def _append_utf8(code: int, out: Bytes, size: int) -> int:
    following = wide(code >= 0x80) + wide(code >= 0x800) + wide(code >= 0x10000)
    out[size] = (0xFF80 >> following & 0xFF | code >> 6 * following) if following else code
    for step in range(following):
        out[size + following - step] = 0x80 | code >> 6 * step & 0x3F
    return size + 1 + following  # type: ignore[no-any-return]


@helper
def _read_escape(data: Bytes, position: int, stop: int) -> tuple[int, int]:
    """A character, and the length of its escape. An unknown escape stays as it is."""
    unit = _code_unit(data, position, stop)
    if unit < 0:
        simple = wide(_ESCAPES[data[position + 1]])
        return (simple, 2) if simple else (BACKSLASH, 1)
    low = _code_unit(data, position + 6, stop)
    if 0xD800 <= unit < 0xDC00 <= low < 0xE000:
        return 0x10000 + (unit - 0xD800 << 10) + low - 0xDC00, 12
    return _QUESTION_MARK if 0xD800 <= unit < 0xE000 else unit, 6


@kernel
def _copy_values(data: Bytes, values: Spans, unescapes: bool, out: Bytes, offsets: Ints) -> None:
    size = 0
    for value in range(len(values.starts)):
        position, stop = wide(values.starts[value]), wide(values.ends[value])
        if unescapes and position < stop and data[position] == QUOTE:
            position, stop = position + 1, stop - 1
            found = find(data, position, stop, BACKSLASH, BACKSLASH, BACKSLASH)
            while found < stop:
                code, length = _read_escape(data, found, stop)
                size = _append_utf8(code, out, copy_bytes(data, position, found, out, size))
                position = found + length
                found = find(data, position, stop, BACKSLASH, BACKSLASH, BACKSLASH)
        size = copy_bytes(data, position, stop, out, size)
        offsets[value + 1] = size


def strings_of(data: Bytes, values: Spans, *, unescapes: bool = True) -> Any:
    """An Arrow column of the strings' contents, and of other values as they were written."""
    out, offsets = values.room()
    _copy_values(data, values, unescapes, out, offsets)
    return to_arrow(Texts(out, offsets))
