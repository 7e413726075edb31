"""Passes rows from every task of one stage to every task of the next.

With few tasks, each sends a frame to each. With many, that would be too many frames, so a sender
writes one for each bundle of destinations, and a relay task sorts each bundle out. Frames must
therefore keep their meaning when they are joined end to end.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcmr.engine import shards
from bcmr.engine.scheduler import checkpoint
from bcmr.engine.shards import Cut, Frame, Inbox, Ragged, Shard, ShardWriter, narrowed
from bcmr.engine.stages import Stages
from bcmr.runtime.arrays import Array, Ints, offsets_of
from bcmr.runtime.ragged import gather_rows

MAX_DIRECT_FRAMES = 1 << 17
BUNDLES = 64
_SIZES = " sizes"  # after a column's name: how much of it each destination of a bundle gets
_RELAY_COPIES = 4  # of its frames that a relay may hold at once


class Shuffle(NamedTuple):
    name: str
    destinations: int
    bundle_size: int
    first: int  # of the frame numbers that it takes in a sender's shard

    @classmethod
    def between(cls, name: str, senders: int, destinations: int, first: int = 0) -> "Shuffle":
        is_direct = senders * destinations <= MAX_DIRECT_FRAMES
        return cls(name, destinations, 1 if is_direct else -(-destinations // BUNDLES), first)

    @property
    def bundles(self) -> range:
        """The first destination of each."""
        return range(0, self.destinations, self.bundle_size)

    @property
    def end(self) -> int:
        return self.first + len(self.bundles)

    def route(
        self, writer: ShardWriter, destinations: Ints, ragged: dict[str, Ragged] | None = None, **columns: Array
    ) -> None:
        self.send(writer, shards.cut_rows(destinations, self.destinations, ragged or {}, columns))

    def send(self, writer: ShardWriter, cuts: dict[str, Cut]) -> None:
        if self.bundle_size > 1:
            edges = np.append(self.bundles, self.destinations)
            sizes = {name + _SIZES: Cut(narrowed(np.diff(cut.edges)), edges) for name, cut in cuts.items()}
            cuts = {name: Cut(cut.values, cut.edges[edges]) for name, cut in cuts.items()} | sizes
        writer.send_cuts(self.first, len(self.bundles), cuts)

    def deliver(self, stages: Stages, sent: Sequence[Shard]) -> "Delivery":
        inboxes = shards.inboxes(sent, len(self.bundles), self.first)
        if self.bundle_size == 1:
            return Delivery(inboxes, [])
        room = stages.runner.budget.task_bytes // _RELAY_COPIES
        tasks = [(inbox, first, room) for inbox, first in zip(inboxes, self.bundles, strict=True)]
        relayed = stages.run("Shuffling", _relay, tasks, label=f"-{self.name}")
        return Delivery(shards.inboxes(relayed, self.destinations), relayed)


class Delivery(NamedTuple):
    inboxes: list[Inbox]
    relayed: list[Shard]  # if any, the inboxes lie in these and no longer need the senders' shards


def _sort_out(writer: ShardWriter, frames: list[Frame], first: int) -> None:
    joined, cuts = shards.join(frames), {}
    for name in [name for name in joined if not name.endswith(_SIZES)]:
        sizes = joined[name + _SIZES]
        by_destination = np.arange(len(sizes)).reshape(len(frames), -1).T.ravel()
        values, offsets = gather_rows(joined[name], offsets_of(sizes), by_destination)
        cuts[name] = Cut(values, offsets[:: len(frames)])
    writer.send_cuts(first, len(sizes) // len(frames), cuts)


def _relay(writer: ShardWriter, inbox: Inbox, first: int, room: int) -> None:
    held: list[Frame] = []
    held_bytes = 0
    for frame in inbox.frames():
        if held_bytes > room:
            checkpoint()
            _sort_out(writer, held, first)
            held, held_bytes = [], 0
        held.append(frame)
        held_bytes += sum(column.nbytes for column in frame.values())
    _sort_out(writer, held, first)
