"""scikit-learn's contract. Its own `check_estimator` skips estimators that read texts."""

import numpy as np
import pandas
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.preprocessing import MultiLabelBinarizer

import bcmr
from tests.test_label_sets import tickets

pytestmark = pytest.mark.filterwarnings("ignore:Only .* too few")
SIDES = ["negative", "negative", "neutral", "positive", "positive"]


@pytest.fixture
def texts(rows):
    return [
        row["text"] if row["stars"] != 3 else f"We arrived on Monday at {number}."
        for number, row in enumerate(rows[:300])
    ]


@pytest.fixture
def stars(rows):
    return np.array([row["stars"] for row in rows[:300]])


@pytest.mark.parametrize(
    ("method", "names"),
    [("count", SIDES), ("count", ["no", "no", "no", "good", "good"]), ("svm", "aabcc"), ("sse-w", [1, 2, 3, 4, 5])],
)
def test_answers_scores_and_probabilities_agree(method, names, texts, stars):
    y = np.array(list(names))[stars - 1]
    with pytest.warns(DataConversionWarning):
        fitted = bcmr.Classifier(method).fit(texts, y[:, None])
    asked = [*texts, "", "zzz"]
    answers, scores = fitted.predict(asked), fitted.decision_function(asked)
    is_binary = len(fitted.classes_) == 2
    assert scores.shape == ((len(asked),) if is_binary else (len(asked), len(set(names))))
    assert (fitted.classes_[(scores > 0) * 1 if is_binary else scores.argmax(axis=1)] == answers).all()
    assert fitted.score(texts, y) > (0.5 if len(set(names)) == 5 else 0.85)  # 1 and 2 stars read alike, as do 4 and 5
    assert hasattr(fitted, "predict_proba") == (method != "svm")
    if method != "svm":
        chances = fitted.predict_proba(asked)
        assert chances.sum(axis=1) == pytest.approx(1) and (fitted.classes_[chances.argmax(axis=1)] == answers).all()


def test_calibrating_and_stacking_three_classes(texts, stars):
    y = np.array(SIDES)[stars - 1]
    calibrated = CalibratedClassifierCV(bcmr.Classifier(), cv=2).fit(texts, y)
    stacked = StackingClassifier([(method, bcmr.Classifier(method)) for method in ("svm", "count")], cv=2).fit(texts, y)
    assert calibrated.score(texts, y) > 0.8 and stacked.score(texts, y) > 0.9


def test_a_column_for_each_of_several_labels():
    rows = tickets(300)
    texts, y = [row["text"] for row in rows], MultiLabelBinarizer().fit_transform(row["labels"] for row in rows)
    y = np.column_stack([np.zeros(len(y), int), y])  # a label that no row has
    fitted = bcmr.Classifier("sse-w").fit(texts, y)
    assert fitted.score(texts, y) > 0.95 and ((fitted.predict_proba(texts) > 0.5) == fitted.predict(texts)).all()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, np.nan], "NaN"),
        (["a", "b", np.nan], "NaN"),
        (["a", "b", None], "NaN"),
        (pandas.Series(["a", "b", None], dtype="string"), "NaN"),
        ([0, 1, np.inf], "infinity"),
        ([0.1, 0.7, 0.3], "continuous"),
        ([0, 1], "inconsistent numbers"),
        ([1, 1, 1], "one class"),
        ([[1, 2], [3, 4], [5, 6]], "1d array"),
        (None, "requires y"),
    ],
)
def test_what_is_no_class_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        bcmr.Classifier("svm").fit(["One.", "Two.", "Three."], y)


@pytest.mark.parametrize("name", ["predict", "predict_proba", "decision_function"])
def test_before_fitting(name):
    with pytest.raises(NotFittedError):
        getattr(bcmr.Classifier(), name)(["One."])
