"""The counting model (BigCounter): its two votes, its neutral band and its probabilities."""

import functools
import math
from itertools import pairwise
from typing import Any

import numpy as np

from bcmr.index.search import Words
from bcmr.index.store import Generation
from bcmr.model.about import explain_about
from bcmr.model.base import Labelled, Model
from bcmr.model.evidence import evidence_of, paper_evidence, spans_of, strongest
from bcmr.model.explanation import BUILT_IN, PHRASE, Evidence, Explanation, evidence_line
from bcmr.model.reasons import reason
from bcmr.model.scorer import Scorer
from bcmr.model.vote import Scored
from bcmr.patterns.reviews import Trained
from bcmr.runtime.arrays import Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.jit import kernel
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import Tokens, tokenise_in_runs

VOTES = ("default", "paper")
NEGATIVE_CODE, NEUTRAL_CODE, POSITIVE_CODE = range(3)
Band = tuple[float, float]


def words_of(tokens: Tokens) -> Words:
    return Words(tokens.hashes, tokens.marks, tokens.sentence_offsets)


@kernel
def _decide(scored: Scored, low: float, high: float, sharpness: float, codes: Ints, chances: Floats) -> None:
    """The label is always the likeliest class. `chances` is filled only where it has room."""
    for text in range(len(codes)):
        score = scored.scores[text]
        excess = scored.opinions[text] - (high if score > 0 else -low)
        if not score:  # with nothing to show, there is no label to give
            excess = min(excess, -1e-3)
        is_opinion = abs(score) + excess > 0
        codes[text] = NEUTRAL_CODE + int(is_opinion) * (1 if score > 0 else -1)
        if len(chances):
            top = max(abs(score) + excess, 0.0)
            negative, positive = (
                math.exp(sharpness * (excess - score - top)),
                math.exp(sharpness * (excess + score - top)),
            )
            neutral = math.exp(-sharpness * top)
            total = negative + neutral + positive
            chances[text, NEGATIVE_CODE], chances[text, POSITIVE_CODE] = negative / total, positive / total
            chances[text, NEUTRAL_CODE] = neutral / total


