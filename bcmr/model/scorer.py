"""Scores tokenised texts against one generation of a counting model."""

import functools
import threading
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bcmr.index import search
from bcmr.index.counts import CountColumn, count_column
from bcmr.index.search import PhraseIndex, PhraseMatches, SentenceIndex, SentenceMatches, Words
from bcmr.index.store import Generation
from bcmr.model import vote
from bcmr.model.blend import NOTHING, Blends, blends_of
from bcmr.model.held_out import CountIndex, OwnCounts, Rules, count_index, hold_out
from bcmr.model.vote import Ballot, Matches, Scored, Tally, WordWeights
from bcmr.patterns.method import Method
from bcmr.patterns.phrases import SHAPES
from bcmr.patterns.weights import Rates, Scales
from bcmr.runtime import jit
from bcmr.runtime.arrays import Array, Floats, Ints, row_sums

TAUGHT = "taught_"  # starts the names of the corrections' own small index
_REUSED_WORDS = 1 << 17
_NO_LIST, _NO_CONTRIBUTIONS = np.empty(0, search.LISTED), np.empty(0, vote.CONTRIBUTION)
_NO_WORDS = WordWeights(np.empty(0), np.empty(0))
_ABSENT: Any = np.frombuffer(b"", np.float32)  # stands for a column that this kind of model lacks
_AS_TAUGHT = NOTHING._replace(lean_praise=1.0, lean_complaint=1.0, opinion=1.0)
_thread = threading.local()


class _WordList(NamedTuple):
    valences: Array


class CountColumns(NamedTuple):
    phrase_negative: CountColumn
    phrase_positive: CountColumn
    built_in_negative: CountColumn
    built_in_positive: CountColumn


Index = TypeVar("Index", PhraseIndex, SentenceIndex, _WordList)


def _buffers(words: int, layer: str = "") -> tuple[PhraseMatches, SentenceMatches]:
    if words > _REUSED_WORDS:
        return search.new_matches(words)
    kept: dict[str, tuple[PhraseMatches, SentenceMatches]] = _thread.__dict__
    if layer not in kept:
        kept[layer] = search.new_matches(_REUSED_WORDS)
    return kept[layer]


def _joined(first: Tally, second: Tally) -> Tally:
    rows = np.concatenate([first.contributions, second.contributions])
    scored, words = (
        Scored(*map(np.add, first.scored, second.scored)),
        WordWeights(*map(np.add, first.words, second.words)),
    )
    return Tally(scored, words, rows[np.argsort(rows["word"], kind="stable")])


