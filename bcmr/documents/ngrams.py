"""TF-IDF bags of n-grams, cut to the commonest or to those that say most about the class."""

import math
from typing import NamedTuple

import numpy as np

from bcmr.documents.encoded import MIN_REVIEWS, Documents
from bcmr.runtime.arrays import Bools, Bytes, Float32s, Floats, Int32s, Ints, unsigned, wide
from bcmr.runtime.hashing import GOLDEN, Numbering, chain, find_key, mix, range_of
from bcmr.runtime.jit import helper, kernel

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
    starts: Int32s  # the word at which each feature first occurs
    lengths: Bytes  # in words


class _Candidates(NamedTuple):
    """Occurrences of n-grams of one length."""

    keys: Ints
    starts: Int32s
    documents: Int32s


@kernel
def _find_candidates(documents: Documents, hashes: Ints, length: int, is_frequent: Bools, out: _Candidates) -> int:
    """`is_frequent` is by word, of the n-gram that starts there and is a word shorter."""
    count = 0
    for document in range(len(documents.classes)):
        for start in range(documents.offsets[document], documents.offsets[document + 1] - length + 1):
            if is_frequent[start] and (length == 1 or is_frequent[start + 1]):
                state = GOLDEN
                for word in range(start, start + length):
                    state = chain(state, hashes[documents.words[word]])
                out.keys[count], out.starts[count], out.documents[count] = mix(state), start, document
                count += 1
    return count


@kernel
def _count_documents(numbers: Int32s, documents: Int32s, classes: Ints, last: Int32s, counts: Int32s) -> None:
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


def choose_features(documents: Documents, hashes: Ints, longest: int, most: int, by_information: bool) -> Features:
    """`hashes` is by word id. An n-gram is tried only where both of those a word shorter were frequent."""
    classes = documents.classes if by_information else np.zeros_like(documents.classes)
    sizes, words = np.bincount(classes, minlength=1), len(documents.words)
    candidates = _Candidates(np.empty(words, np.int64), np.empty(words, np.int32), np.empty(words, np.int32))
    starts_frequent = documents.words > 0
    found = []
    for length in range(1, longest + 1):
        count = _find_candidates(documents, hashes, length, starts_frequent, candidates)
        numbering = Numbering(len(hashes) if length == 1 else count // 4)
        numbers = numbering.add(candidates.keys[:count])
        counts = np.zeros((numbering.count, len(sizes)), np.int32)
        _count_documents(numbers, candidates.documents, classes, np.zeros(numbering.count, np.int32), counts)
        frequencies = counts.sum(axis=1)
        is_frequent = frequencies >= MIN_REVIEWS
        worth = _mutual_information(counts[is_frequent], sizes) if by_information else frequencies[is_frequent]
        found.append((numbering.keys[is_frequent], frequencies[is_frequent], worth))
        starts_frequent[:] = False
        starts_frequent[candidates.starts[:count]] = is_frequent[numbers]
    keys, frequencies, worth = map(np.concatenate, zip(*found, strict=True))
    chosen = np.lexsort((keys, -worth))[:most]
    chosen = chosen[np.argsort(keys[chosen])]
    directory = np.searchsorted(range_of(keys[chosen], len(chosen) + 1), np.arange(len(chosen) + 2)).astype(np.int32)
    features = Features(
        keys[chosen], directory, (np.log((1 + sizes.sum()) / (1 + frequencies[chosen])) + 1).astype(np.float32)
    )
    for array in features:
        array.flags.writeable = False  # like stored ones, so that one compiled kernel serves both
    return features


@helper
def _find_features(hashes: Ints, longest: int, features: Features, found: Int32s) -> None:
    """By word and length: the feature that starts there, or -1. No search waits for another, so they overlap."""
    for start in range(len(hashes)):
        state = GOLDEN
        for step in range(longest):
            feature = -1
            if start + step < len(hashes):
                state = chain(state, hashes[unsigned(start + step)])
                feature = find_key(features.feature_keys, features.feature_directory, mix(state))
            found[unsigned(start * longest + step)] = feature


@kernel
def _fill_bags(hashes: Ints, offsets: Ints, longest: int, features: Features, slots: Int32s, out: Bags) -> None:
    """`slots` is all 0 between documents."""
    count = 0
    for document in range(len(offsets) - 1):
        first, words = count, hashes[offsets[document] : offsets[document + 1]]
        found = out.features[first:]  # overwritten only behind the place that is being read
        _find_features(words, longest, features, found)
        for start in range(len(words)):
            for step in range(longest):
                feature = wide(found[unsigned(start * longest + step)])
                if feature < 0:
                    continue
                if not slots[unsigned(feature)]:
                    out.features[count], out.values[count] = feature, 0
                    out.starts[count], out.lengths[count] = offsets[document] + start, step + 1
                    count += 1
                    slots[unsigned(feature)] = count - first
                out.values[first + slots[unsigned(feature)] - 1] += 1
        norm = 0.0
        for entry in range(first, count):
            feature, repeats = wide(out.features[entry]), out.values[entry]
            slots[unsigned(feature)] = 0
            out.values[entry] = (1 + math.log(repeats) if repeats > 1 else 1) * features.idf[feature]
            norm += float(out.values[entry]) ** 2
        for entry in range(first, count):
            out.values[entry] /= math.sqrt(norm)
        out.offsets[document + 1] = count


def bags_of(hashes: Ints, offsets: Ints, longest: int, features: Features) -> Bags:
    most = longest * len(hashes)
    entries = np.empty(most, np.int32), np.empty(most, np.float32), np.empty(most, np.int32), np.empty(most, np.uint8)
    out = Bags(np.zeros(len(offsets), np.int64), *entries)
    _fill_bags(hashes, offsets, longest, features, np.zeros(len(features.idf), np.int32), out)
    count = out.offsets[-1]
    return Bags(out.offsets, out.features[:count], out.values[:count], out.starts[:count], out.lengths[:count])


@kernel
def _add_up(bags: Bags, weights: Float32s, sums: Floats) -> None:
    for document in range(len(sums)):
        for entry in range(bags.offsets[document], bags.offsets[document + 1]):
            feature, value = unsigned(bags.features[entry]), bags.values[entry]
            for label in range(sums.shape[1]):
                sums[document, label] += value * weights[feature, label]


def weighed_sums(bags: Bags, weights: Float32s) -> Floats:
    """The bags times weights by feature and label."""
    sums = np.zeros((len(bags.offsets) - 1, weights.shape[1]))
    _add_up(bags, weights, sums)
    return sums
