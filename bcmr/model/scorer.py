"""Scores tokenised texts against one generation of a counting model."""

import threading
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bcmr.index import search
from bcmr.index.search import PhraseIndex, PhraseMatches, SentenceIndex, SentenceMatches, Words
from bcmr.index.store import Generation
from bcmr.model import vote
from bcmr.model.held_out import CountIndex, OwnCounts, Rules, hold_out
from bcmr.model.vote import Matches, Tally
from bcmr.patterns.method import Method
from bcmr.patterns.weights import Rates, Scales
from bcmr.runtime import jit
from bcmr.runtime.arrays import Array, Floats, Ints, row_sums

_REUSED_WORDS = 1 << 17
_NO_LIST, _NO_LEANS, _NO_CONTRIBUTIONS = np.empty(0, search.LISTED), np.empty(0), np.empty(0, vote.CONTRIBUTION)
_thread = threading.local()


class _WordTables(NamedTuple):
    valences: Array
    word_marks: Array


Index = TypeVar("Index", PhraseIndex, SentenceIndex, CountIndex, _WordTables)


def _buffers(words: int) -> tuple[PhraseMatches, SentenceMatches]:
    if words > _REUSED_WORDS:
        return search.new_matches(words)
    if not hasattr(_thread, "matches"):
        _thread.matches = search.new_matches(_REUSED_WORDS)
    return _thread.matches  # type: ignore[no-any-return]


class Scorer:
    def __init__(self, generation: Generation, method: Method) -> None:
        self.generation, self.method = generation, method
        self.rates = Rates(*generation.manifest["rates"])
        self.balance: float = generation.manifest.get("balance", 1.0)
        self._indexes: dict[tuple[type, bool], Any] = {}
        self._own = threading.local()

    def _index(self, kind: type[Index]) -> Index:
        """Each index is opened, and so checked, only when it is first needed."""
        key = kind, jit.is_compiled()
        if key not in self._indexes:
            self._indexes[key] = kind(*map(self.generation.for_kernels, kind._fields))
        return self._indexes[key]  # type: ignore[no-any-return]

    def _match_sentences(self, words: Words, least: int, listed: Array = _NO_LIST) -> tuple[Array, int]:
        _, out = _buffers(len(words.hashes))
        count = search.match_sentences(words, self._index(SentenceIndex), least, self.method.weights, out, listed)
        return out.best[: len(words.sentence_offsets) - 1], count

    def match(self, words: Words) -> Matches:
        phrases, _ = _buffers(len(words.hashes))
        search.match_phrases(words, self._index(PhraseIndex), phrases)
        return Matches(words, phrases, self._match_sentences(words, self.method.counting.min_count)[0])

    def match_held_out(self, words: Words, text_offsets: Ints, classes: Ints, emphasis: Array) -> Matches:
        """Matches without each text's own counts; `classes` is -1 for a text that was not trained on."""
        if not hasattr(self._own, "scratch"):
            self._own.scratch = np.zeros((2, len(self.generation.columns["phrase_keys"])), np.int32)
        own = OwnCounts(classes, emphasis.astype(np.uint16), *self._own.scratch)
        scales = Scales(self.rates, self.method.weights, self._index(_WordTables).word_marks)
        rules = Rules(scales, self.method.held_out, self.method.counting.min_count)
        phrases, sentences = _buffers(len(words.hashes))
        search.match_phrases(words, self._index(PhraseIndex), phrases)
        hold_out(words, text_offsets, own, self._index(CountIndex), rules, phrases)
        # No sentence patterns: a sentence's own count can be all that made one the most specific.
        return Matches(words, phrases, sentences.best[:0])

    def scores(self, matches: Matches, text_offsets: Ints, balance: float | None = None) -> Floats:
        out = Tally(np.empty(len(text_offsets) - 1), _NO_LEANS, _NO_CONTRIBUTIONS)
        valences = self._index(_WordTables).valences
        vote.add_up(matches, text_offsets, valences, self.method.vote, balance or self.balance, out)
        return out.scores

    def tally(self, matches: Matches, text_offsets: Ints) -> Tally:
        """The scores, with each word's part in them and the table of contributions."""
        words = len(matches.words.hashes)
        rows = np.empty(vote.ROWS_PER_WORD * words, vote.CONTRIBUTION)
        out = Tally(np.empty(len(text_offsets) - 1), np.zeros(words), rows)
        valences = self._index(_WordTables).valences
        count = vote.add_up(matches, text_offsets, valences, self.method.vote, self.balance, out)
        return out._replace(contributions=rows[:count])

    def paper_scores(self, words: Words, text_offsets: Ints) -> Floats:
        """The votes, exact in sign however large."""
        best, _ = self._match_sentences(words, 1)
        high, low = row_sums(best["high_votes"], text_offsets), row_sums(best["low_votes"], text_offsets)
        return high * float(1 << search.VOTE_SHIFT) + low

    def paper_matches(self, sentence: Words) -> list[tuple[int, int]]:
        """Every kept node that matches one sentence, with its matched positions."""
        listed = np.empty(self._match_sentences(sentence, 1)[1], search.LISTED)
        self._match_sentences(sentence, 1, listed)
        return list(zip(listed["node"].tolist(), listed["matched"].tolist(), strict=True))
