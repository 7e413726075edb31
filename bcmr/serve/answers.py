"""A model's results for texts, with the fields of `lookup --json`."""

from itertools import repeat
from typing import Any

import msgspec

from bcmr.model.base import Model
from bcmr.runtime import jit
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise

_WARMING_TEXT = "The café wasn't bad, but the queue was far too long. Great view!"


class Result(msgspec.Struct, omit_defaults=True, gc=False):
    text: str
    label: str
    score: float
    probabilities: dict[str, float] | None = None


class Answerer:
    """One model, with every byte checked and every kernel loaded."""

    def __init__(self, model: Model) -> None:
        self.model, self.digest, self._classes = model, model.info()["digest"], model.classes
        model.generation.verify()
        jit.expect()
        [explained] = model.explain_all([_WARMING_TEXT])
        self._has_probabilities = explained.probabilities is not None
        self.results([_WARMING_TEXT])

    def results(self, texts: list[str]) -> list[Result]:
        tokens = tokenise(from_strings(texts), self.model.language, reuse=True)
        codes, scores = self.model.label_tokens(tokens, tokens.text_offsets)
        labels = [self.model.labels[code] for code in codes.tolist()]
        if not self._has_probabilities:
            return list(map(Result, texts, labels, scores.tolist()))
        chances = self.model.chances(tokens, tokens.text_offsets)
        probabilities = map(dict, map(zip, repeat(self._classes), chances.tolist()))
        results = list(map(Result, texts, labels, scores.tolist(), probabilities))
        if "" in labels:  # a document model has no answer for a text without words
            return [result if result.label else Result(result.text, "", result.score) for result in results]
        return results

    def answer(self, results: list[Any]) -> dict[str, Any]:
        return {"digest": self.digest, "results": results}
