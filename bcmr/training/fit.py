"""Fits the band, the balance and the blends to a sample of the corpus, each review scored without its own counts."""

from typing import Any

import numpy as np

from bcmr.model.blend import NOTHING, Blend, Blends
from bcmr.model.scorer import Scorer
from bcmr.patterns.method import Blending, Fitting
from bcmr.runtime.arrays import Array, Floats, Ints
from bcmr.training.sample import Piece, Sample

_BALANCES = 2 ** np.linspace(-1, 1.5, 41)
_REVIEW_TERMS = ("praise", "complaint", "root_praise", "root_complaint", "lean_praise", "lean_complaint")
_NEWTON_STEPS = 25
_DIGITS = 6  # so that a last bit of rounding does not reach the model


def _balanced(classes: Ints, scales: Array) -> Floats:
    """Weights for reviews, in proportion to their scales, that give each class half."""
    return scales * (len(classes) / 2 / np.bincount(classes, scales)[classes])


def _band_edge(scores: Floats, quantile: float, fitting: Fitting) -> float:
    leaning = scores[scores > 0]
    return min(float(np.quantile(leaning, quantile)), fitting.widest_band) if len(leaning) else 0.0


def _fit_balance(even: Floats, doubled: Floats, sample: Sample, fitting: Fitting) -> float:
    """The scale for negative evidence that gives whole reviews the least balanced error, smoothed."""
    classes = sample.classes
    if np.bincount(classes[doubled != even], minlength=2).min() < fitting.balance_reviews:
        return 1.0
    margins = (even + np.outer(_BALANCES - 1, doubled - even)) * (2 * classes - 1)
    errors = 1 - np.tanh(margins / (0.1 * np.abs(margins).mean(axis=1, keepdims=True)))
    balanced = errors @ _balanced(classes, sample.scales) * 2 / len(classes)
    return float(_BALANCES[np.argmin(np.round(balanced, 9) + 1e-6 * np.abs(np.log(_BALANCES)))])


def fit_counts_alone(scorer: Scorer, sample: Sample) -> dict[str, Any]:
    def score(piece: Piece) -> list[Array]:
        """Each sentence, and each review with a balance of 1 and of 2."""
        matches = scorer.match_held_out(*piece)
        units = (piece.sentences, 1.0), (piece.review_offsets, 1.0), (piece.review_offsets, 2.0)
        return [scorer.scores(matches, at, Blends(Blend(), Blend(complaint=balance))).scores for at, balance in units]

    sentence_scores, even, doubled = sample.map(score)
    fitting, is_positive = scorer.method.fitting, sample.sentence_classes == 1
    band = [
        -_band_edge(-sentence_scores[~is_positive], fitting.negative_quantile, fitting),
        _band_edge(sentence_scores[is_positive], fitting.positive_quantile, fitting),
    ]
    return {"band": band, "balance": _fit_balance(even, doubled, sample, fitting)}


def ranks_like_sentiment(built_in: Scorer, sample: Sample, blending: Blending) -> bool:
    """Whether the built-in model puts most of the positive reviews above most of the negative ones."""
    [scores] = sample.map(lambda piece: [built_in.scores(built_in.match(piece.words), piece.review_offsets).scores])
    negative, positive = np.sort(scores[sample.classes == 0]), scores[sample.classes == 1]
    below = sum(np.searchsorted(negative, positive, side).sum() for side in ("left", "right")) / 2  # a tie is half
    return bool(below >= blending.least_ranking * len(negative) * len(positive) > 0)


def fit_review_blend(
    terms: Floats, rest: Floats, classes: Ints, scales: Array, start: Floats, firmness: float
) -> Floats:
    """Factors for the terms such that twice a review's score is its log odds, with the classes weighed equally.

    None is below 0, since a phrase that counts against its own lean would be no reason.
    """
    weights = _balanced(classes, scales)
    pull = firmness * np.diag(np.maximum((terms**2).mean(axis=0), 1e-3)) / 10
    factors = start.copy()
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(rest + terms @ factors)) / 2
        gradient = 2 * terms.T @ (weights * (chances - classes)) + pull @ (factors - start)
        curvature = 4 * terms.T @ (terms * (weights * chances * (1 - chances))[:, None]) + pull
        is_free = (factors > 0) | (gradient < 0)
        factors[is_free] -= 0.5 * np.linalg.solve(curvature[np.ix_(is_free, is_free)], gradient[is_free])
        factors = np.maximum(factors, 0)
    return factors.round(_DIGITS)


def fit_blends(scorer: Scorer, built_in: Blends, sample: Sample, smaller_class: int) -> Blends:
    """Stars cannot judge sentences, so their blend follows the corpus's size. That for reviews is fitted."""
    blending = scorer.method.blending
    worth = smaller_class / (smaller_class + blending.half_reviews)
    weight, root = blending.weight_share * worth, blending.root_share * worth
    sentence = built_in.sentence._replace(praise=weight, complaint=weight, root_praise=root, root_complaint=root)
    sentence = sentence._replace(weight_opinion=blending.opinion_share * worth)
    trials = [Blends(sentence, NOTHING), *(Blends(NOTHING, NOTHING._replace(**{name: 1.0})) for name in _REVIEW_TERMS)]

    def score(piece: Piece) -> list[Array]:
        matches = scorer.match_held_out(*piece)
        return [scorer.scores(matches, piece.review_offsets, blends).scores for blends in trials]

    rest, *columns = sample.map(score)
    start = np.array([getattr(built_in.review, name) for name in _REVIEW_TERMS])
    terms, is_own = np.column_stack(columns), start == 0
    both, own = (
        fit_review_blend(terms * used, rest, sample.classes, sample.scales, start * used, blending.firmness)
        for used in (1, is_own)
    )
    # Scoring a review without its own counts is strict, so the fit undervalues a large corpus.
    factors = (both + (own - both) * smaller_class / (smaller_class + blending.own_reviews)).round(_DIGITS)
    return Blends(sentence, built_in.review._replace(**dict(zip(_REVIEW_TERMS, factors.tolist(), strict=True))))
