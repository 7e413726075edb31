"""A scanned block: some reviews, with each word as a number that holds only within the block.

Its shard has a frame for each level of detail, so that a later pass reads only what it needs.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from bcmr.corpus.source import Source
from bcmr.corpus.tally import outcomes_of
from bcmr.count.languages import write_sample
from bcmr.engine import shards
from bcmr.engine.scheduler import checkpoint
from bcmr.engine.shards import Shard, ShardWriter, narrowed
from bcmr.patterns.method import Method
from bcmr.patterns.reviews import describe_reviews
from bcmr.runtime.arrays import Array, Bytes, Ints
from bcmr.runtime.hashing import Numbering, first_positions
from bcmr.runtime.ragged import gather_rows
from bcmr.text.tokeniser import Tokens, tokenise_in_runs


class ByReview(NamedTuple):
    fingerprints: Ints
    variants: Ints
    words: Array
    sentences: Array


class Outcomes(NamedTuple):
    codes: Array  # by review


class BySentence(NamedTuple):
    lengths: Array
    emphasis: Array


class WordNumbers(NamedTuple):
    numbers: Array
    hashes: Ints  # by number


class Marks(NamedTuple):
    marks: Bytes


class Spellings(NamedTuple):
    """By word number."""

    data: Bytes
    lengths: Array


_FRAMES: list[type] = [ByReview, Outcomes, BySentence, WordNumbers, Marks, Spellings]
Part = TypeVar("Part")


class BlockFacts(NamedTuple):
    outcomes: list[Any]
    span: int  # of rows in its file
    words: int
    distinct_words: int
    lowest_sampled: int | None


def facts_of(shard: Shard) -> BlockFacts:
    return BlockFacts(**shard.facts)


def read_part(shard: Shard, kind: type[Part]) -> Part:
    return kind(**shards.frame_of(shard, _FRAMES.index(kind)))


class _Run(NamedTuple):
    reviews: ByReview
    sentences: BySentence
    numbers: Array
    marks: Marks
    spellings: Spellings


def _scan_run(tokens: Tokens, method: Method, vocabulary: Numbering) -> _Run:
    known = vocabulary.count
    numbers = vocabulary.add(tokens.hashes)
    new_words = first_positions(numbers, vocabulary.count, known)
    spellings, spelling_offsets = gather_rows(tokens.spelling, tokens.spelling_offsets, new_words)
    fingerprints, variants, emphasis = describe_reviews(tokens, method.emphasis)
    return _Run(
        ByReview(fingerprints, variants, np.diff(tokens.text_word_offsets), np.diff(tokens.text_offsets)),
        BySentence(np.diff(tokens.sentence_offsets), emphasis),
        numbers.astype(np.min_scalar_type(vocabulary.count)),
        Marks(tokens.marks.copy()),
        Spellings(spellings, np.diff(spelling_offsets)),
    )


def _joined(parts: list[Part]) -> Part:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


class Scanner(NamedTuple):
    source: Source
    method: Method
    is_temporary: bool


def write_block(writer: ShardWriter, scanner: Scanner, number: int, block: Any) -> BlockFacts:
    source, method, writer.is_hasty = scanner
    batch = source.read(number, block)
    vocabulary = Numbering(1 << 15)
    runs = [_scan_run(tokens, method, vocabulary) for _, tokens in tokenise_in_runs(batch.texts, method.language)]
    reviews, sentences = _joined([run.reviews for run in runs]), _joined([run.sentences for run in runs])
    spellings, numbers = _joined([run.spellings for run in runs]), np.concatenate([run.numbers for run in runs])
    codes, outcomes = outcomes_of(source, batch, reviews.words > 0)
    parts: list[Any] = [
        reviews._replace(words=narrowed(reviews.words), sentences=narrowed(reviews.sentences)),
        Outcomes(narrowed(codes)),
        sentences._replace(lengths=narrowed(sentences.lengths)),
        WordNumbers(numbers, vocabulary.keys),
        _joined([run.marks for run in runs]),
        spellings._replace(lengths=narrowed(spellings.lengths)),
    ]
    for part in parts:
        writer.send(_FRAMES.index(type(part)), **part._asdict())
    checkpoint(batch.texts.size)
    return BlockFacts(outcomes, batch.rows.span, len(numbers), vocabulary.count, **write_sample(writer, batch.texts))
