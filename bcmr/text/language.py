"""A language is data: the words that the tokeniser treats specially. A model stores its own copy."""

import functools
import unicodedata
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from bcmr.runtime.arrays import Ints, unsigned
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.hashing import hash_words
from bcmr.runtime.jit import helper
from bcmr.text import words as traits

WordList = tuple[str, ...]
_SLOTS = 4096


class Grammar(NamedTuple):
    """A language as kernels take it."""

    special_words: Ints  # their hashes, by open addressing
    traits: Ints
    negation_reach: int
    backward_reach: int
    has_elisions: bool
    faces: Ints  # by the byte of an emoticon's mouth: its emoji's four bytes, or 0


@helper
def traits_of(key: int, grammar: Grammar) -> int:
    slot = key & (_SLOTS - 1)
    while (grammar.special_words[unsigned(slot)] != key) & (grammar.special_words[unsigned(slot)] != 0):
        slot = (slot + 1) & (_SLOTS - 1)
    return grammar.traits[unsigned(slot)]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Language:
    """Every default switches its rule off, so a model that was stored without a field keeps its answers."""

    code: str
    name: str
    scripts: WordList = ()  # that the model knows; a text in another gets no label
    negation_reach: int = 0  # in words
    negators: WordList = ()
    contractions: WordList = ()  # negators that end in n't, which people also type without the apostrophe
    contrasts: WordList = ()  # the writer's verdict follows these
    conjunctions: WordList = ()  # these end a negation, as contrasts do
    stopwords: WordList = ()
    intensifiers: WordList = ()
    persons: WordList = ()  # pronouns that mark a story
    abbreviations: WordList = ()  # a full stop after these ends no sentence
    domains: WordList = ()  # nor does one before these
    url_starts: WordList = ()
    # In "never slept so well", a degree word after such a negator ends the negation.
    comparing_negators: WordList = ()
    degree_words: WordList = ()
    # These may follow what they negate: "gefällt mir nicht". They then reach back so many words.
    trailing_negators: WordList = ()
    backward_reach: int = 0
    auxiliaries: WordList = ()  # but not past these: in "Das Bad war es nicht" the bath is not what is denied
    negation_openers: WordList = ()  # the "ne" of "ne ... pas", which negates nothing alone
    paired_negators: WordList = ()  # these negate only after an opener: "ne ... plus"
    elisions: WordList = ()  # words that an apostrophe joins to the next: the "l" of "l'hôtel"
    compounds: WordList = ()  # where each character is a word, those of several that no other list has
    # A short word list, for a language that has no published one in bcmr.
    praise: WordList = ()
    complaints: WordList = ()
    faces: WordList = ()  # the mouth of an emoticon, then the emoji that it is read as
    groups: WordList = ()  # words for groups of people, which may carry no sentiment
    group_prefixes: WordList = ()  # "African American" is read as one word, so that every group's name is one

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Language":
        """A list of words is written as one string."""
        is_list = {name: isinstance(getattr(cls, name, None), tuple) for name in stored}
        fields: dict[str, Any] = {
            name: tuple(value.split()) if is_list[name] else value for name, value in stored.items()
        }
        return cls(**fields)

    def stored(self) -> dict[str, Any]:
        return {name: " ".join(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Language.of, (self.stored(),)  # without the cached table

    @property
    def words_by_trait(self) -> dict[int, WordList]:
        return {
            traits.STOPWORD: self.stopwords,
            traits.NEGATOR: self.negators + self.contractions + self.trailing_negators,
            traits.CONJUNCTION: self.conjunctions + self.contrasts,
            traits.CONTRAST: self.contrasts,
            traits.INTENSIFIER: self.intensifiers,
            traits.PERSON: self.persons,
            traits.ABBREVIATION: self.abbreviations,
            traits.DOMAIN: self.domains,
            traits.URL_START: self.url_starts,
            traits.COMPARING_NEGATOR: self.comparing_negators,
            traits.DEGREE: self.degree_words,
            traits.GROUP: self.groups,
            traits.GROUP_PREFIX: self.group_prefixes,
            traits.LACKS_APOSTROPHE: tuple(word.replace("'", "") for word in self.contractions),
            traits.TRAILING_NEGATOR: self.trailing_negators,
            traits.AUXILIARY: self.auxiliaries,
            traits.NEGATION_OPENER: self.negation_openers,
            traits.PAIRED_NEGATOR: self.paired_negators,
            traits.ELISION: self.elisions,
            traits.COMPOUND: self.compounds and self.compounds + self.praise + self.complaints,
        }

    @property
    def _compound_starts(self) -> WordList:
        listed = [word for words in self.words_by_trait.values() for word in words] if self.compounds else []
        return tuple(word[:length] for word in listed if not word.isascii() for length in range(1, len(word)))

    @functools.cached_property
    def grammar(self) -> Grammar:
        keys, found = np.zeros((2, _SLOTS), np.int64)
        for trait, words in {**self.words_by_trait, traits.COMPOUND_START: self._compound_starts}.items():
            for key in hash_words(words).tolist():
                slot = key % _SLOTS
                while keys[slot] not in (0, key):
                    slot = (slot + 1) % _SLOTS
                keys[slot] = key
                found[slot] |= trait
        faces = np.zeros(256, np.int64)
        for mouth, emoji in ((face[0], face[1]) for face in self.faces):
            faces[[ord(mouth), ord(mouth.upper())]] = int.from_bytes(emoji.encode(), "little")
        return Grammar(keys, found, self.negation_reach, self.backward_reach, bool(self.elisions), faces)


@functools.cache
def _read(name: str) -> dict[str, Any]:
    import tomllib
    from importlib import resources

    file = resources.files(__package__).joinpath(f"languages/{name}.toml")
    return tomllib.loads(file.read_text("utf-8")) if file.is_file() else {}


def language_names() -> dict[str, str]:
    """By code, every language that can be told from the others."""
    return _read("names")


def code_of(language: str) -> str:
    """From what a user may type: "fr", "French" or "fr-CA"."""
    typed = language.strip().lower().replace("_", "-").partition("-")[0]
    for code, name in language_names().items():
        if typed in (code, name.lower()):
            return code
    raise BcmrError(f"Unknown language {language!r}. Choose from {', '.join(sorted(language_names()))}.")


def _folded(words: str) -> str:
    return unicodedata.normalize("NFD", words.casefold())


@functools.cache
def shipped_language(code: str = "en") -> Language:
    """With its words folded as the tokeniser folds them. A language without a file has only the common rules."""
    rules = _read("common") | _read(code)
    folded = {name: _folded(value) if isinstance(value, str) else value for name, value in rules.items()}
    return Language.of({"code": code, "name": language_names()[code], **folded})
