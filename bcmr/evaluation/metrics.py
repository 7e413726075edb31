"""Scores from a confusion matrix, with a row for each true class and a column for each answer."""

from typing import Any

import numpy as np

from bcmr.runtime.arrays import Array, Floats, Ints

RESAMPLES = 2000


def confusion_of(truth: Ints, answers: Ints, size: int) -> Ints:
    return np.bincount(truth * size + answers, minlength=size * size).reshape(size, size)


def _ratio(numerator: Array, denominator: Array) -> Floats:
    return numerator / np.maximum(denominator, 1)


def class_scores(confusion: Array) -> dict[str, Floats]:
    """Works on one matrix or on a stack of them."""
    right, true, answered = np.diagonal(confusion, 0, -2, -1), confusion.sum(axis=-1), confusion.sum(axis=-2)
    return {
        "precision": _ratio(right, answered),
        "recall": _ratio(right, true),
        "f1": _ratio(2 * right, true + answered),
    }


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
    resampled = np.zeros((RESAMPLES if len(confusion) <= 30 else 200, confusion.size), np.int64)
    resampled[:, cells] = np.random.default_rng(0).multinomial(rows, confusion.flat[cells] / rows, len(resampled))
    spread = overall_scores(resampled.reshape(-1, *confusion.shape))
    return {
        "rows": rows,
        **{name: float(value) for name, value in overall_scores(confusion).items()},
        "intervals": {name: np.quantile(values, [0.025, 0.975]).tolist() for name, values in spread.items()},
    }
