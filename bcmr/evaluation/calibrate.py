"""`bcmr calibrate`: fits the neutral band to labelled sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import Source
from bcmr.evaluation.labelled import answer
from bcmr.evaluation.metrics import confusion_of, overall_scores
from bcmr.loading.models import save_calibration
from bcmr.model.counting import CountingModel
from bcmr.runtime.arrays import Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

FOLDS = 5
MIN_PER_CLASS = 10
_CANDIDATES = 40


def best_band(scores: Floats, truth: Ints, *, around_zero: bool = True) -> tuple[float, float]:
    """The band with the best macro-F1, for classes 0, 1 and 2. Around zero, a label never opposes its score."""
    edges = np.unique(np.append(np.quantile(scores, np.linspace(0, 1, _CANDIDATES * (1 if around_zero else 5))), 0))
    lows, highs = (edges[edges <= 0], edges[edges >= 0]) if around_zero else (edges, edges)
    by_class = [np.sort(scores[truth == name]) for name in range(3)]
    below = np.stack([np.searchsorted(values, lows) for values in by_class], axis=-1)[:, None]
    above = np.stack([len(values) - np.searchsorted(values, highs, "right") for values in by_class], axis=-1)[None]
    between = np.bincount(truth, minlength=3) - below - above
    f1 = overall_scores(np.stack(np.broadcast_arrays(below, between, above), axis=-1))["macro_f1"]
    low, high = np.unravel_index(np.argmax(np.where(lows[:, None] <= highs, f1, -1)), f1.shape)
    return float(lows[low]), float(highs[high])


def _macro_f1(truth: Ints, answers: Ints) -> float:
    return float(overall_scores(confusion_of(truth, answers, 3))["macro_f1"])


def calibrate(
    model: CountingModel, sources: Sequence[Source], options: ReadOptions, progress: Progress
) -> dict[str, Any]:
    """Stores the band only if it beats the corpus's own on sentences that it was not fitted to."""
    default = CountingModel(model.generation)
    answers = answer(default, sources, options, progress)
    truth, scores = answers.truth, answers.scores
    supports = np.bincount(truth, minlength=3)
    if supports.min() < MIN_PER_CLASS:
        found = ", ".join(f"{count} {name}" for name, count in zip(model.labels, supports, strict=True))
        raise BcmrError(
            "Calibration needs sentences labelled positive, negative and neutral: "
            f"at least {MIN_PER_CLASS} of each, and "
            f"better a few hundred in all. The file has {found}; stars do not mark neutral sentences."
        )
    folds = np.empty(len(truth), np.int64)
    folds[np.lexsort((np.random.default_rng(0).random(len(truth)), truth))] = np.arange(len(truth)) % FOLDS
    held_out = np.empty(len(truth), np.int64)
    for fold in range(FOLDS):
        band = best_band(scores[folds != fold], truth[folds != fold])
        held_out[folds == fold] = CountingModel(model.generation, band).codes(scores[folds == fold])
    before, after, band = _macro_f1(truth, answers.answers), _macro_f1(truth, held_out), best_band(scores, truth)
    if after > before:
        save_calibration(model, band)
    return {
        "rows": len(truth),
        "default_band": list(default.band),
        "band": list(band),
        "default_macro_f1": before,
        "cross_validated_macro_f1": after,
        "gain": after - before,
        "stored": after > before,
    }
