"""The scanned blocks that one task reads, and which of their reviews count."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bcmr.corpus.rated import UNUSED
from bcmr.count.blocks import ByReview, BySentence, Marks, Outcomes, WordNumbers, facts_of, read_part
from bcmr.engine.scheduler import checkpoint
from bcmr.engine.shards import Inbox, Shard
from bcmr.patterns.reviews import sample_rank, scaled
from bcmr.runtime.arrays import Array, Bools, Bytes, Float32s, Int32s, Ints, offsets_of, row_sums
from bcmr.runtime.ragged import gather_rows, spread_over_rows

_ROW_BITS = 32  # a review's place is its block's position in the portion, above its row


class Block(NamedTuple):
    shard: Shard
    classes: list[int]  # by outcome
    source: int  # the number of its table
    scales: Float32s | None = None  # of emphasis, by class


class Reviews(NamedTuple):
    """Some reviews of one block."""

    hashes: Ints  # by block-local word number
    words: Int32s
    marks: Bytes
    sentence_offsets: Ints
    emphasis: Array  # by sentence; 0 for one that does not count
    review_offsets: Ints  # reviews as runs of sentences
    classes: Ints  # by review
    contents: Ints  # a hash of each review's words and punctuation

    @property
    def sentence_classes(self) -> Ints:
        return spread_over_rows(self.classes, self.review_offsets)

    def take(self, is_chosen: Bools, *, repeats: bool = False) -> "Reviews":
        """With `repeats`, a sentence that a review says twice is kept twice."""
        is_kept = np.repeat(is_chosen, np.diff(self.review_offsets)) & (repeats | (self.emphasis > 0))
        sentences = np.flatnonzero(is_kept)
        words, offsets = gather_rows(self.words, self.sentence_offsets, sentences)
        return Reviews(
            self.hashes,
            words,
            gather_rows(self.marks, self.sentence_offsets, sentences)[0],
            offsets,
            self.emphasis[sentences],
            offsets_of(row_sums(is_kept, self.review_offsets)[is_chosen]),
            self.classes[is_chosen],
            self.contents[is_chosen],
        )


class OpenBlock:
    """All of a block's rows, used or not. Each frame is read when it is first needed."""

    def __init__(self, block: Block, position: int, sample: tuple[float, float]) -> None:
        self.block, self.position = block, position
        self.by_review, outcomes = read_part(block.shard, ByReview), read_part(block.shard, Outcomes)
        rank = sample_rank(self.by_review.fingerprints)
        is_sampled = (sample[0] <= rank) & (rank < sample[1])
        self.classes: Ints = np.where(is_sampled, np.array(block.classes)[outcomes.codes], UNUSED)
        self.is_original: Bools = self.classes != UNUSED  # of all the reviews with its words, this one stands for them
        self.review_offsets = offsets_of(self.by_review.sentences)
        self.stock: tuple[Ints, Array] | None = None  # some sentences, and the scales of their emphasis

    @property
    def used(self) -> Ints:
        return np.flatnonzero(self.classes != UNUSED)

    def places(self, rows: Ints) -> Ints:
        return self.position << _ROW_BITS | rows

    def rows_at(self, places: Ints) -> tuple[Bools, Ints]:
        """Which of the places are in this block, and their rows."""
        is_here = places >> _ROW_BITS == self.position
        return is_here, places[is_here] & ((1 << _ROW_BITS) - 1)

    @cached_property
    def _by_sentence(self) -> BySentence:
        return read_part(self.block.shard, BySentence)

    @cached_property
    def sentence_offsets(self) -> Ints:
        return offsets_of(self._by_sentence.lengths)

    @cached_property
    def sentence_classes(self) -> Ints:
        return spread_over_rows(self.classes, self.review_offsets)

    @cached_property
    def emphasis(self) -> Array:
        """By sentence; 0 for one that does not count."""
        emphasis: Array = self._by_sentence.emphasis * (self.sentence_classes != UNUSED)
        if self.stock:
            sentences, scales = self.stock
            emphasis[sentences] = scaled(emphasis[sentences], scales)
        if self.block.scales is None:
            return emphasis
        return scaled(emphasis, self.block.scales.take(self.sentence_classes))

    @cached_property
    def words(self) -> WordNumbers:
        stored = read_part(self.block.shard, WordNumbers)
        return stored._replace(numbers=stored.numbers.astype(np.int32))

    @property
    def everything(self) -> Reviews:
        return Reviews(
            self.words.hashes,
            self.words.numbers,
            read_part(self.block.shard, Marks).marks,
            self.sentence_offsets,
            self.emphasis,
            self.review_offsets,
            self.classes,
            self.by_review.fingerprints ^ self.by_review.variants,
        )


class Portion(NamedTuple):
    blocks: list[Block]
    sample: tuple[float, float]  # the stretch of a seeded ordering of the reviews that is used
    repeats: tuple[Inbox, ...] = ()  # the places of copies and templated reviews, and whether each is dropped
    stock: Inbox | None = None  # the places of stock sentences, and the scales of their emphasis

    def open(self) -> Iterator[OpenBlock]:
        repeats = [inbox.joined() for inbox in self.repeats]
        stock = self.stock.joined() if self.stock else None
        for position, block in enumerate(self.blocks):
            checkpoint()
            opened = OpenBlock(block, position, self.sample)
            for frame in repeats:
                is_here, rows = opened.rows_at(frame["places"])
                opened.is_original[rows] = False
                opened.classes[rows[frame["is_dropped"][is_here]]] = UNUSED
            if stock:
                is_here, sentences = opened.rows_at(stock["places"])
                opened.stock = sentences, stock["scales"][is_here]
            yield opened

    def reviews(self, *, repeats: bool = False) -> Iterator[Reviews]:
        """The used ones. With `repeats`, a sentence that a review says twice is kept twice."""
        return (block.everything.take(block.classes != UNUSED, repeats=repeats) for block in self.open())


def split_into_portions(blocks: Sequence[Block], task_words: int, sample: tuple[float, float]) -> list[Portion]:
    # A block's different words and its reviews take memory too, more than a running word does.
    facts = [facts_of(block.shard) for block in blocks]
    sizes = np.array([found.words + 2 * found.distinct_words + found.span for found in facts])
    count = -(-int(sizes.sum()) // task_words)
    numbers = (np.cumsum(sizes) - sizes) * count // max(int(sizes.sum()), 1)
    positions = np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(numbers)) + 1)
    return [Portion([blocks[position] for position in run.tolist()], sample) for run in positions]
