"""Trains any document model, and writes it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.ratings import labels_in
from bcmr.count.prepare import Corpus
from bcmr.count.survey import Survey
from bcmr.documents import linear, sequence, terms
from bcmr.documents.choices import Choices
from bcmr.documents.dataset import MIN_CLASS_FOR_VALIDATION, Dataset, make_dataset
from bcmr.documents.mixture import fit_mixture
from bcmr.documents.optimiser import Schedule, descend
from bcmr.documents.targets import Targets
from bcmr.index.publish import Draft
from bcmr.runtime.arrays import Array, Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.runtime.threads import usable_cores

_LTC_SCHEDULE = replace(sequence.SCHEDULE, rate=0.05)
_MIXED_SCHEDULE = replace(sequence.SCHEDULE, max_epochs=4, enough_steps=1200)  # later epochs add little to the mixture
_USUAL_SHARES = np.array([0.7, 1.3])  # of the windows and the n-grams
_LONGEST_NGRAM = 3
_RARE_LABELS_SHOWN = 5
SEQUENCE_VOCABULARY = 100_000
NGRAM_VOCABULARY = 1_000_000


class Fitted(NamedTuple):
    parts: dict[str, Array]
    info: dict[str, Any]

    def write(self, draft: Draft) -> dict[str, Any]:
        for name, values in self.parts.items():
            draft.append(name, values.astype(np.float32) if values.dtype.kind == "f" else values)
        if "word_hashes" in self.parts:
            draft.add_directory("word_directory", of="word_hashes")
        return self.info | {"digest": draft.digest(self.info["settings"], list(self.parts))}


class _Job(NamedTuple):
    dataset: Dataset
    targets: Targets
    choices: Choices
    pool: ThreadPoolExecutor
    threads: int
    progress: Progress

    def schedule(self, default: Schedule) -> Schedule:
        schedule = default.as_in_the_paper() if self.choices.paper_settings else default
        return replace(schedule, rate=self.choices.learning_rate or schedule.rate)


def _fit_windows(job: _Job, method: str, schedule: Schedule) -> tuple[Fitted, Floats]:
    """The model, and its logits for the validation split."""
    dataset, choices = job.dataset, job.choices
    settings = sequence.SequenceSettings()
    settings = settings.as_in_the_paper() if choices.paper_settings else settings
    settings = replace(settings, window=choices.ngrams or settings.window, schedule=job.schedule(schedule))
    random = np.random.default_rng(choices.seed)
    parameters = sequence.initial_parameters(method, len(dataset.vocabulary), len(job.targets.labels), settings, random)
    learner = sequence.SequenceLearner(parameters, job.targets, settings, job.pool, job.threads)
    validation = dataset.validation, dataset.validation.classes
    best = descend(learner, dataset.batches, dataset.size, validation, settings.schedule, random, job.progress)
    head = sequence.head_of(best.parameters)
    head = head._replace(classifier=head.classifier / best.temperature, class_bias=head.class_bias / best.temperature)
    info = {
        "settings": {
            "window": settings.window,
            "dimensions": settings.dimensions,
            "learning_rate": settings.schedule.rate,
            "epochs": round(best.epochs, 1),
        },
        "validation_error": best.error,
        "patterns": 0,
        **({"position_weights": sequence.position_weights(head)} if len(head.slopes) else {}),
    }
    parts = {"word_hashes": dataset.vocabulary, "table": sequence.full_table(best.parameters), **head._asdict()}
    return Fitted(parts, info), best.logits / best.temperature


def _fit_windows_and_terms(job: _Job) -> Fitted:
    """The two make different mistakes, so their logits are added."""
    dataset, targets, longest = job.dataset, job.targets, min(job.choices.ngrams or _LONGEST_NGRAM, _LONGEST_NGRAM)
    (parts, info), window_logits = _fit_windows(job, "sse-w", _MIXED_SCHEDULE)
    job.progress.stage("Weighing n-grams")
    bagged = terms.Bagged(dataset, longest, len(targets.labels), job.pool)
    features = len(bagged.features.idf)
    svm = terms.learn(bagged.training, features, targets, job.choices.seed, job.pool)
    bags, classes = bagged.validation
    by_model = np.array([window_logits, svm.logits(bags)])
    mixture = fit_mixture(by_model, _USUAL_SHARES, classes, targets, dataset.has_own_validation)
    if dataset.has_own_validation and bagged.is_in_memory:  # a larger corpus does not miss its validation split
        svm = terms.learn(bagged.training_and_validation, features, targets, job.choices.seed, job.pool)
    of_windows, of_terms = mixture.scales.tolist()
    parts |= {
        "classifier": of_windows * parts["classifier"],
        "class_bias": of_windows * parts["class_bias"] + of_terms * svm.bias + mixture.bias,
        "weights": of_terms * svm.by_feature,
        **bagged.features._asdict(),
    }
    info["settings"]["ngrams"] = longest
    info |= {
        "validation_error": targets.error(mixture.logits(by_model), classes),
        "patterns": features,
        "shares": dict(zip(("windows", "n-grams"), mixture.shares.round(2).tolist(), strict=True)),
    }
    return Fitted(parts, info)


def _fit_linear(job: _Job, method: str) -> Fitted:
    dataset, choices, longest = job.dataset, job.choices, job.choices.ngrams or _LONGEST_NGRAM
    job.progress.stage("Choosing n-grams")
    features, training, validation = linear.vectorise(dataset, longest, by_information=not job.targets.are_sets)
    if method == "svm":
        found = linear.fit_svm(training, validation, dataset.has_own_validation, choices.seed, job.progress)
    else:
        schedule, random = job.schedule(linear.PERCEPTRON_SCHEDULE), np.random.default_rng(choices.seed)
        found = linear.fit_perceptron(training, validation, job.targets, schedule, random, job.progress)
    info = {
        "settings": {"ngrams": longest, **found.settings},
        "validation_error": found.error,
        "patterns": len(features.idf),
    }
    return Fitted({**features._asdict(), "weights": found.weights, "class_bias": found.class_bias}, info)


def _targets_of(corpus: Corpus, method: str, choices: Choices) -> Targets:
    if not any(scale.is_sets for scale in corpus.tally.scales.values()):
        return Targets.of_classes(corpus.classes, are_ordered=choices.classes is not None)
    if method == "svm":
        raise BcmrError("These rows have several labels each, and --method svm gives only one. Use --method sse-w.")
    return Targets.of_sets(list(map(labels_in, corpus.classes)))


def _warn_of_rare(labels: list[str], reviews: Ints, progress: Progress) -> None:
    rare = sorted(
        (count, label)
        for count, label in zip(reviews.tolist(), labels, strict=True)
        if count < MIN_CLASS_FOR_VALIDATION
    )
    for count, label in rare[:_RARE_LABELS_SHOWN]:
        progress.warn(
            f"Only {count} review{'s' * (count > 1)} of class {label!r}: "
            "too few to trust, so it will seldom be predicted rightly."
        )
    if others := rare[_RARE_LABELS_SHOWN:]:
        progress.warn(
            f"Classes with under {MIN_CLASS_FOR_VALIDATION} reviews: {len(others)} more. See `bcmr info --json`."
        )


def fit(corpus: Corpus, method: str, choices: Choices) -> tuple[Survey, Fitted]:
    progress, is_linear = corpus.runner.progress, method in ("perceptron", "svm")
    targets = _targets_of(corpus, method, choices)
    most_words = NGRAM_VOCABULARY if is_linear else SEQUENCE_VOCABULARY
    survey, dataset = make_dataset(corpus, targets.membership, most_words, choices.seed)
    by_label = survey.reviews @ targets.membership
    _warn_of_rare(targets.labels, by_label, progress)
    if not dataset.has_own_validation:
        progress.note("There are too few reviews to hold any out, so the validation error is on training reviews.")
    threads = min(corpus.runner.budget.workers, usable_cores())
    with ThreadPoolExecutor(threads) as pool:
        job = _Job(dataset, targets, choices, pool, threads, progress)
        if is_linear:
            fitted = _fit_linear(job, method)
        elif method == "sse-w" and not (choices.paper_settings or choices.windows_only):
            fitted = _fit_windows_and_terms(job)
        else:
            fitted, _ = _fit_windows(job, method, _LTC_SCHEDULE if method == "ltc" else sequence.SCHEDULE)
    fitted.info["settings"]["seed"] = choices.seed
    is_binary = corpus.classes == ["negative", "positive"]
    fitted.info.update(
        vocabulary=len(dataset.vocabulary),
        validation_reviews=len(dataset.validation.classes),
        star_classes=2 if is_binary else choices.classes,
    )
    if targets.are_sets:
        fitted.info.update(
            classes={"labelled": int(survey.reviews.sum())},
            labels=dict(zip(targets.labels, by_label.tolist(), strict=True)),
            may_have_no_label=targets.may_be_none,
        )
    return survey, fitted