class Scorer:
    def __init__(self, generation: Generation, method: Method) -> None:
        self.generation, self.method = generation, method
        self.has_counts = "phrase_weights" in generation.columns
        self.ballot = Ballot(method.vote, blends_of(generation.manifest), vote.FROM_BUILT_IN)
        self._is_taught = TAUGHT + "word_hashes" in generation.parts
        self._indexes: dict[tuple[type, str, bool], Any] = {}
        self._own = threading.local()

    @property
    def rates(self) -> Rates:
        return Rates(*self.generation.manifest["rates"])

    def _index(self, kind: type[Index], layer: str = "") -> Index:
        """Each index is opened, and so checked, only when it is first needed."""
        key = kind, layer, jit.is_compiled()
        if key not in self._indexes:
            names, present = [layer + name for name in kind._fields], self.generation.columns
            self._indexes[key] = kind(*(self.generation.for_kernels(n) if n in present else _ABSENT for n in names))
        return self._indexes[key]  # type: ignore[no-any-return]

    def count_columns(self) -> CountColumns:
        key = CountColumns, "", jit.is_compiled()
        if key not in self._indexes:
            self._indexes[key] = CountColumns(*(count_column(self.generation, name) for name in CountColumns._fields))
        return self._indexes[key]  # type: ignore[no-any-return]

    def _match_sentences(self, words: Words, least: int, listed: Array = _NO_LIST) -> tuple[Array, int]:
        _, out = _buffers(len(words.hashes))
        count = search.match_sentences(words, self._index(SentenceIndex), least, self.method.weights, out, listed)
        return out.best[: len(words.sentence_offsets) - 1], count

    def _match_phrases(self, words: Words, layer: str = "") -> Matches:
        phrases, sentences = _buffers(len(words.hashes), layer)
        search.match_phrases(words, self._index(PhraseIndex, layer), phrases)
        return Matches(words, phrases, sentences.best[:0])

    def match(self, words: Words) -> Matches:
        matches = self._match_phrases(words)
        if not self.method.weights.sentence_share:
            return matches
        return matches._replace(sentences=self._match_sentences(words, self.method.counting.min_count)[0])

    @functools.cached_property
    def _count_index(self) -> CountIndex:
        return count_index(self.generation, self.method.held_out)

    def match_held_out(self, words: Words, text_offsets: Ints, classes: Ints, emphasis: Array) -> Matches:
        """Matches without each text's own counts; `classes` is -1 for a text that was not trained on.

        There are no sentence patterns: a sentence's own count can be all that made one the most specific.
        """
        matches = self._match_phrases(words)
        if not self.has_counts or not len(self.generation.columns["phrase_keys"]):
            return matches
        if not hasattr(self._own, "scratch"):
            self._own.scratch = np.zeros((len(self.generation.columns["phrase_keys"]), 2), np.int32)
        counts, sums = self._own.scratch.T
        own = OwnCounts(
            classes, emphasis.astype(np.uint16), counts, sums, np.empty(SHAPES * len(words.hashes) + 1, np.int32)
        )
        scales = Scales(self.rates, self.method.weights, self.generation.array("word_marks"))
        rules = Rules(scales, self.method.held_out, self.method.counting.min_count)
        hold_out(words, text_offsets, own, self._count_index, rules, matches.phrases)
        return matches

    def _add_up(self, matches: Matches, text_offsets: Ints, ballot: Ballot, detail: int, layer: str = "") -> Tally:
        """A `detail` of 1 adds the words' weights to the scores, and 2 the contributions as well."""
        texts, words = len(text_offsets) - 1, len(matches.words.hashes)
        out = Tally(
            Scored(np.empty(texts), np.empty(texts)),
            WordWeights(np.zeros(words), np.zeros(words)) if detail else _NO_WORDS,
            np.empty(vote.ROWS_PER_WORD * words, vote.CONTRIBUTION) if detail > 1 else _NO_CONTRIBUTIONS,
        )
        count = vote.add_up(matches, text_offsets, self._index(_WordList, layer).valences, ballot, out)
        tally = Tally(out.scored, out.words, out.contributions[:count]) if detail else out
        if layer or not self._is_taught:
            return tally
        ballot = Ballot(ballot.vote, Blends(_AS_TAUGHT, _AS_TAUGHT), vote.FROM_CORRECTIONS)
        return _joined(
            tally, self._add_up(self._match_phrases(matches.words, TAUGHT), text_offsets, ballot, detail, TAUGHT)
        )

    def scores(self, matches: Matches, text_offsets: Ints, blends: Blends | None = None) -> Scored:
        ballot = self.ballot._replace(blends=blends) if blends else self.ballot
        return self._add_up(matches, text_offsets, ballot, 0).scored

    def _ballot_with(self, **changes: Any) -> Ballot:
        return self.ballot._replace(vote=self.ballot.vote._replace(before_contrast=1.0, after_contrast=1.0, **changes))

    def tally(self, matches: Matches, text_offsets: Ints, *, contrast: bool = True) -> Tally:
        """The scores, with each word's part in them and the table of contributions."""
        return self._add_up(matches, text_offsets, self.ballot if contrast else self._ballot_with(), 2)

    def word_weights(self, matches: Matches) -> WordWeights:
        """Each word's lean and opinion in its sentence, with no factor for contrast or length."""
        sentences = np.arange(len(matches.words.sentence_offsets))
        return self._add_up(matches, sentences, self._ballot_with(length_power=0.0), 1).words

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
