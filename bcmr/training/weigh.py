"""In: a share of the raw phrase counts. Out: its phrases that pass the test, with their weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bcmr.count.pipeline import Counts
from bcmr.engine.shards import Shard, ShardWriter
from bcmr.patterns.method import Counting
from bcmr.patterns.phrases import PhraseCounts, unpack, words_in
from bcmr.patterns.significance import signs
from bcmr.patterns.vocabulary import word_marks
from bcmr.patterns.weights import Rates, Scales, phrase_weight
from bcmr.patterns.word_list import valences_by_id
from bcmr.runtime.arrays import Float32s, Ints
from bcmr.runtime.jit import kernel

PHRASES, WORDS = range(2)  # a weighed shard's frames


@kernel
def _weigh(counts: PhraseCounts, scales: Scales, weights: Float32s) -> None:
    for phrase in range(len(weights)):
        total = counts.negative[phrase] + counts.positive[phrase]
        negative, positive = counts.negative_emphasis[phrase], counts.positive_emphasis[phrase]
        weights[phrase] = phrase_weight(counts.keys[phrase], total, negative, positive, scales)


def _sides(counts: PhraseCounts, rates: Rates, counting: Counting, has_sources: bool) -> Ints:
    """1 or -1 for a phrase that is significant, and 0 for any other."""
    totals, positive, base_rate = counts.negative + counts.positive, counts.positive, rates.positive_share
    if has_sources:  # only the emphasis is weighed to one base rate, so the test shares the occurrences out by it
        shares = counts.positive_emphasis / (counts.positive_emphasis + counts.negative_emphasis)
        positive, base_rate = np.rint(totals * shares).astype(np.int64), rates.emphasised_share
    sides = signs(totals - positive, positive, np.array([base_rate]), counting.alpha)
    # With emphasis a phrase can lean against its plain counts. Such evidence would only confuse.
    share = rates.emphasised_share
    emphasised = np.sign(counts.positive_emphasis * (1 - share) - counts.negative_emphasis * share)
    return np.where((totals >= counting.min_count) & (sides == emphasised), sides, 0)


def weights_of(counts: PhraseCounts, scales: Scales, counting: Counting, has_sources: bool = False) -> Float32s:
    """0 for a phrase that fails the test."""
    weights = np.zeros(len(counts.keys), np.float32)
    kept = np.flatnonzero(_sides(counts, scales.rates, counting, has_sources))
    found = np.empty(len(kept), np.float32)
    _weigh(counts.take(kept), scales, found)
    weights[kept] = found
    return weights


@dataclass
class _Weigher:
    scales: Scales
    counting: Counting
    valences: Float32s  # by word id
    has_sources: bool

    def __call__(self, writer: ShardWriter, counts: PhraseCounts) -> dict[str, Any]:
        weights = weights_of(counts, self.scales, self.counting, self.has_sources)
        first, second, third = unpack(counts.keys)
        valences = np.where(second | third, 0, self.valences[first >> 1])
        # A listed word is stored whatever its counts, so that its evidence can show them.
        kept = np.flatnonzero((weights != 0) | (valences != 0))
        writer.send(PHRASES, weights=weights[kept], **counts.take(kept)._asdict())
        writer.send(WORDS, ids=words_in(counts.keys[weights != 0]))
        agreement = (weights * valences)[first & 1 == 0]
        return {
            "kept": int(np.count_nonzero(weights)),
            "agreeing": int((agreement > 0).sum()),
            "disagreeing": int((agreement < 0).sum()),
        }


def weigh(counts: Counts, *, count_distinct: bool = False) -> list[Shard]:
    method = counts.method
    order = np.argsort(counts.vocabulary)
    by_id = np.append(0, np.argsort(order) + 1)  # the tables are made for sorted words
    marks = word_marks(counts.vocabulary[order], method.language)[by_id]
    valences = valences_by_id(counts.vocabulary[order], method.language)[by_id]
    weigher = _Weigher(
        Scales(counts.rates, method.weights, marks), method.counting, valences, counts.survey.scales is not None
    )
    return counts.merge_phrases(weigher, count_distinct=count_distinct)
