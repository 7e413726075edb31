"""Picks the few words that say what is wrong, or right, with a subject: "cold", "too salty", "not fresh"."""

from typing import NamedTuple

import numpy as np

from bcmr.model.about import Places
from bcmr.model.counting import NEUTRAL_CODE
from bcmr.report.marking import negator_of
from bcmr.runtime.arrays import Bytes, Floats, Ints
from bcmr.runtime.hashing import Numbering, chain, first_positions, mix
from bcmr.runtime.jit import helper, kernel
from bcmr.subjects.grammar import grammar_of, is_listed
from bcmr.subjects.mentions import Mentions, Subjects
from bcmr.text.language import Language
from bcmr.text.tokeniser import Tokens
from bcmr.text.words import CLAUSE_START, NEGATED, STOPWORD

# What a word's weight counts for in the choice, where it is not an adjective that says something.
_VERDICT_SHARE, _OTHER_SHARE = 0.4, 0.3
_LEAST_SHARE = 0.08  # of the subject's score, or no one word says it


class _Lists(NamedTuple):
    adjectives: Ints
    others: Ints
    verdicts: Ints
    degrees: Ints
    spaced: bool


class Chosen(NamedTuple):
    """By mention, in words."""

    prefixes: Ints  # a negator or "too"; or the word again
    words: Ints  # -1 where there is none
    suffixes: Ints  # the next character, in a language without spaces; or the word again


@helper
def _telling_share(key: int, lists: _Lists) -> float:
    if is_listed(key, lists.verdicts):
        return _VERDICT_SHARE
    return 1.0 if is_listed(key, lists.adjectives) else _OTHER_SHARE * is_listed(key, lists.others)


@helper
def _is_anothers(places: Places, mention: int, word: int, marks: Bytes) -> bool:
    """Whether the word belongs to the next subject on its side, as "slow" does in "the food, but slow service"."""
    other = mention + (1 if word >= places.ends[mention] else -1)
    if other < 0 or other == len(places.starts) or places.sentences[other] != places.sentences[mention]:
        return False
    if other < mention:
        return word < places.ends[other] < places.starts[mention]  # type: ignore[no-any-return]
    opens_with_it = places.starts[other] == word + 1 and not marks[word + 1] & CLAUSE_START
    return opens_with_it or places.ends[mention] < places.starts[other] <= word


@kernel
def _choose(tokens: Tokens, leans: Floats, mentions: Mentions, lists: _Lists, out: Chosen) -> None:
    attended, marks = mentions.attended, tokens.marks
    for mention in range(len(mentions.codes)):
        sign, first = mentions.codes[mention] - NEUTRAL_CODE, attended.firsts[mention]
        start, end = mentions.places.starts[mention], mentions.places.ends[mention]
        last = first + attended.offsets[mention + 1] - attended.offsets[mention]
        best, most = -1, _LEAST_SHARE * abs(attended.scored.scores[mention])
        for word in range(first, last if sign else first):
            weight = sign * leans[word] * attended.factors[attended.offsets[mention] + word - first]
            is_missing = word == start and marks[word] & NEGATED and negator_of(marks, word) == word - 1  # "no taste"
            if weight > most and (is_missing or not start <= word < end):
                weight *= 1.0 if is_missing else _telling_share(tokens.hashes[word], lists)
                if weight > most and not _is_anothers(mentions.places, mention, word, marks):
                    best, most = word, weight
        out.prefixes[mention] = out.words[mention] = out.suffixes[mention] = best
        if best < 0:
            continue
        if marks[best] & NEGATED:
            out.prefixes[mention] = negator_of(marks, best)
        elif sign < 0 and not marks[best] & CLAUSE_START and is_listed(tokens.hashes[best - 1], lists.degrees):
            out.prefixes[mention] = best - 1
        runs_on = not lists.spaced and best + 1 < last and not marks[best + 1] & (CLAUSE_START | STOPWORD)
        if runs_on and 3 * sign * leans[best + 1] > sign * leans[best]:
            out.suffixes[mention] = best + 1


class Phrases:
    """Numbers the phrases across all the runs that it reads."""

    def __init__(self, language: Language, subjects: Subjects) -> None:
        self._language, self._grammar = language, grammar_of(language)
        grammar = self._grammar
        self._lists = _Lists(*subjects.descriptions, grammar.verdicts, grammar.degrees, grammar.spaced)
        self._numbering = Numbering()
        self._numbers: list[int] = []  # by key
        self.numbers: dict[str, int] = {}  # by spelling
        self.is_verdict: list[bool] = []  # it says only good or bad

    def _add(self, tokens: Tokens, new: Chosen) -> None:
        is_copula = np.isin(tokens.hashes[new.prefixes], self._grammar.copulas)
        is_verdict = np.isin(tokens.hashes[new.words], self._grammar.verdicts).tolist()
        spellings = zip(*map(tokens.words, new), strict=True)
        for position, (prefix, word, suffix) in enumerate(spellings):
            if is_copula[position] and prefix in self._language.contractions:
                prefix = self._language.negators[0]  # "wasn't fresh" is "not fresh"
            spelled = self._grammar.joined(dict.fromkeys([prefix, word, suffix]))[:60]
            if spelled not in self.numbers:
                self.is_verdict.append(is_verdict[position])
            self._numbers.append(self.numbers.setdefault(spelled, len(self.numbers)))

    def choose(self, tokens: Tokens, leans: Floats, mentions: Mentions) -> Chosen:
        chosen = Chosen(*np.empty((3, len(mentions.codes)), np.int64))
        _choose(tokens, leans, mentions, self._lists, chosen)
        return chosen

    def number(self, tokens: Tokens, chosen: Chosen) -> Ints:
        """By mention: its phrase's number, or -1."""
        has_one = chosen.words >= 0
        found = Chosen(*(column[has_one] for column in chosen))
        prefixes, words, suffixes = (tokens.hashes[column] for column in found)
        known = self._numbering.count
        keys = self._numbering.add(mix(chain(chain(mix(prefixes), words), suffixes)))
        firsts = first_positions(keys, self._numbering.count, known)
        self._add(tokens, Chosen(*(column[firsts] for column in found)))
        numbers = np.full(len(has_one), -1)
        numbers[has_one] = np.array(self._numbers, np.int64)[keys]
        return numbers
