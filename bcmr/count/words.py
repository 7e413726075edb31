"""In: portions whose copies are known. Out: shards that count and spell the words, each for a range of hashes.

A private word, one in too few different reviews, goes no further than this.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcmr.count.blocks import Spellings, facts_of, read_part
from bcmr.count.portions import OpenBlock, Portion
from bcmr.engine.shards import Inbox, Shard, ShardWriter, narrowed
from bcmr.engine.shuffle import Shuffle
from bcmr.engine.stages import Stages
from bcmr.patterns.vocabulary import word_ids
from bcmr.runtime.arrays import Array, Bools, Bytes, Int32s, Ints, offsets_of, row_sums, unsigned, wide
from bcmr.runtime.hashing import Numbering, range_of
from bcmr.runtime.jit import kernel
from bcmr.runtime.ragged import gather_rows

SPELLINGS, PUBLIC_WORDS = range(2)  # the frames of a result
_BYTES_PER_WORD = 200
_USE = np.dtype([("count", np.int32), ("reviews", np.int32), ("last_review", np.int32)], align=True)


class PublicWords(NamedTuple):
    hashes: Ints
    counts: Array
    has_digit: Bools


class _Counted(NamedTuple):
    """By word."""

    hashes: Ints
    counts: Array
    reviews: Array  # different ones
    spellings: Bytes
    spellings_lengths: Array

    @property
    def spelled(self) -> tuple[Bytes, Ints]:
        return self.spellings, offsets_of(self.spellings_lengths)


class _Text(NamedTuple):
    words: Int32s
    sentence_offsets: Ints
    emphasis: Array
    review_offsets: Ints
    is_original: Bools


@kernel
def _count_uses(text: _Text, uses: Array) -> None:
    for review in range(len(text.is_original)):
        is_original = wide(text.is_original[review])
        for sentence in range(text.review_offsets[review], text.review_offsets[review + 1]):
            start, end = text.sentence_offsets[sentence], text.sentence_offsets[sentence + 1]
            for word in range(unsigned(start), unsigned(end if text.emphasis[sentence] else start)):
                use = uses[unsigned(text.words[word])]
                use["count"] += 1
                use["reviews"] += is_original & wide(use["last_review"] != review + 1)
                use["last_review"] = review + 1


def _count_block(block: OpenBlock) -> _Counted:
    uses = np.zeros(len(block.words.hashes), _USE)
    text = _Text(block.words.numbers, block.sentence_offsets, block.emphasis, block.review_offsets, block.is_original)
    _count_uses(text, uses)
    return _Counted(block.words.hashes, uses["count"], uses["reviews"], *read_part(block.block.shard, Spellings))


def _summed(parts: Iterator[_Counted]) -> _Counted:
    """Each word once."""
    numbering, counts, reviews = Numbering(1 << 16), np.zeros(0, np.int64), np.zeros(0, np.int64)
    spellings, lengths = [], []
    for part in parts:
        known = numbering.count
        numbers = numbering.add(part.hashes).astype(np.int64)
        if numbering.count > len(counts):
            counts, reviews = np.pad(counts, (0, numbering.count)), np.pad(reviews, (0, numbering.count))
        counts[numbers] += part.counts
        reviews[numbers] += part.reviews
        data, offsets = gather_rows(*part.spelled, np.flatnonzero(numbers >= known))
        spellings.append(data)
        lengths.append(np.diff(offsets))
    counts, reviews = narrowed(counts[: numbering.count]), narrowed(reviews[: numbering.count])
    return _Counted(numbering.keys, counts, reviews, np.concatenate(spellings), np.concatenate(lengths))


def _send_words(writer: ShardWriter, portion: Portion, shuffle: Shuffle) -> None:
    words = _summed(map(_count_block, portion.open()))
    ranges, ragged = range_of(words.hashes, shuffle.destinations), {"spellings": words.spelled}
    shuffle.route(writer, ranges, ragged, hashes=words.hashes, counts=words.counts, reviews=words.reviews)


def _count_words(writer: ShardWriter, inbox: Inbox, least_reviews: int, listed: Ints) -> None:
    words = _summed(_Counted(**frame) for frame in inbox.frames())
    is_public = words.reviews >= least_reviews
    is_listed = word_ids(listed, words.hashes) > 0
    chosen = np.flatnonzero(is_public | (is_listed & (words.counts > 0)))
    chosen = chosen[np.argsort(words.hashes[chosen])]
    data, offsets = gather_rows(*words.spelled, chosen)
    writer.send(SPELLINGS, hashes=words.hashes[chosen], spellings=data, lengths=narrowed(np.diff(offsets)))
    has_digit = row_sums((data >= ord("0")) & (data <= ord("9")), offsets) > 0
    public = chosen[is_public[chosen]]
    found = PublicWords(words.hashes[public], words.counts[public], has_digit[is_public[chosen]])
    writer.send(PUBLIC_WORDS, **found._asdict())


def count_words(portions: list[Portion], least_reviews: int, listed: Ints, stages: Stages) -> list[Shard]:
    """`listed` has the sorted hashes of a public word list, whose words may be spelled however rare they are."""
    title = "Counting words"
    entries = sum(facts_of(block.shard).distinct_words for portion in portions for block in portion.blocks)
    shuffle = Shuffle.between("words", len(portions), stages.runner.budget.destinations(entries, _BYTES_PER_WORD))
    sent = stages.run(title, _send_words, [(portion, shuffle) for portion in portions])
    inboxes, relayed = shuffle.deliver(stages, sent)
    counted = stages.run(title, _count_words, [(inbox, least_reviews, listed) for inbox in inboxes])
    stages.discard(sent + relayed)
    return counted
