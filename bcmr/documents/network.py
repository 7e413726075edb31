"""The kernels of SSE, SSE-W and LTC: windows of word vectors, pooled and classified.

A word's row in the table holds its vector for each place in a window, last place first. Adding
the row to a document's flat buffer, at the word's own offset, so adds it to all of its windows.
Windows run over both ends of a document, so even a single word has some.
"""

import math
from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Array, Floats, Int32s, Ints, wide
from bcmr.runtime.jit import float_helper, kernel
from bcmr.runtime.machine import prefetch

_FULL_PUSH_LENGTH = 5.0
_narrow = np.float32
_ZERO, _ONE, _TANH_LIMIT = _narrow(0), _narrow(1), _narrow(4.97)
# Lambert's continued fraction for tanh. Unlike the library's, it vectorises.
_A, _B, _C, _D, _E, _F = map(_narrow, (135135, 17325, 378, 62370, 3150, 28))


class Head(NamedTuple):
    """Every parameter but the table."""

    bias: Array  # of a window
    classifier: Array  # by class and dimension
    class_bias: Array
    slopes: Array  # of the position weights; none, for equal weights
    shifts: Array


class Pass(NamedTuple):
    """Buffers for a batch. Document d's windows begin at offsets[d] + d * (window - 1)."""

    sums: Array  # by window and dimension; after a backward pass, the loss's gradient
    activations: Array
    weights: Floats  # by window
    pooled: Array  # by document and dimension
    logits: Floats  # by document and class


def new_pass(windows: int, documents: int, head: Head) -> Pass:
    size, kind = len(head.bias), head.bias.dtype
    return Pass(
        np.empty(windows * size, kind),
        np.empty(windows * size, kind),
        np.empty(windows),
        np.empty((documents, size), kind),
        np.empty((documents, len(head.class_bias))),
    )


@float_helper
def _add_scaled(target: Array, source: Array, scale: float) -> None:
    for position in range(len(target)):
        target[position] += scale * source[position]


@float_helper
def _dot(first: Array, second: Array) -> float:
    total = _ZERO
    for position in range(len(first)):
        total += first[position] * second[position]
    return total  # type: ignore[return-value]


@float_helper
def _fill(target: Array, value: float) -> None:
    for position in range(len(target)):
        target[position] = value


@float_helper
def _sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(-min(max(value, -60.0), 60.0)))


@float_helper
def _sum_windows(table: Array, words: Int32s, head: Head, gain: float, sums: Array, weights: Floats) -> None:
    size, windows = len(head.bias), len(weights)
    width = len(sums) - (len(words) - 1) * size
    for window in range(windows):
        for dimension in range(size):
            sums[window * size + dimension] = head.bias[dimension]
    for position in range(len(words)):
        if position + 2 < len(words):
            for line in range(0, width, 16):
                prefetch(table, wide(words[position + 2]) * width + line)
        if words[position]:
            row = wide(words[position]) * width
            _add_scaled(sums[position * size : position * size + width], table[row : row + width], gain)
    total = 0.0
    for window in range(windows):
        weight = 0.0 if len(head.slopes) else 1.0
        for curve in range(len(head.slopes)):
            weight += _sigmoid(head.slopes[curve] * (window + 1) / windows + head.shifts[curve])
        weights[window] = weight
        total += weight
    for window in range(windows):
        weights[window] /= total


@float_helper
def _classify(head: Head, sums: Array, activations: Array, weights: Floats, pooled: Array, logits: Floats) -> None:
    size = len(pooled)
    for position in range(len(sums)):
        value = min(max(sums[position], -_TANH_LIMIT), _TANH_LIMIT)
        square = value * value
        activations[position] = (
            value * (_A + square * (_B + square * (_C + square))) / (_A + square * (_D + square * (_E + square * _F)))
        )
    _fill(pooled, _ZERO)  # type: ignore[arg-type]
    for window in range(len(weights)):
        _add_scaled(pooled, activations[window * size : (window + 1) * size], pooled.dtype.type(weights[window]))
    for name in range(len(logits)):
        logits[name] = head.class_bias[name] + _dot(head.classifier[name * size : (name + 1) * size], pooled)


