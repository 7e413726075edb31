"""The one CSV grammar: cuts bytes into records and cells, and takes off the cells' quotes.

A cell is quoted only if its closing quote ends it. Any other cell stays as it was written.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.spans import LINE_FEED, QUOTE, RETURN, SPACE, Spans, copy_bytes, find, for_kernels
from bcmr.corpus.table import MAX_COLUMNS
from bcmr.runtime.arrays import Bools, Bytes, Int32s, Ints, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.text.texts import MAX_TEXT_BYTES, Texts, to_arrow

TAB, COMMA = b"\t,"
# Whether a cell that starts with a quotation mark is a quoted one.
NEVER, IF_NEEDED, ALWAYS = range(3)
# Why cutting stopped early.
NO_FAULT, NOT_CLOSED, HOLDS_ROWS, TOO_WIDE = range(4)
_SUSPECT_SEPARATORS = 5


class Dialect(NamedTuple):
    separator: int
    quoting: int = ALWAYS
    escape: int = QUOTE  # what stands before a quote within a quoted cell
    width: int = 1


class _Found(NamedTuple):
    cells: Spans  # with their quotes
    is_quoted: Bools
    record_ends: Int32s  # in cells


@helper
def _after_spaces(data: Bytes, position: int) -> int:
    while position < len(data) and data[position] == SPACE:
        position += 1
    return position


@helper
def _is_escape(data: Bytes, position: int, escape: int) -> bool:
    return bool(data[position] == escape and (data[position + 1] == QUOTE or data[position + 1] == escape))


@helper
def _closing_quote(data: Bytes, opening: int, stop: int, escape: int) -> int:
    position = find(data, opening + 1, stop, QUOTE, escape, escape)
    while position < stop:
        is_escape = _is_escape(data, position, escape)
        if data[position] == QUOTE and not is_escape:
            break
        position = find(data, position + 1 + is_escape, stop, QUOTE, escape, escape)
    return position


@helper
def _count_lines(data: Bytes, start: int, end: int, dialect: Dialect) -> tuple[int, int]:
    """Of the lines from `start` to the one that holds `end`: how many there are, and how many look like rows."""
    lines = rows = 0
    while start <= end:
        stop = find(data, start, len(data), LINE_FEED, RETURN, RETURN)
        separators, is_prose = 0, False
        for position in range(start, stop):
            if data[position] == dialect.separator:
                separators += 1
                is_prose |= data[position + 1] == SPACE and dialect.separator != TAB
        lines += stop > start
        rows += stop > start and separators == dialect.width - 1 and not is_prose
        start = stop + 1
    return lines, rows


@helper
def _is_literal(data: Bytes, record: int, opening: int, closing: int, dialect: Dialect) -> bool:
    """In a file that may quote nothing: whether the rows are whole with these quotes read as text."""
    lines, rows = _count_lines(data, record, closing, dialect)
    has_escapes = find(data, opening + 1, closing, QUOTE, QUOTE, QUOTE) < closing
    is_needless = dialect.separator == TAB and not has_escapes and closing > opening + 1
    joins_cells = find(data, opening, closing, dialect.separator, LINE_FEED, RETURN) < closing
    return 5 * rows >= 4 * lines and (joins_cells or is_needless)


@helper
def _holds_rows(data: Bytes, record: int, closing: int, dialect: Dialect) -> bool:
    """Whether every line from a record's start to a closing quote is a row, which is no accident."""
    lines, rows = _count_lines(data, record, closing, dialect)
    return rows == lines and lines > 2 and (lines - 1) * (dialect.width - 1) >= _SUSPECT_SEPARATORS


