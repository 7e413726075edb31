"""CSV and TSV: blocks of whole records, and their cells as columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.cells import HOLDS_ROWS, NEVER, NOT_CLOSED, TAB, TOO_WIDE, Dialect, Records, cut_records
from bcmr.corpus.dialect import find_dialect
from bcmr.corpus.header import find_header
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import looks_like_rating
from bcmr.corpus.spans import QUOTE, Spans
from bcmr.corpus.streams import Stream, extended
from bcmr.corpus.table import MAX_COLUMNS, SAMPLE_ROWS, ParsedBlock, Table, every_nth, string_column
from bcmr.runtime.arrays import Bools, Ints, offsets_of
from bcmr.runtime.errors import BcmrError
from bcmr.text.lines import MAX_LINE_BYTES

TOO_MANY_CELLS = "more cells than the header has"
_PROSE = Dialect(0x1F, NEVER)
_FAULTS = {
    NOT_CLOSED: "a quote is opened and not closed. Close or double it.",
    HOLDS_ROWS: "a quote is opened and not closed until several rows later. Close or double it.",
    TOO_WIDE: f"the row has more than the limit of {MAX_COLUMNS:,} columns.",
}


class _Block(NamedTuple):
    records: Records
    rows_above: int  # how many of them are the header, or above it


class Delimited(Table):
    def __init__(self, stream: Stream, head: str, options: ReadOptions) -> None:
        self.stream = stream
        head += "\n" * (not head.endswith("\n"))
        dialect = find_dialect(head, options)
        records = cut_records(head.encode(), dialect)
        if len(records.offsets) == 1:  # a fault is for `blocks` to name
            records = cut_records(head.encode(), dialect._replace(quoting=NEVER))
        if not (rows := records.rows(SAMPLE_ROWS)):
            raise BcmrError(f"{self.place(1)}: {_FAULTS[TOO_WIDE]}")
        header = find_header(rows, options)
        if ".txt" in Path(self.path).suffixes and dialect.separator != TAB and not _is_regular(rows):
            dialect = _PROSE
            header = header._replace(names=["text"], rows_above_data=int(rows[0] == ["text"]), is_present=True)
        self.names, self.rows_above, self.has_header = header
        self.dialect = dialect._replace(width=len(self.names))

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return every_nth(self._blocks(), stripe, stripes)

    def _blocks(self) -> Iterator[_Block]:
        chunks, unfinished, rows = self.stream.utf8_chunks(), b"", 0
        while (more := extended(unfinished, chunks)) is not None or unfinished:
            block = unfinished.removesuffix(b"\n") + b"\n" if more is None else more
            records = cut_records(block, self.dialect, is_last=more is None)
            count = len(records.offsets) - 1
            above = min(max(self.rows_above - rows, 0), count)
            rows, unfinished = rows + count, block[len(records.data) :]
            if records.fault:
                raise BcmrError(f"{self.place(rows + 1)}: {_FAULTS[records.fault]}")
            if len(unfinished) > MAX_LINE_BYTES:
                raise BcmrError(
                    f"{self.place(rows + 1)} is longer than the limit of {MAX_LINE_BYTES >> 20} MB. "
                    "Look there for a quote that is not closed."
                )
            if count:
                yield _Block(records, above)

    def parse(self, block: _Block, wanted: Sequence[int]) -> ParsedBlock:
        records, width = block.records, len(self.names)
        lengths = records.cells.ends - records.cells.starts
        counts = np.diff(records.offsets)
        # In a table of one column, a blank line is a row with an empty cell.
        is_row = (counts > 1) | (lengths[records.offsets[:-1]] > 0) | (width == 1)
        is_row[: block.rows_above] = False
        rows = np.flatnonzero(is_row)
        firsts, counts = records.offsets[rows], counts[rows]
        filled = offsets_of(lengths > 2 * records.is_quoted)

        def has_cells_from(position: int) -> Bools:
            return filled[firsts + counts] > filled[firsts + np.minimum(position, counts)]

        overflows = counts > 1 if width == 1 else has_cells_from(width)
        columns = [
            _column(records, firsts, counts, position, overflows & (position == width - 1)) for position in wanted
        ]
        may_be_wrapped = (records.data[records.cells.starts[firsts]] == QUOTE) & ~has_cells_from(1)
        if width > 1 and (suspects := np.flatnonzero(may_be_wrapped & ((counts == 1) | (width > 2))).tolist()):
            unwrapped = {row: cells for row in suspects if (cells := self._unwrapped(records, firsts[row]))}
            columns = [
                _patched(column, {row: cells[position] for row, cells in unwrapped.items()})
                for position, column in zip(wanted, columns, strict=True)
            ]
        # With a rating and then the text, or the text alone, the last cell is plainly all the rest.
        is_ambiguous = width > (1 if self.has_header else 2)
        problems = dict.fromkeys(np.flatnonzero(overflows & is_ambiguous).tolist(), TOO_MANY_CELLS)
        return ParsedBlock(columns, rows + 1, len(is_row), problems, is_empty=~has_cells_from(0))

    def _unwrapped(self, records: Records, cell: int) -> list[str]:
        """A spreadsheet that expects another separator saves a whole row as one quoted cell."""
        written = records.data[records.cells.starts[cell] : records.cells.ends[cell]].tobytes().rstrip(b";")
        outer = cut_records(written + b"\n", self.dialect).rows(1)
        inner = cut_records("".join(*outer).encode() + b"\n", self.dialect).rows(2) if outer else []
        is_row = len(inner) == 1 and len(inner[0]) == len(self.names) and not _is_sentence(inner[0])
        return inner[0] if is_row and any(map(looks_like_rating, inner[0])) else []


def _column(records: Records, firsts: Ints, counts: Ints, position: int, takes_the_rest: Bools) -> Any:
    """A row that is too short has an empty cell."""
    is_present = position < counts
    cells = firsts + np.minimum(position, counts - 1)
    starts = records.cells.starts[cells]
    ends = records.cells.ends[np.where(takes_the_rest, firsts + counts - 1, cells)]
    is_quoted = records.is_quoted[cells] & is_present & ~takes_the_rest
    return records.strings(Spans(starts, np.where(is_present, ends, starts)), is_quoted)


def _patched(column: Any, cells: dict[int, str]) -> Any:
    return string_column([cells.get(row, cell) for row, cell in enumerate(column.to_pylist())]) if cells else column


def _is_sentence(cells: list[str]) -> bool:
    """Prose has a space after each comma, and a CSV row has none."""
    return all(cell.startswith(" ") for cell in cells[1:])


def _is_regular(rows: list[list[str]]) -> bool:
    """Whether the rows are a table, rather than lines of prose that happen to hold commas."""
    tabular = [row for row in rows if len(row) > 1 and not _is_sentence(row)]
    return 2 * len(tabular) > len(list(filter(None, rows)))
