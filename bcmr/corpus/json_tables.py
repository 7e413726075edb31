"""JSON lines, and JSON documents that hold an array of records."""

import contextlib
import io
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import ijson
import numpy as np
import pyarrow as pa
import pyarrow.json

from bcmr.corpus import streams
from bcmr.corpus.columns import is_text_name
from bcmr.corpus.streams import Stream
from bcmr.corpus.table import SAMPLE_ROWS, ParsedBlock, Table, every_nth, string_column
from bcmr.runtime.errors import BcmrError
from bcmr.text.texts import Texts, to_arrow

NOT_JSON = "not a JSON object"
_ARROW_TYPES = {
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([bool]): pa.bool_(),
}


def parse_record(line: bytes | str) -> dict[str, Any] | None:
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _trimmed(line: bytes) -> bytes:
    """Lines cut out of a JSON array keep their commas."""
    return line.strip().removesuffix(b",")


def _parse_records(lines: list[bytes]) -> list[dict[str, Any] | None]:
    with contextlib.suppress(ValueError, RecursionError):
        records = json.loads(b"[" + b",".join(lines) + b"]")  # one call is three times as fast
        if len(records) == len(lines) and set(map(type, records)) == {dict}:
            return records  # type: ignore[no-any-return]
    return list(map(parse_record, lines))


def cell_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _kind(value: Any) -> type:
    """Integers that a float cannot hold are kept as text."""
    return str if type(value) is int and abs(value) > 1 << 53 else type(value)


class JsonLines(Table):
    def __init__(self, stream: Stream) -> None:
        self.stream, self.path, self.is_seekable = stream, stream.path, stream.is_seekable
        self.names: list[str] = []
        self._kinds: dict[str, set[type]] = {}
        self._completed = False
        self._learn(self._first_records())
        if not self.names:
            start = stream.head()[:60].decode(errors="replace")
            raise BcmrError(
                f"There are no reviews in {self.path}: it is neither a JSON array nor a JSON object a line. "
                f"It starts {start!r}."
            )

    def _first_records(self) -> list[dict[str, Any]]:
        blocks = (self.stream.utf8(block) for _, block in self.blocks())
        lines = (_trimmed(line) for block in blocks for line in io.BytesIO(block) if line.strip())
        return [record for record in map(parse_record, itertools.islice(lines, SAMPLE_ROWS)) if record]

    def _learn(self, records: list[dict[str, Any]]) -> None:
        for name in dict.fromkeys(itertools.chain.from_iterable(records)):
            kinds = self._kinds.setdefault(name, set())
            kinds |= {_kind(record.get(name)) for record in records} - {type(None)}
        self.names = list(self._kinds)

    def complete(self) -> None:
        """A field may first appear on the last line, so this reads the whole file."""
        for _, block in self.blocks():
            lines = [_trimmed(line) for line in self.stream.utf8(block).split(b"\n") if line.strip()]
            self._learn([record for record in _parse_records(lines) if record])
        self._completed = True

    def mentions(self, pattern: bytes) -> bool:
        return any(re.search(pattern, block) for _, block in self.blocks())

    def sample(self) -> list[list[str]]:
        records = self._first_records()
        flat = {name for name, kinds in self._kinds.items() if not kinds & {dict, list}}
        return [[cell_text(record.get(name)) for record in records if name in flat] for name in self.names]

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return self.stream.line_blocks(stripe, stripes)

    def parse(self, block: bytes, wanted: Sequence[int]) -> ParsedBlock:
        block = self.stream.utf8(block if not block or block.endswith(b"\n") else block + b"\n")
        data = np.frombuffer(block, np.uint8)
        offsets = np.concatenate([[0], np.flatnonzero(data == 10) + 1])
        span, names = len(offsets) - 1, [self.names[position] for position in wanted]
        if span and (data[offsets[:-1]] == ord("{")).all():
            with contextlib.suppress(pa.ArrowException):
                columns = self._parse_regular(block, names)
                if columns and len(columns[0]) == span:
                    return ParsedBlock(columns, np.arange(1, span + 1), span, lines=to_arrow(Texts(data, offsets)))
        numbered = {number: _trimmed(line) for number, line in enumerate(block.split(b"\n"), 1) if line.strip()}
        records = _parse_records(list(numbered.values()))
        problems = {position: NOT_JSON for position, record in enumerate(records) if record is None}
        columns = [self._column(name, [record.get(name) if record else None for record in records]) for name in names]
        lines = string_column([line.decode() for line in numbered.values()])
        return ParsedBlock(columns, np.fromiter(numbered, np.int64), span, problems, lines)

    def _type(self, name: str) -> Any:
        return _ARROW_TYPES.get(frozenset(self._kinds[name]), pa.large_string())

    def _parse_regular(self, block: bytes, names: list[str]) -> list[Any]:
        """Arrow's parser takes a block only if every line is sound and each field keeps one type."""
        schema = pa.schema({name: self._type(name) for name in names})
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        return [table[name].chunk(0) for name in names]

    def _column(self, name: str, values: list[Any]) -> Any:
        if not self._completed:
            return string_column(list(map(cell_text, values)))
        if self._type(name) == pa.large_string():
            values = [None if value is None else cell_text(value).encode(errors="replace") for value in values]
        return pa.array(values, self._type(name))


