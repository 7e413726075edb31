"""Runs stages whose every task writes one shard, or finds it already written."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from bcmr.engine import shards
from bcmr.engine.scheduler import Runner
from bcmr.engine.shards import Shard
from bcmr.engine.workspace import Workspace


class Stages:
    def __init__(self, runner: Runner, workspace: Workspace, folder: str) -> None:
        self.runner, self.workspace, self.folder = runner, workspace, folder

    def run(
        self, title: str, fill: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], label: str = ""
    ) -> list[Shard]:
        name = f"{self.folder}/{fill.__name__.strip('_')}{label}"
        return self.runner.map(
            title, shards.make_shard, [(f"{name}-{number}.shard", fill, *task) for number, task in enumerate(tasks)]
        )

    def discard(self, used: Iterable[Shard]) -> None:
        self.workspace.discard([shard.path for shard in used])


def total(results: Sequence[Shard], fact: str) -> Any:
    return np.sum([shard.facts[fact] for shard in results], axis=0)
