"""Trained document models. Each gives logits, and splits them into the parts of a text that they came from."""

from abc import abstractmethod
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from bcmr.documents import network
from bcmr.documents.network import Head, softmax
from bcmr.documents.ngrams import Features, bags_of
from bcmr.index.store import Generation
from bcmr.model.base import Labelled, Model
from bcmr.model.evidence import spans_of
from bcmr.model.explanation import BASELINE, TERM, WINDOW, Evidence, Explanation
from bcmr.runtime import jit
from bcmr.runtime.arrays import Array, Floats, Int32s, Ints, owners_of
from bcmr.runtime.hashing import find_key
from bcmr.runtime.jit import kernel
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import Tokens

_INTERPRETED_COST = 40  # a word costs these models as much as this many bytes cost the counting model


class Parts(NamedTuple):
    """Runs of a text's words, each with what it adds to every class's logit."""

    starts: Ints
    ends: Ints
    logits: Floats


class DocumentModel(Model):
    evidence_kind: str

    def __init__(self, generation: Generation) -> None:
        super().__init__(generation)
        info = generation.manifest["info"]
        self.labels = (*info["classes"], "")  # a text with no words gets no label
        self.star_classes = info["star_classes"]
        self._settings = info["settings"]

    @abstractmethod
    def _logits(self, hashes: Ints, offsets: Ints) -> Floats: ...

    @abstractmethod
    def _parts(self, hashes: Ints) -> Parts: ...

    def _contrast(self, logits: Floats) -> tuple[Ints, Ints]:
        """The score is a difference of logits: the second of two classes less the first, or the best less the next."""
        if logits.shape[1] == 2:
            return np.ones(len(logits), np.int64), np.zeros(len(logits), np.int64)
        order = np.argsort(-logits, axis=1, kind="stable")
        return order[:, 0], order[:, 1]

    def _decide(self, tokens: Tokens, text_offsets: Ints) -> tuple[Labelled, Floats]:
        jit.expect(_INTERPRETED_COST * len(tokens.hashes))
        offsets = tokens.sentence_offsets[text_offsets]
        logits, has_words = self._logits(tokens.hashes, offsets), np.diff(offsets) > 0
        rows, (plus, minus) = np.arange(len(logits)), self._contrast(logits)
        scores = np.where(has_words, logits[rows, plus] - logits[rows, minus], 0)
        return Labelled(np.where(has_words, logits.argmax(axis=1), len(self.labels) - 1), scores), logits

    def label_tokens(self, tokens: Tokens, text_offsets: Ints) -> Labelled:
        return self._decide(tokens, text_offsets)[0]

    def _weighed(self, tokens: Tokens, first: int, last: int, logits: Floats) -> tuple[Ints, Ints, Floats]:
        parts, (plus, minus) = self._parts(tokens.hashes[first:last]), self._contrast(logits[None])
        return first + parts.starts, first + parts.ends, parts.logits[:, plus[0]] - parts.logits[:, minus[0]]

    def explain_tokens(self, texts: Texts, tokens: Tokens) -> Explanation:
        ([code], [score]), [logits] = self._decide(tokens, tokens.text_offsets)
        count = len(tokens.hashes)
        if not count:
            return Explanation(texts.text(0), "", 0.0, [])
        words = tokens.words(np.arange(count))
        totals: defaultdict[str, float] = defaultdict(float)
        word_weights = np.zeros(count)
        for start, end, weight in zip(
            *(values.tolist() for values in self._weighed(tokens, 0, count, logits)), strict=True
        ):
            totals[" ".join(words[start:end])] += weight
            word_weights[start:end] += weight / (end - start)
        evidence = [
            Evidence(pattern, None, None, weight, self.evidence_kind)
            for pattern, weight in totals.items()
            if abs(weight) > 1e-6
        ]
        evidence.append(
            Evidence("(any text)", None, None, float(score) - sum(item.weight for item in evidence), BASELINE)
        )
        evidence.sort(key=lambda item: -abs(item.weight))
        chances = None if self.method == "svm" else dict(zip(self.classes, softmax(logits).tolist(), strict=True))
        return Explanation(
            texts.text(0),
            self.labels[code],
            float(score),
            evidence,
            spans_of(texts, tokens, word_weights),
            chances,
        )

    def deciding_patterns(self, tokens: Tokens, text_offsets: Ints, most: int) -> list[str]:
        offsets, lines = tokens.sentence_offsets[text_offsets].tolist(), []
        for first, last, logits in zip(offsets, offsets[1:], self._decide(tokens, text_offsets)[1], strict=False):
            starts, ends, weights = self._weighed(tokens, first, last, logits)
            strongest = np.argsort(-np.abs(weights))[: most if last > first else 0]
            lines.append(
                "; ".join(
                    f"{' '.join(tokens.words(np.arange(starts[part], ends[part])))} {weights[part]:+.2f}"
                    for part in strongest
                )
            )
        return lines

    def chances(self, tokens: Tokens, text_offsets: Ints) -> Floats:
        if self.method == "svm":
            return super().chances(tokens, text_offsets)
        return softmax(self._decide(tokens, text_offsets)[1])


