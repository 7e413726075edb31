"""JSON documents. The items of the array of reviews are cut out, as written, and read as JSON lines."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bcmr.corpus import streams
from bcmr.corpus.columns import is_text_name
from bcmr.corpus.json_spans import BROKEN, TOO_DEEP, UNFINISHED, find_items
from bcmr.corpus.json_tables import PROBLEMS, JsonLines
from bcmr.corpus.spans import Spans, for_kernels
from bcmr.corpus.streams import Stream
from bcmr.corpus.table import ParsedBlock, Table, every_nth
from bcmr.runtime.errors import BcmrError
from bcmr.text.lines import MAX_LINE_BYTES

_STRING = rb'"((?:[^"\\]++|\\.)*+)"'
_TOKEN = re.compile(_STRING + rb'|[][{}"]', re.DOTALL)
_KEY = re.compile(_STRING + rb"\s*:|" + _STRING)
_STRING_VALUE = re.compile(rb'\s*:\s*"')
_LINE_BREAK = re.compile(rb"[\r\n]\s*")
Key = bytes | None  # of an array: b"" at the top of the file. None stands for the file as a series of objects.


class _NotJson(Exception):
    """Says what is wrong with the file."""


def _arrays(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
    """The items of each array that is not within another, a few at a time, with the array's key.

    The key of a string outside any array comes with no items.
    """
    unfinished, key, depth, in_array = b"", b"", 0, False
    while (block := streams.extended(unfinished, chunks)) is not None:
        position = 0
        data, room = for_kernels(block), Spans.empty(len(block) // 2 + 1)
        while True:
            if in_array:
                items, position, verdict = find_items(data, position, room)
                if len(items.starts):
                    yield key, list(map(block.__getitem__, map(slice, items.starts.tolist(), items.ends.tolist())))
                if verdict in (BROKEN, TOO_DEEP):
                    raise _NotJson("is not valid JSON" if verdict == BROKEN else f"is {PROBLEMS[TOO_DEEP]}")
                if verdict == UNFINISHED:
                    break
                position, in_array = position + 1, False
            token = _TOKEN.search(block, position)
            if token is None or token[0] == b'"':
                position = token.start() if token else len(block)
                break
            position, in_array = token.end(), token[0] == b"["
            depth += (token[0] == b"{") - (token[0] == b"}")
            key = b"" if not depth else key if token[1] is None else token[1]
            if token[1] and _STRING_VALUE.match(block, position):
                yield key, []
            if depth < 0 or token[0] == b"]":
                raise _NotJson("is not valid JSON")
        unfinished = block[position:]
        if len(unfinished) > MAX_LINE_BYTES:
            raise _NotJson(f"holds a record longer than the limit of {MAX_LINE_BYTES >> 20} MB")
    if in_array or depth or unfinished:
        raise _NotJson("is cut short")


def _keys_in(item: bytes) -> list[bytes]:
    return [key for key, _ in _KEY.findall(item) if key] if item.startswith(b"{") else []


def _holds_reviews(items: list[bytes]) -> bool:
    return any(is_text_name(key.decode()) for item in items[:3] for key in _keys_in(item))


def _are_alike(item: bytes, other: bytes) -> bool:
    """Whether two items are records of the same fields, or both sentences."""
    if item.startswith(b"{"):
        return _keys_in(item) == _keys_in(other)
    return other.startswith(b'"') and b" " in other


def _several_arrays(path: str, keys: Iterable[bytes]) -> BcmrError:
    names = " and ".join(repr(key.decode()) for key in keys)
    return BcmrError(f"{path} holds several arrays of records, {names}. Save each to a file of its own.")


class JsonDocument(JsonLines):
    def __init__(self, stream: Stream, key: Key) -> None:
        self.key = key
        super().__init__(stream)
        self.is_seekable = False

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return every_nth(self._blocks(), stripe, stripes)

    def _blocks(self) -> Iterator[bytes]:
        chunks = self.stream.utf8_chunks()
        lines: list[bytes] = []
        size = records = 0
        first = b""
        try:
            for key, items in _arrays(itertools.chain([b"["], chunks, [b"]"]) if self.key is None else chunks):
                if self.key is not None and key != self.key:
                    if _holds_reviews(items) or (first and items and _are_alike(first, items[0])):
                        raise _several_arrays(self.path, [self.key, key])
                    continue
                first = first or next(iter(items), b"")
                lines += map(_as_line, items)
                size, records = size + sum(map(len, items)), records + len(items)
                if 2 * size >= streams.BLOCK_BYTES:
                    yield b"\n".join([*lines, b""])
                    size, lines = 0, []
        except _NotJson as error:
            raise BcmrError(f"{self.path}, after record {records:,}: it {error}.") from None
        if lines:
            yield b"\n".join([*lines, b""])

    def parse(self, block: bytes, wanted: Sequence[int]) -> ParsedBlock:
        """Lines are independent, but after a broken record of a document nothing can be trusted."""
        parsed = super().parse(block, wanted)
        lines = block.split(b"\n") if parsed.problems else []
        for row in parsed.problems:
            if lines[row].startswith(b"{"):
                start = lines[row][:60].decode(errors="replace")
                raise BcmrError(f"{self.path} is not valid JSON in the record that starts {start!r}.")
        return parsed


def _as_line(item: bytes) -> bytes:
    if item.startswith(b'"'):
        return b'{"text": ' + item + b"}"
    return _LINE_BREAK.sub(b" ", item) if b"\n" in item else item


def open_json(stream: Stream, head: bytes) -> Table:
    if head.startswith(b"["):
        return JsonDocument(stream, b"")
    first_line, _, rest = head.partition(b"\n")
    is_lines = first_line.rstrip(b", \r").endswith(b"}") and bool(rest.strip())
    found: defaultdict[bytes, list[bytes]] = defaultdict(list)
    with contextlib.suppress(_NotJson):  # the head ends anywhere
        for key, items in _arrays(iter([first_line if is_lines else head])):
            found[key] += items
    arrays = {key: items for key, items in found.items() if items}
    # A review may have an array of replies or tags. Its own text, outside any array, shows that it is the record.
    is_record = any(is_text_name(key.decode()) for key, items in found.items() if not items)
    in_arrays = sum(len(item) for items in arrays.values() for item in items)
    is_mostly_arrays = 3 * in_arrays > len(head) - head.count(b" ")
    with_reviews = [key for key, items in arrays.items() if _holds_reviews(items)]
    named = [key for key in arrays if key.lower() == b"reviews"]
    if is_lines:  # a record a line, or else a page of them
        candidates = [] if is_record else [key for key in named if key in with_reviews]
    elif is_record:
        candidates = [key for key in named if key in with_reviews] or with_reviews * is_mostly_arrays
    else:
        with_records = [key for key, items in arrays.items() if items[0].startswith(b"{")]
        candidates = with_reviews or named or (with_records or list(arrays)) * is_mostly_arrays
    if len(candidates) > 1:
        raise _several_arrays(stream.path, candidates)
    if candidates:
        return JsonDocument(stream, candidates[0])
    return JsonDocument(stream, None) if first_line.strip() == b"{" else JsonLines(stream)
