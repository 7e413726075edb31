"""A workbook's sheet of reviews. calamine reads its values, and openpyxl the formats where a copy needs them."""

import contextlib
import datetime
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from bcmr.corpus.columns import find_column, is_prose, listed, names_reviews
from bcmr.corpus.header import Header, find_header
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.streams import Stream
from bcmr.corpus.table import SAMPLE_ROWS, ParsedBlock, Table, every_nth, string_column, to_json
from bcmr.runtime.errors import BcmrError

_BLOCK_ROWS = 2000
_GENERAL = "General"
_TYPES = {
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([bool]): pa.bool_(),
    frozenset([datetime.date]): pa.date32(),
    frozenset([datetime.datetime]): pa.timestamp("us"),
    frozenset([datetime.date, datetime.datetime]): pa.timestamp("us"),
}
_TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def _shown(cell: Any, number_format: str = _GENERAL) -> Any:
    """A whole number is an integer, or text if its format gives it leading zeros, as a postcode's does."""
    if isinstance(cell, calamine.CellError):
        return cell.value
    if type(cell) in (int, float) and float(cell).is_integer() and abs(cell) < 1 << 63:
        return f"{int(cell):0{len(number_format)}}" if re.fullmatch("00+", number_format) else int(cell)
    return cell


def _text(shown: Any) -> str:
    if isinstance(shown, bool):
        return str(shown).upper()
    return "" if shown is None else str(shown)


def _for_workbook(cell: Any, number_format: str) -> tuple[str, Any, str]:
    """The kind, value and format that `workbook.py` writes."""
    from openpyxl.utils.datetime import to_excel

    if isinstance(cell, calamine.CellError):
        return "error", cell.value, number_format
    if type(cell) in _TIME_FORMATS:
        return "value", to_excel(cell), _TIME_FORMATS[type(cell)] if number_format == _GENERAL else number_format
    return "value", cell, number_format


class _Head(NamedTuple):
    header: Header
    sample: list[list[str]]  # by column
    rows: int


class _Block(NamedTuple):
    rows: list[list[Any]]
    formats: list[Sequence[str]]  # by row; they may stop short
    rows_above: int

    def column(self, position: int) -> list[Any]:
        return [
            row[position] if type(row[position]) is str else _shown(row[position], *formats[position : position + 1])
            for row, formats in zip(self.rows, self.formats, strict=True)
        ]


