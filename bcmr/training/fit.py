"""Fits the neutral band and the balance to a sample of the corpus, each review scored without its own counts."""

from typing import Any

import numpy as np

from bcmr.count.partition import sample_rows
from bcmr.count.pipeline import Counts
from bcmr.engine import shards
from bcmr.index.search import Words
from bcmr.model.blend import Blend, Blends
from bcmr.model.scorer import Scorer
from bcmr.patterns.method import Fitting
from bcmr.runtime.arrays import Floats, Ints, offsets_of
from bcmr.runtime.threads import map_ahead

_BALANCES = 2 ** np.linspace(-1, 1.5, 41)
_FIT_WORDS = 1 << 16


def _score_sample(scorer: Scorer, sample: shards.Frame) -> list[Floats]:
    """Held-out scores of each sentence, and of each review with a balance of 1 and of 2."""
    review_offsets = offsets_of(sample["review_lengths"])
    words = Words(sample["words"], sample["marks"], offsets_of(sample["sentence_lengths"]))
    matches = scorer.match_held_out(words, review_offsets, sample["classes"], sample["emphasis"])
    units = (np.arange(review_offsets[-1] + 1), 1.0), (review_offsets, 1.0), (review_offsets, 2.0)
    return [scorer.scores(matches, at, Blends(Blend(), Blend(complaint=balance))).scores for at, balance in units]


def _band_edge(scores: Floats, quantile: float, fitting: Fitting) -> float:
    leaning = scores[scores > 0]
    return min(float(np.quantile(leaning, quantile)), fitting.widest_band) if len(leaning) else 0.0


def _fit_balance(even: Floats, doubled: Floats, classes: Ints, fitting: Fitting) -> float:
    """The scale for negative evidence that gives whole reviews the least balanced error, smoothed."""
    if np.bincount(classes[doubled != even], minlength=2).min() < fitting.balance_reviews:
        return 1.0
    margins = (even + np.outer(_BALANCES - 1, doubled - even)) * (2 * classes - 1)
    errors = 1 - np.tanh(margins / (0.1 * np.abs(margins).mean(axis=1, keepdims=True)))
    balanced = sum(errors[:, classes == side].mean(axis=1) for side in (0, 1))
    return float(_BALANCES[np.argmin(np.round(balanced, 9) + 1e-6 * np.abs(np.log(_BALANCES)))])


def fit(scorer: Scorer, counts: Counts, threads: int) -> dict[str, Any]:
    sample, fitting = counts.sample.joined(), counts.method.fitting
    chosen = np.unique(sample["contents"] + sample["classes"], return_index=True)[1]
    pieces = np.array_split(chosen, len(sample["words"]) // _FIT_WORDS + 1)
    scored = map_ahead(lambda piece: _score_sample(scorer, sample_rows(sample, piece)), pieces, threads)
    sentence_scores, even, doubled = map(np.concatenate, zip(*scored, strict=True))
    classes = sample["classes"][chosen]
    is_positive = np.repeat(classes, sample["review_lengths"][chosen]) == 1
    band = [
        -_band_edge(-sentence_scores[~is_positive], fitting.negative_quantile, fitting),
        _band_edge(sentence_scores[is_positive], fitting.positive_quantile, fitting),
    ]
    return {"band": band, "balance": _fit_balance(even, doubled, classes, fitting)}
