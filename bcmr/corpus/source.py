"""The one reader: a table with its review and rating columns chosen, read as batches of reviews."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bcmr.corpus import columns
from bcmr.corpus.discover import find_tables
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.table import ParsedBlock, Table, as_text, string_column
from bcmr.runtime.arrays import Bools, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.runtime.storage import Location
from bcmr.runtime.threads import map_ahead
from bcmr.text.texts import MAX_TEXT_BYTES, Texts, from_arrow

Result = TypeVar("Result")


@dataclass
class Batch:
    texts: Texts
    ratings: Ints  # positions in `rating_values`
    rating_values: list[str]
    rows: ParsedBlock  # its columns are the extra ones that were asked for
    rows_before: int = 0

    def has_text(self, words: Ints) -> Bools:
        """Given each row's number of words: not rows that are unreadable, missing or blank."""
        has_text = words > 0
        unsure = np.flatnonzero(~has_text & (np.diff(self.texts.offsets) > 0))
        has_text[unsure] = [bool(self.texts.text(row).strip()) for row in unsure.tolist()]
        has_text[list(self.rows.problems)] = False
        return has_text

    @property
    def row_numbers(self) -> Ints:
        """Through the whole file, once `Source.map` has put the batch in its place."""
        return self.rows.numbers + self.rows_before


def distinct_strings(column: Any) -> tuple[Ints, list[str]]:
    """A column as positions in a list of its different values."""
    encoded = pc.dictionary_encode(as_text(column), null_encoding="encode")
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    positions = np.from_dlpack(encoded.indices).astype(np.int64) if len(encoded) else np.zeros(0, np.int64)
    return positions, [value or "" for value in encoded.dictionary.to_pylist()]


@dataclass
class Source:
    table: Table
    text_columns: list[int]
    rating_column: int | None

    @property
    def rating_name(self) -> str:
        return "" if self.rating_column is None else self.table.names[self.rating_column]

    def describe(self) -> str:
        text = " + ".join(repr(self.table.names[position]) for position in self.text_columns)
        return f"text from {text}" + ("" if self.rating_column is None else f", ratings from {self.rating_name!r}")

    def read(self, number: int, block: Any, extra: Sequence[int] = ()) -> Batch:
        rating = [] if self.rating_column is None else [self.rating_column]
        wanted = list(dict.fromkeys([*self.text_columns, *rating, *extra]))
        rows = self.table.parse(block, wanted)
        found = dict(zip(wanted, rows.columns, strict=True))
        rows.columns = [found[position] for position in extra]
        try:
            texts = _joined([found[position] for position in self.text_columns])
            ratings = distinct_strings(found[rating[0]]) if rating else (np.zeros(texts.size, np.int64), [""])
        except pa.ArrowException as error:
            raise BcmrError(f"{self.table.path}: cannot take {self.describe()} ({error}).") from error
        if texts.size and (lengths := np.diff(texts.offsets)).max() > MAX_TEXT_BYTES:
            row = self._rows_before(number) + int(rows.numbers[lengths.argmax()])
            raise BcmrError(
                f"{self.table.place(row)}: the review is longer than the limit of {MAX_TEXT_BYTES >> 20} MB."
            )
        return Batch(texts, *ratings, rows)

    def _rows_before(self, number: int) -> int:
        earlier = zip(range(number), self.table.blocks(), strict=False)
        return sum(self.table.parse(block, self.text_columns).span for _, (_, block) in earlier)

    def map(self, function: Callable[[Batch], Result], extra: Sequence[int] = ()) -> Iterator[tuple[Batch, Result]]:
        """Read and process batches on all cores. They come back in order."""

        def process(numbered: tuple[int, Any]) -> tuple[Batch, Result]:
            batch = self.read(*numbered, extra)
            return batch, function(batch)

        rows_before = 0
        for batch, result in map_ahead(process, self.table.blocks()):
            batch.rows_before = rows_before
            rows_before += batch.rows.span
            yield batch, result


def _joined(parts: list[Any]) -> Texts:
    """Several text columns, such as a title and a body, as lines of one text."""
    if len(parts) == 1:
        return from_arrow(parts[0])
    strings = [part.cast(pa.large_string()) for part in parts]
    return from_arrow(pc.binary_join_element_wise(*strings, string_column(["\n"])[0], null_handling="replace"))


def open_sources(
    locations: Iterable[Location],
    options: ReadOptions,
    progress: Progress,
    ratings: Literal["required", "optional"] = "required",
) -> list[Source]:
    sources = []
    for table in find_tables(locations, options, progress):
        sample = table.sample()
        texts = columns.text_columns(table.path, table.names, sample, options)
        candidates = columns.rating_candidates(table.names, sample, texts, table.has_header)
        rating = None
        with contextlib.suppress(*([BcmrError] if ratings == "optional" and not options.rating_column else [])):
            rating = columns.rating_column(table.path, table.names, candidates, options)
        sources.append(Source(table, texts, rating))
    for description in dict.fromkeys(source.describe() for source in sources):
        progress.note(f"Reading {description}.")
    return sources


def open_source(location: Location, options: ReadOptions, progress: Progress) -> Source:
    """One table, with or without ratings."""
    sources = open_sources([location], options, progress, "optional")
    if len(sources) > 1:
        raise BcmrError(f"{location} names {len(sources):,} files, and this command takes one table. Run it on each.")
    return sources[0]
