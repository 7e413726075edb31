"""Scores from a confusion matrix, with a row for each true class and a column for each answer; and of label sets."""

from typing import Any

import numpy as np

from bcmr.runtime.arrays import Array, Bools, Floats, Ints

RESAMPLES = 2000
_FEW_RESAMPLES = 200  # where each is large


def confusion_of(truth: Ints, answers: Ints, size: int) -> Ints:
    return np.bincount(truth * size + answers, minlength=size * size).reshape(size, size)


def _ratio(numerator: Array, denominator: Array) -> Floats:
    return numerator / np.maximum(denominator, 1)


def _scores(right: Array, true: Array, answered: Array) -> dict[str, Floats]:
    return {
        "precision": _ratio(right, answered),
        "recall": _ratio(right, true),
        "f1": _ratio(2 * right, true + answered),
    }


def class_scores(confusion: Array) -> dict[str, Floats]:
    """Works on one matrix or on a stack of them."""
    return _scores(np.diagonal(confusion, 0, -2, -1), confusion.sum(axis=-1), confusion.sum(axis=-2))


def label_scores(truth: Bools, answers: Bools) -> dict[str, Floats]:
    """Both are by row and label."""
    return _scores((truth & answers).sum(axis=0), truth.sum(axis=0), answers.sum(axis=0))


def overall_scores(confusion: Array) -> dict[str, Floats]:
    """Averages are over the classes that truly occur."""
    by_class, occurs = class_scores(confusion), confusion.sum(axis=-1) > 0
    return {
        "accuracy": _ratio(np.trace(confusion, 0, -2, -1), confusion.sum(axis=(-2, -1))),
        "macro_f1": _ratio(by_class["f1"].sum(axis=-1), occurs.sum(axis=-1)),
        "balanced_error": 1 - _ratio(by_class["recall"].sum(axis=-1), occurs.sum(axis=-1)),
    }


def summary(confusion: Ints) -> dict[str, Any]:
    """The overall scores with 95% bootstrap intervals. Resampling rows is resampling the matrix's cells."""
    rows = int(confusion.sum())
    cells = np.flatnonzero(confusion)
    resampled = np.zeros((RESAMPLES if len(confusion) <= 30 else _FEW_RESAMPLES, confusion.size), np.int64)
    resampled[:, cells] = np.random.default_rng(0).multinomial(rows, confusion.flat[cells] / rows, len(resampled))
    return _with_intervals(rows, overall_scores(confusion), overall_scores(resampled.reshape(-1, *confusion.shape)))


def set_scores(truth: Bools, answers: Bools, weights: Array) -> dict[str, Floats]:
    """Of rows with any number of labels, under one weighting of the rows or a stack of them.

    Accuracy is the share of rows with every label right.
    """
    right, true, answered = (weights.astype(float) @ marks for marks in (truth & answers, truth, answers))
    return {
        "accuracy": weights @ (truth == answers).all(axis=1) / weights.sum(axis=-1),
        "macro_f1": _ratio(_scores(right, true, answered)["f1"].sum(axis=-1), (true > 0).sum(axis=-1)),
        "micro_f1": _scores(right.sum(axis=-1), true.sum(axis=-1), answered.sum(axis=-1))["f1"],
    }


def set_summary(truth: Bools, answers: Bools) -> dict[str, Any]:
    """As `summary`. Resampling rows is resampling their different kinds."""
    kinds, counts = np.unique(np.hstack([truth, answers]), axis=0, return_counts=True)
    rows, (truth, answers) = int(counts.sum()), np.hsplit(kinds, 2)
    resampled = np.random.default_rng(0).multinomial(rows, counts / rows, _FEW_RESAMPLES)
    return _with_intervals(rows, set_scores(truth, answers, counts), set_scores(truth, answers, resampled))


def _with_intervals(rows: int, scores: dict[str, Floats], resampled: dict[str, Floats]) -> dict[str, Any]:
    return {
        "rows": rows,
        **{name: float(value) for name, value in scores.items()},
        "intervals": {name: np.quantile(values, [0.025, 0.975]).tolist() for name, values in resampled.items()},
    }
