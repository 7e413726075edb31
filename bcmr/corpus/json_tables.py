"""JSON lines as a table: a column for each field, and for the fields within them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bcmr.corpus import json_spans
from bcmr.corpus.json_spans import BLANK, BROKEN, MAX_NESTING, OPEN_BRACE, OPEN_BRACKET, TOO_DEEP, strings_of
from bcmr.corpus.spans import LINE_FEED, QUOTE, Spans, for_kernels
from bcmr.corpus.streams import HEAD_BYTES, Stream
from bcmr.corpus.table import SAMPLE_ROWS, TYPED_FORMS, ParsedBlock, Table, distinct_strings, with_nulls
from bcmr.runtime.arrays import Bools, Bytes
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.threads import map_ahead

MAX_FIELDS = 1000
PROBLEMS = {BROKEN: "not a JSON object", TOO_DEEP: f"nested deeper than the limit of {MAX_NESTING} levels"}
_MAX_INNER_FIELDS, _MAX_INNER_DEPTH = 200, 4
_SCALAR = r"^(-?\d+(\.\d+)?([eE][-+]?\d+)?|true|false|null|NaN|-?Infinity)$"
# The values that each type holds exactly.
_TYPES = {
    pa.int64(): r"^-?\d{1,18}$",
    pa.float64(): r"^-?(\d{1,15}(\.\d+)?([eE][-+]?\d\d?)?|Infinity)$",
    pa.bool_(): r"^(true|false)$",
}


class _Objects:
    """The fields of some JSON objects within a block."""

    def __init__(self, data: Bytes, spans: Spans) -> None:
        self.data, self.spans = data, spans
        self._fields, self.verdicts = json_spans.find_fields(data, spans)
        self._keys, self.names = distinct_strings(strings_of(data, self._fields.keys))
        openings = data[self._fields.values.starts]
        scalars = np.flatnonzero((openings != QUOTE) & (openings != OPEN_BRACE) & (openings != OPEN_BRACKET))
        is_sound = pc.match_substring_regex(strings_of(data, self._fields.values.take(scalars)), _SCALAR)
        if is_sound.false_count:
            self.verdicts[self._fields.owners[scalars[~np.array(is_sound.to_pylist())]]] = BROKEN
        self._is_missing = (openings == ord("n")) | (openings == ord("N"))  # null and NaN

    @classmethod
    def of_lines(cls, block: bytes, most: int | None = None) -> "_Objects":
        data = for_kernels(block if not block or block.endswith(b"\n") else block + b"\n")
        ends = np.flatnonzero(data == LINE_FEED)[:most].astype(np.int32)
        return cls(data, Spans(np.append(np.int32(0), ends + 1)[:-1], ends))

    def values(self, path: Sequence[str]) -> Spans:
        """By object. A missing value has an empty span."""
        found = Spans(*np.zeros((2, len(self.verdicts)), np.int32))
        if path[0] in self.names:
            fields = np.flatnonzero((self._keys == self.names.index(path[0])) & ~self._is_missing)
            owners = self._fields.owners[fields]
            found.starts[owners], found.ends[owners] = self._fields.values.take(fields)
        return _Objects(self.data, found).values(path[1:]) if path[1:] else found

    def start_with(self, values: Spans, *openings: int) -> Bools:
        return np.isin(self.data[values.starts], openings) & (values.ends > values.starts)

    def inner_paths(self, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
        for name in self.names:
            values = self.values([name])
            if len(above) < _MAX_INNER_DEPTH and self.start_with(values, OPEN_BRACE).any():
                yield from _Objects(self.data, values).inner_paths((*above, name))
            elif above:
                yield (*above, name)

    def fitting_types(self, name: str) -> list[Any] | None:
        """The types that hold all of a field's values, or None if it has none."""
        values = self.values([name])
        values = values.take(values.ends > values.starts)
        if self.start_with(values, QUOTE, OPEN_BRACE, OPEN_BRACKET).any():
            return []
        written = strings_of(self.data, values)
        fitting = [
            kind for kind, pattern in _TYPES.items() if not pc.match_substring_regex(written, pattern).false_count
        ]
        return fitting if len(written) else None


