"""Stage 2. In: scanned blocks. Out: which reviews are used, the vocabulary and the base rates.

Fingerprints and words are each shuffled by hash, so no task holds all of either.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.copies import find_repeats
from bcmr.corpus.rated import UNUSED
from bcmr.count.scan import REVIEWS, TEXT
from bcmr.engine import shards
from bcmr.engine.scheduler import checkpoint
from bcmr.engine.shards import Inbox, Shard, ShardWriter, narrowed
from bcmr.engine.stages import Stages, total
from bcmr.patterns.method import Copies
from bcmr.patterns.reviews import sample_rank, with_class
from bcmr.patterns.sentences import MAX_WORDS
from bcmr.runtime.arrays import Array, Bytes, Int32s, Ints, offsets_of, owners_of, take_rows
from bcmr.runtime.hashing import Numbering, range_of
from bcmr.runtime.ragged import kept_rows

_SUSPECT_WORDS = 6


class Block(NamedTuple):
    shard: Shard
    classes: list[int]  # by outcome


class Reviews(NamedTuple):
    """The used reviews of one block."""

    hashes: Ints  # by block-local word number
    spellings: tuple[Bytes, Ints]
    words: Int32s
    marks: Bytes
    sentence_offsets: Ints
    emphasis: Array  # by sentence
    review_offsets: Ints  # reviews as runs of sentences
    classes: Ints  # by review
    contents: Ints  # a hash of each review's words and punctuation

    @property
    def sentence_classes(self) -> Ints:
        return np.repeat(self.classes, np.diff(self.review_offsets))


class Portion(NamedTuple):
    """The blocks that one task reads, and what it must leave out of them."""

    blocks: list[Block]
    duplicates: Inbox | None = None
    sample: tuple[float, float] = (0, 1)

    def classes(self, block: Block, frame: shards.Frame) -> Ints:
        classes = np.array(block.classes)[frame["outcomes"]]
        rank = sample_rank(frame["fingerprints"])
        return np.where((self.sample[0] <= rank) & (rank < self.sample[1]), classes, UNUSED)

    def reviews(self, *, repeats: bool = False) -> Iterator[Reviews]:
        """With `repeats`, a sentence that a review says twice is kept twice."""
        dropped = self.duplicates.joined()["places"] if self.duplicates else np.zeros(0, np.int64)
        for position, block in enumerate(self.blocks):
            checkpoint()
            frame, text = shards.frame_of(block.shard, REVIEWS), shards.frame_of(block.shard, TEXT)
            classes = self.classes(block, frame)
            classes[dropped[dropped >> 32 == position] & 0xFFFFFFFF] = UNUSED
            is_used = classes != UNUSED
            owners = owners_of(offsets_of(text["review_lengths"]))
            sentences = is_used[owners] & (repeats | (text["emphasis"] > 0))
            yield Reviews(
                text["hashes"].copy(),
                shards.ragged_column(text, "spellings"),
                kept_rows(text["words"], text["sentence_lengths"], sentences, np.int32),
                kept_rows(text["marks"], text["sentence_lengths"], sentences, np.uint8),
                offsets_of(text["sentence_lengths"][sentences]),
                text["emphasis"][sentences],
                offsets_of(np.bincount(owners[sentences], minlength=len(classes))[is_used]),
                classes[is_used],
                (frame["fingerprints"] ^ frame["variants"])[is_used],
            )


def _send_fingerprints(writer: ShardWriter, portion: Portion, number: int, ranges: int) -> None:
    frames = []
    for position, block in enumerate(portion.blocks):
        frame = shards.frame_of(block.shard, REVIEWS)
        classes = portion.classes(block, frame)
        used = np.flatnonzero(classes != UNUSED)
        frames.append(
            {
                "keys": with_class(frame["fingerprints"][used], classes[used]),
                "variants": frame["variants"][used],
                "words": np.minimum(frame["words"][used], 255).astype(np.uint8),
                "portions": np.full(len(used), number, np.int32),
                "places": position << 32 | used,
            }
        )
    reviews = shards.join(frames)
    writer.route(range_of(reviews["keys"], ranges), ranges, None, **reviews)


def _find_duplicates(writer: ShardWriter, inbox: Inbox, portions: int, copies: Copies) -> dict[str, Any]:
    reviews = inbox.joined()
    words = reviews["words"]
    is_copy, is_dropped = find_repeats(reviews["keys"], reviews["variants"], words, copies.least_words)
    writer.route(reviews["portions"][is_dropped].astype(np.int64), portions, places=reviews["places"][is_dropped])
    writer.send(portions, keys=np.sort(reviews["keys"][~is_copy]))
    is_suspect = (words >= _SUSPECT_WORDS) & (words < copies.least_words)
    return {
        "duplicates": int(is_dropped.sum()),
        "short": int(is_suspect.sum()),
        "short_copies": int((is_suspect & is_copy).sum()),
    }


def _sum_words(frames: Iterator[shards.Frame]) -> tuple[Ints, Ints, tuple[Bytes, Ints]]:
    """Hashes, counts and spellings, each word once."""
    numbering, counts, spelled = Numbering(), np.zeros(0, np.int64), []
    for frame in frames:
        known = numbering.count
        numbers = numbering.add(frame["hashes"].copy())
        if numbering.count > len(counts):
            counts = np.pad(counts, (0, numbering.count))
        counts[numbers] += frame["counts"]
        spelled.append(take_rows(*shards.ragged_column(frame, "spellings"), np.flatnonzero(numbers >= known)))
    spellings, lengths = map(np.concatenate, zip(*spelled, strict=True))
    return numbering.keys, counts[: numbering.count], (spellings, offsets_of(lengths))


def _send_words(writer: ShardWriter, portion: Portion, ranges: int, class_count: int) -> dict[str, Any]:
    reviews_by_class = np.zeros(class_count, np.int64)
    lengths = np.zeros(class_count * (MAX_WORDS + 2), np.int64)

    def frames() -> Iterator[shards.Frame]:
        for reviews in portion.reviews():
            reviews_by_class[:] += np.bincount(reviews.classes, minlength=class_count)
            capped = np.minimum(np.diff(reviews.sentence_offsets), MAX_WORDS + 1)
            lengths[:] += np.bincount(capped * class_count + reviews.sentence_classes, minlength=len(lengths))
            spellings, offsets = reviews.spellings
            counts = np.bincount(reviews.words, minlength=len(reviews.hashes))
            yield {
                "hashes": reviews.hashes,
                "counts": counts,
                "spellings": spellings,
                "spellings_lengths": np.diff(offsets),
            }

    hashes, counts, spellings = _sum_words(frames())
    writer.route(range_of(hashes, ranges), ranges, {"spellings": spellings}, hashes=hashes, counts=counts)
    return {"reviews": reviews_by_class.tolist(), "lengths": lengths.tolist(), "words": int(counts.sum())}


FREQUENT_WORDS, ALL_WORDS = range(2)


def _count_words(writer: ShardWriter, inbox: Inbox, min_count: int) -> None:
    hashes, counts, spellings = _sum_words(inbox.frames())
    writer.send(FREQUENT_WORDS, hashes=hashes[counts >= min_count], counts=counts[counts >= min_count])
    order = np.argsort(hashes)
    order = order[counts[order] > 0]
    data, lengths = take_rows(*spellings, order)
    writer.send(ALL_WORDS, hashes=hashes[order], spellings=data, spellings_lengths=narrowed(lengths))


def _choose_vocabulary(writer: ShardWriter, inbox: Inbox, size: int) -> dict[str, Any]:
    """The commonest words; ties go to the smaller hash."""
    best = {"hashes": np.zeros(0, np.int64), "counts": np.zeros(0, np.int64)}
    frequent = 0
    for frame in inbox.frames():
        frequent += len(frame["hashes"])
        best = shards.join([best, frame])
        if len(best["hashes"]) > size:
            kept = np.lexsort((best["hashes"], -best["counts"]))[:size]
            best = {name: values[kept] for name, values in best.items()}
    writer.send(0, hashes=np.sort(best["hashes"]))
    return {"dropped": frequent - len(best["hashes"])}


@dataclass
class Survey:
    portions: list[Portion]
    fingerprints: Inbox  # of the used reviews, sorted
    word_ranges: list[Shard]
    vocabulary: Shard
    reviews: Ints  # by class
    sentences: Ints  # by length and class; the last length stands for all longer ones
    words: int
    duplicates: int
    short_reviews: int
    short_copies: int


def split_into_portions(blocks: Sequence[Block], task_words: int) -> list[list[Block]]:
    # A block's different words and its reviews take memory too, more than a running word does.
    sizes = np.array(
        [
            block.shard.facts["words"] + 2 * block.shard.facts["distinct_words"] + block.shard.facts["span"]
            for block in blocks
        ]
    )
    count = -(-int(sizes.sum()) // task_words)
    numbers = (np.cumsum(sizes) - sizes) * count // max(int(sizes.sum()), 1)
    return [[blocks[block] for block in np.flatnonzero(numbers == number).tolist()] for number in np.unique(numbers)]


def survey(
    portions: list[Portion], class_count: int, min_count: int, max_vocabulary: int, copies: Copies, stages: Stages
) -> Survey:
    facts = [block.shard for portion in portions for block in portion.blocks]
    budget = stages.runner.budget
    ranges = budget.destinations(int(total(facts, "span")), 100)
    sent = stages.run(
        "Finding duplicates", _send_fingerprints, [(portion, number, ranges) for number, portion in enumerate(portions)]
    )
    found = stages.run(
        "Finding duplicates",
        _find_duplicates,
        [(inbox, len(portions), copies) for inbox in shards.inboxes(sent, ranges)],
    )
    *duplicates, fingerprints = shards.inboxes(found, len(portions) + 1)
    portions = [portion._replace(duplicates=inbox) for portion, inbox in zip(portions, duplicates, strict=True)]

    ranges = budget.destinations(int(total(facts, "distinct_words")), 200)
    sent = stages.run("Counting words", _send_words, [(portion, ranges, class_count) for portion in portions])
    counted = stages.run("Counting words", _count_words, [(inbox, min_count) for inbox in shards.inboxes(sent, ranges)])
    [vocabulary] = stages.run(
        "Counting words", _choose_vocabulary, [(shards.inboxes(counted, 1)[FREQUENT_WORDS], max_vocabulary)]
    )
    return Survey(
        portions,
        fingerprints,
        counted,
        vocabulary,
        total(sent, "reviews"),
        total(sent, "lengths").reshape(-1, class_count),
        int(total(sent, "words")),
        *(int(total(found, fact)) for fact in ("duplicates", "short", "short_copies")),
    )
