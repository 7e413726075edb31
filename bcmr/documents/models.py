"""Trained document models: the sum of their scorers' logits, as labels, probabilities and evidence."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bcmr.documents.network import chances_of
from bcmr.documents.scorers import scorers_of
from bcmr.documents.targets import chosen_labels
from bcmr.index.store import Generation
from bcmr.model.base import Labelled, Model
from bcmr.model.evidence import spans_of
from bcmr.model.explanation import BASELINE, Evidence, Explanation, evidence_line
from bcmr.runtime import jit
from bcmr.runtime.arrays import Bools, Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import Tokens

_INTERPRETED_COST = 40  # a word costs these models as much as this many bytes cost the counting model
_LEAST_WEIGHT = 1e-6


def _strongest_first(evidence: Iterable[Evidence]) -> list[Evidence]:
    return sorted(evidence, key=lambda item: -abs(item.weight))


class DocumentModel(Model):
    are_sets = False

    def __init__(self, generation: Generation) -> None:
        super().__init__(generation)
        info = generation.manifest["info"]
        self.labels = (*info.get("labels", info["classes"]), "")  # a text with no words gets no label
        self.star_classes = info["star_classes"]
        self._scorers = scorers_of(generation)

    def _logits(self, tokens: Tokens, text_offsets: Ints) -> tuple[Floats, Bools]:
        """And which texts have words."""
        jit.expect(_INTERPRETED_COST * len(tokens.hashes))
        offsets = tokens.sentence_offsets[text_offsets]
        return np.sum([scorer.logits(tokens.hashes, offsets) for scorer in self._scorers], axis=0), np.diff(offsets) > 0

    def _whole_text_logits(self, tokens: Tokens) -> tuple[Floats, Bools]:
        return self._logits(tokens, tokens.text_offsets)

    def _contrasts(self, logits: Floats) -> Floats:
        """The score is a difference of logits: the second of two classes less the first, or the best less the next."""
        if logits.shape[1] == 2:
            return np.tile([-1.0, 1.0], (len(logits), 1))
        best, runner_up = np.argsort(-logits, axis=1, kind="stable")[:, :2].T
        units = np.eye(logits.shape[1])
        return units[best] - units[runner_up]  # type: ignore[no-any-return]

    def _labelled(self, logits: Floats, has_words: Bools) -> Labelled:
        scores = np.where(has_words, (logits * self._contrasts(logits)).sum(axis=1), 0)
        return Labelled(np.where(has_words, logits.argmax(axis=1), len(self.labels) - 1), scores)

    def label_tokens(self, tokens: Tokens, text_offsets: Ints) -> Labelled:
        return self._labelled(*self._logits(tokens, text_offsets))

    def chances(self, tokens: Tokens, text_offsets: Ints) -> Floats:
        return self.label_with_chances(tokens, text_offsets)[1]

    def label_with_chances(self, tokens: Tokens, text_offsets: Ints) -> tuple[Labelled, Floats]:
        if self.method == "svm":
            raise BcmrError("The method svm gives scores, not probabilities. Use scores(), or --method sse-w.")
        logits, has_words = self._logits(tokens, text_offsets)
        return self._labelled(logits, has_words), chances_of(logits, self.are_sets)

    def logits(self, texts: Iterable[str | None]) -> Floats:
        """A row for each text and a column for each of `classes`; for the SVM, its margins."""
        [logits, _], _ = self._map_texts(texts, self._whole_text_logits)
        return logits

    def _evidence(self, tokens: Tokens, first: int, last: int, contrast: Floats) -> tuple[list[Evidence], Floats]:
        """What the words from `first` to `last` add to the score: by pattern, and by word."""
        words = tokens.words(np.arange(first, last))
        totals: defaultdict[tuple[str, str], float] = defaultdict(float)
        changes = np.zeros(len(words) + 1)
        for scorer in self._scorers if words else ():
            starts, ends, logits = scorer.runs(tokens.hashes[first:last])
            weights = logits @ contrast
            for start, end, weight in zip(starts.tolist(), ends.tolist(), weights.tolist(), strict=True):
                totals[" ".join(words[start:end]), scorer.evidence_kind] += weight
            by_word = weights / (ends - starts)
            changes += np.bincount(starts, by_word, len(changes)) - np.bincount(ends, by_word, len(changes))
        evidence = (
            Evidence(pattern, None, None, weight, kind)
            for (pattern, kind), weight in totals.items()
            if abs(weight) > _LEAST_WEIGHT
        )
        return _strongest_first(evidence), changes.cumsum()[:-1]

    def explain_tokens(self, texts: Texts, tokens: Tokens) -> Explanation:
        logits, has_words = self._logits(tokens, tokens.text_offsets)
        if not has_words.any():
            return Explanation(texts.text(0), "", 0.0, [])
        ([code], [score]), [contrast] = self._labelled(logits, has_words), self._contrasts(logits)
        evidence, word_weights = self._evidence(tokens, 0, len(tokens.hashes), contrast)
        baseline = Evidence("(any text)", None, None, float(score) - sum(item.weight for item in evidence), BASELINE)
        [chances] = chances_of(logits, self.are_sets).tolist()
        return Explanation(
            texts.text(0),
            self.labels[code],
            float(score),
            _strongest_first([*evidence, baseline]),
            spans_of(texts, tokens, word_weights),
            None if self.method == "svm" else dict(zip(self.classes, chances, strict=True)),
        )

    def deciding_patterns(self, tokens: Tokens, text_offsets: Ints, most: int) -> list[str]:
        offsets = tokens.sentence_offsets[text_offsets].tolist()
        contrasts = self._contrasts(self._logits(tokens, text_offsets)[0])
        return [
            evidence_line(self._evidence(tokens, first, last, contrast)[0][:most])
            for first, last, contrast in zip(offsets, offsets[1:], contrasts, strict=False)
        ]


@dataclass(frozen=True)
class LabelSetExplanation(Explanation):
    """`label` joins the labels. The score and the evidence are those of the likeliest."""

    labels: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"labels": self.labels}


class LabelSetModel(DocumentModel):
    """Gives a text any number of its classes, each with a probability of its own."""

    are_sets = True

    def _contrasts(self, logits: Floats) -> Floats:
        """The score is the log odds of the likeliest label."""
        return np.eye(logits.shape[1])[logits.argmax(axis=1)]  # type: ignore[no-any-return]

    def _named(self, logits: Floats, has_words: Bools) -> list[list[str]]:
        chosen = chosen_labels(logits, self.generation.manifest["info"]["may_have_no_label"])
        orders, counts = np.argsort(-logits, axis=1, kind="stable"), chosen.sum(axis=1) * has_words
        return [[self.labels[code] for code in order[:count]] for order, count in zip(orders, counts, strict=True)]

    def label_sets(self, tokens: Tokens, text_offsets: Ints) -> list[list[str]]:
        """For each of the given runs of sentences, its labels, likeliest first."""
        return self._named(*self._logits(tokens, text_offsets))

    def predict(self, texts: Iterable[str | None]) -> list[list[str]]:  # type: ignore[override]
        """A list of labels for each text."""
        (logits, has_words), unlabelled = self._map_texts(texts, self._whole_text_logits)
        has_words[unlabelled] = False
        return self._named(logits, has_words)

    def explain_tokens(self, texts: Texts, tokens: Tokens) -> Explanation:
        [labels] = self.label_sets(tokens, tokens.text_offsets)
        likeliest = LabelSetExplanation(**vars(super().explain_tokens(texts, tokens)))
        return replace(likeliest, label="; ".join(labels), labels=labels)


def document_model(generation: Generation) -> DocumentModel:
    return LabelSetModel(generation) if "labels" in generation.manifest["info"] else DocumentModel(generation)
