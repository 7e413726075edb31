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
from bcmr.model.counting import CountingModel
from bcmr.patterns.method import Method
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.runtime.version import __version__
from bcmr.training.build import build
from bcmr.training.corrections import write_corrections
from bcmr.training.teach import corrections_in, warn_of_unlearned
from bcmr.training.weigh import weigh

TRUSTED_CLASS_SIZE = 1000  # counts alone get about 90% of polar sentences right from here


@dataclass(frozen=True)
class Recipe:
    method: str = COUNTING
    choices: Choices = field(default_factory=Choices)
    demo: bool = False
    from_scratch: bool = False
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
    if recipe.method != COUNTING and corrections_in(location):
        raise BcmrError(
            f"{location} holds corrections, which only a counting model can keep. Choose another place with -o."
        )
    classes = 2 if recipe.method == COUNTING else recipe.choices.classes
    with prepare(corpus, recipe.rules, options, classes, resources, progress) as prepared:
        (_train_counts if recipe.method == COUNTING else _train_documents)(prepared, location, recipe, progress)
    model = load(location)
    if CALIBRATION in storage.names_in(model.generation.folder) and not model.info().get("calibrated"):
        progress.warn(
            "The calibration was fitted to the previous model and no longer applies. Run `bcmr calibrate` again."
        )
    warn_of_unlearned(model, progress)
    return model


def _heading(recipe: Recipe) -> dict[str, Any]:
    return {"method": recipe.method, "demo": recipe.demo, "bcmr_version": __version__}


def _train_counts(corpus: Corpus, location: storage.Location, recipe: Recipe, progress: Progress) -> None:
    counts = count(corpus)
    weighed = weigh(counts)
    with publishing(location) as draft:
        info = build(draft, counts, weighed, from_scratch=recipe.from_scratch)
        draft.manifest["info"] = _heading(recipe) | corpus.account(counts.survey) | info
        if corrections := corrections_in(location):
            write_corrections(draft, CountingModel(draft.open()), corrections)
            progress.note(f"Keeping the model's {len(corrections):,} correction(s).")
    if not (info["built_in"] or recipe.from_scratch) and corpus.method.language.code == "en":
        progress.note(
            "These labels do not follow sentiment, so the built-in model is left out: the counts stand alone."
        )
    smaller, name = min(zip(counts.survey.reviews.tolist(), corpus.classes, strict=True))
    if smaller < TRUSTED_CLASS_SIZE and not info["built_in"]:
        progress.warn(
            f"Only {smaller:,} {name} review{'s' * (smaller > 1)}: too few to trust counts alone. "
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
