"""Counts are needed only for evidence, and most are small. So they are stored narrow, with the large ones apart."""

from typing import TYPE_CHECKING

import numpy as np

from bcmr.index.store import Generation
from bcmr.runtime.arrays import Array, Ints, records

if TYPE_CHECKING:
    from bcmr.index.publish import Draft


def append_counts(draft: "Draft", name: str, counts: Ints, kind: type[np.unsignedinteger]) -> None:
    limit = np.iinfo(kind).max
    large = np.flatnonzero(counts >= limit)
    draft.append(f"large_{name}", records(entry=(draft.length(name) + large).astype(np.int32), count=counts[large]))
    draft.append(name, np.minimum(counts, limit).astype(kind))


def counts_at(generation: Generation, name: str, entries: Ints) -> Ints:
    counts = generation.columns[name].take(entries)
    is_large = counts == _LIMITS.get(counts.itemsize)
    counts = counts.astype(np.int64)
    if is_large.any():
        large = generation.array(f"large_{name}")
        counts[is_large] = large["count"][np.searchsorted(large["entry"], entries[is_large])]
    return counts


def all_counts(generation: Generation, name: str) -> Array:
    counts = generation.array(name).astype(np.int64)
    if f"large_{name}" in generation.parts:
        large = generation.array(f"large_{name}")
        counts[large["entry"]] = large["count"]
    return counts


_LIMITS = {1: 0xFF, 2: 0xFFFF}
