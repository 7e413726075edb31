"""Writes a counting model's arrays. docs/formats.md lists them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bcmr.index.counts import append_counts
from bcmr.index.draft import Draft
from bcmr.index.search import LEAN_UNIT
from bcmr.runtime.arrays import Array, Bytes, Floats, Ints, offsets_of, records, take_rows

Columns = dict[str, Array]
# What a probe reads lies beside its key; counts are apart, each in the type that holds nearly all of them.
BESIDE_KEYS = ("phrase_keys", "phrase_weights", "phrase_leans", "phrase_opinions")
COUNT_TYPES: dict[str, type[np.unsignedinteger]] = {
    "phrase_negative": np.uint8,
    "phrase_positive": np.uint8,
    "negative_emphasis": np.uint16,
    "positive_emphasis": np.uint16,
    "built_in_negative": np.uint16,
    "built_in_positive": np.uint16,
}


class Spellings(NamedTuple):
    hashes: Ints
    data: Bytes
    lengths: Array


def fixed_point(leans: Floats) -> Array:
    return np.clip(np.rint(leans * LEAN_UNIT), -32767, 32767).astype(np.int16)


def write_vocabulary(draft: Draft, vocabulary: Ints, layer: str = "") -> None:
    draft.append(f"{layer}word_hashes", vocabulary)
    draft.add_directory(f"{layer}word_directory", of=f"{layer}word_hashes")


def write_phrases(draft: Draft, ranges: Iterable[Columns], layer: str = "") -> None:
    """The ranges follow one another, each sorted by key."""
    for columns in ranges:
        beside = {layer + name: columns[name] for name in BESIDE_KEYS if name in columns}
        draft.append(f"{layer}phrases", records(**beside))
        for name in COUNT_TYPES.keys() & columns.keys():
            append_counts(draft, name, columns[name], COUNT_TYPES[name])
    draft.add_directory(f"{layer}phrase_directory", of=f"{layer}phrases")


def write_spellings(draft: Draft, sources: list[Spellings], wanted: Ints) -> None:
    """Those of the wanted words, and no others."""
    hashes, data, lengths = map(np.concatenate, zip(*sources, strict=True))
    hashes, firsts = np.unique(hashes, return_index=True)
    is_wanted = np.isin(hashes, wanted)
    data, lengths = take_rows(data, offsets_of(lengths), firsts[is_wanted])
    draft.append("spelled_hashes", hashes[is_wanted])
    draft.append_offsets("spelling_offsets", lengths, of="spellings")
    draft.append("spellings", data)
