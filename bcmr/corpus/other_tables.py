"""Parquet, spreadsheets, fastText's labelled lines, and folders of one review a file."""

import datetime
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bcmr.corpus import streams
from bcmr.corpus.columns import is_text_name
from bcmr.corpus.header import find_header
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.streams import Stream
from bcmr.corpus.table import SAMPLE_ROWS, ParsedBlock, Table, every_nth, share_of, string_column
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError

_BLOCK_ROWS = 1 << 15
_BLOCK_FILES = 2000


class Parquet(Table):
    is_seekable = True

    def __init__(self, path: str) -> None:
        self.path = path
        with storage.open_file(path) as file:
            parquet = self._open(file)
            self.names = parquet.schema_arrow.names
            self._schema = parquet.schema_arrow
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            # By row group: its rows, and the rows of a block.
            self._groups = [(group.num_rows, _rows_per_block(group)) for group in groups]

    def _open(self, file: Any) -> Any:
        import pyarrow.parquet

        try:
            return pyarrow.parquet.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
        except (pa.ArrowException, OSError) as error:
            raise BcmrError(f"{self.path} is cut short or damaged ({error}). Copy it again.") from error

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        counts = [-(-rows // size) for rows, size in self._groups]
        if not sum(counts) and stripe == 0:
            yield 0, self._schema.empty_table()
        share, first = share_of(sum(counts), stripe, stripes), 0
        with storage.open_file(self.path) as file:
            parquet = self._open(file)
            for group, (count, (_, size)) in enumerate(zip(counts, self._groups, strict=True)):
                if max(first, share.start) < min(first + count, share.stop):
                    batches = enumerate(parquet.iter_batches(size, [group], use_threads=False), first)
                    try:
                        yield from itertools.islice(batches, max(share.start - first, 0), share.stop - first)
                    except (pa.ArrowException, OSError) as error:
                        raise BcmrError(f"{self.path} is damaged in row group {group + 1} ({error}).") from error
                first += count

    def parse(self, block: Any, wanted: Sequence[int]) -> ParsedBlock:
        return ParsedBlock.consecutive([block.column(position) for position in wanted], block.num_rows)


def _rows_per_block(group: Any) -> int:
    return int(np.clip(group.num_rows * streams.BLOCK_BYTES // max(group.total_byte_size, 1), 1, _BLOCK_ROWS))


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)


class Sheet(Table):
    """The format limits a sheet to a million rows, and it is read whole."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        self.path = path
        book = self._open()
        heads = {name: list(itertools.islice(self._rows(book, name), SAMPLE_ROWS)) for name in book.sheet_names}
        headers = {name: find_header(rows, options) for name, rows in heads.items() if any(map(any, rows))}
        with_reviews = [
            name
            for name, header in headers.items()
            if len(heads[name]) > header.rows_above_data
            and any(is_text_name(cell) or cell in options.text_columns for cell in header.names)
        ] or list(headers)
        if len(with_reviews) != 1:
            found = ", ".join(map(repr, with_reviews)) or "none"
            raise BcmrError(f"{path} must have one sheet of reviews (found: {found}). Save each to a file of its own.")
        self._sheet = with_reviews[0]
        self.names, self._rows_above, self.has_header = headers[self._sheet]
        self._sample = heads[self._sheet][self._rows_above :]

    def _open(self) -> Any:
        import python_calamine

        try:
            with storage.open_file(self.path) as file:
                return python_calamine.load_workbook(file)
        except python_calamine.CalamineError as error:
            raise BcmrError(
                f"{self.path} is a zip archive or a damaged workbook ({error}). Unpack it, or save it again."
            ) from error

    @staticmethod
    def _rows(book: Any, sheet: str) -> Iterator[list[str]]:
        return (
            list(map(_cell_text, row))
            for row in book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
        )

    def sample(self) -> list[list[str]]:
        return [[row[position] for row in self._sample] for position in range(len(self.names))]

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        rows = itertools.islice(self._rows(self._open(), self._sheet), self._rows_above, None)
        for number, block in every_nth(iter(lambda: list(itertools.islice(rows, _BLOCK_FILES)), []), stripe, stripes):
            yield number, (block, 0 if number else self._rows_above)

    def parse(self, block: tuple[list[list[str]], int], wanted: Sequence[int]) -> ParsedBlock:
        rows, above = block
        columns = [string_column([row[position] for row in rows]) for position in wanted]
        return ParsedBlock(columns, np.arange(len(rows)) + above + 1, len(rows) + above)


class LabelledLines(Table):
    """fastText's format: `__label__positive the text`."""

    _LINE = re.compile(r"\s*(?:__label__(\S+)\s*(?:, )?)?(.*)", re.DOTALL)

    def __init__(self, stream: Stream) -> None:
        self.stream, self.path, self.names = stream, stream.path, ["label", "text"]
        self.is_seekable = stream.is_seekable

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return self.stream.line_blocks(stripe, stripes)

    def parse(self, block: bytes, wanted: Sequence[int]) -> ParsedBlock:
        lines = self.stream.utf8(block).decode().removesuffix("\n").split("\n") if block else []
        numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
        cells = [match.groups("") for number in numbers if (match := self._LINE.match(lines[number - 1].rstrip("\r")))]
        problems = {
            position: "several labels" for position, (_, text) in enumerate(cells) if text.startswith("__label__")
        }
        columns = [string_column([row[position] for row in cells]) for position in wanted]
        return ParsedBlock(columns, np.array(numbers, np.int64), len(lines), problems)


class LabelledFolders(Table):
    """`pos/` and `neg/` folders with one review in each file."""

    is_seekable = True

    def __init__(self, path: str, files: list[str], encoding: str | None) -> None:
        self.path, self._files, self._encoding = path, files, encoding
        self.names = ["file", "label", "text"]

    @property
    def files(self) -> list[str]:
        return self._files

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        for number in share_of(-(-len(self.files) // _BLOCK_FILES), stripe, stripes):
            yield number, self.files[number * _BLOCK_FILES : (number + 1) * _BLOCK_FILES]

    def sample(self) -> list[list[str]]:
        return [[] for _ in self.names]

    def parse(self, block: list[str], wanted: Sequence[int]) -> ParsedBlock:
        files = [Stream(file, None).decoded_as(self._encoding) for file in block]
        columns = [
            [file.removeprefix(self.path + "/") for file in block],
            [os.path.basename(os.path.dirname(file)) for file in block],
            [file.utf8(b"".join(file.chunks(1 << 16))).decode() for file in files],
        ]
        return ParsedBlock.consecutive([string_column(columns[position]) for position in wanted], len(block))

    def locate(self, row: int) -> tuple[str, int]:
        return self.files[row - 1], 1
