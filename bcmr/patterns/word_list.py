"""Valences of plain opinion words. For English they are VADER's (Hutto and Gilbert 2014, MIT licence), read as data."""

import functools
import re
from importlib import resources

import numpy as np

from bcmr.patterns.vocabulary import word_ids
from bcmr.runtime.arrays import Float32s, Floats, Ints
from bcmr.runtime.hashing import hash_words
from bcmr.text.language import Language, shipped_language
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from bcmr.text.words import NEGATOR, STOPWORD

_LISTED_VALENCE = 4.0  # the top of the scale, since a language's own list has only its plainest verdicts
_PLAIN_WORD = re.compile(r"(?=.*[aeiouy])[a-z]{2,}")  # not emoticons or initials


@functools.cache
def _vader_valences() -> tuple[Ints, Floats]:
    """The sorted hashes of the list's plain words, and their valences from -4 to 4."""
    lines = resources.files("vaderSentiment").joinpath("vader_lexicon.txt").read_text("utf-8").splitlines()
    entries = (line.split("\t") for line in lines)
    valences = {word: float(valence) for word, valence, *_ in entries if _PLAIN_WORD.fullmatch(word)}
    tokens = tokenise(from_strings(list(valences)), shipped_language())
    is_group = np.isin(tokens.hashes, hash_words(shipped_language().groups))
    usable = np.flatnonzero((tokens.marks & (NEGATOR | STOPWORD) == 0) & ~is_group)
    order = usable[np.argsort(tokens.hashes[usable])]
    return tokens.hashes[order], np.array(list(valences.values()))[order]


def word_valences(language: Language) -> tuple[Ints, Floats]:
    """The hashes of the words in a language's list, and their valences."""
    if language.code == "en":
        return _vader_valences()
    signs = np.repeat([1.0, -1.0], [len(language.praise), len(language.complaints)])
    return hash_words(language.praise + language.complaints), _LISTED_VALENCE * signs


def valences_by_id(vocabulary: Ints, language: Language) -> Float32s:
    hashes, values = word_valences(language)
    valences = np.zeros(len(vocabulary) + 1, np.float32)
    valences[word_ids(vocabulary, hashes)] = values
    valences[0] = 0
    return valences
