"""`bcmr evaluate`: everything about one model's answers on one labelled file."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import Source
from bcmr.documents.models import LabelSetModel
from bcmr.documents.targets import Targets
from bcmr.evaluation.labelled import Answers, Labels, answer
from bcmr.evaluation.metrics import class_scores, confusion_of, label_scores, set_summary, summary
from bcmr.model.base import Model
from bcmr.runtime import storage
from bcmr.runtime.arrays import Floats, Ints
from bcmr.runtime.progress import Progress
from bcmr.text.language import Language
from bcmr.text.lines import decode
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise

_LENGTH_EDGES = (0, 6, 11, 21, 41, 101, np.inf)
_EVIDENCE_SHOWN = 5


def read_lexicon(paths: Sequence[str], language: Language) -> Ints:
    """Hashes of the single words in files of one word a line. A line that starts with ; or # is a comment."""
    lines = [line for path in paths for line in decode(storage.read(storage.absolute(path))).splitlines()]
    tokens = tokenise(
        from_strings([line.split("\t")[0] for line in lines if not line.startswith((";", "#"))]), language
    )
    offsets = tokens.text_word_offsets
    return tokens.hashes.take(offsets[:-1][np.diff(offsets) == 1])  # type: ignore[no-any-return]


class _Scores(NamedTuple):
    overall: dict[str, Any]
    labels: list[str]
    by_label: dict[str, Floats]
    supports: Ints  # by label: the rows that truly have it
    confusion: Ints


def _score_classes(classes: list[Labels], truth: Ints, answers: Ints) -> _Scores:
    confusion = confusion_of(truth, answers, len(classes))
    labels = [label for (label,) in classes]
    return _Scores(summary(confusion), labels, class_scores(confusion), confusion.sum(axis=1), confusion)


def _score_sets(classes: list[Labels], truth: Ints, answers: Ints) -> _Scores:
    """One label is confused with another where a row lacks the first and wrongly has the second."""
    sets = Targets.of_sets(classes)
    labels, membership = sets.labels, sets.membership
    has, given = membership[truth], membership[answers]
    confusion = ((has & ~given).T.astype(float) @ (given & ~has)).astype(np.int64) + np.diag((has & given).sum(axis=0))
    return _Scores(set_summary(has, given), labels, label_scores(has, given), has.sum(axis=0), confusion)


def _by_length(answers: Answers) -> list[dict[str, Any]]:
    is_right = answers.truth == answers.answers
    bands = [(low, high, (answers.words >= low) & (answers.words < high)) for low, high in pairwise(_LENGTH_EDGES)]
    return [
        {
            "words": f"{low}-{high - 1}" if high < np.inf else f"{low}+",
            "rows": int(rows.sum()),
            "accuracy": float(is_right[rows].mean()),
        }
        for low, high, rows in bands
        if rows.any()
    ]


def _mistakes(model: Model, answers: Answers, most: int) -> list[dict[str, Any]]:
    wrong = [row for row in answers.kept_texts if answers.truth[row] != answers.answers[row]]
    mistakes = []
    for row in sorted(wrong, key=lambda row: -abs(answers.scores[row]))[:most]:
        text, place = answers.kept_texts[row]
        explained = model.explain(text).to_dict()
        explained |= {
            "label": "; ".join(answers.classes[answers.answers[row]]),
            "evidence": explained["evidence"][:_EVIDENCE_SHOWN],
        }
        mistakes.append({"place": place, "truth": "; ".join(answers.classes[answers.truth[row]]), **explained})
    return mistakes


def evaluate(
    model: Model,
    sources: Sequence[Source],
    options: ReadOptions,
    progress: Progress,
    lexicon_paths: Sequence[str] = (),
    mistakes: int = 5,
) -> dict[str, Any]:
    answers = answer(
        model,
        sources,
        options,
        progress,
        read_lexicon(lexicon_paths, model.language) if lexicon_paths else None,
        mistakes,
    )
    score = _score_sets if isinstance(model, LabelSetModel) else _score_classes
    overall, labels, by_class, supports, confusion = score(answers.classes, answers.truth, answers.answers)
    present = {name: number for number, name in enumerate(labels) if supports[number]}
    answered = {name: number for number, name in enumerate(labels) if supports[number] or confusion[:, number].any()}
    commonest = np.bincount(answers.truth).argmax()
    majority = score(answers.classes, answers.truth, np.full_like(answers.truth, commonest)).overall
    result: dict[str, Any] = overall | {
        "coverage": float(np.mean(answers.scores != 0)),
        "majority_baseline": {
            "label": "; ".join(answers.classes[commonest]),
            **{name: majority[name] for name in ("accuracy", "macro_f1")},
        },
        "classes": {
            name: {
                **{measure: float(values[number]) for measure, values in by_class.items()},
                "rows": int(supports[number]),
            }
            for name, number in present.items()
        },
        "confusion": {
            truth: {name: int(confusion[row, column]) for name, column in answered.items()}
            for truth, row in present.items()
        },
        "by_length": _by_length(answers),
        "left_out": answers.left_out,
        "mistakes": _mistakes(model, answers, mistakes),
    }
    if lexicon_paths:
        truth, given = answers.truth[answers.is_hard], answers.answers[answers.is_hard]
        result["hard"] = score(answers.classes, truth, given).overall if len(truth) else {"rows": 0}
    if answers.has_neutral and "balanced_error" in result:
        del result["balanced_error"], result["intervals"]["balanced_error"]
    return result