@kernel
def _cut(data: Bytes, dialect: Dialect, is_last: bool, out: _Found) -> tuple[int, int, int]:
    """The data ends with a line break. Gives the number of whole records, their bytes, and any fault after them."""
    size = len(data)
    records = record = cell = first_cell = position = 0
    quoting, is_checked = dialect.quoting, False
    while position < size:
        start, opening, is_quoted = position, _after_spaces(data, position), False
        if data[opening] == QUOTE and quoting != NEVER:
            reach = size if quoting == ALWAYS else opening + MAX_TEXT_BYTES
            closing = _closing_quote(data, opening, min(reach, size), dialect.escape)
            if closing == size and not is_last:
                break
            after = _after_spaces(data, closing + 1)
            is_quoted = (
                closing < min(reach, size)
                and find(data, after, after + 1, dialect.separator, LINE_FEED, RETURN) == after
            )
            has_breaks = find(data, opening, closing, LINE_FEED, RETURN, RETURN) < closing
            if is_quoted and quoting == IF_NEEDED:
                is_quoted = not _is_literal(data, record, opening, closing, dialect)
                quoting = ALWAYS if is_quoted else NEVER
            elif is_quoted and has_breaks and not is_checked:
                is_checked = True
                if _holds_rows(data, record, closing, dialect):
                    return records, record, HOLDS_ROWS
            if is_quoted or (quoting == ALWAYS and not has_breaks):
                position = closing
            elif quoting == ALWAYS and opening == start:
                return records, record, NOT_CLOSED
        position = find(data, position, size, dialect.separator, LINE_FEED, RETURN)
        out.cells.starts[cell], out.cells.ends[cell], out.is_quoted[cell] = start, position, is_quoted
        cell += 1
        if cell - first_cell > MAX_COLUMNS:
            return records, record, TOO_WIDE
        ending = data[position]
        position += 2 if ending == RETURN and position + 1 < size and data[position + 1] == LINE_FEED else 1
        if ending != dialect.separator:
            out.record_ends[records] = first_cell = cell
            records, record = records + 1, position
            quoting, is_checked = dialect.quoting, False
    return records, record, NO_FAULT


@kernel
def _unquote(data: Bytes, cells: Spans, is_quoted: Bools, escape: int, out: Bytes, offsets: Ints) -> None:
    size = 0
    for cell in range(len(is_quoted)):
        position, stop = wide(cells.starts[cell]), wide(cells.ends[cell])
        if is_quoted[cell]:
            position = _after_spaces(data, position) + 1
            stop -= 1
            while data[stop] != QUOTE:
                stop -= 1
            found = find(data, position, stop, escape, escape, escape)
            while found < stop:
                if _is_escape(data, found, escape):
                    size = copy_bytes(data, position, found, out, size)
                    found = position = found + 1
                found = find(data, found + 1, stop, escape, escape, escape)
        size = copy_bytes(data, position, stop, out, size)
        offsets[cell + 1] = size


class Records(NamedTuple):
    data: Bytes
    dialect: Dialect
    cells: Spans
    is_quoted: Bools
    offsets: Ints  # of each record's cells
    fault: int  # of the record after these

    def strings(self, cells: Spans, is_quoted: Bools) -> Any:
        out, offsets = cells.room()
        _unquote(self.data, cells, is_quoted, self.dialect.escape, out, offsets)
        return to_arrow(Texts(out, offsets))

    def rows(self, most: int) -> list[list[str]]:
        """The first records. A blank line has no cells."""
        offsets = self.offsets[: most + 1].tolist()
        cells = self.strings(self.cells.first(offsets[-1]), self.is_quoted[: offsets[-1]]).to_pylist()
        rows = (cells[start:end] for start, end in pairwise(offsets))
        return [[] if row == [""] else row for row in rows]


def cut_records(block: bytes, dialect: Dialect, is_last: bool = True) -> Records:
    """The whole records at the start of a block. Their `data` is as much of it as they take."""
    # A carriage return at the very end may be half of a line break.
    whole_lines = max(block.rfind(b"\n"), block.rfind(b"\r", max(block.rfind(b"\n"), 0), -1)) + 1
    data = for_kernels(block)[:whole_lines]
    found = _Found(Spans.empty(len(data)), np.empty(len(data), bool), np.empty(len(data), np.int32))
    records, size, fault = _cut(data, dialect, is_last, found)
    offsets = np.append(0, found.record_ends[:records]).astype(np.int64)
    cells = offsets[-1]
    return Records(data[:size], dialect, found.cells.first(cells), found.is_quoted[:cells].copy(), offsets, fault)