class CountingModel(Model):
    labels: tuple[str, ...] = ("negative", "neutral", "positive")

    def __init__(self, generation: Generation, band: Band | None = None, vote: str = "default") -> None:
        super().__init__(generation)
        if vote not in VOTES:
            raise BcmrError(f"Unknown vote {vote!r}. Choose from {', '.join(VOTES)}.")
        if vote == "paper" and "nodes" not in generation.parts:
            raise BcmrError("--vote paper needs a model trained on your reviews: the built-in one holds no sentences.")
        self.vote, self.calibrated_band = vote, band
        self.band: Band = (0.0, 0.0) if vote == "paper" else band or tuple(generation.manifest["band"])
        self.scorer = Scorer(generation, self.stored_method)
        self.sharpness: float = generation.manifest.get("sharpness", self.stored_method.vote.count_sharpness)

    def info(self) -> dict[str, Any]:
        return super().info() | {"neutral_band": list(self.band), "calibrated": self.calibrated_band is not None}

    def with_vote(self, vote: str) -> "CountingModel":
        return self if vote == self.vote else CountingModel(self.generation, self.calibrated_band, vote)

    def _adjustments(self) -> dict[str, Any]:
        return {"band": self.calibrated_band, "vote": self.vote}

    @functools.cached_property
    def _positive_shares(self) -> dict[str, float]:
        info = self.generation.manifest["info"]
        shares = {PHRASE: info.get("base_rate"), BUILT_IN: (info.get("built_in") or {}).get("base_rate")}
        return {kind: share for kind, share in shares.items() if share}

    @functools.cached_property
    def trained(self) -> Trained:
        """What it stores of the reviews that it counted."""
        return Trained.stored_in(self.generation.parts, self.generation.array)

    def reason(self, item: Evidence) -> str:
        return reason(item, self._positive_shares)

    def _decide(self, scored: Scored, *, with_chances: bool) -> tuple[Ints, Floats]:
        codes = np.empty(len(scored.scores), np.int64)
        chances = np.empty((len(codes) if with_chances else 0, 3))
        _decide(scored, *self.band, self.sharpness, codes, chances)
        return codes, chances

    def codes(self, scored: Scored) -> Ints:
        return self._decide(scored, with_chances=False)[0]

    def decided(self, codes: Ints, scores: Floats) -> Ints:
        return np.sign(scores).astype(np.int64) + NEUTRAL_CODE

    def score_words(self, words: Words, text_offsets: Ints) -> Scored:
        if self.vote == "paper":
            return Scored(self.scorer.paper_scores(words, text_offsets), np.zeros(len(text_offsets) - 1))
        return self.scorer.scores(self.scorer.match(words), text_offsets)

    def label_tokens(self, tokens: Tokens, text_offsets: Ints) -> Labelled:
        return self.label_words(words_of(tokens), text_offsets)

    def label_words(self, words: Words, text_offsets: Ints) -> Labelled:
        scored = self.score_words(words, text_offsets)
        return Labelled(self.codes(scored), scored.scores)

    def label_with_chances(self, tokens: Tokens, text_offsets: Ints) -> tuple[Labelled, Floats]:
        if self.vote == "paper":
            raise BcmrError("The paper's vote gives votes, not probabilities. Use the default vote.")
        scored = self.score_words(words_of(tokens), text_offsets)
        codes, chances = self._decide(scored, with_chances=True)
        return Labelled(codes, scored.scores), chances

    def chances(self, tokens: Tokens, text_offsets: Ints) -> Floats:
        return self.label_with_chances(tokens, text_offsets)[1]

    def explain_tokens(self, texts: Texts, tokens: Tokens) -> Explanation:
        if self.vote == "default":
            return self._explain_run(texts, tokens)[0]
        evidence, leans = paper_evidence(self.scorer, tokens)
        score = sum(item.weight for item in evidence)
        label = self.labels[NEUTRAL_CODE + (score > 0) - (score < 0)]
        return Explanation(texts.text(0), label, score, evidence, spans_of(texts, tokens, leans))

    def _explain_texts(self, texts: Texts) -> list[Explanation]:
        if self.vote == "paper":
            return super()._explain_texts(texts)
        explained = []
        for first, tokens in tokenise_in_runs(texts, self.language):
            explained += self._explain_run(texts.part(first, first + len(tokens.text_offsets) - 1), tokens)
        return explained

    def _explain_run(self, texts: Texts, tokens: Tokens) -> list[Explanation]:
        scored, words, contributions = self.scorer.tally(self.scorer.match(words_of(tokens)), tokens.text_offsets)
        evidence = evidence_of(self.scorer, tokens, *strongest(contributions, texts.size))
        codes, chances = self._decide(scored, with_chances=True)
        spans, explained = spans_of(texts, tokens, words.leans), []
        by_text = codes.tolist(), scored.scores.tolist(), chances.tolist(), pairwise(tokens.text_word_offsets.tolist())
        for number, (code, score, likelihoods, (start, end)) in enumerate(zip(*by_text, strict=True)):
            text, probabilities = texts.text(number), dict(zip(self.labels, likelihoods, strict=True))
            about = functools.partial(explain_about, self, text)
            explained.append(
                Explanation(text, self.labels[code], score, evidence[number], spans[start:end], probabilities, about)
            )
        return explained

    def deciding_patterns(self, tokens: Tokens, text_offsets: Ints, most: int) -> list[str]:
        contributions = self.scorer.tally(self.scorer.match(words_of(tokens)), text_offsets).contributions
        rows, offsets = strongest(contributions, len(text_offsets) - 1, most)
        return list(map(evidence_line, evidence_of(self.scorer, tokens, rows, offsets)))
