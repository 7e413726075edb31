"""Stage 2. In: scanned blocks. Out: which reviews are used and what they count for, the words, and the totals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcmr.count import lexicon
from bcmr.count.portions import Portion as Portion
from bcmr.count.repeats import Found, mark_copies, mark_templates
from bcmr.count.sources import source_scales
from bcmr.count.stock import mark_stock
from bcmr.count.words import PUBLIC_WORDS, count_words
from bcmr.engine import shards
from bcmr.engine.shards import Inbox, Shard, ShardWriter
from bcmr.engine.stages import Stages, total
from bcmr.patterns.method import Method
from bcmr.patterns.reviews import Trained
from bcmr.patterns.sentences import MAX_WORDS
from bcmr.patterns.word_list import word_valences
from bcmr.runtime.arrays import Float32s, Ints
from bcmr.runtime.hashing import hash_words

_LENGTHS = MAX_WORDS + 2


@dataclass
class Survey:
    portions: list[Portion]
    spellings: list[Shard]  # of the words that may be stored, in order of hash
    vocabulary: Shard  # the lexicon
    reviews: Ints  # by class
    sentences: Ints  # by length and class; the last length stands for all longer ones
    words: int
    copies: Found
    templated: int
    scales: Float32s | None  # of emphasis, by source and class
    _trained: Inbox

    def trained(self) -> Iterator[Trained]:
        """In pieces, to be joined end to end."""
        common_words = lexicon.common_words(self.vocabulary)
        for frame in self._trained.frames():
            scales = np.zeros(0, np.float32) if self.scales is None else self.scales[frame["sources"], frame["classes"]]
            yield Trained(frame["keys"], scales, common_words)
            common_words = common_words[:0]


class _Totals(NamedTuple):
    reviews: list[list[int]]  # by block and class
    emphasis: list[list[int]]  # likewise, summed over words
    sentences: list[int]  # by length and class
    words: int


def _add_up(_: ShardWriter, portion: Portion, classes: int) -> _Totals:
    reviews, emphasis, by_length, words = [], [], np.zeros(_LENGTHS * classes, np.int64), 0
    for block in portion.open():
        counted = np.flatnonzero(block.emphasis)
        lengths, sides = np.diff(block.sentence_offsets).take(counted), block.sentence_classes.take(counted)
        reviews.append(np.bincount(block.classes[block.used], minlength=classes).tolist())
        emphasis.append(np.bincount(sides, lengths * block.emphasis.take(counted), classes).astype(np.int64).tolist())
        by_length += np.bincount(np.minimum(lengths, _LENGTHS - 1) * classes + sides, minlength=len(by_length))
        words += int(lengths.sum())
    return _Totals(reviews, emphasis, by_length.tolist(), words)


def _by_source(portions: list[Portion], added: list[Shard], fact: str) -> Ints:
    sources = [block.source for portion in portions for block in portion.blocks]
    by_block = np.concatenate([shard.facts[fact] for shard in added])
    sums = np.zeros((max(sources) + 1, by_block.shape[1]), np.int64)
    np.add.at(sums, sources, by_block)
    return sums


def _with_scales(portion: Portion, scales: Float32s) -> Portion:
    return portion._replace(blocks=[block._replace(scales=scales[block.source]) for block in portion.blocks])


def survey(
    portions: list[Portion], classes: int, min_count: int, max_vocabulary: int, method: Method, stages: Stages
) -> Survey:
    protection, listed = method.protection, np.unique(word_valences(method.language)[0])
    portions, copies = mark_copies(portions, method.copies, stages)
    counted = count_words(portions, protection.least_reviews, listed, stages)
    barred = np.sort(hash_words(method.language.groups))
    choices = lexicon.Choices(min_count, max_vocabulary, protection.common_words, listed, barred)
    [public] = shards.inboxes(counted, 1, PUBLIC_WORDS)
    [words] = stages.run("Counting words", lexicon.write_lexicon, [(public, choices)])
    portions, templated, trained = mark_templates(portions, words, protection, stages)
    portions = mark_stock(portions, protection, stages)

    added = stages.run("Counting reviews", _add_up, [(portion, classes) for portion in portions])
    reviews = _by_source(portions, added, "reviews")
    scales = source_scales(reviews, _by_source(portions, added, "emphasis"), protection)
    return Survey(
        portions if scales is None else [_with_scales(portion, scales) for portion in portions],
        counted,
        words,
        reviews.sum(axis=0),
        total(added, "sentences").reshape(-1, classes),
        int(total(added, "words")),
        copies,
        templated.dropped,
        scales,
        trained,
    )