@kernel
def _find_ids(hashes: Ints, word_hashes: Ints, word_directory: Int32s, ids: Int32s) -> None:
    for word in range(len(hashes)):
        ids[word] = find_key(word_hashes, word_directory, hashes[word]) + 1


def position_weights(head: Head) -> list[float]:
    """The mean weight of each tenth of a review, where 1 is the average."""
    places = (np.arange(1000) + 0.5) / 1000
    weights = (1 + np.tanh((np.outer(places, head.slopes) + head.shifts) / 2)).sum(axis=1)
    return (weights.reshape(10, -1).mean(axis=1) / weights.mean()).round(3).tolist()  # type: ignore[no-any-return]


class SequenceModel(DocumentModel):
    evidence_kind = WINDOW

    def __init__(self, generation: Generation) -> None:
        super().__init__(generation)
        self._head = Head(*(generation.array(name).copy() for name in Head._fields))

    def _forward(self, hashes: Ints, offsets: Ints) -> network.Pass:
        ids, part = np.empty(len(hashes), np.int32), self.generation.for_kernels
        _find_ids(hashes, part("word_hashes"), part("word_directory"), ids)
        return network.classify(part("table"), self._head, self._settings["window"], ids, offsets)

    def _logits(self, hashes: Ints, offsets: Ints) -> Floats:
        return self._forward(hashes, offsets).logits

    def _parts(self, hashes: Ints) -> Parts:
        window, size = self._settings["window"], len(self._head.bias)
        done, ends = self._forward(hashes, np.array([0, len(hashes)])), np.arange(1, len(hashes) + window)
        # Against a window of unknown words, so that only what the words add is shown.
        added = done.activations[: len(ends) * size].reshape(-1, size) - np.tanh(self._head.bias)
        logits = done.weights[: len(ends), None] * (added @ self._head.classifier.reshape(-1, size).T)
        return Parts(np.maximum(ends - window, 0), np.minimum(ends, len(hashes)), logits)


class LinearModel(DocumentModel):
    evidence_kind = TERM

    def _entries(self, hashes: Ints, offsets: Ints) -> tuple[Any, Array]:
        bags = bags_of(
            hashes, offsets, self._settings["ngrams"], Features(*map(self.generation.for_kernels, Features._fields))
        )
        weights = self.generation.array("weights").reshape(-1, len(self.classes))
        return bags, bags.values[:, None] * weights.take(bags.features, axis=0)

    def _logits(self, hashes: Ints, offsets: Ints) -> Floats:
        bags, entries = self._entries(hashes, offsets)
        owners = owners_of(bags.offsets)
        sums = [np.bincount(owners, column, len(offsets) - 1) for column in entries.T]
        return np.column_stack(sums) + self.generation.array("class_bias").astype(float)  # type: ignore[no-any-return]

    def _parts(self, hashes: Ints) -> Parts:
        bags, entries = self._entries(hashes, np.array([0, len(hashes)]))
        return Parts(bags.places >> 3, (bags.places >> 3) + (bags.places & 7), entries.astype(float))


def document_model(generation: Generation) -> DocumentModel:
    return SequenceModel(generation) if "table" in generation.parts else LinearModel(generation)
