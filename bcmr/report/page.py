"""Writes the report as one page that loads nothing, and its table as CSV."""

import base64
import hashlib
from html import escape
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa
from markupsafe import Markup

from bcmr.corpus.table import number_column, string_column
from bcmr.corpus.writer import encode_table
from bcmr.model.base import DEMO_NOTE
from bcmr.report.findings import Breakdown, Findings
from bcmr.report.quotes import Piece, Quote
from bcmr.runtime import storage

SEARCHABLE_SENTENCES = 12_000
_SEARCH_BYTES = 4_000_000
_EMBEDDED_CSV_BYTES = 1_000_000


def subject_table(findings: Findings) -> Any:
    """A row for each subject over all reviews; then one for each group and period."""
    subjects = findings.subjects
    trend = findings.trend.verdicts[:1] if findings.trend else np.full((1, len(subjects)), "")
    tables = []
    for part in filter(None, (Breakdown("", [""], findings.overall, trend, 0), findings.groups, findings.periods)):
        order = np.roll(np.arange(len(subjects)), -1)  # the whole review last
        shares = {
            name: np.broadcast_to(values, part.verdicts.shape)[:, order].ravel()
            for name, values in part.shares._asdict().items()
        }
        columns = {
            "subject": string_column([subjects[subject] for subject in order] * len(part.names)),
            **{f"{side}_reviews": number_column(shares[side]) for side in ("negative", "positive")},
            "all_reviews": number_column(shares["reviews"]),
            **{
                name: number_column(shares[field].round(4))
                for name, field in (("negative_share", "share"), ("share_low", "low"), ("share_high", "high"))
            },
            "verdict": string_column(part.verdicts[:, order].ravel().tolist()),
            "by": string_column([part.column] * part.verdicts.size),
            "group": string_column([name for name in part.names for _ in subjects]),
        }
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def _piece_html(piece: Piece) -> str:
    attributes = f'class="{"pro" if piece.weight > 0 else "con"}" tabindex="0" data-p="{piece.phrases}"'
    return f"<mark {attributes}>{escape(piece.text)}</mark>" if piece.phrases else escape(piece.text)


def _quote_html(findings: Findings, quote: Quote) -> Markup:
    """Outside the template, since thousands are made. Everything from the file is escaped here."""
    row, rating = findings.sources[quote.review]
    text, rated = "".join(map(_piece_html, quote.pieces)), f", rated {escape(rating)}" if rating else ""
    return Markup(f'<li class="{quote.label}"><q>{text}</q> <small>row {row}{rated}</small></li>')


def _searchable(findings: Findings) -> tuple[list[Markup], bool]:
    """Sentences of the sampled reviews, and whether they are all that the file has."""
    available = int(np.searchsorted(findings.sentences.reviews, findings.sampled_reviews))
    items, size = [], 0
    for sentence in range(min(available, SEARCHABLE_SENTENCES)):
        items.append(_quote_html(findings, findings.sentences.quote(sentence)))
        if (size := size + len(items[-1].encode())) > _SEARCH_BYTES:
            break
    return items, len(items) == available and findings.sampled_reviews == findings.counts["reviews"]


def write_page(findings: Findings, path: str) -> None:
    files = resources.files(__package__)
    style, script, template = (files.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js", "html"))
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "count": "{:,}".format,
        "percent": "{:.1%}".format,
        "quote": lambda quote: _quote_html(findings, quote),
    }
    searchable, is_complete = _searchable(findings)
    table = encode_table("csv", (0, subject_table(findings)))
    page = environment.from_string(template).render(
        vars(findings),
        searchable=searchable,
        is_complete=is_complete,
        demo_note=DEMO_NOTE,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        csv=base64.b64encode(table).decode() if len(table) <= _EMBEDDED_CSV_BYTES else "",
    )
    with storage.write_atomically(path) as file:
        file.write(page.encode(errors="replace"))
