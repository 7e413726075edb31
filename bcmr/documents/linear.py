"""The baselines on bags of n-grams. Both end as one weight for each feature and class."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bcmr.documents.dataset import Dataset
from bcmr.documents.encoded import Documents
from bcmr.documents.ngrams import MAX_FEATURES, Features, bags_of, choose_features
from bcmr.documents.optimiser import Optimiser, Parameters, Schedule, descend
from bcmr.documents.targets import Targets
from bcmr.runtime.arrays import Array, Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

PERCEPTRON_DIMENSIONS = 50
PERCEPTRON_SCHEDULE = Schedule(rate=0.01)
_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0)


class LabelledMatrix(NamedTuple):
    matrix: Any  # SciPy's CSR
    classes: Ints


class Linear(NamedTuple):
    weights: Array  # by feature and class
    class_bias: Array
    error: float
    settings: dict[str, Any]


def vectorise(dataset: Dataset, longest: int, by_information: bool) -> tuple[Features, LabelledMatrix, LabelledMatrix]:
    """The features, then the training and the validation rows."""
    from scipy.sparse import csr_matrix

    hashes, training = np.append(0, dataset.vocabulary), dataset.joined()
    features = choose_features(training, hashes, longest, MAX_FEATURES, by_information)
    if not len(features.idf):
        raise BcmrError("No word occurs in several reviews, so there is nothing to learn. Check --text-column.")

    def rows(documents: Documents) -> LabelledMatrix:
        bags = bags_of(hashes[documents.words], documents.offsets, longest, features)
        matrix = csr_matrix((bags.values, bags.features, bags.offsets), (len(documents.classes), len(features.idf)))
        return LabelledMatrix(matrix, documents.classes)

    return features, rows(training), rows(dataset.validation)


def fit_svm(training: LabelledMatrix, validation: LabelledMatrix, refit: bool, seed: int, progress: Progress) -> Linear:
    """C is chosen on the validation split, which then joins the training data."""
    from scipy.sparse import vstack
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    # One fit at a time: liblinear's random state is global, so threads would not repeat.
    def fitted(cost: float, rows: LabelledMatrix) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm = LinearSVC(C=cost, dual=True, random_state=seed).fit(rows.matrix, rows.classes)
        progress.advance()
        return svm

    progress.stage("Choosing C", len(_COSTS) + 1)
    errors: dict[float, float] = {}
    for cost in _COSTS:
        errors[cost] = 1 - fitted(cost, training).score(*validation)
        if cost >= 1 and errors[cost] > min(errors.values()):  # past the best, and larger values are the slow ones
            break
    cost = min(errors, key=lambda cost: (errors[cost], abs(np.log(cost))))
    everything = LabelledMatrix(
        vstack([training.matrix, validation.matrix]), np.append(training.classes, validation.classes)
    )
    svm = fitted(cost, everything if refit else training)
    weights, bias = svm.coef_.T, svm.intercept_
    if len(bias) == 1:
        weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
    return Linear(weights, bias, float(errors[cost]), {"C": cost})


class Perceptron:
    """Projects the bag to a few dimensions and classifies that by logistic regression."""

    def __init__(self, features: int, targets: Targets, schedule: Schedule, random: np.random.Generator) -> None:
        self.targets, classes = targets, len(targets.labels)
        self.parameters: Parameters = {
            "table": np.zeros((features, PERCEPTRON_DIMENSIONS), np.float32),
            "classifier": 0.3 * random.standard_normal((PERCEPTRON_DIMENSIONS, classes), np.float32),
            "class_bias": np.zeros(classes, np.float32),
        }
        self._optimiser = Optimiser(self.parameters, schedule)

    def learn(self, rows: LabelledMatrix, _: np.random.Generator) -> None:
        from scipy.sparse import csr_matrix

        table, classifier, class_bias = self.parameters.values()
        projected = rows.matrix @ table
        errors = self.targets.residuals(projected @ classifier + class_bias, rows.classes).astype(np.float32)
        ids, columns = np.unique(rows.matrix.indices, return_inverse=True)
        used = csr_matrix((rows.matrix.data, columns, rows.matrix.indptr), (len(errors), len(ids)))
        self._optimiser.step_rows(ids.astype(np.int64), used.T @ (errors @ classifier.T))
        self._optimiser.step({"classifier": projected.T @ errors, "class_bias": errors.sum(axis=0)})

    def logits(self, parameters: Parameters, rows: LabelledMatrix) -> Floats:
        return (rows.matrix @ parameters["table"] @ parameters["classifier"] + parameters["class_bias"]).astype(float)  # type: ignore[no-any-return]


def fit_perceptron(
    training: LabelledMatrix,
    validation: LabelledMatrix,
    targets: Targets,
    schedule: Schedule,
    random: np.random.Generator,
    progress: Progress,
) -> Linear:
    def batches(size: int, random: np.random.Generator) -> Iterator[LabelledMatrix]:
        order = random.permutation(len(training.classes))
        for start in range(0, len(order), size):
            yield LabelledMatrix(*(values[order[start : start + size]] for values in training))

    learner = Perceptron(training.matrix.shape[1], targets, schedule, random)
    best = descend(
        learner, batches, len(training.classes), (validation, validation.classes), schedule, random, progress
    )
    table, classifier, class_bias = best.parameters.values()
    settings = {"dimensions": PERCEPTRON_DIMENSIONS, "learning_rate": schedule.rate, "epochs": round(best.epochs, 1)}
    return Linear(table @ classifier / best.temperature, class_bias / best.temperature, best.error, settings)
