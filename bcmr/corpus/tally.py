"""Accounts for every row: which class it has, or why it cannot be used and where it is."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bcmr.corpus.columns import may_hold_ids, plain_name
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import (
    MAX_DISTINCT_RATINGS,
    NEGATIVE,
    POSITIVE,
    Scale,
    decide_scale,
    looks_like_rating,
    too_many_ratings,
)
from bcmr.corpus.source import Batch, Source
from bcmr.runtime.arrays import Bools, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

NO_TEXT, NO_RATING, EMPTY_ROW, OFF_SCALE = "no text", "no rating", "empty row", "rating not on the scale"
PLACEHOLDER = "a site's stand-in for no comment"
PLACES_SHOWN = 3
MAX_UNUSABLE_SHARE = 0.2
_FEW_ROWS = 3
_RATING_LENGTH = 4000


class Outcome(NamedTuple):
    """The rows of a batch that share a rating as written, or a problem."""

    rating: str
    problem: str
    rows: int
    first_rows: list[int]


def outcomes_of(source: Source, batch: Batch, has_words: Bools) -> tuple[Ints, list[Outcome]]:
    """The batch's different outcomes, and which of them each row has."""
    if len(batch.rating_values) > MAX_DISTINCT_RATINGS:
        raise too_many_ratings(f"{source.rating_name!r} in {source.table.path}")
    problems = [NO_TEXT, EMPTY_ROW, PLACEHOLDER, *sorted(set(batch.rows.problems.values()))]
    kinds = [(value, "") for value in batch.rating_values] + [("", problem) for problem in problems]
    code_of = {problem: code for code, problem in enumerate(problems, len(batch.rating_values))}
    codes = np.where(batch.has_text(has_words), batch.ratings, code_of[NO_TEXT])
    codes[batch.is_placeholder] = code_of[PLACEHOLDER]
    if batch.rows.is_empty is not None:
        codes[batch.rows.is_empty] = code_of[EMPTY_ROW]
    for position, problem in batch.rows.problems.items():
        codes[position] = code_of[problem]
    counts = np.bincount(codes, minlength=len(kinds))
    rows = np.split(batch.rows.numbers[np.argsort(codes, kind="stable")], np.cumsum(counts)[:-1])
    return codes, [
        Outcome(rating[:_RATING_LENGTH], problem, len(numbers), numbers[:PLACES_SHOWN].tolist())
        for (rating, problem), numbers in zip(kinds, rows, strict=True)
    ]


def _scales_of_column(
    name: str, files: dict[str, Counter[str]], options: ReadOptions, classes: int | None
) -> dict[str, Scale]:
    """Files share a scale, since one alone may hold only 1s and 2s, unless a file plainly has its own."""

    def decide(path: str, values: Counter[str]) -> Scale:
        return decide_scale(f"{name!r} in {path}", values, options, classes, are_ids=may_hold_ids(name))

    def own_scale(path: str) -> Scale | None:
        with contextlib.suppress(BcmrError):
            scale = decide(path, files[path])
            return scale if {POSITIVE, NEGATIVE} <= set(scale.classes.values()) else None
        return None

    pooled: Counter[str] = Counter()
    for values in files.values():
        pooled.update(values)
    try:
        shared = decide(next(iter(files)) + " and other files" * (len(files) > 1), pooled)
    except BcmrError:
        own = {path: scale for path in files if (scale := own_scale(path))}
        if len(own) < len(files):
            raise
        return own
    scales = {}
    for path, values in files.items():
        strays = sum(
            count for value, count in values.items() if value not in shared.classes and looks_like_rating(value)
        )
        scales[path] = (own_scale(path) if strays else None) or shared
        if scales[path] is shared and strays > max(MAX_UNUSABLE_SHARE * values.total(), _FEW_ROWS):
            decide(path, values)  # stops if this is another scale, such as 1 to 10
    return scales


def decide_scales(
    batches: Iterable[tuple[Source, list[Outcome]]], options: ReadOptions, classes: int | None, progress: Progress
) -> dict[str, Scale]:
    """By file."""
    columns: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    spellings: dict[str, str] = {}
    for source, outcomes in batches:
        name = spellings.setdefault(plain_name(source.rating_name), source.rating_name)
        values = columns[name][source.table.path]
        for outcome in outcomes:
            if outcome.rows and not outcome.problem:
                values[outcome.rating] += outcome.rows
    scales: dict[str, Scale] = {}
    for name, files in columns.items():
        scales |= _scales_of_column(name, files, options, classes)
    examples = {scale.description: path for path, scale in scales.items() if scale.classes}
    for description, path in examples.items():
        progress.note(f"Scale: {description}" + f" (as in {path})" * (len(examples) > 1) + ".")
    return scales


@dataclass
class Tally:
    scales: dict[str, Scale]
    classes: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    places: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, source: Source, outcomes: list[Outcome], rows_before: int = 0) -> list[str | None]:
        """Count a batch. Gives each outcome's class, or None where its rows are skipped."""
        scale = self.scales[source.table.path]
        names = [None if outcome.problem else scale.classes.get(outcome.rating) for outcome in outcomes]
        for outcome, name in zip(outcomes, names, strict=True):
            if outcome.rows and name:
                self.classes[name] += outcome.rows
            elif outcome.rows:
                reason = outcome.problem or (OFF_SCALE if outcome.rating.strip() else NO_RATING)
                self.skipped[reason] += outcome.rows
                value = f" ({outcome.rating[:30]!r})" if reason == OFF_SCALE else ""
                room = PLACES_SHOWN - len(self.places[reason])
                self.places[reason] += [
                    source.table.place(rows_before + row) + value for row in outcome.first_rows[:room]
                ]
        return names

    def skipped_lines(self) -> list[str]:
        lines = []
        for reason, count in self.skipped.most_common():
            places = "; ".join(self.places[reason] + ["..."] * (count > PLACES_SHOWN))
            lines.append(f"Skipped {count:,} row{'s' * (count > 1)}, {reason}: {places}")
        return lines

    def report(self, progress: Progress) -> None:
        """Say what was skipped, and stop if it is so much that the file was probably misread."""
        rows = self.classes.total() + self.skipped.total() - self.skipped[EMPTY_ROW]
        if not rows:
            raise BcmrError("There are no reviews to read: the corpus has no rows with text.")
        # Many sites allow stars without a comment, so rows with no text are not suspect.
        textless = self.skipped[NO_TEXT] + self.skipped[PLACEHOLDER]
        unusable = rows - self.classes.total() - textless
        too_many = unusable > max(MAX_UNUSABLE_SHARE * (rows - textless), _FEW_ROWS)
        if too_many or not self.classes:
            advice = "Check --text-column, --rating-column, --positive and --negative, or mend the rows."
            raise BcmrError(
                "\n".join([f"{unusable + textless:,} of {rows:,} rows are unusable. {advice}", *self.skipped_lines()])
            )
        for line in self.skipped_lines():
            progress.warn(line)