class Sheet(Table):
    """The format limits a sheet to a million rows, and it is read whole."""

    form = "xlsx"

    def __init__(self, stream: Stream, options: ReadOptions) -> None:
        self.stream = stream
        self._reads_formats = False
        self._types: dict[int, Any] = {}
        book = self._open()
        if options.sheet is not None:
            names = [book.sheet_names[find_column(self.path, book.sheet_names, options.sheet, "--sheet", "sheet")]]
        else:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        heads = {name: head for name in names if (head := self._head(book, name, options))}
        self.sheet = self._choose(heads, options)
        (self.names, self._rows_above, self.has_header), self._sample, _ = heads[self.sheet]
        self.part = f"sheet {self.sheet!r}"

    def _open(self) -> Any:
        try:
            with self.stream.open() as file:
                return calamine.load_workbook(file)
        except calamine.CalamineError as error:
            raise BcmrError(f"{self.path} is a damaged workbook ({error}). Save it again.") from error

    @contextlib.contextmanager
    def _styled(self, name: str) -> Iterator[Any]:
        import openpyxl

        with self.stream.open() as file:
            with warnings.catch_warnings(action="ignore"):  # of features that it does not keep
                book = openpyxl.load_workbook(file, read_only=True)
            yield book[name]

    def _load(self, book: Any, name: str) -> Any:
        try:
            return book.get_sheet_by_name(name, load_merged_cells=False)
        except calamine.CalamineError as error:
            if "Cell limit" not in str(error) or not self._styles():
                raise BcmrError(f"{self.path}: cannot read the sheet {name!r} ({error}).") from error
            with self._styled(name) as sheet:
                corner = sheet.calculate_dimension(force=True).rpartition(":")[2]
            raise BcmrError(
                f"{self.path}: the sheet {name!r} reaches to {corner}, past the limit of 100 million cells. "
                "Delete any stray cell there."
            ) from error

    def _head(self, book: Any, name: str, options: ReadOptions) -> _Head | None:
        sheet = self._load(book, name)
        cells = sheet.to_python(skip_empty_area=False, nrows=SAMPLE_ROWS, preserve_errors=True)
        rows = [[_text(_shown(cell)) for cell in row] for row in cells]
        if not any(map(any, rows)):
            return None
        header = find_header(rows, options)
        sample = [[row[position] for row in rows[header.rows_above_data :]] for position in range(len(header.names))]
        return _Head(header, sample, sheet.total_height + 1 - header.rows_above_data)

    def _choose(self, heads: dict[str, _Head], options: ReadOptions) -> str:
        """A column's name decides only if no other sheet has more rows of prose."""
        named = [name for name, head in heads.items() if names_reviews(head.header.names, head.sample, options)]
        fewest = min((heads[name].rows for name in named), default=0)
        candidates = [
            name
            for name, head in heads.items()
            if name in named or (head.rows > fewest and any(map(is_prose, head.sample)))
        ] or list(heads)
        if not candidates:
            raise BcmrError(f"There are no reviews to read: {self.path} has no cells to show.")
        if len(candidates) > 1:
            raise BcmrError(
                f"{self.path}: the reviews could be in any of the sheets {listed(candidates)}. Choose with --sheet."
            )
        return candidates[0]

    def _styles(self) -> bytes:
        """Only xlsx has them."""
        with contextlib.suppress(KeyError, zipfile.BadZipFile), self.stream.open() as file:
            return zipfile.ZipFile(file).read("xl/styles.xml")
        return b""

    def prepare_copy(self, form: str, can_restart: bool) -> None:
        """openpyxl is ten times as slow as calamine, so formats are read only where they change the copy."""
        styles = self._styles()
        self._reads_formats = bool(styles if form == "xlsx" else re.search(rb'formatCode="00+"', styles))
        if form in ("parquet", "jsonl"):
            kinds: list[set[type]] = [set() for _ in self.names]
            for _, block in self.blocks():
                for position, found in enumerate(kinds):
                    found |= set(map(type, block.column(position))) - {type(None)}
            self._types = {position: _TYPES.get(frozenset(found)) for position, found in enumerate(kinds)}

    def sample(self) -> list[list[str]]:
        return self._sample

    def _formats(self) -> Iterator[Sequence[str]]:
        if self._reads_formats:
            with self._styled(self.sheet) as sheet:
                sheet.reset_dimensions()  # some writers state them wrongly
                yield from ([cell.number_format or _GENERAL for cell in row] for row in sheet.iter_rows())
        yield from itertools.repeat(())

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return every_nth(self._blocks(), stripe, stripes)

    def _blocks(self) -> Iterator[_Block]:
        sheet = self._load(self._open(), self.sheet)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        formats = itertools.islice(self._formats(), self._rows_above, None)
        for start in range(self._rows_above, len(rows), _BLOCK_ROWS):
            some = rows[start : start + _BLOCK_ROWS]
            yield _Block(some, list(itertools.islice(formats, len(some))), start if start == self._rows_above else 0)

    def _column(self, block: _Block, position: int) -> Any:
        cells, kind = block.column(position), self._types.get(position)
        if kind == pa.float64():
            cells = [cell if cell is None else float(cell) for cell in cells]
        if kind == pa.timestamp("us"):
            cells = [
                datetime.datetime(*cell.timetuple()[:3]) if type(cell) is datetime.date else cell for cell in cells
            ]
        return pa.array(cells, kind) if kind else string_column(list(map(_text, cells)))

    def parse(self, block: _Block, wanted: Sequence[int]) -> ParsedBlock:
        def as_written() -> Any:
            padded = (itertools.chain(formats, itertools.repeat(_GENERAL)) for formats in block.formats)
            cells = (list(map(_for_workbook, *row)) for row in zip(block.rows, padded, strict=True))
            return string_column(list(map(to_json, cells)))

        return ParsedBlock(
            [self._column(block, position) for position in wanted],
            np.arange(len(block.rows)) + block.rows_above + 1,
            len(block.rows) + block.rows_above,
            is_empty=np.array([row.count(None) == len(row) for row in block.rows], bool),
            as_written=as_written,
        )
