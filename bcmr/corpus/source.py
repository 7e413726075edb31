"""The one reader: a table with its review and rating columns chosen, read as batches of reviews."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bcmr.corpus import columns, placeholders
from bcmr.corpus.discover import find_tables
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.table import ParsedBlock, Table, as_text, distinct_strings, number_column, string_column
from bcmr.runtime.arrays import Bools, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.runtime.storage import Location
from bcmr.runtime.threads import map_ahead
from bcmr.text.texts import MAX_TEXT_BYTES, Texts, from_arrow

__all__ = ["Batch", "Source", "distinct_strings", "open_source", "open_sources"]
NESTED_TEXT = "an object or a list in place of the text"
Result = TypeVar("Result")


@dataclass
class Batch:
    texts: Texts
    ratings: Ints  # positions in `rating_values`
    rating_values: list[str]
    rows: ParsedBlock  # its columns are the extra ones that were asked for
    is_placeholder: Bools  # a site's stand-in for no comment, whose text has been emptied
    rows_before: int = 0

    def has_text(self, words: Ints | Bools) -> Bools:
        """Given each row's number of words: not rows that are unreadable, missing or blank."""
        has_text = self.texts.are_filled(words > 0)
        has_text[list(self.rows.problems)] = False
        return has_text

    @property
    def row_numbers(self) -> Ints:
        """Through the whole file, once `Source.map` has put the batch in its place."""
        return self.rows.numbers + self.rows_before


@dataclass
class Source:
    table: Table
    text_columns: list[int]
    rating_column: int | None

    @property
    def rating_name(self) -> str:
        return "" if self.rating_column is None else self.table.names[self.rating_column]

    @property
    def text_name(self) -> str:
        return " + ".join(repr(self.table.names[position]) for position in self.text_columns)

    def describe(self) -> str:
        ratings = "" if self.rating_column is None else f", ratings from {self.rating_name!r}"
        return f"text from {self.text_name}{ratings}" + (f", in {self.table.part}" if self.table.part else "")

    def _wanted(self, extra: Sequence[int]) -> list[int]:
        rating = [] if self.rating_column is None else [self.rating_column]
        return list(dict.fromkeys([*self.text_columns, *rating, *extra]))

    def including(self, extra: Sequence[int]) -> "Source":
        """The source whose blocks hold these columns too."""
        return replace(self, table=self.table.only(self._wanted(extra)))

    def read(self, number: int, block: Any, extra: Sequence[int] = ()) -> Batch:
        wanted = self._wanted(extra)
        rows = self.table.parse(block, wanted)
        found = dict(zip(wanted, rows.columns, strict=True))
        rows.columns = [found[position] for position in extra]
        for position in self.text_columns:
            if pa.types.is_nested(found[position].type):
                raise BcmrError(f"{self.table.path}: {self.text_name} holds {NESTED_TEXT}. Check --text-column.")
            rows.problems |= dict.fromkeys(map(int, rows.nested.get(position, ())), NESTED_TEXT)
        texts, is_placeholder = _review_texts([found[position] for position in self.text_columns])
        unrated = np.zeros(texts.size, np.int64), [""]
        ratings = unrated if self.rating_column is None else distinct_strings(found[self.rating_column])
        if texts.size and (lengths := np.diff(texts.offsets)).max() > MAX_TEXT_BYTES:
            row = self._rows_before(number) + int(rows.numbers[lengths.argmax()])
            raise BcmrError(
                f"{self.table.place(row)}: the review is longer than the limit of {MAX_TEXT_BYTES >> 20} MB."
            )
        return Batch(texts, *ratings, rows, is_placeholder)

    def _rows_before(self, number: int) -> int:
        earlier = zip(range(number), self.table.blocks(), strict=False)
        return sum(self.table.parse(block, self.text_columns).span for _, (_, block) in earlier)

    def map(self, function: Callable[[Batch], Result], extra: Sequence[int] = ()) -> Iterator[tuple[Batch, Result]]:
        """Read and process batches on all cores. They come back in order."""

        source = self.including(extra) if extra else self

        def process(numbered: tuple[int, Any]) -> tuple[Batch, Result]:
            batch = source.read(*numbered, extra)
            return batch, function(batch)

        rows_before = 0
        for batch, result in map_ahead(process, source.table.blocks()):
            batch.rows_before = rows_before
            rows_before += batch.rows.span
            yield batch, result


def _placeholder_rows(column: Any) -> Ints:
    cells = from_arrow(column)
    lengths = np.diff(cells.offsets)
    rows = np.flatnonzero((lengths > 0) & (lengths <= placeholders.LONGEST))
    rows = rows[np.isin(cells.data[cells.offsets[rows]], placeholders.FIRST_BYTES)]
    opens_like_one = pc.match_substring_regex(column.take(number_column(rows)), placeholders.OPENING)
    rows = rows[pc.indices_nonzero(opens_like_one).to_pylist()]
    codes, suspects = distinct_strings(column.take(number_column(rows)))
    return np.compress(np.array(list(map(placeholders.is_placeholder, suspects)), bool)[codes], rows)


def _review_texts(columns: list[Any]) -> tuple[Texts, Bools]:
    """Several columns, such as a title and a body, as lines of one text; and the rows with only a placeholder."""
    is_emptied = np.zeros(len(columns[0]), bool)
    parts = []
    for column in map(as_text, columns):
        if len(rows := _placeholder_rows(column)):
            is_kept = np.ones(len(column), bool)
            is_kept[rows], is_emptied[rows] = False, True
            column = column.take(number_column(np.arange(len(column)), is_kept))
        parts.append(column)
    line_break = string_column(["\n"])[0]
    joined = pc.binary_join_element_wise(*parts, line_break, null_handling="replace") if parts[1:] else parts[0]
    texts = from_arrow(joined)
    return texts, is_emptied & (np.diff(texts.offsets) < len(parts))


def open_sources(
    locations: Iterable[Location],
    options: ReadOptions,
    progress: Progress,
    ratings: Literal["required", "optional"] = "required",
) -> list[Source]:
    sources = []
    for table in find_tables(locations, options, progress):
        sample = table.sample()
        where = f"{table.path}, {table.part}" if table.part else table.path
        texts = columns.text_columns(where, table.names, sample, options)
        candidates = columns.rating_candidates(table.names, sample, texts, table.has_header)
        rating = None
        with contextlib.suppress(*([BcmrError] if ratings == "optional" and not options.rating_column else [])):
            rating = columns.rating_column(where, table.names, candidates, options)
        sources.append(Source(table, texts, rating).including([]))
    for description in dict.fromkeys(source.describe() for source in sources):
        progress.note(f"Reading {description}.")
    return sources


def open_source(location: Location, options: ReadOptions, progress: Progress) -> Source:
    """One table, with or without ratings."""
    sources = open_sources([location], options, progress, "optional")
    if len(sources) > 1:
        raise BcmrError(f"{location} names {len(sources):,} files, and this command takes one table. Run it on each.")
    return sources[0]