@kernel
def _forward(table: Array, words: Int32s, offsets: Ints, window: int, head: Head, out: Pass) -> None:
    """Each document overwrites the windows of the one before, which keeps them in the cache."""
    size = len(head.bias)
    for document in range(len(offsets) - 1):
        windows = offsets[document + 1] - offsets[document] + window - 1
        sums, weights = out.sums[: windows * size], out.weights[:windows]
        _sum_windows(table, words[offsets[document] : offsets[document + 1]], head, _ONE, sums, weights)  # type: ignore[arg-type]
        _classify(head, sums, out.activations[: windows * size], weights, out.pooled[document], out.logits[document])


def classify(table: Array, head: Head, window: int, words: Int32s, offsets: Ints) -> Pass:
    out = new_pass(int(np.diff(offsets).max(initial=0)) + window, len(offsets) - 1, head)
    _forward(table, words, offsets, window, head, out)
    return out


def chances_of(logits: Floats, are_sets: bool) -> Floats:
    """A softmax; or where a text may have several labels, a sigmoid for each."""
    if are_sets:
        return np.exp(-np.logaddexp(0, -logits))
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


class Batch(NamedTuple):
    words: Int32s  # rows of the table
    offsets: Ints
    targets: Floats  # by document and label
    are_sets: bool
    window: int
    gain: float  # makes up for dropped words
    attack: float  # how far each window is pushed the worst way before learning from it


class Gradients(NamedTuple):
    """By document, to be summed in order."""

    logits: Floats
    pooled: Array
    bias: Array
    slopes: Floats
    shifts: Floats


@float_helper
def _pull_back(
    head: Head, logits: Floats, targets: Floats, are_sets: bool, logit_gradient: Floats, pooled_gradient: Array
) -> None:
    """From the cross-entropy to the pooled vector."""
    size, top, total = len(pooled_gradient), logits[0], 0.0
    for name in range(len(logits)):
        top = max(top, logits[name])
    for name in range(len(logits)):
        total += math.exp(logits[name] - top)
    _fill(pooled_gradient, _ZERO)  # type: ignore[arg-type]
    for name in range(len(logits)):
        chance = _sigmoid(logits[name]) if are_sets else math.exp(logits[name] - top) / total
        logit_gradient[name] = chance - targets[name]
        _add_scaled(
            pooled_gradient,
            head.classifier[name * size : (name + 1) * size],
            pooled_gradient.dtype.type(logit_gradient[name]),
        )


@float_helper
def _through_tanh(activations: Array, weights: Floats, pooled_gradient: Array, out: Array) -> None:
    size = len(pooled_gradient)
    for window in range(len(weights)):
        weight = out.dtype.type(weights[window])
        source, target = activations[window * size : (window + 1) * size], out[window * size : (window + 1) * size]
        for dimension in range(size):
            target[dimension] = weight * pooled_gradient[dimension] * (_ONE - source[dimension] * source[dimension])


@float_helper
def _position_gradients(
    head: Head, activations: Array, pooled: Array, pooled_gradient: Array, slopes: Floats, shifts: Floats
) -> None:
    size = len(pooled)
    windows, average, total = len(activations) // size, _dot(pooled, pooled_gradient), 0.0
    for curve in range(len(slopes)):
        slopes[curve] = shifts[curve] = 0
    for window in range(windows if len(slopes) else 0):
        pull = _dot(activations[window * size : (window + 1) * size], pooled_gradient) - average
        place = (window + 1) / windows
        for curve in range(len(slopes)):
            value = _sigmoid(head.slopes[curve] * place + head.shifts[curve])
            total += value
            shifts[curve] += pull * value * (1 - value)
            slopes[curve] += pull * value * (1 - value) * place
    for curve in range(len(slopes)):
        slopes[curve] /= max(total, 1e-30)  # a review of no words may have no windows
        shifts[curve] /= max(total, 1e-30)


