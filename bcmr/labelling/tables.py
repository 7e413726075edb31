"""`bcmr predict`: the same table back, with labels."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bcmr.corpus.json_tables import JsonLines
from bcmr.corpus.language_check import in_language
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import NESTED_TEXT, Batch, Source
from bcmr.corpus.table import AS_WRITTEN, ParsedBlock, number_column, string_column
from bcmr.corpus.tally import PLACES_SHOWN
from bcmr.corpus.writer import can_start_again, check_output, format_of, write_tables
from bcmr.labelling.agreement import Agreement, Tallies
from bcmr.labelling.labels import LABEL, ROW, Column, Labeller, Labels, Request, free_prefix
from bcmr.model.base import Model
from bcmr.runtime.arrays import Bools, Ints
from bcmr.runtime.progress import Progress
from bcmr.text.texts import to_arrow


class Output(NamedTuple):
    path: str | None = None
    form: str | None = None


class _LateColumn(Exception):
    """A row has a field that the copy, as it was begun, has no place for."""


class _Copy:
    """One attempt to copy the table with its labels."""

    def __init__(self, labeller: Labeller, source: Source, options: ReadOptions, form: str) -> None:
        self.labeller, self.source, self.form = labeller, source, form
        self.agreement = Agreement(labeller, source, options)
        table = source.table
        # Rows go as written into a file of their own format. JSON then needs no other column.
        self.is_as_written = form == table.form
        own = [position for position in range(len(table.names)) if position not in table.inner]
        self.kept = [] if self.is_as_written and form == "jsonl" else own
        self.added = [ROW] * labeller.request.splits + labeller.names
        self.prefix = free_prefix(table.names, self.added)
        self._known = set(table.names)
        self.unreadable: Counter[str] = Counter()
        self.places: list[str] = []
        self.rows = self.labelled = self.placeholders = self.unknown_scripts = 0

    def _process(self, batch: Batch) -> tuple[Labels, list[Any], list[Any], Tallies]:
        """The labels, the kept columns, the added ones but for the row number, and the agreement."""
        late = [name for name in batch.rows.fields if name not in self._known]
        if late and (self.kept or free_prefix(late, [self.prefix + name for name in self.added])):
            raise _LateColumn
        labels = self.labeller.label(batch.texts, list(batch.rows.problems))
        kept = batch.rows.columns
        if self.labeller.request.splits:
            kept = [self._repeated(*column, labels) for column in zip(self.kept, kept, strict=True)]
        if self.is_as_written:
            written = _as_written(batch.rows)
            if self.labeller.request.splits:
                nothing = "{}" if self.form == "jsonl" else "[]"
                written = _picked(written, labels.reviews, labels.shows_text, nothing)
            kept = [written, *kept]
        added = [self._added(column, labels) for column in labels.columns]
        return labels, kept, added, self.agreement.tally(batch, labels)

    def _repeated(self, position: int, column: Any, labels: Labels) -> Any:
        rows = number_column(labels.reviews, labels.shows_text if position in self.source.text_columns else None)
        if "_view" in str(column.type):  # Arrow cannot take from views, at any depth
            cells = column.to_pylist()
            return pa.array([None if row is None else cells[row] for row in rows.to_pylist()], column.type)
        return column.take(rows)

    def _added(self, column: Column, labels: Labels) -> Any:
        values = np.append(column.values, 0)[labels.units]  # the last row may have no unit
        if column.strings is not None:
            return _picked(to_arrow(column.strings), values, labels.is_present)
        if values.dtype != object:
            return number_column(values, labels.is_present)
        sets: list[Any] = [
            names if is_present else [] for names, is_present in zip(values, labels.is_present, strict=True)
        ]
        if self.form == "jsonl":
            return pa.array(sets, pa.list_(pa.string()))
        return string_column(list(map("; ".join, sets)))

    def tables(self, progress: Progress) -> Iterator[Any]:
        table = self.source.table
        names = [AS_WRITTEN] * self.is_as_written + [table.names[position] for position in self.kept]
        names += [self.prefix + name for name in self.added]
        batch = None
        for batch, (labels, kept, added, agreeing) in self.source.map(self._process, self.kept):
            self._account(batch, labels)
            self.agreement.add(agreeing)
            progress.advance(batch.texts.size)
            numbers = [number_column(batch.row_numbers[labels.reviews])] if self.labeller.request.splits else []
            yield pa.table([*kept, *numbers, *added], names, metadata=table.metadata)
        if batch is None:
            yield pa.table([string_column([])] * len(names), names)

    def _account(self, batch: Batch, labels: Labels) -> None:
        self.rows += batch.texts.size
        self.labelled += int(labels.is_labelled.sum())
        self.placeholders += int(batch.is_placeholder.sum())
        self.unknown_scripts += labels.unknown_scripts
        self.unreadable.update(batch.rows.problems.values())
        shown = list(batch.rows.problems)[: PLACES_SHOWN - len(self.places)]
        self.places += [self.source.table.place(batch.row_numbers[row]) for row in shown]

    def report(self, path: str | None, progress: Progress) -> None:
        if self.prefix:
            progress.note(f"The input has a column of the same name, so the labels are in {self.prefix + LABEL!r}.")
        if self.unreadable:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.unreadable.items())
            progress.warn(f"Some rows could not be read and have no label ({reasons}): {'; '.join(self.places)}")
        reasons_by_rows = {
            "a site's stand-in for no comment": self.placeholders,
            f"in a script that this {self.labeller.model.language.name} model does not know": self.unknown_scripts,
            "unreadable": self.unreadable.total(),
        }
        unlabelled = self.rows - self.labelled
        blank = unlabelled - sum(reasons_by_rows.values())
        why = ", ".join(f"{rows:,} {why}" for why, rows in {"blank": blank, **reasons_by_rows}.items() if rows > 0)
        without = f" {unlabelled:,} have no label: {why}." if unlabelled else ""
        progress.note(f"Labelled {self.rows:,} rows{f' into {path}' if path else ''}.{without}")
        if blank == self.rows > 0:
            progress.warn(f"{self.source.text_name} is empty in every row. Name another column with --text-column.")
        self.agreement.report(progress)


def _picked(strings: Any, positions: Ints, present: Bools, otherwise: str = "") -> Any:
    if not present.any():
        return string_column([otherwise] * len(present))
    if present.all():
        return strings.take(number_column(positions))
    return pc.coalesce(strings.take(number_column(positions, present)), string_column([otherwise])[0])


def _as_written(rows: ParsedBlock) -> Any:
    """An unreadable line of JSON becomes a record of the error, so that the output stays JSON."""
    assert rows.as_written
    if not rows.problems:
        return rows.as_written()
    lines = rows.as_written().to_pylist()
    for position, problem in rows.problems.items():
        if problem != NESTED_TEXT:
            lines[position] = json.dumps({"error": problem, "input": lines[position]})
    return string_column(lines)


def predict_table(
    model: Model, source: Source, options: ReadOptions, request: Request, output: Output, progress: Progress
) -> None:
    path = check_output(output.path, source.table.files) if output.path else None
    like_input = "jsonl" if isinstance(source.table, JsonLines) else "csv"
    form = output.form or (format_of(output.path) if output.path else like_input)
    source = in_language(source, model.language, options.language, progress)

    def write(can_restart: bool) -> None:
        progress.stage("Labelling")
        source.table.prepare_copy(form, can_restart)
        copy = _Copy(Labeller(model, request), source, options, form)
        write_tables(copy.tables(progress), path, form)
        copy.report(path, progress)

    try:
        write(can_start_again(path))
    except _LateColumn:
        write(can_restart=False)
