"""`bcmr compare`: what changes when one model takes another's place."""

import functools
import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.language_check import in_language
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import Batch, Source
from bcmr.documents.targets import Targets
from bcmr.evaluation.labelled import Answers, Labels, answer
from bcmr.evaluation.metrics import RESAMPLES, set_scores
from bcmr.model.base import Model
from bcmr.model.explanation import Explanation
from bcmr.runtime.arrays import Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

MEASURES = {"accuracy": "accuracy", "macro_f1": "macro-F1"}
_PATTERNS_SHOWN = 5
Transitions = Counter[tuple[str, str]]  # rows with text, by their old and new label


class _Change(NamedTuple):
    distance: float  # between the two scores
    row: int
    text: str


class _Silent(Progress):
    """For the passes over the file that would repeat another's warnings."""

    def warn(self, message: str) -> None:
        pass


def _labels(model: Model, texts: list[str]) -> list[str]:
    return [label if isinstance(label, str) else "; ".join(sorted(label)) for label in model.predict(texts)]


def _compare_batch(old: Model, new: Model, batch: Batch) -> tuple[Transitions, list[_Change]]:
    rows = np.flatnonzero(batch.has_text(np.zeros(batch.texts.size, np.int64))).tolist()
    texts = list(map(batch.texts.text, rows))
    pairs = list(zip(_labels(old, texts), _labels(new, texts), strict=True))
    changed = {row: text for row, text, (was, now) in zip(rows, texts, pairs, strict=True) if was != now}
    distances = np.abs(new.scores(changed.values()) - old.scores(changed.values()))
    return Counter(pairs), list(map(_Change, distances.tolist(), changed, changed.values()))


def _changes(
    old: Model, new: Model, sources: Sequence[Source], most: int, progress: Progress
) -> tuple[Transitions, list[_Change]]:
    progress.stage("Comparing")
    transitions, furthest, rows_before = Transitions(), list[_Change](), 0
    for source in sources:
        for batch, (found, changes) in source.map(functools.partial(_compare_batch, old, new)):
            transitions += found
            furthest += [change._replace(row=rows_before + change.row) for change in changes]
            furthest = heapq.nlargest(most, furthest, key=lambda change: change.distance)
            rows_before += batch.texts.size
            progress.advance(batch.texts.size)
    return transitions, furthest


def paired_gain(classes: list[Labels], truth: Ints, old: Ints, new: Ints) -> dict[str, dict[str, Any]]:
    """Each bootstrap sample scores both models on the same rows, so the luck that they share cancels."""
    kinds, counts = np.unique(np.stack([truth, old, new]), axis=1, return_counts=True)
    true_labels, *given = Targets.of_sets(classes).membership[kinds]
    samples = np.vstack([counts, np.random.default_rng(0).multinomial(len(truth), counts / len(truth), RESAMPLES)])
    before, after = (set_scores(true_labels, answers, samples) for answers in given)
    return {
        name: {
            "old": float(before[name][0]),
            "new": float(after[name][0]),
            "gain": float(after[name][0] - before[name][0]),
            "interval": np.quantile((after[name] - before[name])[1:], [0.025, 0.975]).tolist(),
        }
        for name in MEASURES
    }


def _gain(old: Answers, new: Answers) -> dict[str, Any]:
    _, in_old, in_new = np.intersect1d(old.rows, new.rows, return_indices=True)
    classes = list(dict.fromkeys([*new.classes, *old.classes]))
    renumbered = np.array(list(map(classes.index, old.classes)))
    truth, before, after = new.truth[in_new], renumbered[old.answers[in_old]], new.answers[in_new]
    if not len(truth) or (renumbered[old.truth[in_old]] != truth).any():
        raise BcmrError("The two models divide this file into different classes, so their scores do not compare.")
    return {
        "rows": len(truth),
        "mended": int(np.sum((before != truth) & (after == truth))),
        "broken": int(np.sum((before == truth) & (after != truth))),
        **paired_gain(classes, truth, before, after),
    }


def _truth_of(row: int, answers: Answers | None) -> str | None:
    if answers is None or row not in answers.rows:
        return None
    return "; ".join(answers.classes[answers.truth[np.searchsorted(answers.rows, row)]])


def _weights(explained: Explanation) -> defaultdict[str, float]:
    weights: defaultdict[str, float] = defaultdict(float)
    for item in explained.evidence:
        weights[item.pattern] += item.weight
    return weights


def _explained_change(old: Model, new: Model, text: str, truth: str | None) -> dict[str, Any]:
    before, after = old.explain(text), new.explain(text)
    was, now = _weights(before), _weights(after)
    moved = [pattern for pattern in was | now if was[pattern] != now[pattern]]
    moved.sort(key=lambda pattern: -abs(now[pattern] - was[pattern]))
    return {
        "text": text,
        "truth": truth,
        "old": {"label": before.label, "score": before.score},
        "new": {"label": after.label, "score": after.score},
        "patterns": [{"pattern": name, "old": was[name], "new": now[name]} for name in moved[:_PATTERNS_SHOWN]],
    }


def compare(
    old: Model, new: Model, sources: Sequence[Source], options: ReadOptions, progress: Progress, most: int = 10
) -> dict[str, Any]:
    """`most` is the number of changed texts to explain: those whose scores moved furthest."""
    if all(source.rating_column is None for source in sources):
        sources = [in_language(source, new.language, options.language, progress) for source in sources]
        answers, gain = None, None
    else:
        answers = answer(new, sources, options, progress)
        gain = _gain(answer(old, sources, options, _Silent()), answers)
    transitions, furthest = _changes(old, new, sources, most, progress)
    if not transitions:
        raise BcmrError("The file has no texts to compare the models on.")
    moves = {(was, now): rows for (was, now), rows in transitions.most_common() if was != now}
    return {
        "old_digest": old.info()["digest"],
        "new_digest": new.info()["digest"],
        "rows": transitions.total(),
        "changed": sum(moves.values()),
        "transitions": [{"old": was, "new": now, "rows": rows} for (was, now), rows in moves.items()],
        "labelled": gain,
        "changes": [_explained_change(old, new, change.text, _truth_of(change.row, answers)) for change in furthest],
    }


def check_loss(comparison: dict[str, Any], max_loss: float) -> None:
    for measure, title in MEASURES.items():
        loss = round(-comparison["labelled"][measure]["gain"], 12)  # a loss of just the limit must not fail by rounding
        if not loss <= max_loss:
            raise BcmrError(
                f"The new model's {title} is lower by {loss:.4f}, which is more than --max-loss {max_loss}."
            )
