"""VADER's word valences (Hutto and Gilbert 2014, MIT licence), read as data from its package."""

import functools
import re
from importlib import resources

import numpy as np

from bcmr.runtime.arrays import Floats, Ints
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from bcmr.text.words import NEGATOR, STOPWORD

_PLAIN_WORD = re.compile(r"(?=.*[aeiouy])[a-z]{2,}")  # not emoticons or initials


@functools.cache
def word_valences() -> tuple[Ints, Floats]:
    """The sorted hashes of the list's plain words, and their valences from -4 to 4."""
    lines = resources.files("vaderSentiment").joinpath("vader_lexicon.txt").read_text("utf-8").splitlines()
    entries = (line.split("\t") for line in lines)
    valences = {word: float(valence) for word, valence, *_ in entries if _PLAIN_WORD.fullmatch(word)}
    tokens = tokenise(from_strings(list(valences)))
    usable = np.flatnonzero(tokens.marks & (NEGATOR | STOPWORD) == 0)
    order = usable[np.argsort(tokens.hashes[usable])]
    return tokens.hashes[order], np.array(list(valences.values()))[order]