class _Utf8Reader:
    """The file that ijson reads: it may get more bytes than it asked for."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._chunks, self._held = stream, stream.chunks(1 << 20), b""

    def read(self, size: int) -> bytes:
        if not size:
            return b""
        for chunk in self._chunks:
            data = self._held + chunk
            whole = data.rstrip(bytes(range(128, 256)))  # never decode half a character
            self._held = data[len(whole) :]
            if whole:
                return self._stream.utf8(whole)
        last, self._held = self._held, b""
        return self._stream.utf8(last)


class JsonDocument(JsonLines):
    """Streamed one record at a time and rewritten as JSON lines."""

    def __init__(self, stream: Stream, prefix: str) -> None:
        self._prefix = prefix
        super().__init__(stream)
        self.is_seekable = False

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return every_nth(self._blocks(), stripe, stripes)

    def _blocks(self) -> Iterator[bytes]:
        encode = json.JSONEncoder(ensure_ascii=False, default=float).encode
        lines: list[bytes] = []
        size = records = 0
        try:
            for record in ijson.items(_Utf8Reader(self.stream), self._prefix, multiple_values=True):
                lines.append(encode(record).encode(errors="replace"))
                size, records = size + len(lines[-1]), records + 1
                if size >= streams.BLOCK_BYTES:
                    yield b"\n".join(lines)
                    size, lines = 0, []
        except (ijson.JSONError, UnicodeError) as error:
            reason = str(error).partition("\n")[0]
            raise BcmrError(f"{self.path} is cut short or not valid JSON after record {records:,}: {reason}") from error
        if lines:
            yield b"\n".join(lines)


def open_json(stream: Stream, head: str) -> Table:
    if head.startswith("["):
        return JsonDocument(stream, "item")
    first, _, rest = head.partition("\n")
    if rest.strip() and parse_record(first.rstrip(", \r")) is not None:
        return JsonLines(stream)
    arrays: dict[str, bool] = {}  # arrays of records in the first object: whether each has a review field
    is_record = False
    with contextlib.suppress(ijson.JSONError, UnicodeError):  # the head ends anywhere
        for prefix, event, value in ijson.parse(head.encode()):
            is_record |= event == "string" and "." not in prefix and is_text_name(prefix)
            if event == "map_key" and prefix.split(".").count("item") == 1 and prefix.endswith(".item"):
                arrays[prefix] = arrays.get(prefix, False) or is_text_name(value)
    candidates = [prefix for prefix, has_text in arrays.items() if has_text] or ([] if is_record else list(arrays))
    if len(candidates) > 1:
        names = " and ".join(repr(prefix.removesuffix(".item")) for prefix in candidates)
        raise BcmrError(f"{stream.path} holds several arrays of records, {names}. Save each to a file of its own.")
    if candidates:
        return JsonDocument(stream, candidates[0])
    return JsonDocument(stream, "") if first.strip() == "{" else JsonLines(stream)
