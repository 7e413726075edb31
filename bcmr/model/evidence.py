"""Spells out matched patterns, from the words of the text that they matched.

Notation: `*` is any one word and `~word` is a negated word. A sentence pattern stands in square
brackets, where `_` is any stopword. The tokeniser drops all of these signs, so no word holds one.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from bcmr.index.search import BEST_WIDTH, Words
from bcmr.index.store import Generation
from bcmr.model.explanation import PHRASE, SENTENCE, WORD_LIST, Evidence, Span
from bcmr.model.scorer import Matches, Scorer
from bcmr.model.vote import PRIOR, SHARE_WIDTH, Shares
from bcmr.patterns import sentences
from bcmr.patterns.phrases import COUNT_WIDTH, SHAPES
from bcmr.runtime.arrays import Floats, Ints, offsets_of
from bcmr.runtime.jit import kernel
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import Tokens
from bcmr.text.words import NEGATED, STOPWORD

# How a share of each shape, and then of the prior, is spread over the words from its first.
_SPREAD = np.array([[1, 0, 0], [1 / 2, 1 / 2, 0], [1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, 1 / 2], [1, 0, 0]])
_FORMATS = [form.format for form in ("{0}", "{0} {1}", "{0} {1} {2}", "{0} * {2}")]  # by shape


def slot_text(word: str, is_negated: object) -> str:
    return "~" + word if is_negated else word


def sentence_text(are_stopwords: Iterable[bool], words: Sequence[str | None]) -> str:
    """`words` has the other positions, with None for a wildcard."""
    others = iter(words)
    return "[" + " ".join("_" if is_stopword else next(others) or "*" for is_stopword in are_stopwords) + "]"


def spell_phrases(
    generation: Generation, tokens: Tokens, matches: Matches, positions: Ints
) -> list[tuple[str, int, int]]:
    """For positions by word and shape: each pattern, with its positive and negative counts."""
    words, shapes = np.divmod(positions, SHAPES)
    needed = np.flatnonzero(np.bincount(np.concatenate([words, words + (shapes > 0), words + 2 * (shapes > 1)])))
    slots = dict(
        zip(
            needed.tolist(),
            map(slot_text, tokens.words(needed), (tokens.marks[needed] & NEGATED).tolist()),
            strict=True,
        )
    )
    texts = [
        _FORMATS[shape](slots[word], slots.get(word + 1), slots.get(word + 2))
        for word, shape in zip(words.tolist(), shapes.tolist(), strict=True)
    ]
    found = matches.phrases.found[positions].astype(np.int64)
    counts = np.zeros((2, len(found)), np.int64)
    counts[:, found >= 0] = generation.parts["phrase_counts"].take(COUNT_WIDTH * found[found >= 0] + [[1], [0]])
    return list(zip(texts, *counts.tolist(), strict=True))


class Witness:
    """Collects the evidence for one text."""

    def __init__(self, generation: Generation, tokens: Tokens) -> None:
        self._generation, self._tokens = generation, tokens
        self._weights: defaultdict[tuple[str, int, int, str], float] = defaultdict(int)
        self.word_weights = np.zeros(len(tokens.hashes))

    def add_node(self, sentence: int, node: int, matched: int, weight: float | None = None) -> None:
        """Without a weight, the node casts a vote for each of its patterns that match."""
        tokens = self._tokens
        fields = [
            int(self._generation.parts["nodes"][sentences.NODE_WIDTH * node + field])
            for field in range(sentences.NODE_WIDTH)
        ]
        start, end = tokens.sentence_offsets[sentence : sentence + 2]
        are_stopwords = tokens.marks[start:end] & STOPWORD != 0
        others = (start + np.flatnonzero(~are_stopwords)).tolist()
        fixed = [word for position, word in enumerate(others) if matched >> position & 1]
        text = sentence_text(are_stopwords, [tokens.word(word) if word in fixed else None for word in others])
        if weight is None:
            weight = fields[sentences.SIGN] << (matched & fields[sentences.FREE]).bit_count()
        self._weights[text, fields[sentences.POSITIVE], fields[sentences.NEGATIVE], SENTENCE] += weight
        self.word_weights[fixed] += weight / len(fixed)

    def add_shares(self, matches: Matches, shares: Shares) -> None:
        """The default vote's evidence."""
        positions = np.flatnonzero(shares.words)
        words, shapes = np.divmod(positions, SHARE_WIDTH)
        spelled = spell_phrases(self._generation, self._tokens, matches, SHAPES * words + shapes % SHAPES)
        for pattern, shape, weight in zip(spelled, shapes.tolist(), shares.words[positions].tolist(), strict=True):
            self._weights[*pattern, WORD_LIST if shape == PRIOR else PHRASE] += weight
        spread = shares.words.reshape(-1, SHARE_WIDTH) @ _SPREAD
        for step in range(min(3, len(spread))):
            self.word_weights[step:] += spread[: len(spread) - step, step]
        for sentence in np.flatnonzero(shares.sentences).tolist():
            node, matched = matches.sentences.best[BEST_WIDTH * sentence : BEST_WIDTH * sentence + 2].tolist()
            self.add_node(sentence, node, matched, float(shares.sentences[sentence]))

    def add_votes(self, scorer: Scorer) -> None:
        tokens = self._tokens
        for sentence in range(len(tokens.sentence_offsets) - 1):
            words = Words(tokens.hashes, tokens.marks, tokens.sentence_offsets[sentence : sentence + 2])
            for node, matched in scorer.paper_matches(words):
                self.add_node(sentence, node, matched)

    def evidence(self) -> list[Evidence]:
        items = [
            Evidence(text, positive, negative, weight, kind)
            for (text, positive, negative, kind), weight in self._weights.items()
        ]
        return sorted(items, key=lambda item: (-abs(item.weight), item.pattern))


