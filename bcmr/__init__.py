"""Sentiment from counted word patterns, with the counts to show for it.

>>> bcmr.load().predict(["A lovely stay.", "The room was dirty."])
['positive', 'negative']
>>> model = bcmr.train("reviews.csv", "model")
"""

import sys
import warnings
from typing import TYPE_CHECKING, Any

from bcmr.runtime.errors import BcmrError
from bcmr.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from bcmr.model.base import Model
    from bcmr.runtime.storage import Location
    from bcmr.training.classifier import Classifier as Classifier

__all__ = ["BcmrError", "load", "train"]


def train(
    corpus: Any,
    model_path: "Location" = "model",
    *,
    method: str = "count",
    classes: int | None = None,
    seed: int = 0,
    ngrams: int | None = None,
    learning_rate: float | None = None,
    paper_settings: bool = False,
    from_scratch: bool = False,
    text_column: Any = None,
    rating_column: str | int | None = None,
    positive: Any = None,
    negative: Any = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    label_separator: str | None = None,
    language: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    shards: "Location | None" = None,
    processes: bool | None = None,
) -> "Model":
    """Train a model, save it in the folder `model_path`, and return it.

    `corpus` is a path, glob or URL, a list of them, a pandas, Polars or Dask data frame, an Arrow
    table, or an iterable of (text, rating). The keywords are the flags of `bcmr train`;
    `scheduler` may also be a distributed Client.
    """
    from bcmr.corpus.options import ReadOptions
    from bcmr.count.prepare import Resources
    from bcmr.documents.choices import Choices
    from bcmr.runtime.progress import Progress
    from bcmr.training import train as training

    recipe = training.Recipe(
        method, Choices(classes, ngrams, learning_rate, paper_settings, seed), from_scratch=from_scratch
    )
    options = ReadOptions.of(text_column, rating_column, positive, negative, encoding, sheet, label_separator, language)
    return training.train(
        corpus, model_path, recipe, options, Resources(workers, memory, scheduler, shards, processes), Progress()
    )


def load(path: "Location | None" = None) -> "Model":
    """Open a model's folder, exported file or URL. By default: $BCMR_MODEL, else ./model, else the built-in model."""
    from bcmr.loading.built_in import find_model
    from bcmr.model import base

    model = find_model(path, lambda note: print(f"bcmr: {note}", file=sys.stderr))
    if model.is_demo:
        warnings.warn(base.DEMO_NOTE, stacklevel=2)
    return model


def __getattr__(name: str) -> Any:
    """`bcmr.Classifier` needs scikit-learn, so it is imported only when asked for."""
    if name != "Classifier":
        raise AttributeError(f"module 'bcmr' has no attribute {name!r}")
    from bcmr.training.classifier import Classifier

    return Classifier