class JsonLines(Table):
    form = "jsonl"

    def __init__(self, stream: Stream) -> None:
        self.stream, self.is_seekable = stream, stream.is_seekable
        first = self._first_objects()
        if not first.names:
            start = stream.head()[:60].decode(errors="replace")
            reason = (
                PROBLEMS[TOO_DEEP] if TOO_DEEP in first.verdicts else "neither a JSON array nor a JSON object a line"
            )
            raise BcmrError(f"There are no reviews in {self.path}: it is {reason}. It starts {start!r}.")
        self._check_fields(len(first.names))
        inner = list(itertools.islice(first.inner_paths(), _MAX_INNER_FIELDS))
        self._paths = [(name,) for name in first.names] + inner
        self.names = list(map(".".join, self._paths))
        self.inner = range(len(first.names), len(self.names))
        self._types: dict[str, list[Any]] = {}

    def _first_objects(self) -> _Objects:
        head = b""
        for _, block in self.blocks():
            some_lines = block[: block.find(b"\n", HEAD_BYTES) + 1 or None]
            head += self.stream.utf8(some_lines if head else some_lines.lstrip())
            if len(head) > HEAD_BYTES or head.count(b"\n") >= SAMPLE_ROWS:
                break
        return _Objects.of_lines(head, SAMPLE_ROWS)

    def _check_fields(self, count: int) -> None:
        if count > MAX_FIELDS:
            raise BcmrError(f"{self.path} has more than the limit of {MAX_FIELDS:,} different fields.")

    def prepare_copy(self, form: str, can_restart: bool) -> None:
        """A field may first appear on the last line, or change its type there."""
        if can_restart and form not in TYPED_FORMS:
            return

        def survey(numbered: tuple[int, bytes]) -> dict[str, list[Any] | None]:
            objects = _Objects.of_lines(self.stream.utf8(numbered[1]))
            self._check_fields(len(objects.names) * (form != "jsonl"))
            return {name: objects.fitting_types(name) if form in TYPED_FORMS else None for name in objects.names}

        paths = dict.fromkeys(self._paths)
        for found in map_ahead(survey, self.blocks()):
            for name, kinds in found.items():
                paths[name,] = None
                if kinds is not None:
                    self._types[name] = [kind for kind in self._types.get(name, kinds) if kind in kinds]
            self._check_fields((len(paths) - len(self.inner)) * (form != "jsonl"))
        self._paths = list(paths)
        self.names = list(map(".".join, self._paths))

    def sample(self) -> list[list[str]]:
        objects = self._first_objects()

        def cells_of(values: Spans) -> list[str]:
            is_nested = objects.start_with(values, OPEN_BRACE, OPEN_BRACKET)
            if 2 * is_nested.sum() > (values.ends > values.starts).sum():
                return []
            return strings_of(objects.data, values.take(~is_nested)).to_pylist()  # type: ignore[no-any-return]

        return [cells_of(objects.values(path)) for path in self._paths]

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return self.stream.line_blocks(stripe, stripes)

    def parse(self, block: bytes, wanted: Sequence[int]) -> ParsedBlock:
        objects = _Objects.of_lines(self.stream.utf8(block))
        rows = np.flatnonzero(objects.verdicts != BLANK)
        verdicts = objects.verdicts[rows]
        problems = {row: PROBLEMS[verdicts[row]] for row in np.flatnonzero(verdicts).tolist()}
        parsed = ParsedBlock([], rows + 1, len(objects.verdicts), problems, fields=objects.names)
        parsed.as_written = lambda: strings_of(objects.data, objects.spans.take(rows), unescapes=False)
        for position in wanted:
            values = objects.values(self._paths[position]).take(rows)
            column = with_nulls(strings_of(objects.data, values), values.ends > values.starts)
            kinds = self._types.get(self.names[position]) if position not in self.inner else None
            parsed.columns.append(column.cast(kinds[0]) if kinds else column)
            parsed.nested[position] = np.flatnonzero(objects.start_with(values, OPEN_BRACE, OPEN_BRACKET))
        return parsed
