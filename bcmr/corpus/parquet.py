"""Parquet: only the columns that are needed, in blocks sized by what they decode to."""

import contextlib
import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from bcmr.corpus import streams
from bcmr.corpus.streams import Stream
from bcmr.corpus.table import SAMPLE_ROWS, ParsedBlock, Table, sample_of, share_of
from bcmr.runtime.errors import BcmrError

_BLOCK_ROWS = 1 << 15
_SAMPLE_BATCH_ROWS = 20
_WORST_CASE_BLOCKS = 12  # a block may be so many times its size, if every row holds a dictionary's longest value


def _inner_paths(kind: Any, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for field in kind if pa.types.is_struct(kind) else ():
        yield from _inner_paths(field.type, (*above, field.name))
    if len(above) > 1 and not pa.types.is_struct(kind):
        yield above


class Parquet(Table):
    is_seekable = True

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        with self._opened() as parquet:
            self._schema = parquet.schema_arrow
        own: list[tuple[str, ...]] = [(name,) for name in self._schema.names]
        self._paths: list[tuple[str, ...]] = own + [
            path for field in self._schema for path in _inner_paths(field.type, (field.name,))
        ]
        self.names = list(map(".".join, self._paths))
        self.inner = range(len(own), len(self.names))
        self.metadata = self._schema.metadata
        self._read = self._schema.names
        self._block_rows: list[int] = []  # by row group

    @contextlib.contextmanager
    def _opened(self, **settings: Any) -> Iterator[Any]:
        with self.stream.open() as file:
            try:
                yield pyarrow.parquet.ParquetFile(
                    file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True, **settings
                )
            except (pa.ArrowException, OSError) as error:
                raise BcmrError(f"{self.path} is cut short or damaged ({error}). Copy it again.") from error

    def only(self, positions: Sequence[int]) -> "Parquet":
        narrow = copy.copy(self)
        narrow._read = list(dict.fromkeys(self._paths[position][0] for position in positions))
        with self._opened() as parquet:
            paths = parquet.reader.column_paths
            leaves = [leaf for leaf, path in enumerate(paths) if path[0] in narrow._read]
        with self._opened(read_dictionary=leaves) as parquet:
            narrow._block_rows = [_block_rows(parquet, group, leaves) for group in range(parquet.num_row_groups)]
        return narrow

    def sample(self) -> list[list[str]]:
        cells: list[list[str]] = [[] for _ in self.names]
        rows = size = 0
        with self._opened() as parquet:
            for batch in parquet.iter_batches(_SAMPLE_BATCH_ROWS, use_threads=False):
                for found, column in zip(cells, self.parse(batch, range(len(cells))).columns, strict=True):
                    found += sample_of(column)
                rows, size = rows + batch.num_rows, size + batch.nbytes
                if rows >= SAMPLE_ROWS or size > 1 << 22:
                    break
        return cells

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        with self._opened() as parquet:
            stated = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
            counts = [-(-rows // size) for rows, size in zip(stated, self._block_rows, strict=True)]
            if not sum(counts) and stripe == 0:
                yield 0, self._schema.empty_table()
            share, first = share_of(sum(counts), stripe, stripes), 0
            for group, count in enumerate(counts):
                if max(first, share.start) < min(first + count, share.stop):
                    batches = enumerate(self._batches(parquet, group, stated[group]), first)
                    yield from itertools.islice(batches, max(share.start - first, 0), share.stop - first)
                first += count

    def _batches(self, parquet: Any, group: int, rows: int) -> Iterator[Any]:
        """Arrow's batch size is only a maximum, so each batch is checked against the rows that the file states."""
        size = self._block_rows[group]
        batches = parquet.iter_batches(size, [group], self._read, use_threads=False)
        for start in range(0, rows, size):
            batch = next(batches, None)
            if batch is None or batch.num_rows != min(size, rows - start):
                raise BcmrError(f"{self.path}: row group {group + 1} does not give the {rows:,} rows that it states.")
            yield batch

    def parse(self, block: Any, wanted: Sequence[int]) -> ParsedBlock:
        def column(position: int) -> Any:
            name, within = self._paths[position][0], self._paths[position][1:]
            copies_before = self._schema.names[:position].count(name) if not within else 0
            found = block.column(block.schema.get_all_field_indices(name)[copies_before])
            return pc.struct_field(found, list(within)) if within else found

        return ParsedBlock.consecutive(list(map(column, wanted)), block.num_rows)


def _dictionary_lengths(parquet: Any, group: int, leaf: int) -> Any:
    """Reading one row as a dictionary gives all the values that the rows may repeat."""
    column = next(parquet.reader.iter_batches(1, [group], [leaf], use_threads=False)).column(0)
    while pa.types.is_nested(column.type):
        column = column.field(0) if pa.types.is_struct(column.type) else column.values
    if not pa.types.is_dictionary(column.type) or not len(column.dictionary):
        return np.zeros(1)
    return np.from_dlpack(pc.binary_length(column.dictionary.cast(pa.large_binary())))


def _block_rows(parquet: Any, group: int, leaves: list[int]) -> int:
    """The sizes that a file states are of encoded values, where a repeated page of text takes a few bits."""
    stated = parquet.metadata.row_group(group)
    row_bytes = 1.0
    for leaf in leaves if stated.num_rows else ():
        chunk = stated.column(leaf)
        value_bytes = chunk.total_uncompressed_size / max(chunk.num_values, 1)
        if chunk.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in name for name in chunk.encodings):
            lengths = _dictionary_lengths(parquet, group, leaf)
            value_bytes = max(value_bytes, lengths.mean(), lengths.max() / _WORST_CASE_BLOCKS)
        row_bytes += (value_bytes + 8) * chunk.num_values / stated.num_rows
    return int(np.clip(streams.BLOCK_BYTES // row_bytes, 1, _BLOCK_ROWS))