@float_helper
def _spread(sums: Array, bias: Array) -> float:
    """The squared length of all that a document's words add to its windows."""
    total = _ZERO
    for start in range(0, len(sums), len(bias)):
        window = sums[start : start + len(bias)]
        for dimension in range(len(bias)):
            total += (window[dimension] - bias[dimension]) * (window[dimension] - bias[dimension])
    return total  # type: ignore[return-value]


@kernel
def backward(table: Array, batch: Batch, first: int, last: int, head: Head, out: Pass, gradients: Gradients) -> None:
    """Forward and back through some documents of a batch."""
    size = len(head.bias)
    # The same stretch of scratch space for every document, so that it stays in the cache.
    scratch = batch.offsets[first] + first * (batch.window - 1)
    for document in range(first, last):
        start = batch.offsets[document] + document * (batch.window - 1)
        windows = batch.offsets[document + 1] - batch.offsets[document] + batch.window - 1
        sums, activations = (
            out.sums[start * size : (start + windows) * size],
            out.activations[scratch * size : (scratch + windows) * size],
        )
        weights, pooled, pooled_gradient = (
            out.weights[scratch : scratch + windows],
            out.pooled[document],
            gradients.pooled[document],
        )
        _sum_windows(
            table,
            batch.words[batch.offsets[document] : batch.offsets[document + 1]],
            head,
            sums.dtype.type(batch.gain),
            sums,
            weights,
        )
        logits = out.logits[document]
        for attempt in range(2 if batch.attack else 1):
            if attempt:
                _through_tanh(activations, weights, pooled_gradient, activations)
                # Less while the words say little, or it would drown them before anything is learned.
                push = batch.attack**2 * min(windows, _spread(sums, head.bias) / _FULL_PUSH_LENGTH**2)
                _add_scaled(
                    sums, activations, sums.dtype.type(math.sqrt(push / (_dot(activations, activations) + 1e-30)))
                )
            _classify(head, sums, activations, weights, pooled, logits)
            _pull_back(
                head, logits, batch.targets[document], batch.are_sets, gradients.logits[document], pooled_gradient
            )
        _position_gradients(
            head, activations, pooled, pooled_gradient, gradients.slopes[document], gradients.shifts[document]
        )
        _through_tanh(activations, weights, pooled_gradient, sums)
        _fill(gradients.bias[document], _ZERO)  # type: ignore[arg-type]
        for window in range(windows):
            _add_scaled(gradients.bias[document], sums[window * size : (window + 1) * size], _ONE)  # type: ignore[arg-type]


@kernel
def gather_rows(sums: Array, size: int, places: Ints, offsets: Ints, gain: float, rows: Array) -> None:
    """Each word's gradient: the sum, in a fixed order, over the windows at its places."""
    for row in range(len(rows)):
        _fill(rows[row], _ZERO)  # type: ignore[arg-type]
        for occurrence in range(offsets[row], offsets[row + 1]):
            start = places[occurrence] * size
            _add_scaled(rows[row], sums[start : start + rows.shape[1]], rows.dtype.type(gain))


@kernel
def descend(table: Array, squares: Floats, ids: Ints, gradients: Array, rate: float) -> None:
    """AdaGrad with one accumulator for each row; with no accumulators, plain SGD."""
    for row in range(len(ids)):
        step = rate
        if len(squares):
            squares[ids[row]] += _dot(gradients[row], gradients[row]) / gradients.shape[1]
            step /= math.sqrt(squares[ids[row]])
        _add_scaled(table[ids[row]], gradients[row], table.dtype.type(-step))


@kernel
def blend(average: Array, values: Array, share: float) -> None:
    for position in range(len(average)):
        average[position] += np.float32(share) * (values[position] - average[position])
