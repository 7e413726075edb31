"""The two kinds of stored scorer. Each gives logits, and splits them among the runs of words that they came from."""

from typing import NamedTuple, Protocol

import numpy as np

from bcmr.documents import network
from bcmr.documents.network import Head
from bcmr.documents.ngrams import Bags, Features, bags_of, weighed_sums
from bcmr.index.store import Generation
from bcmr.model.explanation import TERM, WINDOW
from bcmr.runtime.arrays import Float32s, Floats, Int32s, Ints
from bcmr.runtime.hashing import find_key
from bcmr.runtime.jit import kernel


class Runs(NamedTuple):
    """Runs of a text's words, each with what it adds to every label's logit."""

    starts: Ints
    ends: Ints
    logits: Floats


class Scorer(Protocol):
    evidence_kind: str

    def logits(self, hashes: Ints, offsets: Ints) -> Floats: ...

    def runs(self, hashes: Ints) -> Runs: ...


@kernel
def _find_ids(hashes: Ints, word_hashes: Ints, word_directory: Int32s, ids: Int32s) -> None:
    for word in range(len(hashes)):
        ids[word] = find_key(word_hashes, word_directory, hashes[word]) + 1


class WindowScorer:
    evidence_kind = WINDOW

    def __init__(self, generation: Generation) -> None:
        self._generation, self._window = generation, generation.manifest["info"]["settings"]["window"]
        self._head = Head(*(generation.array(name).copy() for name in Head._fields))

    def _forward(self, hashes: Ints, offsets: Ints) -> network.Pass:
        ids, part = np.empty(len(hashes), np.int32), self._generation.for_kernels
        _find_ids(hashes, part("word_hashes"), part("word_directory"), ids)
        return network.classify(part("table"), self._head, self._window, ids, offsets)

    def logits(self, hashes: Ints, offsets: Ints) -> Floats:
        return self._forward(hashes, offsets).logits

    def runs(self, hashes: Ints) -> Runs:
        size = len(self._head.bias)
        done, ends = self._forward(hashes, np.array([0, len(hashes)])), np.arange(1, len(hashes) + self._window)
        # Against a window of unknown words, so that only what the words add is shown.
        added = done.activations[: len(ends) * size].reshape(-1, size) - np.tanh(self._head.bias)
        logits = done.weights[: len(ends), None] * (added @ self._head.classifier.reshape(-1, size).T)
        return Runs(np.maximum(ends - self._window, 0), np.minimum(ends, len(hashes)), logits)


class TermScorer:
    evidence_kind = TERM

    def __init__(self, generation: Generation, adds_bias: bool) -> None:
        self._generation, self._longest = generation, generation.manifest["info"]["settings"]["ngrams"]
        self._bias: Floats = generation.array("class_bias").astype(float) * adds_bias

    def _bags(self, hashes: Ints, offsets: Ints) -> Bags:
        return bags_of(hashes, offsets, self._longest, Features(*map(self._generation.for_kernels, Features._fields)))

    def _weights(self) -> Float32s:
        return self._generation.array("weights").reshape(-1, len(self._bias))

    def logits(self, hashes: Ints, offsets: Ints) -> Floats:
        return weighed_sums(self._bags(hashes, offsets), self._weights()) + self._bias

    def runs(self, hashes: Ints) -> Runs:
        bags = self._bags(hashes, np.array([0, len(hashes)]))
        starts, logits = bags.starts.astype(np.int64), bags.values[:, None] * self._weights()[bags.features]
        return Runs(starts, starts + bags.lengths, logits.astype(float))


def scorers_of(generation: Generation) -> list[Scorer]:
    has_windows = "table" in generation.parts
    scorers: list[Scorer] = [WindowScorer(generation)] if has_windows else []
    if "weights" in generation.parts:
        scorers.append(TermScorer(generation, adds_bias=not has_windows))
    return scorers
