"""The counting model (BigCounter): its two votes and its neutral band."""

from typing import Any

import numpy as np

from bcmr.index.search import Words
from bcmr.index.store import Generation
from bcmr.model.base import Labelled, Model
from bcmr.model.evidence import evidence_of, paper_evidence, spans_of, strongest
from bcmr.model.explanation import Explanation, evidence_line
from bcmr.model.scorer import Scorer
from bcmr.runtime.arrays import Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.jit import kernel
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import Tokens

VOTES = ("default", "paper")
NEGATIVE_CODE, NEUTRAL_CODE, POSITIVE_CODE = range(3)


def words_of(tokens: Tokens) -> Words:
    return Words(tokens.hashes, tokens.marks, tokens.sentence_offsets)


@kernel
def _apply_band(scores: Floats, low: float, high: float, codes: Ints) -> None:
    for text in range(len(scores)):
        codes[text] = NEUTRAL_CODE + int(scores[text] > high) - int(scores[text] < low)


class CountingModel(Model):
    labels = ("negative", "neutral", "positive")

    def __init__(self, generation: Generation, band: tuple[float, float] | None = None, vote: str = "default") -> None:
        super().__init__(generation)
        if vote not in VOTES:
            raise BcmrError(f"Unknown vote {vote!r}. Choose from {', '.join(VOTES)}.")
        self.vote, self.calibrated_band = vote, band
        self.band: tuple[float, float] = (0.0, 0.0) if vote == "paper" else band or tuple(generation.manifest["band"])
        self.scorer = Scorer(generation, self.stored_method)

    def info(self) -> dict[str, Any]:
        return super().info() | {"neutral_band": list(self.band), "calibrated": self.calibrated_band is not None}

    def with_vote(self, vote: str) -> "CountingModel":
        return CountingModel(self.generation, self.calibrated_band, vote)

    def _adjustments(self) -> dict[str, Any]:
        return {"band": self.calibrated_band, "vote": self.vote}

    def codes(self, scores: Floats) -> Ints:
        codes = np.empty(len(scores), np.int64)
        _apply_band(scores, *self.band, codes)
        return codes

    def decided(self, codes: Ints, scores: Floats) -> Ints:
        return np.sign(scores).astype(np.int64) + NEUTRAL_CODE

    def label_tokens(self, tokens: Tokens, text_offsets: Ints) -> Labelled:
        return self.label_words(words_of(tokens), text_offsets)

    def label_words(self, words: Words, text_offsets: Ints) -> Labelled:
        if self.vote == "paper":
            scores = self.scorer.paper_scores(words, text_offsets)
        else:
            scores = self.scorer.scores(self.scorer.match(words), text_offsets)
        return Labelled(self.codes(scores), scores)

    def explain_tokens(self, texts: Texts, tokens: Tokens) -> Explanation:
        if self.vote == "paper":
            evidence, leans = paper_evidence(self.scorer, tokens)
            score = sum(item.weight for item in evidence)
        else:
            scores, leans, contributions = self.scorer.tally(self.scorer.match(words_of(tokens)), tokens.text_offsets)
            [evidence], score = evidence_of(self.generation, tokens, *strongest(contributions, 1)), float(scores[0])
        label = self.labels[self.codes(np.array([float(score)]))[0]]
        return Explanation(texts.text(0), label, score, evidence, spans_of(texts, tokens, leans))

    def deciding_patterns(self, tokens: Tokens, text_offsets: Ints, most: int) -> list[str]:
        contributions = self.scorer.tally(self.scorer.match(words_of(tokens)), text_offsets).contributions
        rows, offsets = strongest(contributions, len(text_offsets) - 1, most)
        return list(map(evidence_line, evidence_of(self.generation, tokens, rows, offsets)))
