"""What every file format provides: numbered blocks, each parsed into columns."""

import itertools
import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bcmr.corpus.streams import Stream
from bcmr.runtime.arrays import Array, Bools, Ints
from bcmr.text.texts import from_strings, to_arrow

SAMPLE_ROWS = 500
MAX_COLUMNS = 16_384
TYPED_FORMS = ("parquet", "xlsx")
# A first column of this name holds each row as a file of the output's own format had it.
AS_WRITTEN = "\0as written"


@dataclass
class ParsedBlock:
    columns: list[Any]  # Arrow arrays
    numbers: Ints  # of each row within the block, from 1, as an editor or a spreadsheet counts
    span: int  # how far the block advances that count
    problems: dict[int, str] = field(default_factory=dict)  # unreadable rows, by position
    is_empty: Bools | None = None  # where the format can have rows with no cells
    fields: list[str] = field(default_factory=list)  # the names in this block, where rows bring their own
    nested: dict[int, Ints] = field(default_factory=dict)  # by a column's position: rows that hold an object or a list
    as_written: Callable[[], Any] | None = None  # the rows, for a copy in the same format

    @classmethod
    def consecutive(cls, columns: list[Any], count: int) -> "ParsedBlock":
        return cls(columns, np.arange(1, count + 1), count)


class Table(ABC):
    """Small and picklable: it holds how to read a file, not the file."""

    stream: Stream
    names: list[str]
    inner = range(0)  # the positions of fields within other columns, which have dotted names
    form = ""  # the output format that its rows can be copied into as they were written
    part = ""  # which part of the file this is, if it has several
    metadata: Any = None  # of an Arrow schema
    has_header = True
    is_seekable = False  # whether a reader can pass over other readers' blocks for free

    @property
    def path(self) -> str:
        return self.stream.path

    @property
    def files(self) -> list[str]:
        return self.stream.files

    @property
    def fetched(self) -> str:
        """The hash of a file that was downloaded."""
        return os.path.basename(self.stream.copy)

    @abstractmethod
    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        """One reader's share of the unparsed blocks, with their numbers."""

    @abstractmethod
    def parse(self, block: Any, wanted: Sequence[int]) -> ParsedBlock:
        """The columns at the wanted positions."""

    def only(self, positions: Sequence[int]) -> "Table":
        """The table, ready to read these columns. Its blocks may then lack the others."""
        return self

    def prepare_copy(self, form: str, can_restart: bool) -> None:
        """Learn what a copy in this format needs. One that can restart may learn of a column when it meets it."""
        return

    def sample(self) -> list[list[str]]:
        """The first cells of each column."""
        for _, block in self.blocks():
            columns = self.parse(block, range(len(self.names))).columns
            return [sample_of(column) for column in columns]
        return [[] for _ in self.names]

    def locate(self, row: int) -> tuple[str, int]:
        """The file that holds a row, and its number there."""
        return self.stream.locate(row)

    def file_numbers(self, rows: Ints) -> Ints:
        """Which of several joined files each row is from."""
        return self.stream.file_numbers(rows)

    def place(self, row: int) -> str:
        return "{}, row {}".format(*self.locate(row))


def sample_of(column: Any) -> list[str]:
    """Nested values are neither a review nor a rating, unless a flag says so."""
    return [] if pa.types.is_nested(column.type) else [cell or "" for cell in as_text(column[:SAMPLE_ROWS]).to_pylist()]


to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def _finite(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return list(map(_finite, value)) if isinstance(value, list | tuple) else value


def as_text(column: Any) -> Any:
    """Any Arrow column as strings. Nested values become JSON."""
    if pa.types.is_dictionary(column.type) and "string" in str(column.type):  # Arrow cannot decode string views
        column = column.cast(pa.dictionary(pa.int64(), pa.large_string()))
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:
        cells = column.to_pylist()
        return pa.array([None if cell is None else to_json(_finite(cell)) for cell in cells], pa.large_string())


def string_column(cells: Sequence[str]) -> Any:
    """pyarrow.array would import pandas, which takes longer than reading a small file."""
    return to_arrow(from_strings(cells))


def number_column(values: Array, present: Bools | None = None) -> Any:
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(np.ascontiguousarray(values))]
    )


def with_nulls(strings: Any, present: Bools) -> Any:
    validity = None if present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(strings.type, len(strings), [validity, *strings.buffers()[1:]])


def distinct_strings(column: Any) -> tuple[Ints, list[str]]:
    """A column as positions in a list of its different values."""
    encoded = pc.dictionary_encode(as_text(column), null_encoding="encode")
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    positions = np.from_dlpack(encoded.indices).astype(np.int64) if len(encoded) else np.zeros(0, np.int64)
    return positions, [value or "" for value in encoded.dictionary.to_pylist()]


def every_nth(blocks: Iterable[Any], stripe: int, stripes: int) -> Iterator[tuple[int, Any]]:
    return itertools.islice(enumerate(blocks), stripe, None, stripes)


def share_of(count: int, stripe: int, stripes: int) -> range:
    return range(count * stripe // stripes, count * (stripe + 1) // stripes)
