"""Trains a model of any method and publishes it."""

import importlib.util
from dataclasses import dataclass, field
from typing import Any

from bcmr.corpus.options import ReadOptions
from bcmr.count.pipeline import count
from bcmr.count.prepare import Corpus, Resources, prepare
from bcmr.documents.choices import Choices
from bcmr.index.publish import check_writable, publishing
from bcmr.loading.models import CALIBRATION, COUNTING, METHODS, load
from bcmr.model.base import Model
from bcmr.patterns.method import Method
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.runtime.version import __version__
from bcmr.training.build import build, weigh

# Measured by tools/small_class.py; see docs/accuracy.md.
TRUSTED_CLASS_SIZE = 1000


@dataclass(frozen=True)
class Recipe:
    method: str = COUNTING
    choices: Choices = field(default_factory=Choices)
    demo: bool = False
    rules: Method = field(default_factory=Method)

    def check(self) -> None:
        if self.method not in METHODS:
            raise BcmrError(f"Unknown method {self.method!r}. Choose from {', '.join(METHODS)}.")
        if self.method == COUNTING and self.choices != Choices(
            2 if self.choices.classes else None, seed=self.choices.seed
        ):
            raise BcmrError(
                "--classes, --ngrams, --learning-rate and --paper-settings are for document models. Add --method sse-w."
            )
        if self.method == "svm" and not importlib.util.find_spec("sklearn"):
            raise BcmrError("--method svm needs scikit-learn. Install bcmr's sklearn extra: pip install '.[sklearn]'")


def train(
    corpus: Any,
    location: storage.Location,
    recipe: Recipe,
    options: ReadOptions,
    resources: Resources,
    progress: Progress,
) -> Model:
    recipe.check()
    check_writable(location)
    classes = 2 if recipe.method == COUNTING else recipe.choices.classes
    with prepare(corpus, recipe.rules, options, classes, resources, progress) as prepared:
        (_train_counts if recipe.method == COUNTING else _train_documents)(prepared, location, recipe, progress)
    model = load(location)
    if CALIBRATION in storage.names_in(model.generation.folder) and not model.info().get("calibrated"):
        progress.warn(
            "The calibration was fitted to the previous model and no longer applies. Run `bcmr calibrate` again."
        )
    return model


def _heading(recipe: Recipe) -> dict[str, Any]:
    return {"method": recipe.method, "demo": recipe.demo, "bcmr_version": __version__}


def _train_counts(corpus: Corpus, location: storage.Location, recipe: Recipe, progress: Progress) -> None:
    counts = count(corpus)
    phrases = weigh(counts)
    progress.stage("Writing the index")
    with publishing(location) as draft:
        info = _heading(recipe) | corpus.account(counts.survey) | build(draft, counts, phrases)
        draft.manifest["info"] = info
    smaller, name = min(zip(counts.survey.reviews.tolist(), corpus.classes, strict=True))
    if smaller < TRUSTED_CLASS_SIZE:
        progress.warn(
            f"Only {smaller:,} {name} review{'s' * (smaller > 1)}: too few to trust the labels. "
            f"It takes about {TRUSTED_CLASS_SIZE:,} of each class, and more keep helping."
        )
    if info["dropped_words"]:
        progress.warn(f"The vocabulary is full, so its {info['dropped_words']:,} rarest words are in no phrase.")


def _train_documents(corpus: Corpus, location: storage.Location, recipe: Recipe, progress: Progress) -> None:
    from bcmr.documents.fit import fit

    survey, fitted = fit(corpus, recipe.method, recipe.choices)
    with publishing(location) as draft:
        draft.manifest["method"] = corpus.method.stored()
        draft.manifest["info"] = _heading(recipe) | corpus.account(survey) | fitted.write(draft)
