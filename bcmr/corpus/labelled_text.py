"""fastText's labelled lines, and folders of one review a file."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bcmr.corpus.streams import Stream
from bcmr.corpus.table import ParsedBlock, Table, share_of, string_column

_BLOCK_FILES = 2000


class LabelledLines(Table):
    """fastText's format: `__label__positive the text`."""

    _LINE = re.compile(r"\s*(?:__label__(\S+)\s*(?:, )?)?(.*)", re.DOTALL)

    def __init__(self, stream: Stream) -> None:
        self.stream, self.names = stream, ["label", "text"]
        self.is_seekable = stream.is_seekable

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        return self.stream.line_blocks(stripe, stripes)

    def parse(self, block: bytes, wanted: Sequence[int]) -> ParsedBlock:
        lines = self.stream.utf8(block).decode().removesuffix("\n").split("\n") if block else []
        numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
        cells = [match.groups("") for number in numbers if (match := self._LINE.match(lines[number - 1].rstrip("\r")))]
        problems = {
            position: "several labels" for position, (_, text) in enumerate(cells) if text.startswith("__label__")
        }
        columns = [string_column([row[position] for row in cells]) for position in wanted]
        return ParsedBlock(columns, np.array(numbers, np.int64), len(lines), problems)


class LabelledFolders(Table):
    """`pos/` and `neg/` folders with one review in each file."""

    is_seekable = True

    def __init__(self, path: str, files: list[str], encoding: str | None) -> None:
        self.stream, self._files, self._encoding = Stream(path), files, encoding
        self.names = ["file", "label", "text"]

    @property
    def files(self) -> list[str]:
        return self._files

    def blocks(self, stripe: int = 0, stripes: int = 1) -> Iterator[tuple[int, Any]]:
        for number in share_of(-(-len(self.files) // _BLOCK_FILES), stripe, stripes):
            yield number, self.files[number * _BLOCK_FILES : (number + 1) * _BLOCK_FILES]

    def sample(self) -> list[list[str]]:
        return [[] for _ in self.names]

    def parse(self, block: list[str], wanted: Sequence[int]) -> ParsedBlock:
        files = [Stream(file).decoded_as(self._encoding) for file in block]
        columns = [
            [file.removeprefix(self.path + "/") for file in block],
            [os.path.basename(os.path.dirname(file)) for file in block],
            [file.utf8(b"".join(file.chunks(1 << 16))).decode() for file in files],
        ]
        return ParsedBlock.consecutive([string_column(columns[position]) for position in wanted], len(block))

    def locate(self, row: int) -> tuple[str, int]:
        return self.files[row - 1], 1
