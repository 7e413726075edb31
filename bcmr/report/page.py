"""Writes the report as one page that loads nothing. What needs no script is drawn here, and the rest is packed."""

import base64
import re
from html import escape
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from bcmr.corpus.ratings import POSITIVE
from bcmr.corpus.writer import encode_table
from bcmr.model.counting import CountingModel
from bcmr.report.breakdowns import count_by
from bcmr.report.drawing import script_hash, stylesheet
from bcmr.report.excerpts import packed_json
from bcmr.report.findings import LONGEST_NAME, Findings
from bcmr.report.marking import CLOSE, OPEN, TEXT
from bcmr.report.quotes import Quotes
from bcmr.report.table import subject_tables
from bcmr.report.verdicts import BETTER, CANNOT_TELL, WORSE
from bcmr.runtime import storage
from bcmr.runtime.arrays import Array, Ints

GROUPS_SHOWN = 2000
LONGEST_QUOTE = 400  # in characters
_FIXES, _CONTRADICTIONS, _GROUP_SUBJECTS = 3, 10, 10
_EMBEDDED_CSV_BYTES = 600_000
_SCRIPTS = "data", "quotes", "charts", "groups", "search", "start"
_PIECE = re.compile(f"{OPEN:c}([0-9]+){TEXT:c}(.*?){CLOSE:c}|([^{OPEN:c}]+)")
# One word for "worse than before" and another for "worse than the others", so that neither is read as the other.
_TRENDS = {WORSE: "▲\xa0getting worse", BETTER: "▼\xa0getting better", CANNOT_TELL: "no clear change"}
_STANDINGS = {WORSE: "behind the others", BETTER: "ahead of the others", CANNOT_TELL: "no clear difference"}


class _Source(NamedTuple):
    """One thing that a quote says of its review, such as its date."""

    label: str
    codes: list[int]  # by excerpt
    values: list[str]


def _sources(findings: Findings) -> list[_Source]:
    reviews, sources = findings.reviews, []
    for label, column in (("", reviews.groups), ("", reviews.dates), ("rated ", reviews.ratings)):
        if column:
            present, codes = np.unique(column.codes[findings.excerpted], return_inverse=True)
            values = [column.values[code][:LONGEST_NAME] for code in present.tolist()]
            sources.append(_Source(label, codes.tolist(), values))
    return sources


class _Drawer:
    """Draws quotes, as the script does for a search. Everything from the file is escaped here."""

    def __init__(self, findings: Findings) -> None:
        self._excerpts, self.sources = findings.excerpts, _sources(findings)
        self.rows = findings.reviews.rows[findings.excerpted].tolist()

    def _text(self, line: str) -> str:
        html, room = "", LONGEST_QUOTE
        for number, marked, plain in _PIECE.findall(line):
            shown = escape((marked or plain)[:room])
            if number:
                reason = self._excerpts.reasons[int(number)]
                side = "pro" if reason.is_praise else "con"
                shown = f'<mark class="{side}" title="{escape(reason.words)}">{shown}</mark>'
            html, room = html + shown, room - len(marked or plain)
            if room < 0:
                return html + "…"
        return html

    def quote(self, sentence: int, label: str = "") -> Markup:
        line, review = self._excerpts.line(sentence), np.searchsorted(self._excerpts.offsets, sentence, "right") - 1
        named = [one.label + value for one in self.sources if (value := one.values[one.codes[review]])]
        source = escape(" · ".join([*named, f"row {self.rows[review]}"]))
        label = label or CountingModel.labels[int(line[0])]
        return Markup(f'<li class="{label}"><q>{self._text(line[1:])}</q> <small>{source}</small></li>')


def _fixes(findings: Findings) -> list[int]:
    """The subjects that surely cost the most in ratings, or else those with the most complaints."""
    if findings.ratings:
        costs = findings.ratings.costs
        sure = np.flatnonzero(costs.each > costs.margin)
        if len(sure):
            return (1 + sure[np.argsort(-costs.overall[sure], kind="stable")][:_FIXES]).tolist()  # type: ignore[no-any-return]
    return (1 + np.flatnonzero(findings.overall.negative[0, 1:])[:_FIXES]).tolist()  # type: ignore[no-any-return]


def _contradictions(findings: Findings) -> dict[str, tuple[int, list[int]]]:
    """By the rating's class: how many read as the opposite, and the strongest sentence of the strongest few."""
    excerpt_of = np.full(len(findings.reviews.rows), -1)
    excerpt_of[findings.excerpted] = np.arange(len(findings.excerpted))
    offsets, found = findings.excerpts.offsets, {}
    for name, reviews in findings.ratings.contradicting.items() if findings.ratings else ():
        scores = findings.excerpts.scores * (-1 if name == POSITIVE else 1)
        shown = [one for one in excerpt_of[reviews].tolist() if one >= 0 and offsets[one] < offsets[one + 1]]
        strongest = [
            offsets[one] + np.argmax(scores[offsets[one] : offsets[one + 1]]) for one in shown[:_CONTRADICTIONS]
        ]
        found[name] = len(reviews), list(map(int, strongest))
    return found


def _mean_ratings(findings: Findings, slices: Ints) -> Array:
    """By slice; NaN where none is rated."""
    values = findings.ratings.values if findings.ratings else np.full(len(slices), np.nan)
    with np.errstate(invalid="ignore"):
        return np.bincount(slices, np.nan_to_num(values)) / np.bincount(slices, ~np.isnan(values))


