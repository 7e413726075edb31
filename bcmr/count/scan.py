"""Stage 1. In: blocks of a file. Out: a shard for each, with its reviews as block-local word numbers.

A block's boundaries depend only on its file, so its shard serves any later run that reads the
same file in the same way.
"""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import Source
from bcmr.corpus.table import Table
from bcmr.corpus.tally import Outcome
from bcmr.count.blocks import Scanner, facts_of, write_block
from bcmr.engine import shards
from bcmr.engine.scheduler import Runner, checkpoint
from bcmr.engine.shards import Shard
from bcmr.engine.workspace import Workspace, file_version
from bcmr.patterns.method import Method
from bcmr.runtime.arrays import offsets_of
from bcmr.runtime.errors import BcmrError

Reader = Callable[[], Iterator[tuple[int, Any]]]


class ScannedBlock(NamedTuple):
    source: Source
    shard: Shard
    rows_before: int

    @property
    def outcomes(self) -> list[Outcome]:
        return [Outcome(*outcome) for outcome in facts_of(self.shard).outcomes]


class _SharedReader:
    """Threads take turns at one stream, so that it is decompressed only once."""

    def __init__(self, table: Table) -> None:
        self._blocks, self._lock = table.blocks(), threading.Lock()

    def __call__(self) -> Iterator[tuple[int, Any]]:
        return iter(self._next, None)

    def _next(self) -> tuple[int, Any] | None:
        with self._lock:
            return next(self._blocks, None)


def _readers(table: Table, stripes: int, runner: Runner) -> list[Reader]:
    """On a cluster every reader passes over the whole of a stream, which takes no longer than one would."""
    if runner.shares_memory and not table.is_seekable:
        return [_SharedReader(table)] * stripes
    return [functools.partial(table.blocks, stripe, stripes) for stripe in range(stripes)]


def _scan_stripe(scanner: Scanner, folder: str, reader: Reader) -> dict[int, Shard]:
    found = {}
    for number, block in reader():
        checkpoint()
        found[number] = shards.make_shard(f"{folder}/{number}.shard", write_block, scanner, number, block)
    return found


def _reuse_stripe(folder: str, numbers: range) -> dict[int, Shard | None]:
    return {number: shards.finished_shard(f"{folder}/{number}.shard") for number in numbers}


def _version(source: Source) -> object:
    return source.table.fetched or [(path, file_version(path)) for path in source.table.files]


def scan(
    sources: Sequence[Source], method: Method, options: ReadOptions, workspace: Workspace, runner: Runner
) -> list[ScannedBlock]:
    versions = list(map(_version, sources))
    reading = replace(options, positive=(), negative=()), method.language, method.emphasis
    folders = [
        workspace.folder("scan", version, source.table.names, source.text_columns, source.rating_column, reading)
        for source, version in zip(sources, versions, strict=True)
    ]
    workspace.keep_only("scan", folders)
    stripes = min(-(-2 * runner.budget.workers // len(sources)), runner.budget.workers)
    found = _reusable(folders, stripes, runner)
    tasks = [
        (Scanner(source, method, workspace.is_temporary), folder, reader)
        for source, folder in zip(sources, folders, strict=True)
        if folder not in found
        for reader in _readers(source.table, stripes, runner)
    ]
    if found:
        runner.progress.note(f"Reusing the scan of {len(found):,} of {len(folders):,} file(s).")
    fresh: dict[str, dict[int, Shard]] = {}
    for (_, folder, _), blocks in zip(
        tasks, runner.map("Reading reviews", _scan_stripe, tasks, counted=False), strict=True
    ):
        fresh.setdefault(folder, {}).update(blocks)
    scanned = []
    for source, folder, version in zip(sources, folders, versions, strict=True):
        if _version(source) != version:
            raise BcmrError(f"{source.table.path} changed while it was being read. Run again.")
        blocks = found.get(folder) or fresh.get(folder, {})
        if folder in fresh:
            shards.make_shard(f"{folder}/done.shard", lambda _, count: {"blocks": count}, len(blocks))
        ordered = [blocks[number] for number in range(len(blocks))]
        starts = offsets_of(np.array([facts_of(shard).span for shard in ordered], np.int64)).tolist()
        scanned += [ScannedBlock(source, shard, start) for shard, start in zip(ordered, starts, strict=False)]
    return scanned


def _reusable(folders: list[str], stripes: int, runner: Runner) -> dict[str, dict[int, Shard]]:
    """The files whose every block is there and whole: they need not even be opened."""
    tasks = [
        (folder, range(stripe, done.facts["blocks"], stripes))
        for folder in folders
        if (done := shards.finished_shard(f"{folder}/done.shard"))
        for stripe in range(stripes)
    ]
    found: dict[str, dict[int, Any]] = {}
    for (folder, _), blocks in zip(tasks, runner.map("Checking earlier work", _reuse_stripe, tasks), strict=True):
        found.setdefault(folder, {}).update(blocks)
    return {folder: blocks for folder, blocks in found.items() if all(blocks.values())}
