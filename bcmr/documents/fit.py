"""Trains any document model, and writes it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bcmr.count.prepare import Corpus
from bcmr.count.survey import Survey
from bcmr.documents import linear, sequence
from bcmr.documents.choices import Choices
from bcmr.documents.dataset import MIN_CLASS_FOR_VALIDATION, Dataset, make_dataset
from bcmr.documents.models import position_weights
from bcmr.documents.optimiser import Schedule, descend
from bcmr.index.publish import Draft
from bcmr.runtime.arrays import Array
from bcmr.runtime.progress import Progress
from bcmr.runtime.threads import usable_cores

_LTC_SCHEDULE = replace(sequence.SCHEDULE, rate=0.05)
SEQUENCE_VOCABULARY = 100_000
NGRAM_VOCABULARY = 1_000_000


def _schedule(choices: Choices, default: Schedule) -> Schedule:
    schedule = default.as_in_the_paper() if choices.paper_settings else default
    return replace(schedule, rate=choices.learning_rate or schedule.rate)


class Fitted(NamedTuple):
    parts: dict[str, Array]
    info: dict[str, Any]

    def write(self, draft: Draft) -> dict[str, Any]:
        for name, values in self.parts.items():
            draft.append(name, values.astype(np.float32) if values.dtype.kind == "f" else values)
        if "word_hashes" in self.parts:
            draft.add_directory("word_directory", of="word_hashes")
        return self.info | {"digest": draft.digest(self.info["settings"], list(self.parts))}


def _fit_sequence(dataset: Dataset, method: str, choices: Choices, threads: int, progress: Progress) -> Fitted:
    settings = sequence.SequenceSettings()
    settings = settings.as_in_the_paper() if choices.paper_settings else settings
    schedule = _schedule(choices, _LTC_SCHEDULE if method == "ltc" else sequence.SCHEDULE)
    settings = replace(settings, window=choices.ngrams or settings.window, schedule=schedule)
    random = np.random.default_rng(choices.seed)
    parameters = sequence.initial_parameters(method, len(dataset.vocabulary), len(dataset.classes), settings, random)
    with ThreadPoolExecutor(threads) as pool:
        learner = sequence.SequenceLearner(parameters, settings, pool, threads)
        best = descend(
            learner,
            dataset.batches,
            dataset.size,
            (dataset.validation, dataset.validation.classes),
            schedule,
            random,
            progress,
        )
    head = sequence.head_of(best.parameters)
    head = head._replace(classifier=head.classifier / best.temperature, class_bias=head.class_bias / best.temperature)
    info = {
        "settings": {
            "window": settings.window,
            "dimensions": settings.dimensions,
            "learning_rate": schedule.rate,
            "epochs": round(best.epochs, 1),
        },
        "validation_error": best.error,
        "patterns": 0,
        **({"position_weights": position_weights(head)} if len(head.slopes) else {}),
    }
    return Fitted(
        {"word_hashes": dataset.vocabulary, "table": sequence.full_table(best.parameters), **head._asdict()}, info
    )


def _fit_linear(dataset: Dataset, method: str, choices: Choices, progress: Progress) -> Fitted:
    longest = choices.ngrams or 3
    progress.stage("Choosing n-grams")
    features, training, validation = linear.vectorise(dataset, longest)
    if method == "svm":
        found = linear.fit_svm(training, validation, dataset.has_own_validation, choices.seed, progress)
    else:
        schedule, random = _schedule(choices, linear.PERCEPTRON_SCHEDULE), np.random.default_rng(choices.seed)
        found = linear.fit_perceptron(training, validation, len(dataset.classes), schedule, random, progress)
    info = {
        "settings": {"ngrams": longest, **found.settings},
        "validation_error": found.error,
        "patterns": len(features.idf),
    }
    return Fitted({**features._asdict(), "weights": found.weights, "class_bias": found.class_bias}, info)


def fit(corpus: Corpus, method: str, choices: Choices) -> tuple[Survey, Fitted]:
    progress, is_linear = corpus.runner.progress, method in ("perceptron", "svm")
    survey, dataset = make_dataset(corpus, NGRAM_VOCABULARY if is_linear else SEQUENCE_VOCABULARY, choices.seed)
    for name, count in zip(corpus.classes, survey.reviews.tolist(), strict=True):
        if count < MIN_CLASS_FOR_VALIDATION:
            progress.warn(
                f"Only {count} review{'s' * (count > 1)} of class {name!r}: "
                "too few to trust, so it will seldom be predicted rightly."
            )
    if not dataset.has_own_validation:
        progress.note("There are too few reviews to hold any out, so the validation error is on training reviews.")
    threads = min(corpus.runner.budget.workers, usable_cores())
    fitted = (
        _fit_linear(dataset, method, choices, progress)
        if is_linear
        else _fit_sequence(dataset, method, choices, threads, progress)
    )
    fitted.info["settings"]["seed"] = choices.seed
    is_binary = corpus.classes == ["negative", "positive"]
    fitted.info.update(
        vocabulary=len(dataset.vocabulary),
        validation_reviews=len(dataset.validation.classes),
        star_classes=2 if is_binary else choices.classes,
    )
    return survey, fitted
