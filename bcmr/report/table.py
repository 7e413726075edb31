"""The report's figures as one table: a row for each subject over all reviews, then for each group and period."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bcmr.corpus.table import number_column, string_column
from bcmr.report.breakdowns import Counts
from bcmr.report.findings import Findings
from bcmr.runtime.arrays import Array

_VERDICTS = "cannot tell", "worse", "", "better"  # by a verdict's number, from the end if it is negative
_NONE = 2
_SLICES_AT_A_TIME = 2000


class _Part(NamedTuple):
    by: str
    names: list[str]
    counts: Counts
    verdicts: Array
    compared_with: str
    trends: Array


def _parts(findings: Findings) -> Iterator[_Part]:
    groups, periods = findings.groups, findings.periods
    halves = periods and periods.halves
    trend = halves.verdicts[None] if halves else np.full((1, len(findings.subjects)), _NONE)
    yield _Part("", [""], findings.overall, trend, "before" if halves else "", trend)
    if groups:
        trends = groups.trends if halves else np.full_like(groups.trends, _NONE)
        yield _Part(groups.column, groups.names, groups.counts, groups.verdicts, "the others", trends)
    if periods:
        trends = np.full_like(periods.verdicts, _NONE)
        yield _Part(periods.unit, periods.names, periods.counts, periods.verdicts, "the others", trends)


def _table(findings: Findings, part: _Part, slices: slice) -> Any:
    counts, order = part.counts.take(slices), np.roll(np.arange(len(findings.subjects)), -1)  # the whole review last

    def cells(values: Any) -> Array:
        return np.broadcast_to(values, counts.negative.shape)[:, order].ravel()

    def words(choices: Sequence[str], numbers: Any) -> Any:
        return string_column(choices).take(number_column(cells(numbers) % len(choices)))

    def fractions(values: Any) -> Any:
        return number_column(cells(values).round(4), ~np.isnan(cells(values)))

    cost = margin = np.full(len(order), np.nan)
    if findings.ratings and not part.by:
        cost, margin = (
            np.append(np.nan, values) for values in (findings.ratings.costs.each, findings.ratings.costs.margin)
        )
    low, high = counts.interval()
    return pa.table(
        {
            "subject": words(findings.subjects, np.arange(len(order))),
            "negative_reviews": number_column(cells(counts.negative)),
            "positive_reviews": number_column(cells(counts.positive)),
            "all_reviews": number_column(cells(counts.reviews)),
            "negative_share": fractions(counts.share),
            "share_low": fractions(low),
            "share_high": fractions(high),
            "verdict": words(_VERDICTS, part.verdicts[slices]),
            "by": words([part.by], 0),
            "group": words(part.names[slices], np.arange(len(low))[:, None]),
            "compared_with": words([part.compared_with], 0),
            "trend": words(_VERDICTS, part.trends[slices]),
            "cost": fractions(cost),
            "cost_low": fractions(cost - margin),
            "cost_high": fractions(cost + margin),
        }
    )


def subject_tables(findings: Findings) -> Iterator[Any]:
    for part in _parts(findings):
        for start in range(0, len(part.names), _SLICES_AT_A_TIME):
            yield _table(findings, part, slice(start, start + _SLICES_AT_A_TIME))
