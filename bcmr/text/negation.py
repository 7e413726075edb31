"""Negation that follows its verb or has two parts. A pass of its own, so that other languages pay nothing for it."""

from bcmr.runtime.arrays import Bytes, Ints
from bcmr.runtime.jit import helper, kernel
from bcmr.text import words as traits
from bcmr.text.language import Grammar, traits_of

_STARTS_CLAUSE = traits.CLAUSE_START | traits.CONJUNCTION
_FUNCTION_WORD = traits.STOPWORD | traits.INTENSIFIER | traits.NEGATOR


@helper
def _negate(marks: Bytes, start: int, end: int) -> None:
    for word in range(start, end):
        marks[word] |= traits.NEGATED


@helper
def _says_more(marks: Bytes, start: int, end: int) -> bool:
    word = start
    while word < end and marks[word] & _FUNCTION_WORD:
        word += 1
    return word < end


@helper
def _negate_clause(hashes: Ints, marks: Bytes, start: int, end: int, grammar: Grammar) -> None:
    opener = -1
    earliest = start + 1 if marks[start] & traits.CONJUNCTION else start  # that a negator may reach back to
    for word in range(start, end):
        found = traits_of(hashes[word], grammar)
        is_paired = opener >= 0 and word - opener <= grammar.backward_reach + 1
        if found & traits.NEGATION_OPENER:
            opener = word
        elif is_paired and found & (traits.NEGATOR | traits.PAIRED_NEGATOR):  # "ne recommande pas", "n'irai plus"
            marks[word] |= traits.NEGATOR
            _negate(marks, opener + 1, word)
            _negate(marks, word + 1, min(word + 1 + grammar.negation_reach, end))
            opener = -1
        elif found & traits.TRAILING_NEGATOR and not _says_more(marks, word + 1, end):  # "gefällt mir nicht"
            _negate(marks, max(earliest, word - grammar.backward_reach), word)
        if found & traits.AUXILIARY or marks[word] & traits.NEGATOR:
            earliest = word + 1


@kernel
def negate_backwards(hashes: Ints, marks: Bytes, grammar: Grammar) -> None:
    start = 0
    for end in range(1, len(marks) + 1):
        if end == len(marks) or marks[end] & _STARTS_CLAUSE:
            _negate_clause(hashes, marks, start, end, grammar)
            start = end
