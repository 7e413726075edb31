"""In: the weighed phrases. Out: the index's key ranges, each sorted, with the built-in model's phrases merged in."""

from collections.abc import Iterator

import numpy as np

from bcmr.count.pipeline import Counts
from bcmr.engine import shards
from bcmr.engine.shards import Shard, ShardWriter
from bcmr.engine.shuffle import Shuffle
from bcmr.engine.stages import total
from bcmr.index.counts import all_counts
from bcmr.index.sealed import checksum
from bcmr.index.store import Generation
from bcmr.patterns.phrases import renumbered
from bcmr.patterns.vocabulary import word_ids
from bcmr.runtime.arrays import Int32s, Ints
from bcmr.runtime.hashing import range_of
from bcmr.runtime.threads import map_ahead
from bcmr.training.tables import Columns
from bcmr.training.weigh import PHRASES

_BYTES_PER_PHRASE = 400
_STORED_AS = {
    "keys": "phrase_keys",
    "weights": "phrase_weights",
    "negative": "phrase_negative",
    "positive": "phrase_positive",
}


def _send_phrases(writer: ShardWriter, weighed: Shard, new_ids: Int32s, shuffle: Shuffle, with_listed: bool) -> None:
    frame = shards.frame_of(weighed, PHRASES)
    is_wanted = (frame["weights"] != 0) | with_listed
    columns = {_STORED_AS.get(name, name): values[is_wanted] for name, values in frame.items()}
    columns["phrase_keys"] = keys = renumbered(columns["phrase_keys"], new_ids)
    shuffle.route(writer, range_of(keys, shuffle.destinations), None, **columns)


def _built_in_phrases(built_in: Generation, vocabulary: Ints) -> Columns:
    new_ids = word_ids(vocabulary, built_in.array("word_hashes"))
    return {
        "phrase_keys": renumbered(built_in.array("phrase_keys"), new_ids),
        **{name: built_in.array(name) for name in ("phrase_leans", "phrase_opinions")},
        **{name: all_counts(built_in, name) for name in ("built_in_negative", "built_in_positive")},
    }


def _merged(sides: list[Columns]) -> Columns:
    """A phrase that one side lacks has zeros in that side's columns."""
    keys, places = np.unique(np.concatenate([side["phrase_keys"] for side in sides]), return_inverse=True)
    merged = {}
    for side, own_places in zip(sides, np.split(places, [len(sides[0]["phrase_keys"])]), strict=False):
        for name, values in side.items():
            merged[name] = np.zeros(len(keys), values.dtype)
            merged[name][own_places] = values
    return merged | {"phrase_keys": keys}


def key_ranges(
    counts: Counts, weighed: list[Shard], vocabulary: Ints, built_in: Generation | None, with_listed: bool
) -> Iterator[Columns]:
    """`with_listed` keeps the counts of the word list's words, whatever they weigh."""
    budget, added = counts.stages.runner.budget, [_built_in_phrases(built_in, vocabulary)] if built_in else []
    size = int(total(weighed, "kept")) + sum(len(side["phrase_keys"]) for side in added)
    ranges, new_ids = budget.destinations(size, _BYTES_PER_PHRASE), word_ids(vocabulary, counts.vocabulary)
    label = f"-{checksum(new_ids)}-{ranges}-{with_listed}"  # an earlier run may have blended otherwise
    shuffle = Shuffle.between(f"phrases{label}", len(weighed), ranges)
    tasks = [(shard, new_ids, shuffle, with_listed) for shard in weighed]
    sent = counts.stages.run("Sorting phrases", _send_phrases, tasks, label=label)
    inboxes = shuffle.deliver(counts.stages, sent).inboxes

    def merge(number: int) -> Columns:
        sides = [inboxes[number].joined()]
        for side in added:
            chosen = np.flatnonzero(range_of(side["phrase_keys"], ranges) == number)
            sides.append({name: values[chosen] for name, values in side.items()})
        return _merged(sides)

    return map_ahead(merge, range(ranges), min(budget.workers, 4))
