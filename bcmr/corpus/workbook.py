"""Writes Arrow tables as an xlsx sheet. Text stays text, whatever it starts with."""

import datetime
import functools
import json
import math
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import xlsxwriter

from bcmr.corpus.table import AS_WRITTEN, as_text
from bcmr.runtime.errors import BcmrError

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_INTEGERS = 10**15
_ADVICE = "Write .csv or .parquet instead."


def _cells(column: Any) -> list[Any]:
    kind = column.type
    is_time = pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None and kind.unit != "ns")
    is_kept = is_time or pa.types.is_integer(kind) or pa.types.is_float64(kind) or pa.types.is_boolean(kind)
    return (column if is_kept else as_text(column)).to_pylist()  # type: ignore[no-any-return]


class _SheetWriter:
    def __init__(self, book: Any, names: list[str]) -> None:
        if len(names) > _MAX_COLUMNS:
            raise BcmrError(f"A sheet holds at most {_MAX_COLUMNS:,} columns. {_ADVICE}")
        self._sheet, self._row = book.add_worksheet(), 0
        self._style = functools.cache(lambda number_format: book.add_format({"num_format": number_format}))
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, len(names) - 1, 18)  # or dates show as ####
        self.add_row(names, [])

    def add_row(self, cells: Any, originals: list[Any]) -> None:
        """`originals` are the first cells as a sheet held them."""
        if self._row == _MAX_ROWS:
            raise BcmrError(f"A sheet holds at most {_MAX_ROWS:,} rows. {_ADVICE}")
        for position, (kind, value, number_format) in enumerate(originals):
            if kind == "error":
                self._sheet.write_formula(self._row, position, value, self._style(number_format), value)
            else:
                self._write(position, value, self._style(number_format))
        for position in range(len(originals), len(cells)):
            self._write(position, cells[position], None)
        self._row += 1

    def _write(self, position: int, value: Any, style: Any) -> None:
        if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
            return
        if isinstance(value, datetime.date) and value.year > 1900:
            shown = "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime.datetime) else "yyyy-mm-dd"
            self._sheet.write_datetime(self._row, position, value, self._style(shown))
        elif (isinstance(value, int) and abs(value) < _EXACT_INTEGERS) or (
            isinstance(value, float) and math.isfinite(value)
        ):
            self._sheet.write(self._row, position, value, style)
        elif len(text := str(value)) > _MAX_CHARACTERS:
            raise BcmrError(
                f"Row {self._row + 1:,} has a cell past a sheet's limit of {_MAX_CHARACTERS:,} characters. {_ADVICE}"
            )
        elif text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would copy it out as XML
            self._sheet.write_rich_string(self._row, position, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(self._row, position, text, style)


def write_workbook(file: IO[bytes], tables: Iterator[Any]) -> None:
    with tempfile.TemporaryDirectory(prefix="bcmr-sheet-") as scratch:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        writer = None
        for table in tables:
            originals: Any = [[]] * table.num_rows
            if table.column_names[0] == AS_WRITTEN:
                originals, table = map(json.loads, table.column(0).to_pylist()), table.remove_column(0)
            writer = writer or _SheetWriter(book, table.column_names)
            for cells, original in zip(zip(*map(_cells, table.columns), strict=True), originals, strict=True):
                writer.add_row(cells, original)
        book.close()
