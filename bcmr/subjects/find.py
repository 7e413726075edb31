"""Decides a file's subjects: the user's topics, then the nouns that a sample of its reviews judges."""

import itertools

import numpy as np

from bcmr.corpus.source import Source
from bcmr.model.counting import CountingModel
from bcmr.subjects.grammar import Grammar, grammar_of
from bcmr.subjects.mentions import Subjects, lookup_of
from bcmr.subjects.nouns import find_nouns
from bcmr.subjects.sample import sample_reviews
from bcmr.subjects.topics import Phrase, Topics, read_topics
from bcmr.text.language import Language
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import tokenise

SURVEYED_BYTES = 2_000_000


def _with_plurals(names: dict[Phrase, str | None], grammar: Grammar) -> dict[Phrase, str | None]:
    plurals: dict[Phrase, str | None] = {}
    for phrase, name in names.items():
        head = 0 if grammar.head_first else len(phrase) - 1
        plurals |= {(*phrase[:head], form, *phrase[head + 1 :]): name for form in grammar.plurals_of(phrase[head])}
    return plurals | names


def find_subjects(sample: Texts, topics: Topics, language: Language) -> Subjects:
    """The sample is in a random order, and only its start is read."""
    grammar = grammar_of(language)
    surveyed = int(np.searchsorted(sample.offsets[1:] - sample.offsets[0], SURVEYED_BYTES, "right"))
    names = _with_plurals(dict.fromkeys(topics.hidden) | topics.names, grammar)  # a hidden phrase has no name
    nouns, descriptions = find_nouns(tokenise(sample.part(0, surveyed), language), grammar)
    for noun in nouns:
        phrases = list(itertools.product(*noun.forms))
        if len(noun.forms) > 1 and any((word,) in topics.names for forms in noun.forms for word in forms):
            continue  # "room service" would take mentions from the user's topic "service"
        if len(phrases[0]) > 1 and grammar.spaced:
            phrases += [("".join(phrase),) for phrase in phrases]  # "touch screen" and "touchscreen" are one
        name = next((names[phrase] for phrase in phrases if phrase in names), noun.name)
        names = dict.fromkeys(phrases, name) | names
    names = _with_plurals(names, grammar)
    listed = [*topics.names.values(), *sorted(filter(None, names.values()))]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(listed))}
    lookup = lookup_of({phrase: numbers[name] for phrase, name in names.items() if name}, grammar.before_verbs)
    return Subjects(list(numbers), len(set(topics.names.values())), lookup, descriptions)


def subjects_of(model: CountingModel, source: Source, topics_path: str | None) -> Subjects:
    topics = read_topics(topics_path, model.language)
    return find_subjects(sample_reviews(source, SURVEYED_BYTES).texts, topics, model.language)
