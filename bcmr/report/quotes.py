"""Chooses what the page says of each subject: its commonest phrases, and varied quotes."""

from typing import NamedTuple

import numpy as np

from bcmr.report.excerpts import Excerpts
from bcmr.runtime.arrays import Array, Bools, Ints, owners_of

_PHRASES, _VERDICT_PHRASES = 6, 2
_QUOTES = {False: 4, True: 2}  # complaints, and praise
_GROUP_QUOTES = {False: 2, True: 1}
# In a quote's merit.
_VERDICT_PENALTY = 1.2
_LEAST_MERIT = 5.5  # below it, a quote is as likely about something else
_MERIT_GAP = 0.9  # how far below the best a quote may be, to illustrate a phrase; twice that for the commonest


class Said(NamedTuple):
    """Of one subject, on one side."""

    phrases: list[tuple[str, int]]  # with the number of reviews
    quotes: list[int]  # sentences


def _is_first(*keys: Array) -> Bools:
    """Of sorted rows, those that differ from the one before."""
    return np.logical_or.reduce([np.diff(key, prepend=-2) != 0 for key in keys])  # type: ignore[no-any-return]


class Quotes:
    def __init__(self, excerpts: Excerpts) -> None:
        self._excerpts, self._names = excerpts, list(excerpts.phrases.numbers)
        self._is_verdict = np.array([*excerpts.phrases.is_verdict, True])  # the last stands for no phrase
        merits = excerpts.remarks.merits - _VERDICT_PENALTY * self._is_verdict[excerpts.remarks.phrases]
        order = np.argsort(-merits, kind="stable")
        self._remarks = excerpts.remarks.take(order)  # the best quotes first
        self._reviews = owners_of(excerpts.offsets)[self._remarks.sentences]
        self._quoted: set[str] = set()

    def _commonest(self, own: Ints) -> list[tuple[int, int]]:
        """Those that say something come before those that only say good or bad."""
        own = own[self._remarks.phrases[own] >= 0]
        pairs = np.sort(self._reviews[own] * len(self._names) + self._remarks.phrases[own])
        counts = np.bincount(pairs[_is_first(pairs)] % max(len(self._names), 1))
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
        is_verdict = self._is_verdict[ranked]
        shown = [*ranked[~is_verdict][:_PHRASES], *ranked[is_verdict][:_VERDICT_PHRASES]][:_PHRASES]
        return [(int(phrase), int(counts[phrase])) for phrase in shown]

    def about(self, subject: int, is_praise: bool) -> Said:
        """A quote for each of the commonest phrases, then the best of the rest. No wording is quoted twice."""
        remarks = self._remarks
        own = np.flatnonzero((remarks.subjects == subject) & (remarks.is_praise == is_praise))
        commonest, phrases = self._commonest(own), remarks.phrases[own]
        best_of_each = np.sort(np.unique(phrases, return_index=True)[1])
        gaps = np.where(phrases == (commonest[0][0] if commonest else -1), 2 * _MERIT_GAP, _MERIT_GAP)
        is_good = remarks.merits[own] >= remarks.merits[own].max(initial=0) - gaps
        choices = [own[is_good & (phrases == phrase)][:3] for phrase, _ in commonest if not self._is_verdict[phrase]]
        quotes: list[int] = []
        said: set[int] = set()
        for remark in np.concatenate([*choices, own[best_of_each][:20]]).tolist():
            if len(quotes) == _QUOTES[is_praise]:
                break
            sentence, phrase = int(remarks.sentences[remark]), int(remarks.phrases[remark])
            if quotes and remarks.merits[remark] < _LEAST_MERIT:
                continue
            if phrase not in said and (wording := self._excerpts.line(sentence).casefold()) not in self._quoted:
                quotes.append(sentence)
                said.add(phrase)
                self._quoted.add(wording)
        quotes = quotes or remarks.sentences[own[:1]].tolist()
        return Said([(self._names[phrase], count) for phrase, count in commonest], quotes)

    def by_group(self, groups: Ints, subjects: Ints) -> dict[tuple[int, int], dict[int, int]]:
        """By group and subject: sentences, each with whether it is praise. Complaints come first.

        The arguments give each excerpt's group and renumber the subjects; -1 drops one.
        """
        remarks = self._remarks
        groups, subjects = groups[self._reviews], subjects[remarks.subjects]
        cells = 2 * (groups * (subjects.max(initial=0) + 1) + subjects) + remarks.is_praise
        kept = np.flatnonzero((groups >= 0) & (subjects >= 0))
        kept = kept[np.lexsort((remarks.phrases[kept], cells[kept]))]
        kept = np.sort(kept[_is_first(cells[kept], remarks.phrases[kept])])
        kept = kept[np.argsort(cells[kept], kind="stable")]
        places = np.arange(len(kept)) - np.searchsorted(cells[kept], cells[kept])
        kept = kept[places < np.where(remarks.is_praise[kept], _GROUP_QUOTES[True], _GROUP_QUOTES[False])]
        chosen: dict[tuple[int, int], dict[int, int]] = {}
        rows = np.column_stack([groups, subjects, remarks.sentences, remarks.is_praise])[kept]
        for group, subject, sentence, is_praise in rows.tolist():
            chosen.setdefault((group, subject), {}).setdefault(sentence, is_praise)
        return chosen
