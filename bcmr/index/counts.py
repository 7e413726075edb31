"""Counts are needed only for evidence, and most are small. So they are stored narrow, with the large ones apart."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcmr.index.store import Generation
from bcmr.runtime.arrays import Array, Ints, records, wide
from bcmr.runtime.hashing import find_sorted
from bcmr.runtime.jit import helper

if TYPE_CHECKING:
    from bcmr.index.draft import Draft


def append_counts(draft: "Draft", name: str, counts: Ints, kind: type[np.unsignedinteger]) -> None:
    limit = np.iinfo(kind).max
    large = np.flatnonzero(counts >= limit)
    draft.append(f"large_{name}", records(entry=(draft.length(name) + large).astype(np.int32), count=counts[large]))
    draft.append(name, np.minimum(counts, limit).astype(kind))


class CountColumn(NamedTuple):
    narrow: Array
    limit: int  # stands for a large count; format 1 has none
    large_entries: Array
    large_counts: Array


_NONE = CountColumn(np.frombuffer(b"", np.uint8), -1, np.zeros(0, np.int32), np.zeros(0, np.int64))


def count_column(generation: Generation, name: str) -> CountColumn:
    """For kernels. A column that the model lacks is empty."""
    if f"large_{name}" not in generation.parts:
        narrow = generation.for_kernels(name) if name in generation.columns else _NONE.narrow
        return _NONE._replace(narrow=narrow)
    large = generation.array(f"large_{name}")
    limit = int(np.iinfo(generation.parts[name].dtype).max)
    return CountColumn(generation.for_kernels(name), limit, large["entry"].copy(), large["count"].copy())


@helper
def count_at(column: CountColumn, entry: int) -> int:
    count = wide(column.narrow[entry])
    if count == column.limit:
        count = column.large_counts[find_sorted(column.large_entries, 0, len(column.large_entries), entry)]
    return count  # type: ignore[no-any-return]


def all_counts(generation: Generation, name: str) -> Ints:
    counts = generation.array(name).astype(np.int64)
    if f"large_{name}" in generation.parts:
        large = generation.array(f"large_{name}")
        counts[large["entry"]] = large["count"]
    return counts
