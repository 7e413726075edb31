"""TF-IDF bags of n-grams, cut to those that say most about the class."""

import math
from typing import NamedTuple

import numpy as np

from bcmr.documents.dataset import Documents
from bcmr.runtime.arrays import Float32s, Int32s, Ints, owners_of, wide
from bcmr.runtime.hashing import GOLDEN, Numbering, chain, find_key, mix, range_of
from bcmr.runtime.jit import kernel

MAX_FEATURES = 500_000


class Features(NamedTuple):
    feature_keys: Ints
    feature_directory: Int32s
    idf: Float32s


class Bags(NamedTuple):
    """A sparse matrix with a row of unit length for each document."""

    offsets: Ints
    features: Int32s
    values: Float32s
    places: Ints  # where each feature first occurs: its word times 8, plus its length


@kernel
def _count_documents(numbers: Int32s, documents: Ints, classes: Ints, last: Ints, counts: Int32s) -> None:
    for position in range(len(numbers)):
        if last[numbers[position]] != documents[position] + 1:
            last[numbers[position]] = documents[position] + 1
            counts[numbers[position], classes[documents[position]]] += 1


def _mutual_information(counts: Int32s, sizes: Ints) -> Float32s:
    """Between a document's class and whether it has the n-gram, times the number of documents."""
    from scipy.special import xlogy

    information = np.zeros(len(counts))
    for cells in (counts, sizes - counts):
        expected = cells.sum(axis=1, keepdims=True) * np.maximum(sizes, 1) / sizes.sum()
        information += xlogy(cells, cells / np.maximum(expected, 1e-12)).sum(axis=1)
    return information.astype(np.float32)


def choose_features(documents: Documents, hashes: Ints, longest: int, class_count: int) -> Features:
    """`hashes` has each word of the documents. An n-gram is tried only where the one a word shorter was frequent."""
    sizes = np.bincount(documents.classes, minlength=class_count)
    least = 3 if sizes.sum() >= 100 else 1
    owners, starts = owners_of(documents.offsets), np.arange(len(hashes))
    states = np.full(len(hashes), GOLDEN)
    found = []
    for step in range(longest):
        fits = starts + step < documents.offsets[1:][owners]
        fits[fits] = documents.words[starts[fits] + step] > 0
        owners, starts = owners[fits], starts[fits]
        states = chain(states[fits], hashes[starts + step])
        numbering = Numbering(len(states) // 8)
        numbers = numbering.add(mix(states))
        counts = np.zeros((numbering.count, class_count), np.int32)
        _count_documents(numbers, owners, documents.classes, np.zeros(numbering.count, np.int64), counts)
        frequencies = counts.sum(axis=1)
        is_frequent = frequencies >= least
        found.append(
            (numbering.keys[is_frequent], frequencies[is_frequent], _mutual_information(counts[is_frequent], sizes))
        )
        owners, starts, states = (values[is_frequent[numbers]] for values in (owners, starts, states))
    keys, frequencies, information = map(np.concatenate, zip(*found, strict=True))
    chosen = np.lexsort((keys, -information))[:MAX_FEATURES]
    chosen = chosen[np.argsort(keys[chosen])]
    directory = np.searchsorted(range_of(keys[chosen], len(chosen) + 1), np.arange(len(chosen) + 2)).astype(np.int32)
    features = Features(
        keys[chosen], directory, (np.log((1 + sizes.sum()) / (1 + frequencies[chosen])) + 1).astype(np.float32)
    )
    for array in features:
        array.flags.writeable = False  # like stored ones, so that one compiled kernel serves both
    return features


@kernel
def _fill_bags(hashes: Ints, offsets: Ints, longest: int, features: Features, slots: Int32s, out: Bags) -> None:
    """`slots` is all 0 between documents."""
    count = 0
    for document in range(len(offsets) - 1):
        first = count
        for start in range(offsets[document], offsets[document + 1]):
            state = GOLDEN
            for length in range(1, min(longest, offsets[document + 1] - start) + 1):
                state = chain(state, hashes[start + length - 1])
                feature = find_key(features.feature_keys, features.feature_directory, mix(state))
                if feature >= 0:
                    if not slots[feature]:
                        out.features[count], out.values[count], out.places[count] = feature, 0, 8 * start + length
                        count += 1
                        slots[feature] = count - first
                    out.values[first + slots[feature] - 1] += 1
        norm = 0.0
        for entry in range(first, count):
            slots[out.features[entry]] = 0
            out.values[entry] = (1 + math.log(out.values[entry])) * features.idf[wide(out.features[entry])]
            norm += float(out.values[entry]) ** 2
        for entry in range(first, count):
            out.values[entry] /= math.sqrt(norm)
        out.offsets[document + 1] = count


def bags_of(hashes: Ints, offsets: Ints, longest: int, features: Features) -> Bags:
    most = longest * len(hashes)
    out = Bags(
        np.zeros(len(offsets), np.int64), np.empty(most, np.int32), np.empty(most, np.float32), np.empty(most, np.int64)
    )
    _fill_bags(hashes, offsets, longest, features, np.zeros(len(features.idf), np.int32), out)
    count = out.offsets[-1]
    return Bags(out.offsets, out.features[:count], out.values[:count], out.places[:count])
