"""Stage 3. In: a portion of the used reviews. Out: one shard with three kinds of frame.

Sentences go to the partition of their length and stopword signature. Phrases cross those
partitions, so they are counted here and go to their key range. A small sample goes to the client.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bcmr.count.phrase_table import PhraseTable
from bcmr.count.survey import Portion, Reviews
from bcmr.engine import shards
from bcmr.engine.shards import Frame, Shard, ShardWriter, narrowed
from bcmr.patterns.phrases import SHAPES, phrase_keys
from bcmr.patterns.reviews import sample_rank
from bcmr.patterns.sentences import signature_of
from bcmr.patterns.vocabulary import word_ids
from bcmr.patterns.word_list import word_valences
from bcmr.runtime.arrays import Array, Bytes, Int32s, Ints, unsigned, value_positions
from bcmr.runtime.hashing import chain, group_by, mix, range_of
from bcmr.runtime.jit import kernel
from bcmr.runtime.ragged import spread_over_rows
from bcmr.text.words import STOPWORD

_CUT_WORDS = 1 << 14


class Layout(NamedTuple):
    """A shard's destinations: key ranges, then partitions, then the sample."""

    ranges: int
    partitions: int
    task_words: int
    sample_shares: tuple[float, float]  # of each class


def phrase_vocabulary(frequent: Shard) -> Ints:
    """Sorted hashes of the words that have a slot. A word's id is its position here, from 1."""
    hashes = np.sort(np.append(shards.frame_of(frequent)["hashes"], word_valences()[0]))
    return hashes.compress(np.append(True, hashes[1:] != hashes[:-1]))


class _Signed(NamedTuple):
    signatures: Ints
    keys: Ints  # equal for sentences that give the same patterns
    offsets: Ints
    words: Int32s  # all but stopwords


@kernel
def _sign(words: Int32s, marks: Bytes, sentence_offsets: Ints, hashes: Ints, out: _Signed) -> None:
    kept = 0
    for sentence in range(len(sentence_offsets) - 1):
        start, end = sentence_offsets[sentence], sentence_offsets[sentence + 1]
        signature = signature_of(marks, start, end)
        first = kept
        for word in range(start, end if signature else start):
            out.words[unsigned(kept)] = words[unsigned(word)]
            kept += (marks[unsigned(word)] & STOPWORD) == 0
        key = mix(signature)
        for word in range(first, kept):
            key = chain(key, hashes[unsigned(out.words[unsigned(word)])])
        out.signatures[sentence], out.keys[sentence], out.offsets[sentence + 1] = signature, mix(key), kept


@kernel
def _gather(signed: _Signed, order: Ints, hashes: Ints, ids: Int32s, out_ids: Int32s, rare: Ints) -> int:
    """The sentences' words as ids. One without an id travels as its hash."""
    count = rare_count = 0
    for position in range(len(order)):
        for word in range(signed.offsets[order[position]], signed.offsets[order[position] + 1]):
            local = unsigned(signed.words[unsigned(word)])
            out_ids[unsigned(count)] = ids[local]
            count += 1
            if not ids[local]:
                rare[rare_count] = hashes[local]
                rare_count += 1
    return rare_count


def _partition_sentences(reviews: Reviews, ids: Int32s, partitions: int) -> list[Frame]:
    count = len(reviews.emphasis)
    signed = _Signed(
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.zeros(count + 1, np.int64),
        np.empty(len(reviews.words) + 1, np.int32),
    )
    _sign(reviews.words, reviews.marks, reviews.sentence_offsets, reviews.hashes, signed)
    order, edges = group_by(
        np.where(signed.signatures, range_of(mix(signed.signatures), partitions), partitions), partitions + 1
    )
    order = order[: edges[partitions]]
    gathered, rare = np.empty(signed.offsets[-1], np.int32), np.empty(signed.offsets[-1], np.int64)
    rare = rare[: _gather(signed, order, reviews.hashes, ids, gathered, rare)].copy()
    lengths = np.diff(signed.offsets)[order]
    word_edges = np.append(0, np.cumsum(lengths))[edges[:-1]]
    rare_edges = np.searchsorted(np.flatnonzero(gathered == 0), word_edges)
    columns: dict[str, tuple[Array, Array]] = {
        "signatures": (signed.signatures[order], edges),
        "keys": (signed.keys[order], edges),
        "classes": (reviews.sentence_classes[order].astype(np.uint8), edges),
        "ids_lengths": (lengths.astype(np.uint8), edges),
        "ids": (narrowed(gathered), word_edges),
        "rare": (rare, rare_edges),
    }
    return [
        {name: values[cuts[number] : cuts[number + 1]] for name, (values, cuts) in columns.items()}
        for number in range(partitions)
    ]


