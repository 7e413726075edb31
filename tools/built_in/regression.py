"""A three-class logistic regression in which each phrase has two numbers: its lean and its opinion.

Both are a shared linear function of the phrase's features, plus a penalised weight of its own.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix


class Problem(NamedTuple):
    """A sparse matrix of sentences by phrases, with each sentence's other inputs and its targets."""

    offsets: np.ndarray
    phrases: np.ndarray
    factors: np.ndarray
    lengths: np.ndarray  # by sentence: 1, the log of its length, and the inverse root
    targets: np.ndarray
    weights: np.ndarray


class Solution(NamedTuple):
    shared: np.ndarray  # by feature: lean and opinion
    own: np.ndarray  # by phrase
    base: np.ndarray  # of a sentence's opinion


@numba.njit
def _loss(problem, values, base, gradient, base_gradient):
    loss = 0.0
    for row in range(len(problem.weights)):
        lean = opinion = 0.0
        for column in range(3):
            opinion += base[column] * problem.lengths[row, column]
        for at in range(problem.offsets[row], problem.offsets[row + 1]):
            lean += problem.factors[at] * values[problem.phrases[at], 0]
            opinion += problem.factors[at] * values[problem.phrases[at], 1]
        top = max(opinion + abs(lean), 0.0)
        negative, positive = np.exp(opinion - lean - top), np.exp(opinion + lean - top)
        total = negative + np.exp(-top) + positive
        targets, weight = problem.targets[row], problem.weights[row]
        loss += weight * (top + np.log(total) - targets[0] * (opinion - lean) - targets[2] * (opinion + lean))
        negative, positive = weight * (negative / total - targets[0]), weight * (positive / total - targets[2])
        for column in range(3):
            base_gradient[column] += (positive + negative) * problem.lengths[row, column]
        for at in range(problem.offsets[row], problem.offsets[row + 1]):
            gradient[problem.phrases[at], 0] += problem.factors[at] * (positive - negative)
            gradient[problem.phrases[at], 1] += problem.factors[at] * (positive + negative)
    return loss


def solve(problem: Problem, features: np.ndarray, variances: np.ndarray, steps: int) -> Solution:
    """`variances` is the prior of each phrase's own lean and opinion; 0 where it has none."""
    matrix = csr_matrix((problem.factors, problem.phrases, problem.offsets), (len(problem.weights), len(features)))
    free = np.flatnonzero(variances[:, 0])
    # Scaling each variable by its curvature makes L-BFGS converge in tens of steps, not hundreds.
    curvatures = 0.2 * (matrix.power(2).T @ problem.weights)[free, None] + 1 / variances[free]
    own_scales = 1 / np.sqrt(curvatures)
    shared_scales, base_scales = (
        np.linalg.inv(
            np.linalg.cholesky(0.2 * inputs.T @ (inputs * problem.weights[:, None]) + np.eye(inputs.shape[1]))
        ).T
        for inputs in ((matrix @ features).astype(float), problem.lengths)
    )
    edges = [3, 3 + 2 * features.shape[1]]

    def unpacked(variables: np.ndarray) -> Solution:
        base, shared, own = np.split(variables, edges)
        return Solution(shared_scales @ shared.reshape(-1, 2), own_scales * own.reshape(-1, 2), base_scales @ base)

    def objective(variables: np.ndarray) -> tuple[float, np.ndarray]:
        shared, own, base = unpacked(variables)
        values = features @ shared.astype(np.float32)
        values[free] += own
        gradient, base_gradient, pull = np.zeros_like(values), np.zeros(3), own / variances[free]
        loss = _loss(problem, values, base, gradient, base_gradient) + (own * pull).sum() / 2
        parts = (
            base_scales.T @ base_gradient,
            shared_scales.T @ (features.T @ gradient),
            own_scales * (gradient[free] + pull),
        )
        return loss, np.concatenate([part.ravel() for part in parts])

    start = np.zeros(edges[1] + 2 * len(free))
    found = unpacked(minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": steps, "maxcor": 5}).x)
    own = np.zeros((len(features), 2), np.float32)
    own[free] = found.own
    return found._replace(own=own)
