"""Finds each mention of known subjects in tokenised text, and what is said of it."""

from typing import NamedTuple

import numpy as np

from bcmr.model.about import Attended, Places, attend, contributions_about
from bcmr.model.counting import CountingModel, words_of
from bcmr.model.evidence import evidence_of, strongest
from bcmr.model.explanation import evidence_line
from bcmr.model.vote import WordWeights
from bcmr.runtime.arrays import Bytes, Ints, unsigned, wide
from bcmr.runtime.hashing import GOLDEN, chain, find_sorted, hash_words
from bcmr.runtime.jit import helper, kernel
from bcmr.subjects.grammar import is_listed
from bcmr.subjects.nouns import Descriptions
from bcmr.subjects.topics import Phrase
from bcmr.text.tokeniser import Tokens
from bcmr.text.words import CLAUSE_START

_SLOT_MASK = (1 << 16) - 1


class Lookup(NamedTuple):
    longest: Bytes  # by a word's lowest bits: the most words of a phrase that starts with it
    keys: Ints  # of the phrases, sorted
    subjects: Ints  # by key
    before_verbs: Ints


class Subjects(NamedTuple):
    names: list[str]
    topics: int  # so many of the first are the user's
    lookup: Lookup
    descriptions: Descriptions


class Mentions(NamedTuple):
    """By mention, in the order of the text."""

    subjects: Ints
    places: Places
    attended: Attended
    codes: Ints  # positions in `Model.labels`


def lookup_of(subjects: dict[Phrase, int], before_verbs: Ints) -> Lookup:
    longest, keys = np.zeros(_SLOT_MASK + 1, np.uint8), np.full(len(subjects), GOLDEN)
    lengths = np.array(list(map(len, subjects)), np.int64)
    for step in range(lengths.max(initial=0)):
        hashes = hash_words([phrase[step] for phrase in subjects if len(phrase) > step])
        keys[lengths > step] = chain(keys[lengths > step], hashes)
        if not step:
            np.maximum.at(longest, hashes & _SLOT_MASK, np.minimum(lengths, 255).astype(np.uint8))
    order = np.argsort(keys)
    return Lookup(longest, keys[order], np.array(list(subjects.values()), np.int64)[order], before_verbs)


@helper
def _is_verb(tokens: Tokens, word: int, lookup: Lookup) -> bool:
    return (tokens.marks[word] & CLAUSE_START) == 0 and is_listed(tokens.hashes[word - 1], lookup.before_verbs)


@kernel
def _find(tokens: Tokens, lookup: Lookup, subjects: Ints, out: Places) -> int:
    """The longest phrase wins."""
    count = 0
    for sentence in range(len(tokens.sentence_offsets) - 1):
        start, stop = tokens.sentence_offsets[sentence], tokens.sentence_offsets[sentence + 1]
        while start < stop:
            key, end, found = GOLDEN, start + 1, -1
            most = wide(lookup.longest[unsigned(tokens.hashes[unsigned(start)] & _SLOT_MASK)])
            for word in range(start, min(start + most, stop)):
                if word > start and tokens.marks[word] & CLAUSE_START:
                    break
                key = chain(key, tokens.hashes[word])
                entry = find_sorted(lookup.keys, 0, len(lookup.keys), key)
                if entry >= 0:
                    end, found = word + 1, entry
            if found >= 0 and not _is_verb(tokens, start, lookup):
                subjects[count] = lookup.subjects[found]
                out.sentences[count], out.starts[count], out.ends[count] = sentence, start, end
                count += 1
            start = end
    return count


def find_mentions(
    model: CountingModel, subjects: Subjects, tokens: Tokens, weights: WordWeights | None = None
) -> Mentions:
    """`weights` are the words', where the caller has them already."""
    numbers, *columns = np.empty((4, len(tokens.hashes)), np.int64)
    count = _find(tokens, subjects.lookup, numbers, Places(*columns))
    places, words = Places(*(column[:count].copy() for column in columns)), words_of(tokens)
    attended = attend(model.scorer, words, weights or model.scorer.word_weights(model.scorer.match(words)), places)
    return Mentions(numbers[:count].copy(), places, attended, model.codes(attended.scored))


def deciding_patterns(model: CountingModel, tokens: Tokens, mentions: Mentions, most: int) -> list[str]:
    """For each mention, its strongest evidence as one line."""
    rows = contributions_about(model.scorer, model.scorer.match(words_of(tokens)), mentions.attended)
    return list(map(evidence_line, evidence_of(model.scorer, tokens, *strongest(rows, len(mentions.codes), most))))
