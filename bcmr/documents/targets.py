"""What a model is to predict: one of some classes, one of ordered ratings, or any number of labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bcmr.documents.network import chances_of
from bcmr.runtime.arrays import Bools, Floats, Ints

_LEAST_CHANCE = 1e-30


def chosen_labels(logits: Floats, may_be_none: bool) -> Bools:
    """The labels that are more likely than not. If every training row had a label, the likeliest is always one."""
    chosen = logits > 0
    if not may_be_none:
        chosen[np.arange(len(logits)), logits.argmax(axis=1)] = True
    return chosen


@dataclass(frozen=True)
class Targets:
    """Where a row may have several labels, each set of them is one class of the corpus."""

    labels: list[str]
    membership: Bools  # by class and label
    are_sets: bool = False
    are_ordered: bool = False

    @classmethod
    def of_classes(cls, classes: list[str], are_ordered: bool = False) -> "Targets":
        return cls(classes, np.eye(len(classes), dtype=bool), are_ordered=are_ordered)

    @classmethod
    def of_sets(cls, sets: Sequence[Sequence[str]]) -> "Targets":
        labels = sorted({label for members in sets for label in members})
        return cls(labels, np.array([[label in members for label in labels] for members in sets]), are_sets=True)

    @property
    def may_be_none(self) -> bool:
        return not self.membership.any(axis=1).all()

    def questions(self) -> tuple[Bools, Floats]:
        """By yes-or-no question: each class's answer, and what a yes adds to each label's logit.

        Ratings ask "more than one star?", "more than two?" and so on, which neighbouring ratings answer together.
        """
        count = len(self.labels)
        if self.are_ordered or (count == 2 and not self.are_sets):
            is_above = np.arange(count) > np.arange(count - 1)[:, None]
            return is_above, is_above.astype(float)
        return self.membership.T, np.eye(count)

    def residuals(self, logits: Floats, classes: Ints) -> Floats:
        """The gradient of the summed loss."""
        return chances_of(logits, self.are_sets) - self.membership[classes]

    def loss(self, logits: Floats, classes: Ints) -> float:
        """The cross-entropy, summed over the rows."""
        chances, truth = chances_of(logits, self.are_sets), self.membership[classes]
        of_the_truth = np.where(truth, chances, 1 - chances) if self.are_sets else chances[truth]
        return float(-np.log(np.maximum(of_the_truth, _LEAST_CHANCE)).sum())

    def error(self, logits: Floats, classes: Ints) -> float:
        """The share of rows with any label wrong."""
        if self.are_sets:
            return float((chosen_labels(logits, self.may_be_none) != self.membership[classes]).any(axis=1).mean())
        return float(np.mean(logits.argmax(axis=1) != classes))
