"""Finds how much to trust each of several models, whose logits are then added."""

from typing import NamedTuple

import numpy as np

from bcmr.documents.targets import Targets
from bcmr.runtime.arrays import Floats, Ints

# A validation split may be small, so the fit is drawn toward the usual shares: firmly in their proportions.
_PULL_TO_USUAL = 0.5
_PULL_TO_PROPORTIONS = 20.0
_PULL_OF_BIASES = 1.0


class Mixture(NamedTuple):
    scales: Floats  # by model
    bias: Floats  # by label
    shares: Floats  # by model: its part in the spread of the logits

    def logits(self, by_model: Floats) -> Floats:
        return np.einsum("m,mrl->rl", self.scales, by_model) + self.bias  # type: ignore[no-any-return]


def _spreads(by_model: Floats, targets: Targets) -> Floats:
    if not targets.are_sets:  # only the differences between classes matter
        by_model = by_model - by_model.mean(axis=2, keepdims=True)
    spreads = np.sqrt(by_model.var(axis=1).mean(axis=1))
    return np.where(spreads > 1e-6, spreads, 1)


def fit_mixture(by_model: Floats, usual: Floats, classes: Ints, targets: Targets, is_held_out: bool) -> Mixture:
    """From logits by model, row and label. A share multiplies logits that are scaled to a spread of 1.

    Rows that the models learned from give only the spreads.
    """
    from scipy.optimize import minimize

    models, spreads = len(by_model), _spreads(by_model, targets)
    if not is_held_out:
        by_model, classes = by_model[:, :0], classes[:0]
    # A rare label has no validation rows, which is no reason to lower its bias.
    is_seen = targets.membership[classes].any(axis=0)

    def mixture_of(values: Floats) -> Mixture:
        shares, [common_bias], biases = np.split(values, [models, models + 1])
        return Mixture(shares / spreads, common_bias + is_seen * biases, shares / (shares.sum() or 1))

    def objective(values: Floats) -> tuple[float, Floats]:
        shares, _, biases = np.split(values, [models, models + 1])
        logits = mixture_of(values).logits(by_model)
        residuals = targets.residuals(logits, classes)
        apart, unusual = shares - usual * (shares @ usual) / (usual @ usual), shares - usual
        penalty = (
            _PULL_TO_PROPORTIONS * apart @ apart
            + _PULL_TO_USUAL * unusual @ unusual
            + _PULL_OF_BIASES * biases @ biases
        )
        gradients = (
            np.einsum("mrl,rl->m", by_model, residuals) / spreads
            + 2 * (_PULL_TO_PROPORTIONS * apart + _PULL_TO_USUAL * unusual),
            [residuals.sum()],
            is_seen * residuals.sum(axis=0) + 2 * _PULL_OF_BIASES * biases,
        )
        return targets.loss(logits, classes) + float(penalty), np.concatenate(gradients)

    biases = np.zeros(1 + len(targets.labels))
    bounds = [(0, None)] * models + [(None, None)] * len(biases)
    start = np.append(usual, biases)
    return mixture_of(minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x)
