"""Writes Arrow tables as CSV, JSON lines, Parquet or xlsx: atomically to a file, or to standard output."""

import functools
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bcmr.corpus.table import AS_WRITTEN, TYPED_FORMS, as_text, number_column, string_column, to_json
from bcmr.runtime import storage
from bcmr.runtime.arrays import Bytes
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.threads import map_ahead
from bcmr.text.safe import printable
from bcmr.text.texts import Texts, from_arrow, to_arrow

_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
_FORMULA = r"(?s)^(\s*[=@]|\s*[+-].|[\t\r]|[＝＋－＠])"
_FORMULA_STARTS = np.isin(np.arange(256), list("=@+-＝ \t\r\n\f".encode()))
_NUMBER = r"^[+-]?[\d.,]*\d([eE][+-]?\d+)?%?$"


def format_of(path: str) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _SUFFIXES:
        raise BcmrError(
            f"Cannot tell what to write to {path}. End its name with .csv, .tsv, .jsonl, .parquet or .xlsx."
        )
    return _SUFFIXES[suffix]


def check_output(path: str, inputs: Iterable[str]) -> str:
    """The absolute path, once it is clear that writing there destroys no input."""
    path = storage.absolute(path)
    if not storage.is_remote(path):
        path = os.path.realpath(path)
        if not os.path.isdir(os.path.dirname(path)) or os.path.isdir(path):
            raise BcmrError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    for source in inputs:
        if path == source or (os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source)):
            raise BcmrError(f"{path} is the input file. Give the output another name.")
    return path


def can_start_again(path: str | None) -> bool:
    """What has gone to standard output, a pipe or a device cannot be taken back."""
    return path is not None and not path.startswith("/dev/") and (os.path.isfile(path) or not os.path.exists(path))


def _text(value: str) -> Any:
    return string_column([value])[0]


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*(_text(part) if isinstance(part, str) else part for part in parts), _text(""))


def _bytes_of(strings: Any) -> Bytes:
    texts = from_arrow(strings)
    return texts.data[texts.offsets[0] : texts.offsets[-1]]


def _json_parts(column: Any) -> list[Any]:
    """What to join for each row's value."""
    kind, text = column.type, as_text(column)
    if pa.types.is_floating(kind):
        text = pc.if_else(pc.is_finite(column), text, _text("null"))
    elif not (pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_nested(kind)):
        data = _bytes_of(text)
        if not (text.null_count or ((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any()):
            return ['"', text, '"']
        text = string_column(list(map(to_json, text.to_pylist())))
    return [pc.coalesce(text, _text("null"))]


def _json_lines(table: Any) -> Bytes:
    names, columns = unique_names(table.column_names), [column.combine_chunks() for column in table.columns]
    parts: list[Any] = ["{"]
    if names[0] == AS_WRITTEN:
        written = columns[0]
        parts = [pc.binary_slice(written.cast(pa.large_binary()), 0, -1).view(pa.large_string())]
        parts.append(pc.if_else(pc.match_substring_regex(written, r"^\{\s*\}"), _text(""), _text(", ")))
        names, columns = names[1:], columns[1:]
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        parts += [", " * (position > 0) + to_json(name) + ": ", *_json_parts(column)]
    return _bytes_of(_joined(*parts, "}\n"))


def _without_formulas(column: Any) -> Any:
    """An apostrophe makes a spreadsheet show a cell as text. Plain numbers need none."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    text = as_text(column)
    cells = from_arrow(text)
    # Few cells start as a formula may, and only those are worth a regular expression.
    starts = cells.data.take(cells.offsets[:-1], mode="clip") if len(cells.data) else cells.data
    suspects = np.flatnonzero(_FORMULA_STARTS[starts])
    found = text.take(number_column(suspects))
    is_formula = pc.and_not(pc.match_substring_regex(found, _FORMULA), pc.match_substring_regex(found, _NUMBER))
    places = cells.offsets[suspects[pc.indices_nonzero(is_formula).to_pylist()]] if pc.any(is_formula).as_py() else []
    if not len(places):
        return text
    offsets = cells.offsets + np.searchsorted(places, cells.offsets)
    return to_arrow(Texts(np.insert(cells.data, places, ord("'")), offsets))


def _csv_lines(columns: Sequence[Any], separator: str) -> bytes:
    table = pa.table(list(map(_without_formulas, columns)), list(map(str, range(len(columns)))))
    buffer = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, buffer, pyarrow.csv.WriteOptions(include_header=False, delimiter=separator))
    return buffer.getvalue().to_pybytes()  # type: ignore[no-any-return]


def unique_names(names: Sequence[str]) -> list[str]:
    """JSON and Parquet cannot hold two columns of one name."""
    taken, unique = set(names), dict[str, None]()
    for name in names:
        candidate, copy = name, 1
        while candidate in unique or (copy > 1 and candidate in taken):
            copy += 1
            candidate = f"{name}_{copy}"
        unique[candidate] = None
    return list(unique)


def encode_table(form: str, numbered: tuple[int, Any]) -> bytes:
    number, table = numbered
    if form == "jsonl":
        return _json_lines(table).tobytes() if table.num_rows else b""
    separator = "\t" if form == "tsv" else ","
    header = b"" if number else _csv_lines([string_column([name]) for name in table.column_names], separator)
    return header + _csv_lines(table.columns, separator)


def _write_parquet(file: IO[bytes], tables: Iterator[Any]) -> None:
    import pyarrow.parquet

    named = (
        table.rename_columns(unique_names(table.column_names)).replace_schema_metadata(table.schema.metadata)
        for table in tables
    )
    first = next(named)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], named):
            writer.write_table(table.cast(first.schema))


def write_tables(tables: Iterator[Any], path: str | None, form: str) -> None:
    """There must be at least one table, and all must have the same columns."""
    on_terminal = path is None and sys.stdout.isatty()
    if on_terminal and form in TYPED_FORMS:
        raise BcmrError(f"The format {form} is not for a terminal. Name a file with -o.")
    with storage.write_atomically(path) if path else open(sys.stdout.fileno(), "wb", closefd=False) as file:
        if form == "parquet":
            return _write_parquet(file, tables)
        if form == "xlsx":
            from bcmr.corpus.workbook import write_workbook

            return write_workbook(file, tables)
        for data in map_ahead(functools.partial(encode_table, form), enumerate(tables)):
            file.write(printable(data.decode(), keep="\n\t").encode() if on_terminal else data)