@kernel
def find_strongest(weights: Floats, keys: Ints, offsets: Ints, chosen: Ints) -> None:
    """For each run of weights, the positions of the largest with different keys; -1 fills the rest."""
    most = len(chosen) // max(len(offsets) - 1, 1)
    for run in range(len(offsets) - 1):
        for rank in range(most * run, most * (run + 1)):
            best, chosen[rank] = 0.0, -1
            for position in range(offsets[run], offsets[run + 1]):
                if abs(weights[position]) > best:
                    is_new = True
                    for earlier in range(most * run, rank):
                        is_new &= keys[chosen[earlier]] != keys[position]
                    if is_new:
                        best, chosen[rank] = abs(weights[position]), position


def phrase_weights(shares: Shares) -> Floats:
    """By word and shape, with a word's prior added to its own weight."""
    by_word = shares.words.reshape(-1, SHARE_WIDTH)
    weights = by_word[:, :SHAPES].copy()
    weights[:, 0] += by_word[:, PRIOR]
    return weights.ravel()


def strongest_phrases(
    generation: Generation, tokens: Tokens, text_offsets: Ints, matches: Matches, shares: Shares, most: int
) -> list[str]:
    weights, keys = phrase_weights(shares), matches.phrases.keys
    chosen = np.empty((len(text_offsets) - 1, most), np.int64)
    find_strongest(weights, keys, SHAPES * tokens.sentence_offsets[text_offsets], chosen.ravel())
    positions = chosen[chosen >= 0]
    _, first, which = np.unique(keys[positions], return_index=True, return_inverse=True)
    spelled = spell_phrases(generation, tokens, matches, positions[first])
    named = zip(map(spelled.__getitem__, which.tolist()), weights[positions].tolist(), strict=True)
    items = (
        f"{text} {weight:+.2f} ({positive} positive, {negative} negative)"
        for (text, positive, negative), weight in named
    )
    return ["; ".join(itertools.islice(items, count)) for count in (chosen >= 0).sum(axis=1).tolist()]


def spans_of(texts: Texts, tokens: Tokens, word_weights: Floats) -> list[Span]:
    """The only text's words, in characters rather than bytes, with their weights."""
    characters = offsets_of(texts.data & 0xC0 != 0x80)
    return list(map(Span, characters[tokens.starts].tolist(), characters[tokens.ends].tolist(), word_weights.tolist()))
