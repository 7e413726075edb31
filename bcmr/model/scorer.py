"""Scores tokenised texts against one generation of a counting model."""

import threading
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bcmr.index import search
from bcmr.index.search import PhraseIndex, PhraseMatches, SentenceIndex, SentenceMatches, Words
from bcmr.index.store import Generation
from bcmr.model import vote
from bcmr.model.vote import CountIndex, OwnCounts, Shares
from bcmr.patterns.weights import Rates
from bcmr.runtime import jit
from bcmr.runtime.arrays import Array, Floats, Ints, row_sums

_REUSED_WORDS = 1 << 17
_NO_LIST = np.empty(0, np.int64)
_NO_SHARES = Shares(np.empty(0), np.empty(0))
_thread = threading.local()


class _WordList(NamedTuple):
    valences: Array


Index = TypeVar("Index", PhraseIndex, SentenceIndex, CountIndex, _WordList)


class Matches(NamedTuple):
    """Valid until this thread next matches."""

    words: Words
    phrases: PhraseMatches
    sentences: SentenceMatches


def _buffers(words: int) -> tuple[PhraseMatches, SentenceMatches]:
    if words > _REUSED_WORDS:
        return search.new_matches(words)
    if not hasattr(_thread, "matches"):
        _thread.matches = search.new_matches(_REUSED_WORDS)
    return _thread.matches  # type: ignore[no-any-return]


class Scorer:
    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.rates = Rates(*generation.manifest["rates"])
        self.min_count: int = generation.manifest["settings"]["min_count"]
        self.balance: float = generation.manifest.get("balance", 1.0)
        self._indexes: dict[tuple[type, bool], Any] = {}
        self._own = threading.local()

    def _index(self, kind: type[Index]) -> Index:
        """Each index is opened, and so checked, only when it is first needed."""
        key = kind, jit.is_compiled()
        if key not in self._indexes:
            self._indexes[key] = kind(*map(self.generation.for_kernels, kind._fields))
        return self._indexes[key]  # type: ignore[no-any-return]

    def match(self, words: Words) -> Matches:
        phrases, sentences = _buffers(len(words.hashes))
        search.match_phrases(words, self._index(PhraseIndex), phrases)
        search.match_sentences(words, self._index(SentenceIndex), self.min_count, sentences, _NO_LIST)
        return Matches(words, phrases, sentences)

    def match_held_out(self, words: Words, text_offsets: Ints, classes: Ints, emphasis: Array) -> Matches:
        """Matches without each text's own counts; `classes` is -1 for a text that was not trained on."""
        if not hasattr(self._own, "scratch"):
            self._own.scratch = np.zeros(2 * len(self.generation.parts["phrase_keys"]), np.int32)
        own = OwnCounts(classes, emphasis.astype(np.uint16), self._own.scratch)
        phrases, sentences = _buffers(len(words.hashes))
        search.match_phrases(words, self._index(PhraseIndex), phrases)
        vote.hold_out(words, text_offsets, own, self._index(CountIndex), self.rates, self.min_count, phrases)
        # No sentence patterns: a sentence's own count can be all that made one the most specific.
        sentences.weights[: len(emphasis)] = 0
        return Matches(words, phrases, sentences)

    def scores(
        self, matches: Matches, text_offsets: Ints, shares: Shares = _NO_SHARES, balance: float | None = None
    ) -> Floats:
        scores = np.empty(len(text_offsets) - 1)
        words, phrases, sentences = matches
        vote.add_up(
            words,
            text_offsets,
            phrases,
            sentences.weights,
            self._index(_WordList).valences,
            balance or self.balance,
            shares,
            scores,
        )
        return scores

    def shares(self, matches: Matches, text_offsets: Ints) -> tuple[Floats, Shares]:
        words = matches.words
        shares = Shares(np.zeros(vote.SHARE_WIDTH * len(words.hashes)), np.zeros(len(words.sentence_offsets) - 1))
        return self.scores(matches, text_offsets, shares), shares

    def paper_scores(self, words: Words, text_offsets: Ints) -> Floats:
        """The votes, exact in sign however large."""
        _, sentences = _buffers(len(words.hashes))
        search.match_sentences(words, self._index(SentenceIndex), 1, sentences, _NO_LIST)
        best = sentences.best[: search.BEST_WIDTH * text_offsets[-1]].reshape(-1, search.BEST_WIDTH)
        return row_sums(best[:, 2], text_offsets) * float(1 << search.VOTE_SHIFT) + row_sums(best[:, 3], text_offsets)

    def paper_matches(self, sentence: Words) -> list[list[int]]:
        """Every kept node that matches one sentence, with its matched positions."""
        _, sentences = _buffers(len(sentence.hashes))
        count = search.match_sentences(sentence, self._index(SentenceIndex), 1, sentences, _NO_LIST)
        listed = np.empty(2 * count, np.int64)
        search.match_sentences(sentence, self._index(SentenceIndex), 1, sentences, listed)
        return listed.reshape(-1, 2).tolist()
