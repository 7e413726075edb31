"""Compares labels with a file's own ratings, which exposes a model from the wrong domain."""

from collections import Counter

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import MAX_DISTINCT_RATINGS, NEUTRAL, decide_scale
from bcmr.corpus.source import Batch, Source
from bcmr.model.base import Model
from bcmr.runtime.arrays import Bools, Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

_POOR_AGREEMENT = 0.78
_ENOUGH_ROWS = 30


class Agreement:
    def __init__(self, model: Model, source: Source, options: ReadOptions) -> None:
        self._model, self._source, self._options = model, source, options
        self.counts: Counter[tuple[str, str]] = Counter()  # by rating as written and label

    @property
    def applies(self) -> bool:
        return self._source.rating_column is not None and len(self.counts) <= 10 * MAX_DISTINCT_RATINGS

    def tally(self, batch: Batch, codes: Ints, scores: Floats, labelled: Bools) -> Counter[tuple[str, str]]:
        if not self.applies:
            return Counter()
        labels = self._model.labels
        pairs = batch.ratings * len(labels) + self._model.decided(codes, scores)
        found, counts = np.unique(pairs[labelled], return_counts=True)
        keys = [(batch.rating_values[pair // len(labels)], labels[pair % len(labels)]) for pair in found]
        return Counter(dict(zip(keys, counts.tolist(), strict=True)))

    def report(self, progress: Progress) -> None:
        ratings: Counter[str] = Counter()
        for (rating, _), count in self.counts.items():
            ratings[rating] += count
        try:
            scale = decide_scale(repr(self._source.rating_name), ratings, self._options, self._model.star_classes)
        except BcmrError as error:
            progress.note(f"Not comparing with the ratings. {error}")
            return
        rows: Counter[str] = Counter()
        right: Counter[str] = Counter()
        for (rating, label), count in self.counts.items():
            if (truth := scale.classes.get(rating, NEUTRAL)) != NEUTRAL:
                rows[truth] += count
                right[truth] += count * (label == truth)
        if not rows:
            return
        shares = {name: right[name] / count for name, count in sorted(rows.items())}
        by_class = ", ".join(f"{share:.0%} of {rows[name]:,} {name}" for name, share in shares.items())
        progress.note(f"The model agrees with {right.total() / rows.total():.1%} of the ratings ({by_class}).")
        if len(shares) <= 2 and rows.total() >= _ENOUGH_ROWS and np.mean(list(shares.values())) < _POOR_AGREEMENT:
            progress.warn("That is poor. The model may be from another domain: train one on reviews like these.")