class _Cell(NamedTuple):
    """One subject in one group."""

    subject: int
    negative: int
    positive: int
    standing: int
    trend: int


def _group_details(findings: Findings, quotes: Quotes) -> list[dict[str, Any]]:
    """For each group on the page: its leading subjects with their quotes, and its reviews by period."""
    groups, periods = findings.groups, findings.periods
    if not groups:
        return []
    count = min(len(groups.names), GROUPS_SHOWN)
    slices = np.where(groups.of_reviews < count, groups.of_reviews, -1)
    subjects = np.full(len(findings.reviews.opinions), -1)
    subjects[findings.found_as] = 1 + np.arange(len(findings.found_as))
    chosen = quotes.by_group(slices[findings.excerpted], subjects)
    details: list[dict[str, Any]] = []
    cells = np.stack([groups.counts.negative, groups.counts.positive, groups.verdicts, groups.trends], axis=2)
    for group, rows in enumerate(cells[:count].tolist()):
        whole, *judged = (_Cell(subject, *row) for subject, row in enumerate(rows) if not subject or any(row))
        judged.sort(key=lambda cell: (-cell.negative, -cell.positive))
        flagged = [cell for cell in judged[_GROUP_SUBJECTS:] if WORSE in (cell.standing, cell.trend)]
        shown = [whole, *judged[:_GROUP_SUBJECTS], *flagged]
        with_quotes = [[*cell, list(chosen.get((group, cell.subject), {}).items())] for cell in shown]
        name, reviews = groups.names[group][:LONGEST_NAME], int(groups.counts.reviews[group, 0])
        details.append({"name": name, "reviews": reviews, "subjects": with_quotes})
    if periods:
        width = len(periods.names)
        cells = np.where((slices < 0) | (periods.of_reviews < 0), -1, slices * width + periods.of_reviews)
        series = np.column_stack(count_by(findings.opinions[:1], cells, count * width)).reshape(count, width, 3)
        for detail, own in zip(details, series, strict=True):
            detail["series"] = own.T.tolist()
    return details


def _packed_data(findings: Findings, drawer: _Drawer, quotes: Quotes) -> list[str]:
    """An index, and then the sentences."""
    excerpts, groups = findings.excerpts, findings.groups
    index = {
        "sentences": np.diff(excerpts.offsets).tolist(),
        "rows": drawer.rows,
        "sources": [source._asdict() for source in drawer.sources],
        "reasons": excerpts.reasons,
        "groupOf": groups.of_reviews[findings.excerpted].tolist() if groups else [],
        "groups": _group_details(findings, quotes),
    }
    return [packed_json(index), *excerpts.parts]


def _plain_data(findings: Findings) -> dict[str, Any]:
    data = {
        "subjects": findings.subjects,
        "shares": findings.overall.share[0].round(4).tolist(),
        "trends": _TRENDS,
        "standings": _STANDINGS,
        "longestQuote": LONGEST_QUOTE,
    }
    if periods := findings.periods:
        reviews, negative, positive = (values.T.tolist() for values in periods.counts)
        split = periods.halves.first_later if periods.halves else 0
        data["periods"] = {"names": periods.names, "unit": periods.unit, "split": split}
        data["series"] = [[reviews[0], *sides] for sides in zip(negative, positive, strict=True)]
    return data


def _embedded_csv(findings: Findings) -> str:
    """Empty where it is too large for the page."""
    table = b""
    for numbered in enumerate(subject_tables(findings)):
        if len(table := table + encode_table("csv", numbered)) > _EMBEDDED_CSV_BYTES:
            return ""
    return base64.b64encode(table).decode()


def write_page(findings: Findings, path: str) -> None:
    def read(name: str) -> str:
        return resources.files(__package__).joinpath(name).read_text("utf-8")

    script = "\n".join(['"use strict";', *(read(f"scripts/{name}.js") for name in _SCRIPTS)])
    drawer, quotes = _Drawer(findings), Quotes(findings.excerpts)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined, optimized=False
    )
    environment.filters |= {"count": "{:,}".format, "percent": "{:.1%}".format, "quote": drawer.quote}
    groups, fixes = findings.groups, _fixes(findings)
    # The subjects to fix choose their quotes first.
    order = dict.fromkeys([*fixes, *range(1, len(findings.subjects))])
    said = {
        subject: [quotes.about(findings.found_as[subject - 1], side) for side in (False, True)] for subject in order
    }
    page = environment.from_string(read("page.html")).render(
        vars(findings),
        counts=findings.reviews.counts,
        fixes=fixes,
        said=said,
        contradictions=_contradictions(findings),
        mean_rating=_mean_ratings(findings, np.zeros(len(findings.reviews.rows), np.int64))[0],
        group_ratings=groups and _mean_ratings(findings, groups.of_reviews),
        groups_shown=groups and [name[:LONGEST_NAME] for name in groups.names[:GROUPS_SHOWN]],
        WORSE=WORSE,
        data=_plain_data(findings),
        packed=_packed_data(findings, drawer, quotes),
        csv=_embedded_csv(findings),
        style=Markup(stylesheet() + read("page.css")),
        script=Markup(script),
        script_hash=script_hash(script),
    )
    with storage.write_atomically(path) as file:
        file.write(page.encode(errors="replace"))
