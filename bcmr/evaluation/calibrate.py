"""`bcmr calibrate`: fits the neutral band to labelled sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import UNUSED, read_rated
from bcmr.corpus.source import Batch, Source
from bcmr.evaluation.labelled import true_classes
from bcmr.evaluation.metrics import confusion_of, overall_scores
from bcmr.loading.models import save_calibration
from bcmr.model.counting import CountingModel, words_of
from bcmr.model.vote import Scored
from bcmr.runtime.arrays import Bools, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.tokeniser import tokenise

FOLDS = 5
MIN_PER_CLASS = 10
_CANDIDATES = 200


def best_band(scored: Scored, truth: Ints, *, around_zero: bool = True) -> tuple[float, float]:
    """The band with the best macro-F1, for classes 0, 1 and 2. Around zero, a label never opposes its score."""
    scores, opinions = scored
    # What each edge is compared with. Around zero, an edge can claim only the scores on its own side.
    downward = np.where((scores >= 0) & around_zero, np.inf, scores - opinions)
    upward = np.where((scores <= 0) & around_zero, -np.inf, scores + opinions)
    steps = np.linspace(0, 1, _CANDIDATES)
    lows, highs = (np.unique(np.quantile(np.append(side[np.isfinite(side)], 0), steps)) for side in (downward, upward))
    below = np.stack([(downward[truth == name] < lows[:, None]).sum(axis=1) for name in range(3)], axis=-1)[:, None]
    above = np.stack([(upward[truth == name] > highs[:, None]).sum(axis=1) for name in range(3)], axis=-1)[None]
    between = np.bincount(truth, minlength=3) - below - above
    f1 = overall_scores(np.stack(np.broadcast_arrays(below, between, above), axis=-1))["macro_f1"]
    low, high = np.unravel_index(np.argmax(np.where((lows[:, None] <= highs) | around_zero, f1, -1)), f1.shape)
    return float(lows[low]), float(highs[high])


def _read(
    model: CountingModel, sources: Sequence[Source], options: ReadOptions, progress: Progress
) -> tuple[Scored, Ints]:
    def process(batch: Batch) -> tuple[Scored, Bools]:
        tokens = tokenise(batch.texts, model.language)
        return model.score_words(words_of(tokens), tokens.text_offsets), batch.has_text(np.diff(tokens.text_offsets))

    rated = read_rated(sources, process, options, 2, progress)
    known = true_classes(rated.ratings.tally)
    truth = rated.classes([name if name in known else "" for name in model.labels])
    scored = Scored(*map(np.concatenate, zip(*rated.results, strict=True)))
    return _rows(scored, truth != UNUSED), truth[truth != UNUSED]


def _rows(scored: Scored, chosen: Bools) -> Scored:
    return Scored(scored.scores[chosen], scored.opinions[chosen])


def _macro_f1(truth: Ints, answers: Ints) -> float:
    return float(overall_scores(confusion_of(truth, answers, 3))["macro_f1"])


def calibrate(
    model: CountingModel, sources: Sequence[Source], options: ReadOptions, progress: Progress
) -> dict[str, Any]:
    """Stores the band only if it beats the corpus's own on sentences that it was not fitted to."""
    default = CountingModel(model.generation)
    scored, truth = _read(default, sources, options, progress)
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
        band = best_band(_rows(scored, folds != fold), truth[folds != fold])
        held_out[folds == fold] = CountingModel(model.generation, band).codes(_rows(scored, folds == fold))
    before, after, band = _macro_f1(truth, default.codes(scored)), _macro_f1(truth, held_out), best_band(scored, truth)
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