def _count_phrases(table: PhraseTable, reviews: Reviews, ids: Int32s) -> None:
    offsets = reviews.sentence_offsets
    amounts = spread_over_rows(
        (reviews.emphasis.astype(np.uint16) << 1) | reviews.sentence_classes.astype(np.uint16), offsets
    )
    edges = np.unique(np.append(offsets[np.searchsorted(offsets, np.arange(0, offsets[-1], _CUT_WORDS))], offsets[-1]))
    buffer = np.empty(SHAPES * int(np.diff(edges).max(initial=0)), np.int64)
    for start, end in pairwise(edges.tolist()):
        keys = buffer[: SHAPES * (end - start)]
        phrase_keys(ids[start:end], reviews.marks[start:end], keys)
        table.add(keys, amounts[start:end])


def sample_rows(sample: Frame, chosen: Array) -> Frame:
    """Some of a sample's reviews."""
    review_offsets = np.append(0, np.cumsum(sample["review_lengths"]))
    sentences = value_positions(review_offsets, chosen)
    words = value_positions(np.append(0, np.cumsum(sample["sentence_lengths"])), sentences)
    levels = {"words": words, "marks": words, "sentence_lengths": sentences, "emphasis": sentences}
    return {name: values[levels.get(name, chosen)] for name, values in sample.items()}


def _sample(reviews: Reviews, shares: tuple[float, float]) -> Frame:
    chosen = np.flatnonzero(sample_rank(reviews.contents) < np.array(shares)[reviews.classes])
    chosen = chosen[np.unique(reviews.contents[chosen] + reviews.classes[chosen], return_index=True)[1]]
    everything: Frame = {
        "words": reviews.words,
        "marks": reviews.marks,
        "sentence_lengths": np.diff(reviews.sentence_offsets),
        "emphasis": reviews.emphasis,
        "review_lengths": np.diff(reviews.review_offsets),
        "classes": reviews.classes,
        "contents": reviews.contents,
    }
    sample = sample_rows(everything, chosen)
    return sample | {"words": reviews.hashes[sample["words"]]}


def partition(writer: ShardWriter, portion: Portion, frequent: Shard, layout: Layout) -> dict[str, Any]:
    vocabulary = phrase_vocabulary(frequent)
    table = PhraseTable(writer, layout.ranges, layout.task_words, len(vocabulary))
    outboxes = []
    emphasis = np.zeros(2, np.int64)
    words = np.zeros(2, np.int64)
    for reviews in portion.reviews():
        ids = word_ids(vocabulary, reviews.hashes)
        _count_phrases(table, reviews, ids.take(reviews.words))
        outboxes.append(
            [
                *_partition_sentences(reviews, ids, layout.partitions),
                _sample(reviews, layout.sample_shares),
            ]
        )
        lengths = np.diff(reviews.sentence_offsets)
        np.add.at(words, reviews.sentence_classes, lengths)
        np.add.at(emphasis, reviews.sentence_classes, lengths * reviews.emphasis)
    table.finish()
    for destination, frames in enumerate(zip(*outboxes, strict=True), layout.ranges):
        writer.send(destination, **shards.join(list(frames)))
    return {"words": words.tolist(), "emphasis": emphasis.tolist()}
