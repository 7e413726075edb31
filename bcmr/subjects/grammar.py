"""The few kinds of word that tell where a noun stands. Each language has a small file of them."""

import functools
import tomllib
from collections.abc import Iterable
from importlib import resources
from itertools import pairwise

import numpy as np

from bcmr.runtime.arrays import Ints
from bcmr.runtime.hashing import find_sorted
from bcmr.runtime.jit import helper
from bcmr.text.language import Language
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise


def phrases_of(written: Iterable[str], language: Language) -> list[tuple[str, ...]]:
    """Each as the words that the tokeniser makes of it."""
    tokens = tokenise(from_strings(list(written)), language)
    words, offsets = tokens.words(np.arange(len(tokens.hashes))), tokens.text_word_offsets.tolist()
    return [tuple(words[start:end]) for start, end in pairwise(offsets)]


class Grammar:
    """A language without a file has empty lists, so only a user's topics are found in it."""

    def __init__(self, language: Language) -> None:
        file = resources.files(__package__).joinpath(f"languages/{language.code}.toml")
        stored = tomllib.loads(file.read_text("utf-8")) if file.is_file() else {}

        def hashes(name: str) -> Ints:
            return np.unique(tokenise(from_strings(stored.get(name, "").split()), language).hashes)

        self.head_first: bool = stored.get("head_first", False)  # adjectives follow their noun
        self.spaced: bool = stored.get("spaced", True)  # or else a word is one character
        self.determiners = hashes("determiners")  # a noun follows these
        self.copulas = hashes("copulas")  # what precedes these is being judged
        self.before_verbs = hashes("before_verbs")  # "we order" is no mention of the order
        self.function_words = hashes("function_words")  # with the stopwords, never part of a subject
        self.verdicts = hashes("verdicts")  # they say good or bad, and not why
        self.degrees = hashes("degrees")  # they make a complaint of an adjective: "too sweet"
        self._plurals: list[list[str]] = stored.get("plurals", [])  # the singular's ending, and the plural's
        vague = list(map(self.joined, phrases_of(stored.get("vague", "").split(), language)))
        self.vague = set(vague).union(*map(self.plurals_of, vague))  # nouns, yet no subjects

    def joined(self, words: Iterable[str]) -> str:
        return (" " if self.spaced else "").join(words)

    def plurals_of(self, word: str) -> list[str]:
        return [word.removesuffix(one) + many for one, many in self._plurals if word.endswith(one) and len(word) > 2]

    def singulars_of(self, word: str) -> list[str]:
        stems = (word.removesuffix(many) + one for one, many in self._plurals if word.endswith(many))
        return [stem for stem in stems if len(stem) > 2]


grammar_of = functools.cache(Grammar)


@helper
def is_listed(key: int, listed: Ints) -> bool:
    return find_sorted(listed, 0, len(listed), key) >= 0
