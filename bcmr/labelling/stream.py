"""`bcmr predict -`: JSON lines in and out, each line answered as soon as it has arrived."""

import functools
import json
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any, NamedTuple

from bcmr.corpus import columns
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.placeholders import is_placeholder
from bcmr.labelling.labels import ROW, Column, Labeller, Labels, free_prefix
from bcmr.runtime.errors import BcmrError
from bcmr.text.lines import MAX_LINE_BYTES, arriving_lines, decode
from bcmr.text.texts import MAX_TEXT_BYTES, from_strings

_REMEMBERED_SHAPES = 1000


class _Record(NamedTuple):
    written: str
    names: tuple[str, ...]
    text: str


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    """Those within others have dotted names."""
    fields = dict(record)
    for name, value in record.items():
        if type(value) is dict:
            fields |= {f"{name}.{inner}": cell for inner, cell in _fields(value).items()}
    return fields


def _cell(value: Any) -> str:
    return "" if value is None or value != value else str(value)  # only NaN differs from itself


def _text_in(value: Any) -> str:
    if type(value) in (dict, list):
        raise BcmrError("the text is not a string")
    return "" if is_placeholder(cell := _cell(value)) else cell


class _RecordReader:
    """Chooses the review's field as for a file, and keeps to it in later records that have it."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._choices: list[list[str]] = []

    def _text_fields(self, fields: dict[str, Any]) -> list[str]:
        for chosen in self._choices:
            if all(map(fields.__contains__, chosen)):
                return chosen
        names = list(fields)
        sample = [[] if isinstance(value, dict | list) else [_cell(value)] for value in fields.values()]
        is_evident = self._options.text_columns or any(map(columns.is_text_name, names))
        if self._choices and not is_evident and not any(map(columns.is_prose, sample)):
            return []  # as in a file, a record that lacks the field has no text
        chosen = [names[position] for position in columns.text_columns("The record", names, sample, self._options)]
        self._choices = [*self._choices[-_REMEMBERED_SHAPES:], chosen]
        return chosen

    def read(self, line: bytes | None) -> _Record:
        if line is None:
            raise BcmrError(f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        try:
            record = json.loads(written := decode(line).strip())
            fields = _fields(record) if isinstance(record, dict) else None
        except (ValueError, RecursionError) as error:
            raise BcmrError(f"not valid JSON: {error}") from error
        if fields is None:
            raise BcmrError("not a JSON object")
        text = "\n".join([_text_in(fields[name]) for name in self._text_fields(fields)])
        if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
            raise BcmrError(f"the review is longer than the limit of {MAX_TEXT_BYTES >> 20} MB")
        return _Record(written, tuple(record), text)


def _json_values(column: Column, labels: Labels) -> list[str]:
    """By output row."""
    values = column.values[labels.units[labels.is_present]].tolist()
    if column.strings is not None:
        encoded = {value: json.dumps(column.strings.text(value)) for value in set(values)}
        found, absent = map(encoded.__getitem__, values), '""'
    else:
        found, absent = (
            (map(json.dumps, values), "[]") if column.values.dtype == object else (map(repr, values), "null")
        )
    return [next(found) if is_present else absent for is_present in labels.is_present.tolist()]


def label_lines(labeller: Labeller, stream: BufferedIOBase, options: ReadOptions) -> Iterator[str]:
    added = [ROW] * labeller.request.splits + labeller.names
    reader, first = _RecordReader(options), 1

    @functools.lru_cache(_REMEMBERED_SHAPES)
    def keys_beside(names: tuple[str, ...]) -> list[str]:
        prefix = free_prefix(names, added)
        return [json.dumps(prefix + name) + ": " for name in added]

    for lines in arriving_lines(stream):
        answers: list[list[str]] = [[] for _ in lines]
        records: list[tuple[int, _Record]] = []
        for position, line in enumerate(lines):
            try:
                records.append((position, reader.read(line)))
            except BcmrError as error:
                answers[position].append(json.dumps({"error": str(error), "line": first + position}))
        labels = labeller.label(from_strings([record.text for _, record in records]))
        by_row = zip(*(_json_values(column, labels) for column in labels.columns), strict=True)
        for review, shows_text, values in zip(labels.reviews.tolist(), labels.shows_text.tolist(), by_row, strict=True):
            position, record = records[review]
            opening = record.written[:-1] + ", " if record.names and shows_text else "{"
            values = (str(first + position), *values) if labeller.request.splits else values
            answers[position].append(opening + ", ".join(map(str.__add__, keys_beside(record.names), values)) + "}")
        first += len(lines)
        yield "\n".join(map("\n".join, answers))
