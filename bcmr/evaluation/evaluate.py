"""`bcmr evaluate`: everything about one model's answers on one labelled file."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import Source
from bcmr.evaluation.labelled import Answers, answer
from bcmr.evaluation.metrics import class_scores, confusion_of, summary
from bcmr.model.base import Model
from bcmr.runtime import storage
from bcmr.runtime.arrays import Bools, Ints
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


def _confusion(answers: Answers, rows: Bools | slice = slice(None)) -> Ints:
    return confusion_of(answers.truth[rows], answers.answers[rows], len(answers.classes))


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
            "label": answers.classes[answers.answers[row]],
            "evidence": explained["evidence"][:_EVIDENCE_SHOWN],
        }
        mistakes.append({"place": place, "truth": answers.classes[answers.truth[row]], **explained})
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
    confusion = _confusion(answers)
    supports, by_class = confusion.sum(axis=1), class_scores(confusion)
    present = {name: number for number, name in enumerate(answers.classes) if supports[number]}
    answered = {
        name: number for number, name in enumerate(answers.classes) if supports[number] or confusion[:, number].any()
    }
    majority = summary(np.outer(supports, np.arange(len(supports)) == supports.argmax()))
    result: dict[str, Any] = summary(confusion) | {
        "coverage": float(np.mean(answers.scores != 0)),
        "majority_baseline": {
            "label": answers.classes[supports.argmax()],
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
        "left_out": {
            "neutral": answers.tally.classes.total() - len(answers.truth),
            "skipped": answers.tally.skipped.total(),
        },
        "mistakes": _mistakes(model, answers, mistakes),
    }
    if lexicon_paths:
        result["hard"] = summary(_confusion(answers, answers.is_hard)) if answers.is_hard.any() else {"rows": 0}
    if answers.has_neutral:
        del result["balanced_error"], result["intervals"]["balanced_error"]
    return result
