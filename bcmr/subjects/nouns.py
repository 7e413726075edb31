"""Finds the nouns that reviews pass judgement on, of one word or several, by where they stand.

A real subject is introduced as a noun ("the queue") and is judged ("the queue was", "a slow queue").
Verbs fail the first test, and fragments of idioms ("up to the mark") fail the second.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Array, Bools, Ints
from bcmr.runtime.hashing import Numbering, chain, first_positions, mix
from bcmr.subjects.grammar import Grammar
from bcmr.subjects.variants import main_forms
from bcmr.text.tokeniser import Tokens
from bcmr.text.words import CLAUSE_START, CONJUNCTION, INTENSIFIER, NEGATOR, STOPWORD

MOST_NOUNS = 150
_STEMMED_WORDS = 5000
_LONGEST = {True: 3, False: 4}  # in words, where they are spaced and where each is a character
_REVIEWS_PER_JUDGEMENT, _ENOUGH_JUDGEMENTS = 150, 4  # a small file has to do with fewer
# Each is a share of a word's uses.
_ADJECTIVE_SHARE = 0.12  # after "very", or between a copula and a pause
_PREDICATE_SHARE = 0.2  # after a copula
_NOUN_SHARE = 0.2
_DETERMINED_SHARE = 0.12
_JUDGED_SHARE = 0.07
_BEFORE_COPULA_SHARE = 0.02
_COMPOUND_SHARE = 0.2  # that a compound takes from one of its words


class Noun(NamedTuple):
    name: str
    forms: list[list[str]]  # for each of its words, the ways that it is written


class Descriptions(NamedTuple):
    """The words that can say what is wrong with a subject, as sorted hashes."""

    adjectives: Ints  # and participles: "cold", "broken"
    others: Ints  # such as "crashes"; no noun is among them


class _Places(NamedTuple):
    """By word of the text: what it is, and what stands around it."""

    stems: Ints  # the same for a word's plural and spellings
    is_free: Bools  # could be part of a noun, and is in none yet
    continues: Bools  # the clause of the word before it
    opens: Bools  # a noun could start here
    closes: Bools  # or end here
    after_determiner: Bools
    after_adjective: Bools
    before_adjective: Bools
    before_copula: Bools


class _Vocabulary(NamedTuple):
    words: list[str]
    uses: Ints
    stems: Ints
    descriptions: Descriptions


def _shifted(flags: Bools, step: int) -> Bools:
    """Each word's neighbour's flag, so many places on."""
    padding = np.zeros(abs(step), bool)
    return np.concatenate([flags, padding])[step:] if step > 0 else np.concatenate([padding, flags])[: len(flags)]


def _stems(words: list[str], uses: Ints, is_noun_like: Bools, grammar: Grammar) -> Ints:
    commonest = np.argsort(-uses, kind="stable")
    numbers = {words[number]: number for number in commonest[is_noun_like[commonest]][:_STEMMED_WORDS].tolist()}
    forms = main_forms({word: int(uses[number]) for word, number in numbers.items()}, grammar)
    stems = np.arange(len(words))
    stems[list(numbers.values())] = [numbers[forms[word]] for word in numbers]
    return stems


def _survey(tokens: Tokens, grammar: Grammar) -> tuple[_Places, _Vocabulary]:
    numbering = Numbering(1 << 15)
    numbers = numbering.add(tokens.hashes)
    firsts, hashes, uses = first_positions(numbers, numbering.count), numbering.keys, np.bincount(numbers)
    words = tokens.words(firsts)
    continues: Bools = tokens.marks & CLAUSE_START == 0

    def after(is_kind: Bools) -> Bools:
        return _shifted(is_kind[numbers], -1) & continues

    def before(is_kind: Bools) -> Bools:
        return _shifted(is_kind[numbers] & continues, 1)

    is_determiner, is_copula = np.isin(hashes, grammar.determiners), np.isin(hashes, grammar.copulas)
    is_content = tokens.marks[firsts] & (STOPWORD | NEGATOR | CONJUNCTION | INTENSIFIER) == 0
    is_content &= ~(is_determiner | is_copula | np.isin(hashes, grammar.function_words))
    is_content &= np.array([word[0].isalpha() and (len(word) > 1 or not grammar.spaced) for word in words])
    ends_clause = ~before(tokens.marks[firsts] & CONJUNCTION == 0)
    is_graded = after(tokens.marks[firsts] & INTENSIFIER != 0) | (after(is_copula) & ends_clause)
    is_adjective = is_content & (np.bincount(numbers, is_graded) >= _ADJECTIVE_SHARE * uses)
    is_verdict = np.isin(hashes, grammar.verdicts)
    is_adjective |= is_verdict
    is_said = is_adjective | (is_content & (np.bincount(numbers, after(is_copula)) >= _PREDICATE_SHARE * uses))
    # A character that is an adjective alone may be part of a noun: 快, fast; 快递, courier.
    is_noun_like = is_content & ~(is_said if grammar.spaced else is_verdict)
    stems = _stems(words, uses, is_noun_like, grammar)
    places = _Places(
        stems=stems[numbers],
        is_free=is_noun_like[numbers] & ~after(np.isin(hashes, grammar.before_verbs)),
        continues=continues,
        opens=~after(is_noun_like),
        closes=~before(is_noun_like),
        after_determiner=after(is_determiner),
        after_adjective=after(is_adjective),
        before_adjective=before(is_adjective),
        before_copula=before(is_copula),
    )
    is_named = np.bincount(numbers, places.after_determiner | places.before_copula) >= _NOUN_SHARE * uses
    is_named |= [word in grammar.vague for word in words]
    descriptions = Descriptions(np.sort(hashes[is_said]), np.sort(hashes[is_content & ~is_said & ~is_named]))
    return places, _Vocabulary(words, uses, stems, descriptions)


def _noun_evidence(places: _Places, first: Ints, last: Ints, grammar: Grammar) -> tuple[Bools, Bools, Bools]:
    """For each run of words: whether it stands as a noun, is judged, and is judged by a copula."""
    opens, closes = places.opens[first], places.closes[last]
    is_topic = places.before_copula[last] & opens
    is_described = places.after_adjective[first] & closes & grammar.spaced
    if grammar.head_first or not grammar.spaced:
        is_described |= places.before_adjective[last] & opens
    is_judged = is_topic | is_described
    return is_judged | (places.after_determiner[first] & (closes | grammar.head_first)), is_judged, is_topic


def _find_runs(places: _Places, length: int, least: int, grammar: Grammar) -> tuple[Array, Ints]:
    """The nouns of so many words, as rows of stems, and how often each is judged. Takes up their places."""
    fits = places.is_free.copy()
    for step in range(1, length):
        fits &= _shifted(places.is_free & places.continues, step)
    first = np.flatnonzero(fits)
    keys = np.zeros(len(first), np.int64)
    for step in range(length):
        keys = chain(keys, places.stems[first + step] + 1)
    numbering = Numbering(len(first))
    runs = numbering.add(mix(keys))
    stems = places.stems[first[first_positions(runs, numbering.count), None] + np.arange(length)]
    last = first + length - 1
    uses = np.bincount(runs)
    as_noun, judged, as_topic = (
        np.bincount(runs[is_so], minlength=len(uses)) for is_so in _noun_evidence(places, first, last, grammar)
    )
    # Use as a modifier ("chicken curry") does not count against a noun.
    alone = np.bincount(runs, places.closes[last]) if grammar.spaced and length == 1 else uses
    is_noun = (judged >= least) & (as_noun >= _NOUN_SHARE * alone) & (judged >= _JUDGED_SHARE * alone)
    is_noun &= as_topic >= _BEFORE_COPULA_SHARE * alone
    if grammar.head_first:  # or a participle passes for one: "livré très vite"
        is_noun &= np.bincount(runs, places.after_determiner[first]) >= _DETERMINED_SHARE * uses
    if length > 1:
        rarest = np.bincount(places.stems[places.is_free], minlength=places.stems.max() + 1)[stems].min(axis=1)
        is_noun &= (uses >= _COMPOUND_SHARE * rarest) & (uses >= _ENOUGH_JUDGEMENTS)
    places.is_free[first[is_noun[runs], None] + np.arange(length)] = False
    return stems[is_noun], judged[is_noun]


def find_nouns(tokens: Tokens, grammar: Grammar) -> tuple[list[Noun], Descriptions]:
    """The most often judged first."""
    if not len(tokens.hashes):
        return [], Descriptions(tokens.hashes.copy(), tokens.hashes.copy())
    places, (words, uses, stem_of, descriptions) = _survey(tokens, grammar)
    least = min(1 + (len(tokens.text_offsets) - 1) // _REVIEWS_PER_JUDGEMENT, _ENOUGH_JUDGEMENTS)
    found = []
    for length in range(_LONGEST[grammar.spaced], 0, -1):
        runs, judgements = _find_runs(places, length, least, grammar)
        found += [
            (-count, [words[stem] for stem in run])
            for run, count in zip(runs.tolist(), judgements.tolist(), strict=True)
        ]
    forms = defaultdict(list)
    for number in np.argsort(-uses, kind="stable").tolist():
        forms[words[stem_of[number]]].append(words[number])

    def is_vague(stems: list[str]) -> bool:
        return grammar.joined(stems) in grammar.vague or grammar.vague.issuperset(stems)

    kept = [stems for _, stems in sorted(found) if not is_vague(stems)][:MOST_NOUNS]
    nouns = [Noun(grammar.joined(forms[stem][0] for stem in stems), [forms[stem] for stem in stems]) for stems in kept]
    return nouns, descriptions
