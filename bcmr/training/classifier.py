"""bcmr as a scikit-learn classifier."""

import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import NEGATIVE, NEUTRAL, POSITIVE, decide_scale
from bcmr.count.prepare import Resources
from bcmr.documents.choices import Choices
from bcmr.loading.models import load
from bcmr.runtime.arrays import Array
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.training.train import Recipe, train


def _one_column(texts: Any) -> list[Any]:
    column = texts if isinstance(texts, list) else np.asarray(texts, object)
    if isinstance(column, np.ndarray) and column.shape[1:] not in ((), (1,)):
        raise ValueError(f"Expected one column of texts but got the shape {column.shape}.")
    return column if isinstance(column, list) else column.ravel().tolist()


def _sentiment_names(classes: Array) -> list[str]:
    """What the counting model calls each class. Of two unknown classes the second is positive."""
    try:
        scale = decide_scale("y", Counter(map(str, classes)), ReadOptions())
        names = [scale.classes.get(str(name), "") for name in classes]
    except BcmrError:
        names = []
    if sorted(names) in ([NEGATIVE, POSITIVE], [NEGATIVE, NEUTRAL, POSITIVE]):
        return names
    if len(classes) != 2:
        raise ValueError(
            f"Counting needs two classes but y has {len(classes)}. Pass y >= 4 for stars, or use method='sse-w'."
        )
    return [NEGATIVE, POSITIVE]


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts the classes that it was fitted on, from a sequence of texts. `model_` is the bcmr model.

    >>> cross_val_score(bcmr.Classifier(), texts, labels)
    """

    def __init__(self, method: str = "count", *, seed: int = 0, workers: int | None = None) -> None:
        self.method, self.seed, self.workers = method, seed, workers

    def fit(self, X: Any, y: Any) -> "Classifier":
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        is_counting = self.method == "count"
        self._names = (
            _sentiment_names(self.classes_)
            if is_counting
            else [f"class {code:03}" for code in range(len(self.classes_))]
        )
        pairs = zip(_one_column(X), map(self._names.__getitem__, codes), strict=True)
        self._folder = tempfile.TemporaryDirectory(prefix="bcmr-classifier-")
        recipe = Recipe(self.method, Choices(seed=self.seed))
        self.model_ = train(pairs, self._folder.name, recipe, ReadOptions(), Resources(self.workers), Progress())
        return self

    def predict(self, X: Any) -> Array:
        """With two classes, by the score's sign. A text with no words gets the first class."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self.classes_[(self.decision_function(X) > 0).astype(int)]  # type: ignore[no-any-return]
        codes = {name: code for code, name in enumerate(self._names)}
        return self.classes_[[codes.get(label, 0) for label in self.model_.predict(_one_column(X))]]

    @available_if(lambda self: len(getattr(self, "classes_", "..")) == 2)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.scores(_one_column(X)) * (-1 if self._names[0] == POSITIVE else 1)

    @available_if(lambda self: self.method not in ("count", "svm"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.probabilities(_one_column(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model's folder is temporary, so its files travel in the pickle."""
        state = {name: value for name, value in vars(self).items() if name not in ("model_", "_folder")}
        if hasattr(self, "model_"):
            files = (path for path in Path(self._folder.name).rglob("*") if path.is_file())
            state["files"] = {os.path.relpath(path, self._folder.name): path.read_bytes() for path in files}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in state.items() if name != "files"})
        if "files" in state:
            self._folder = tempfile.TemporaryDirectory(prefix="bcmr-classifier-")
            for name, data in state["files"].items():
                path = Path(self._folder.name, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            self.model_ = load(self._folder.name)
