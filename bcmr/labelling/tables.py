"""`bcmr predict`: the same table back, with labels."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bcmr.corpus.json_tables import JsonLines
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import Batch, Source
from bcmr.corpus.table import ParsedBlock, number_column, string_column
from bcmr.corpus.tally import PLACES_SHOWN
from bcmr.corpus.writer import JSON_ROWS, check_output, format_of, write_tables
from bcmr.labelling.agreement import Agreement
from bcmr.labelling.names import EVIDENCE, LABEL, PATTERNS_SHOWN, ROW, SCORE, SCORE_DIGITS, SENTENCE, free_prefix
from bcmr.model.base import Model
from bcmr.runtime.arrays import Array, Bools, Floats, Ints, offsets_of, owners_of
from bcmr.runtime.progress import Progress
from bcmr.text.texts import Texts, from_strings, to_arrow
from bcmr.text.tokeniser import sentence_spans, tokenise_in_runs

# With --sentences a longer review's text is written once, or the output would grow as its square.
MAX_REPEATS = 200


@dataclass(frozen=True)
class Request:
    output: str | None = None
    form: str | None = None
    sentences: bool = False
    explain: bool = False


class _Labels(NamedTuple):
    """By unit: a review, or with --sentences a sentence."""

    codes: Ints
    scores: Floats
    evidence: Array
    starts: Ints
    ends: Ints
    units: Ints  # by review: how many it has


def _label(model: Model, texts: Texts, request: Request) -> _Labels:
    runs = []
    for first, tokens in tokenise_in_runs(texts, model.language):
        offsets = np.arange(len(tokens.sentence_offsets)) if request.sentences else tokens.text_offsets
        spans = sentence_spans(texts, first, tokens) if request.sentences else (offsets[:0], offsets[:0])
        evidence = model.deciding_patterns(tokens, offsets, PATTERNS_SHOWN) if request.explain else []
        runs.append(
            (*model.label_tokens(tokens, offsets), np.array(evidence, object), *spans, np.diff(tokens.text_offsets))
        )
    return _Labels(*map(np.concatenate, zip(*runs, strict=True)))


class _Job:
    def __init__(self, model: Model, source: Source, request: Request, form: str, agreement: Agreement) -> None:
        self.model, self.source, self.request, self.agreement = model, source, request, agreement
        table = source.table
        self.added = [ROW, SENTENCE] * request.sentences + [LABEL, SCORE] + [EVIDENCE] * request.explain
        # JSON rows are copied as written. Only a name that might clash calls for reading all fields first.
        self.copies_json = isinstance(table, JsonLines) and form == "jsonl"
        if not (isinstance(table, JsonLines) and self.copies_json) or table.mentions(
            rb'"(bcmr_)*(sent[ie]|source_row)'
        ):
            table.complete()
        self.prefix = free_prefix(table.names, self.added)
        self.unreadable: Counter[str] = Counter()
        self.places: list[str] = []
        self.rows = self.unlabelled = 0

    def _process(self, batch: Batch) -> tuple[Ints, list[Any], list[Any], Bools, Counter[Any]]:
        """Each output row's input row; the kept columns; the added ones, but for the row number."""
        labels = _label(self.model, batch.texts, self.request)
        labelled = batch.has_text(labels.units)
        whole = self.model.label(batch.texts) if self.request.sentences and self.agreement.applies else labels
        tallies = self.agreement.tally(batch, whole.codes, whole.scores, labelled)
        kept = [_json_rows(batch.rows)] if self.copies_json else batch.rows.columns
        rows, units, present = np.arange(batch.texts.size), np.arange(batch.texts.size), labelled
        added = []
        if self.request.sentences:
            offsets = offsets_of(np.maximum(labels.units, 1))
            rows = owners_of(offsets)
            within = np.arange(len(rows)) - offsets[rows]
            units, present = offsets_of(labels.units)[rows] + within, (labelled & (labels.units > 0))[rows]
            kept = self._repeated(kept, rows, (within == 0) | (labels.units[rows] <= MAX_REPEATS))
            added.append(_picked(to_arrow(batch.texts.spans(labels.starts, labels.ends)), units, present))
        added.append(_picked(string_column(self.model.labels), np.append(labels.codes, 0)[units], present))
        added.append(number_column(np.append(labels.scores, 0)[units].round(SCORE_DIGITS), present))
        if self.request.explain:
            added.append(_picked(to_arrow(from_strings(labels.evidence.tolist())), units, present))
        return rows, kept, added, labelled, tallies

    def _repeated(self, kept: list[Any], rows: Ints, shows_text: Bools) -> list[Any]:
        if self.copies_json:
            return [_picked(kept[0], rows, shows_text, "{}")]
        texts = self.source.text_columns
        return [
            column.take(number_column(rows, shows_text if position in texts else None))
            for position, column in enumerate(kept)
        ]

    def tables(self, progress: Progress) -> Iterator[Any]:
        table = self.source.table
        names = [*([JSON_ROWS] if self.copies_json else table.names), *(self.prefix + name for name in self.added)]
        for batch, (rows, kept, added, labelled, tallies) in self.source.map(
            self._process, [] if self.copies_json else range(len(table.names))
        ):
            self.rows, self.unlabelled = self.rows + len(labelled), self.unlabelled + int((~labelled).sum())
            self.agreement.counts.update(tallies)
            progress.advance(len(labelled))
            self.unreadable.update(batch.rows.problems.values())
            self.places += [
                table.place(batch.row_numbers[row])
                for row in list(batch.rows.problems)[: PLACES_SHOWN - len(self.places)]
            ]
            yield pa.table([*kept, *[number_column(batch.row_numbers[rows])] * self.request.sentences, *added], names)
        if not self.rows:
            yield pa.table([string_column([])] * len(names), names)


def _picked(strings: Any, positions: Ints, present: Bools, otherwise: str = "") -> Any:
    if not present.any():
        return string_column([otherwise] * len(present))
    return pc.coalesce(strings.take(number_column(positions, present)), string_column([otherwise])[0])


def _json_rows(rows: ParsedBlock) -> Any:
    """An unreadable line becomes a record of the error, so that the output stays JSON."""
    if not rows.problems:
        return rows.lines
    lines = rows.lines.to_pylist()
    for position, problem in rows.problems.items():
        lines[position] = json.dumps({"error": problem, "input": lines[position].strip()})
    return string_column(lines)


def predict_table(model: Model, source: Source, options: ReadOptions, request: Request, progress: Progress) -> None:
    path = check_output(request.output, source.table.files) if request.output else None
    like_input = "jsonl" if isinstance(source.table, JsonLines) else "csv"
    form = request.form or (format_of(request.output) if request.output else like_input)
    progress.stage("Labelling")
    job = _Job(model, source, request, form, Agreement(model, source, options))
    if job.prefix:
        progress.note(f"The input has a column of the same name, so the labels are in {job.prefix + LABEL!r}.")
    write_tables(job.tables(progress), path, form)
    if job.unreadable:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in job.unreadable.items())
        progress.warn(f"Some rows could not be read and have no label ({reasons}): {'; '.join(job.places)}")
    blank = f" {job.unlabelled:,} have no label." if job.unlabelled else ""
    progress.note(f"Labelled {job.rows:,} rows{f' into {path}' if path else ''}.{blank}")
    job.agreement.report(progress)
