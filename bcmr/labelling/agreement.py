"""Compares labels with a file's own ratings, which exposes a model from the wrong domain."""

import shlex
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from bcmr.corpus.columns import may_hold_ids
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import MAX_DISTINCT_RATINGS, NEUTRAL, decide_scale
from bcmr.corpus.source import Batch, Source
from bcmr.labelling.labels import Labeller, Labels
from bcmr.model.counting import CountingModel
from bcmr.patterns.reviews import describe_reviews
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import tokenise

_POOR_AGREEMENT = 0.78
_ENOUGH_ROWS = 30
_CHECKED_BYTES = 1 << 16  # of each block, for reviews that were trained on
_TELLING_WORDS = 8  # a shorter review may be in the training corpus by chance
_TRAINED_SHARE = 0.1


@dataclass
class Tallies:
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)  # by rating as written and label
    checked: int = 0
    trained_on: int = 0


def _count_trained_on(model: CountingModel, texts: Texts) -> tuple[int, int]:
    """How many of the first texts were checked, and how many of those were trained on."""
    tokens = tokenise(texts.part(*texts.cuts(_CHECKED_BYTES)[0]), model.language)
    is_telling = np.diff(tokens.text_word_offsets) >= _TELLING_WORDS
    classes, _ = model.trained.recall(tokens, describe_reviews(tokens, model.stored_method.emphasis))
    return int(is_telling.sum()), int((classes[is_telling] >= 0).sum())


class Agreement:
    def __init__(self, labeller: Labeller, source: Source, options: ReadOptions) -> None:
        self._model, self._source, self._options = labeller.model, source, options
        self._compares = source.rating_column is not None and not labeller.gives_sets
        self._total = Tallies()

    def tally(self, batch: Batch, labels: Labels) -> Tallies:
        if not self._compares or not batch.texts.size or len(self._total.pairs) > 10 * MAX_DISTINCT_RATINGS:
            return Tallies()
        names = self._model.labels
        pairs = batch.ratings * len(names) + self._model.decided(*labels.whole)
        found, counts = np.unique(pairs[labels.is_labelled], return_counts=True)
        keys = [(batch.rating_values[pair // len(names)], names[pair % len(names)]) for pair in found]
        tallies = Tallies(Counter(dict(zip(keys, counts.tolist(), strict=True))))
        if isinstance(self._model, CountingModel) and self._model.scorer.has_counts:
            tallies.checked, tallies.trained_on = _count_trained_on(self._model, batch.texts)
        return tallies

    def add(self, tallies: Tallies) -> None:
        self._total.pairs.update(tallies.pairs)
        self._total.checked += tallies.checked
        self._total.trained_on += tallies.trained_on

    def report(self, progress: Progress) -> None:
        checked, trained_on = self._total.checked, self._total.trained_on
        ratings: Counter[str] = Counter()
        for (rating, _), count in self._total.pairs.items():
            ratings[rating] += count
        name = self._source.rating_name
        try:
            scale = decide_scale(
                repr(name), ratings, self._options, self._model.star_classes, are_ids=may_hold_ids(name)
            )
        except BcmrError as error:
            progress.note(f"Not comparing with the ratings. {error}")
            return
        rows: Counter[str] = Counter()
        right: Counter[str] = Counter()
        for (rating, label), count in self._total.pairs.items():
            if (truth := scale.classes.get(rating, NEUTRAL)) != NEUTRAL:
                rows[truth] += count
                right[truth] += count * (label == truth)
        if not rows:
            return
        shares = {name: right[name] / count for name, count in sorted(rows.items())}
        by_class = ", ".join(f"{share:.0%} of {rows[name]:,} {name}" for name, share in shares.items())
        progress.note(f"The model agrees with {right.total() / rows.total():.1%} of the ratings ({by_class}).")
        if trained_on > _TRAINED_SHARE * checked:
            progress.note(
                f"It was trained on about {trained_on / checked:.0%} of these reviews, so expect less on new ones."
            )
        if len(shares) <= 2 and rows.total() >= _ENOUGH_ROWS and np.mean(list(shares.values())) < _POOR_AGREEMENT:
            progress.warn(
                "That is poor. The model may be from another domain: train one on reviews like these, "
                f"with `bcmr train {shlex.quote(self._source.table.path)}`."
            )
