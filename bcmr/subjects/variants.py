"""Tells which words are one word: plurals, and spellings that differ by an accent, a vowel or a doubled letter."""

import unicodedata
from collections.abc import Iterator, Mapping

from bcmr.subjects.grammar import Grammar

_VOWELS = "aeiouy"
_SHORTEST_VARIANT = 6  # "waiter" is not "water"
_RESPELLED_WORDS = 250  # only the commonest are searched for other spellings


def _respellings(word: str) -> Iterator[str]:
    """The first two letters and the last stay, since "batter" is not "butter" nor "police" "policy"."""
    for place in range(2, len(word) - 1):
        head, letter, tail = word[:place], word[place], word[place + 1 :]
        yield head + letter + letter + tail
        yield from (head + vowel + letter + tail for vowel in _VOWELS)
        if letter in _VOWELS or letter == head[-1]:
            yield head + tail
        if letter in _VOWELS and place > 2:  # nor "shipping" "shopping"
            yield from (head + vowel + tail for vowel in _VOWELS)
        if (letter in _VOWELS) != (head[-1] in _VOWELS):
            yield head[:-1] + letter + head[-1] + tail


def _without_accents(word: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))


def main_forms(uses: Mapping[str, int], grammar: Grammar) -> dict[str, str]:
    """For each word, the singular of its commonest spelling."""
    singulars = {
        word: max(filter(uses.__contains__, grammar.singulars_of(word)), key=uses.__getitem__, default=word)
        for word in uses
    }
    stems = sorted(set(singulars.values()), key=lambda word: (-uses[word], word))
    spellings: dict[str, str] = {}
    for word in stems[:_RESPELLED_WORDS]:
        if spellings.setdefault(word, word) != word:
            continue
        spellings.setdefault(_without_accents(word), word)
        for other in filter(uses.__contains__, _respellings(word)):
            if min(len(word), len(other)) >= _SHORTEST_VARIANT:
                spellings.setdefault(other, word)
    return {word: spellings.get(singular, singular) for word, singular in singulars.items()}
