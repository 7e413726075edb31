"""The one pass that gives rows their classes. A scale is decided from all its values, so classes come last."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import Batch, Source
from bcmr.corpus.tally import Outcome, Tally, decide_scales, outcomes_of
from bcmr.runtime.arrays import Bools, Ints, offsets_of
from bcmr.runtime.progress import Progress

Result = TypeVar("Result")
UNUSED = -1


class BlockOutcomes(NamedTuple):
    source: Source
    outcomes: list[Outcome]
    rows_before: int


class Ratings(NamedTuple):
    tally: Tally
    names: list[list[str | None]]  # by block and outcome: the class, or None where its rows are skipped

    def classes(self, known: Sequence[str]) -> list[list[int]]:
        """By block and outcome: the class's position in `known`, or UNUSED."""
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(known)}
        return [[numbers.get(name, UNUSED) for name in names] for names in self.names]


def rate(blocks: Sequence[BlockOutcomes], options: ReadOptions, classes: int | None, progress: Progress) -> Ratings:
    """Decide the scales, account for every row, and say what was skipped."""
    tally = Tally(decide_scales([(block.source, block.outcomes) for block in blocks], options, classes, progress))
    names = [tally.add(*block) for block in blocks]
    tally.report(progress)
    return Ratings(tally, names)


class _ReadBlock(NamedTuple):
    found: BlockOutcomes
    outcomes: Ints  # by row
    numbers: Ints


@dataclass
class RatedRows(Generic[Result]):
    """Rows count from 0, through all the sources."""

    ratings: Ratings
    results: list[Result]  # by block
    starts: Ints  # each block's first row
    _blocks: list[_ReadBlock]

    def classes(self, known: Sequence[str]) -> Ints:
        """By row: its class's position in `known`, or UNUSED."""
        by_block = zip(self.ratings.classes(known), self._blocks, strict=True)
        return np.concatenate([np.array(classes, np.int64)[block.outcomes] for classes, block in by_block])

    def origin(self, row: int) -> tuple[str, int, str]:
        """A row's file, its number there, and its rating as written."""
        number = int(np.searchsorted(self.starts, row, "right")) - 1
        block, within = self._blocks[number], row - self.starts[number]
        file, place = block.found.source.table.locate(int(block.numbers[within]))
        return file, place, block.found.outcomes[block.outcomes[within]].rating


def read_rated(
    sources: Sequence[Source],
    process: Callable[[Batch], tuple[Result, Bools]],
    options: ReadOptions,
    classes: int | None,
    progress: Progress,
) -> RatedRows[Result]:
    """`process` runs on all cores, and gives its result for a batch and which rows have text."""

    def with_outcomes(source: Source, batch: Batch) -> tuple[Result, Ints, list[Outcome]]:
        result, has_text = process(batch)
        return result, *outcomes_of(source, batch, has_text)

    results, blocks = [], []
    for source in sources:
        for batch, (result, by_row, outcomes) in source.map(functools.partial(with_outcomes, source)):
            results.append(result)
            blocks.append(_ReadBlock(BlockOutcomes(source, outcomes, batch.rows_before), by_row, batch.row_numbers))
            progress.advance(batch.texts.size)
    ratings = rate([block.found for block in blocks], options, classes, progress)
    return RatedRows(ratings, results, offsets_of(np.array([len(block.numbers) for block in blocks], np.int64)), blocks)
