"""A linear model of a review's TF-IDF n-grams, for SSE-W to be mixed with.

It is an SVM that penalises an n-gram less the larger its counted log odds ratio is, after Wang and
Manning's NBSVM. It answers each of the targets' questions separately.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from bcmr.documents.dataset import Dataset
from bcmr.documents.encoded import Documents
from bcmr.documents.ngrams import MAX_FEATURES, Bags, Features, bags_of, choose_features, weighed_sums
from bcmr.documents.targets import Targets
from bcmr.runtime.arrays import Bools, Float32s, Floats, Ints, unsigned
from bcmr.runtime.jit import kernel

_COST = 0.5  # the SVM's C, for rows whose squared length averages 1
_PASSES = 6
_SMOOTHING = 1.0  # reviews at the base rate, added to each n-gram's
_MAX_WEIGHTS = 20_000_000  # n-grams times labels
# Memory stays bounded: n-grams are chosen from the first buckets, and the bags of later ones are made at each pass.
_CHOOSING_BUCKETS = 4
_KEPT_BUCKETS = 8


class Block(NamedTuple):
    bags: Bags
    classes: Ints


class Weights(NamedTuple):
    by_feature: Float32s  # and label
    bias: Floats

    def logits(self, bags: Bags) -> Floats:
        return weighed_sums(bags, self.by_feature) + self.bias


class _Svm(NamedTuple):
    weights: Float32s
    bias: Floats  # one number
    freedoms: Float32s  # by feature: the inverse of its penalty


@kernel
def _count(bags: Bags, rows: Ints, counts: Floats, squares: Floats) -> None:
    for row in rows:
        for entry in range(unsigned(bags.offsets[row]), unsigned(bags.offsets[row + 1])):
            counts[unsigned(bags.features[entry])] += 1
            if len(squares):
                squares[unsigned(bags.features[entry])] += bags.values[entry] ** 2


@kernel
def _improve(svm: _Svm, bags: Bags, is_yes: Bools, order: Ints, duals: Floats) -> None:
    """One pass of dual coordinate descent on the squared hinge loss (Hsieh et al. 2008)."""
    slack = 1 / (2 * _COST)
    for row in order:
        first, last = unsigned(bags.offsets[row]), unsigned(bags.offsets[row + 1])
        sign, margin = 1.0 if is_yes[row] else -1.0, svm.bias[0]
        for entry in range(first, last):
            margin += svm.weights[unsigned(bags.features[entry])] * bags.values[entry]
        gradient = sign * margin - 1 + slack * duals[row]
        if gradient >= 0 and duals[row] == 0:
            continue
        curvature = 1 + slack
        for entry in range(first, last):
            curvature += svm.freedoms[unsigned(bags.features[entry])] * bags.values[entry] ** 2
        step = max(-gradient / curvature, -duals[row])
        duals[row] += step
        svm.bias[0] += sign * step
        for entry in range(first, last):
            feature = unsigned(bags.features[entry])
            svm.weights[feature] += sign * step * svm.freedoms[feature] * bags.values[entry]


def _log_odds_ratios(yes: Floats, every: Floats) -> Floats:
    base_rate = (yes.sum() + 1) / (every.sum() + 2)
    return np.log((yes / base_rate + _SMOOTHING) / ((every - yes) / (1 - base_rate) + _SMOOTHING))  # type: ignore[no-any-return]


def learn(blocks: Callable[[], Iterable[Block]], features: int, targets: Targets, seed: int, pool: Executor) -> Weights:
    """Threads share the questions, so their number changes nothing."""
    answers, effects = targets.questions()
    yes, every, squares = np.zeros((len(answers), features)), np.zeros(features), np.zeros(features)
    duals = []
    for bags, classes in blocks():
        _count(bags, np.arange(len(classes)), every, squares)
        for counts, answer in zip(yes, answers, strict=True):
            _count(bags, np.flatnonzero(answer[classes]), counts, squares[:0])
        duals.append(np.zeros((len(answers), len(classes))))
    rows = sum(block.shape[1] for block in duals)
    svms = []
    for counts in yes:
        strengths = np.abs(_log_odds_ratios(counts, every))
        mean_square = (strengths * squares).sum() / rows
        freedoms = (strengths / (mean_square or 1)).astype(np.float32)
        svms.append(_Svm(np.zeros_like(freedoms), np.zeros(1), freedoms))
    random = np.random.default_rng(seed)
    for _ in range(_PASSES):
        for (bags, classes), block_duals in zip(blocks(), duals, strict=True):
            order = random.permutation(len(classes))
            tasks = [
                pool.submit(_improve, svm, bags, answer[classes], order, own_duals)
                for svm, answer, own_duals in zip(svms, answers, block_duals, strict=True)
            ]
            for task in tasks:
                task.result()
    by_question, biases = np.array([svm.weights for svm in svms]), np.concatenate([svm.bias for svm in svms])
    return Weights(by_question.T @ effects.astype(np.float32), biases @ effects)


class Bagged:
    """A dataset as bags of its commonest n-grams."""

    def __init__(self, dataset: Dataset, longest: int, labels: int, pool: Executor) -> None:
        self._dataset, self._longest, self._hashes = dataset, longest, np.append(0, dataset.vocabulary)
        sample = dataset.joined(0, _CHOOSING_BUCKETS)
        most = min(MAX_FEATURES, _MAX_WEIGHTS // labels)
        self.features: Features = choose_features(sample, self._hashes, longest, most, by_information=False)
        self.validation = self._block(dataset.validation)
        self.is_in_memory = len(dataset.buckets) <= _KEPT_BUCKETS
        self._kept = list(pool.map(self._bucket, range(len(dataset.buckets))[:_KEPT_BUCKETS]))

    def _block(self, documents: Documents) -> Block:
        bags = bags_of(self._hashes[documents.words], documents.offsets, self._longest, self.features)
        return Block(bags, documents.classes)

    def _bucket(self, number: int) -> Block:
        return self._block(self._dataset.joined(number, number + 1))

    def training(self) -> Iterator[Block]:
        yield from self._kept
        yield from map(self._bucket, range(_KEPT_BUCKETS, len(self._dataset.buckets)))

    def training_and_validation(self) -> Iterator[Block]:
        yield self.validation
        yield from self.training()
