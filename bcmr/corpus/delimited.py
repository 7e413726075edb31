"""CSV and TSV. A kernel cuts blocks between records and checks their quotes; Arrow parses them."""

import contextlib
import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bcmr.corpus.dialect import Dialect, find_dialect
from bcmr.corpus.header import find_header
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.streams import Stream
from bcmr.corpus.table import SAMPLE_ROWS, ParsedBlock, Table, every_nth, string_column
from bcmr.runtime import jit
from bcmr.runtime.arrays import Bytes, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.jit import kernel
from bcmr.text.lines import MAX_LINE_BYTES

TOO_MANY_CELLS = "more cells than the header has"
_NO_SEPARATOR = "\x1f"


@kernel
def _find_records(data: Bytes, separator: int, quote: int, escape: int, ends: Ints) -> tuple[int, bool]:
    """Where whole records end. Stops, with True, at a quote that has run into another record."""
    count = position = 0
    at_cell_start = True
    while position < len(data):
        byte = data[position]
        position += 1
        if byte == quote and at_cell_start:
            spans_lines = False
            while position < len(data):
                byte = data[position]
                position += 1
                if byte == quote and (position == len(data) or data[position] != quote):
                    break
                if byte == quote or byte == escape:
                    position += 1
                spans_lines |= byte == 10 or byte == 13
            if spans_lines and position < len(data):
                after = data[position]
                if after != separator and after != 10 and after != 13:
                    return count, True
            at_cell_start = False
        elif byte == 10 or (byte == 13 and position < len(data) and data[position] != 10):
            ends[count] = position
            count += 1
            at_cell_start = True
        else:
            position += byte == escape
            at_cell_start = byte == separator
    return count, False


class _Block(NamedTuple):
    data: bytes
    lengths: Ints  # of each record
    rows_above: int


class Delimited(Table):
    def __init__(self, stream: Stream, head: str, options: ReadOptions) -> None:
        self.stream, self.path = stream, stream.path
        dialect = find_dialect(head, options)
        rows = list(itertools.islice(dialect.rows(head), SAMPLE_ROWS))
        header = find_header(rows, options)
        is_prose = ".txt" in Path(self.path).suffixes and dialect.separator != "\t" and not _is_regular(rows)
        if is_prose:
            dialect = Dialect(_NO_SEPARATOR, quoted=False)
            header = header._replace(names=["text"], rows_above_data=int(rows[0] == ["text"]), is_present=True)
        self.dialect = dialect
        self.names, self._rows_above, self.has_header = header

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return every_nth(self._blocks(), stripe, stripes)

    def _blocks(self) -> Iterator[_Block]:
        separator, quoted, backslashes = self.dialect
        unfinished, rows = b"", 0
        for chunk in itertools.chain(self.stream.chunks(), [None]):
            if chunk is None and not unfinished:
                return
            data = unfinished + (b"\n" if chunk is None else chunk)
            jit.expect(len(data) // 20)
            ends = np.empty(len(data), np.int64)
            characters = np.frombuffer(data, np.uint8)
            count, ran_on = _find_records(
                characters, ord(separator), 34 if quoted else -1, 92 if backslashes else -1, ends
            )
            above = min(max(self._rows_above - rows, 0), count)
            edges = np.concatenate([[0], ends[:count]])[above:]
            rows, unfinished = rows + count, data[edges[-1] :]
            if ran_on or (chunk is None and unfinished):
                raise BcmrError(f"{self.place(rows + 1)}: a quote is opened and not closed. Close or double it.")
            if len(unfinished) > MAX_LINE_BYTES:
                raise BcmrError(
                    f"{self.place(rows + 1)} is longer than the limit of {MAX_LINE_BYTES >> 20} MB. "
                    "Look there for a quote that is not closed."
                )
            if count:
                yield _Block(data[edges[0] : edges[-1]], np.diff(edges), above)

    def parse(self, block: _Block, wanted: Sequence[int]) -> ParsedBlock:
        starts = np.cumsum(block.lengths) - block.lengths
        # In a table of one column, a blank line is a row with an empty cell.
        is_row = ~np.isin(np.frombuffer(block.data, np.uint8)[starts], (10, 13)) | (len(self.names) == 1)
        numbers, span = np.flatnonzero(is_row) + 1 + block.rows_above, len(starts) + block.rows_above
        data = self.stream.utf8(block.data)
        with contextlib.suppress(pa.ArrowInvalid):
            table = self._parse_regular(data)
            if table.num_rows == len(numbers) and not self._may_be_wrapped(table):
                return ParsedBlock([table.column(position).chunk(0) for position in wanted], numbers, span)
        rows = [self._unwrap(row) for row in self.dialect.rows(data.decode()) if row or len(self.names) == 1]
        width = len(self.names)
        overflowing = [position for position, row in enumerate(rows) if any(row[width:])]
        for position in overflowing:
            rows[position][width - 1 :] = [self.dialect.separator.join(rows[position][width - 1 :])]
        columns = [string_column([row[position] if position < len(row) else "" for row in rows]) for position in wanted]
        # With a rating and then the text, or the text alone, the last cell is plainly all the rest.
        is_ambiguous = width > (1 if self.has_header else 2)
        return ParsedBlock(columns, numbers, span, dict.fromkeys(overflowing if is_ambiguous else [], TOO_MANY_CELLS))

    def _parse_regular(self, data: bytes) -> Any:
        names = list(map(str, range(len(self.names))))
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char=self.dialect.quoted and '"',
                escape_char=self.dialect.backslashes and "\\",
                newlines_in_values=True,
                ignore_empty_lines=len(names) > 1,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )

    def _may_be_wrapped(self, table: Any) -> bool:
        if table.num_columns == 1:
            return False
        rest = sum(np.from_dlpack(pc.binary_length(column.chunk(0))) for column in table.columns[1:])
        return any(self.dialect.separator in table[0][row].as_py() for row in np.flatnonzero(rest == 0).tolist())

    def _unwrap(self, row: list[str]) -> list[str]:
        """A spreadsheet that expects another separator saves a whole row as one quoted cell."""
        if len(self.names) > 1 and not any(row[1:]):
            with contextlib.suppress(csv.Error, ValueError):
                [inner] = self.dialect.rows(row[0].rstrip(";"), strict=True)
                if len(inner) == len(self.names) and not _is_sentence(inner):
                    return inner
        return row


def _is_sentence(cells: list[str]) -> bool:
    """Prose has a space after each comma, and a CSV row has none."""
    return all(cell.startswith(" ") for cell in cells[1:])


def _is_regular(rows: list[list[str]]) -> bool:
    """Whether the rows are a table, rather than lines of prose that happen to hold commas."""
    tabular = [row for row in rows if len(row) > 1 and not _is_sentence(row)]
    return 2 * len(tabular) > len(list(filter(None, rows)))
