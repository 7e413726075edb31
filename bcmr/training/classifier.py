"""bcmr as a scikit-learn classifier."""

import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import NEGATIVE, NEUTRAL, POSITIVE, decide_scale
from bcmr.count.prepare import Resources
from bcmr.documents.choices import Choices
from bcmr.documents.models import DocumentModel
from bcmr.documents.targets import chosen_labels
from bcmr.loading.models import COUNTING, load
from bcmr.runtime.arrays import Array, Floats
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.training.train import Recipe, train

_STARS = [1, 2, 3, 4, 5]
_LEAST_CHANCE = np.finfo(float).tiny


def _one_column(texts: Any) -> list[Any]:
    column = texts if isinstance(texts, list) else np.asarray(texts, object)
    if isinstance(column, np.ndarray) and column.shape[1:] not in ((), (1,)):
        raise ValueError(f"Expected one column of texts but got the shape {column.shape}.")
    return column if isinstance(column, list) else column.ravel().tolist()


def _sentiment_names(classes: Array) -> list[str]:
    """What the counting model calls each class. Of two unknown classes the second is positive."""
    if classes.tolist() == [0, 1, 2]:  # as scikit-learn's ensembles encode the three names
        return [NEGATIVE, NEUTRAL, POSITIVE]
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


def _has_missing(labels: Array) -> bool:
    """scikit-learn itself lets None through, and reads a NaN among strings as "nan"."""
    return any(not isinstance(label, str) and str(label) in ("None", "nan", "<NA>") for label in labels.flat)


def _checked_targets(estimator: Any, y: Any) -> Array:
    """One class for each row; or for rows with several labels, a column of 0s and 1s for each."""
    if y is not None and not issparse(y) and _has_missing(np.asarray(y, object)):
        raise ValueError("Input y contains NaN or another missing value. Leave those rows out.")
    y = validate_data(estimator, y=y, multi_output=True)
    y = y.toarray() if issparse(y) else y
    check_classification_targets(y)
    is_several = y.ndim == 2 and y.shape[1] > 1 and np.isin(y, (0, 1)).all()
    return y if is_several else column_or_1d(y, warn=True)  # type: ignore[no-any-return]


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts the classes that it was fitted on, from a sequence of texts. `model_` is the bcmr model.

    >>> cross_val_score(bcmr.Classifier(), texts, labels)
    """

    def __init__(
        self, method: str = COUNTING, *, seed: int = 0, workers: int | None = None, language: str | None = None
    ) -> None:
        self.method, self.seed, self.workers, self.language = method, seed, workers, language

    def fit(self, X: Any, y: Any) -> "Classifier":
        texts, y = _one_column(X), _checked_targets(self, y)
        check_consistent_length(texts, y)
        self._are_sets = y.ndim == 2
        self.classes_: Array = np.arange(y.shape[1]) if self._are_sets else np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, and a classifier needs two or more.")
        is_counting = self.method == COUNTING
        if is_counting and self._are_sets:
            raise ValueError("Counting gives a text one class, but y has several columns. Use method='sse-w'.")
        are_stars = not is_counting and self.classes_.tolist() == _STARS
        if is_counting:
            self._names = _sentiment_names(self.classes_)
        else:
            self._names = [str(code + 1) if are_stars else f"class {code:03}" for code in range(len(self.classes_))]
        names = np.array(self._names)
        labels = (
            [names[row == 1].tolist() for row in y] if self._are_sets else names[self.classes_.searchsorted(y)].tolist()
        )
        self._folder = tempfile.TemporaryDirectory(prefix="bcmr-classifier-")
        recipe = Recipe(self.method, Choices(len(_STARS) if are_stars else None, seed=self.seed))
        pairs, options = zip(texts, labels, strict=True), ReadOptions(language=self.language)
        self.model_ = train(pairs, self._folder.name, recipe, options, Resources(self.workers), Progress())
        return self

    def _logits(self, X: Any) -> Floats:
        """By text and class. A class that had no text to learn from has no chance."""
        check_is_fitted(self)
        model, texts = self.model_, _one_column(X)
        if isinstance(model, DocumentModel):
            logits = model.logits(texts)
        else:
            logits = np.log(np.maximum(model.probabilities(texts), _LEAST_CHANCE))
        by_name, unlearned = dict(zip(model.classes, logits.T, strict=True)), np.full(len(texts), np.log(_LEAST_CHANCE))
        return np.column_stack([by_name.get(name, unlearned) for name in self._names])

    def decision_function(self, X: Any) -> Floats:
        """With two classes, a score that is above 0 for the second. Otherwise a column for each class."""
        check_is_fitted(self)
        if self._are_sets or len(self.classes_) > 2:
            return self._logits(X)
        if self.method == COUNTING:
            return self.model_.scores(_one_column(X)) * (-1 if self._names[0] == POSITIVE else 1)
        first, second = self._logits(X).T
        return second - first  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        if self._are_sets:
            return chosen_labels(scores, self.model_.info()["may_have_no_label"]).astype(int)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]  # type: ignore[no-any-return]

    @available_if(lambda self: self.method != "svm")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        logits = self._logits(X)
        return expit(logits) if self._are_sets else softmax(logits, axis=1)  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = self.method not in (COUNTING, "svm")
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
