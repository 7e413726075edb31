"""A model's results for texts, with the fields of `lookup --json`."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from bcmr.documents.models import LabelSetModel
from bcmr.model.base import Model
from bcmr.runtime import jit
from bcmr.runtime.arrays import Floats
from bcmr.text.scripts import in_unknown_script
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import Tokens, tokenise

_WARMING_TEXT = "The café wasn't bad, but the queue was far too long. Great view!"


class _Sentiments(msgspec.Struct, gc=False):
    """The usual probabilities. Dictionaries would add a fifth to the time of a large request."""

    negative: float
    neutral: float
    positive: float


class Result(msgspec.Struct, omit_defaults=True, gc=False):
    text: str
    label: str
    score: float
    probabilities: dict[str, float] | _Sentiments | None = None
    labels: list[str] | None = None


class Answerer:
    """One model, with every byte checked and every kernel loaded."""

    def __init__(self, model: Model) -> None:
        self.model, self.digest, self._classes = model, model.info()["digest"], tuple(model.classes)
        self._labels = np.array(model.labels, object)
        model.generation.verify()
        jit.expect()
        sample = from_strings([_WARMING_TEXT])
        explained = model.explain_tokens(sample, tokenise(sample, model.language))  # even if it reads another script
        self._has_probabilities = explained.probabilities is not None
        self.results([_WARMING_TEXT])

    def _by_class(self, chances: Floats, labels: list[str]) -> Iterable[Any]:
        if self._classes == _Sentiments.__struct_fields__ and "" not in labels:
            return map(_Sentiments, *chances.T.tolist())
        # A document model has no answer for a text without words.
        by_text = zip(chances.tolist(), labels, strict=True)
        return (dict(zip(self._classes, row, strict=True)) if label else None for row, label in by_text)

    def results(self, texts: list[str]) -> list[Result]:
        encoded = from_strings(texts)
        results = self._results(texts, tokenise(encoded, self.model.language, reuse=True))
        for number in in_unknown_script(encoded, self.model.language).nonzero()[0].tolist():
            results[number] = Result(texts[number], "", 0.0)
        return results

    def _results(self, texts: list[str], tokens: Tokens) -> list[Result]:
        if self._has_probabilities:
            (codes, scores), chances = self.model.label_with_chances(tokens, tokens.text_offsets)
        else:
            codes, scores = self.model.label_tokens(tokens, tokens.text_offsets)
        labels = self._labels.take(codes).tolist()
        probabilities = self._by_class(chances, labels) if self._has_probabilities else repeat(None)
        if isinstance(self.model, LabelSetModel):
            sets = self.model.label_sets(tokens, tokens.text_offsets)
            return list(map(Result, texts, map("; ".join, sets), scores.tolist(), probabilities, sets))
        return list(map(Result, texts, labels, scores.tolist(), probabilities))

    def answer(self, results: list[Any]) -> dict[str, Any]:
        return {"digest": self.digest, "results": results}
