"""Reads a pattern as `lookup` and `patterns` print it."""

from typing import NamedTuple

from bcmr.model.evidence import slot_text
from bcmr.patterns.sentences import MAX_WORDS
from bcmr.runtime.errors import BcmrError
from bcmr.text.language import Language
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from bcmr.text.words import NEGATED, STOPWORD

WILDCARD, ANY_STOPWORD = "*", "_"


class Slot(NamedTuple):
    word: str  # or one of the two signs
    hash: int = 0
    is_negated: bool = False


class Pattern(NamedTuple):
    slots: list[Slot]
    is_sentence: bool

    def __str__(self) -> str:
        text = " ".join(slot_text(slot.word, slot.is_negated) for slot in self.slots)
        return f"[{text}]" if self.is_sentence else text

    def with_implied_negation(self, language: Language) -> "Pattern":
        """People type "not good" for `not ~good`."""
        typed = " ".join(slot.word if slot.hash else "x" for slot in self.slots)
        marks = tokenise(from_strings([typed]), language).marks
        slots = [
            slot._replace(is_negated=slot.is_negated or bool(slot.hash and mark & NEGATED))
            for slot, mark in zip(self.slots, marks, strict=True)
        ]
        return self if self.is_sentence else Pattern(slots, False)


def parse_pattern(text: str, language: Language) -> Pattern:
    text = text.strip()
    is_sentence = text.startswith("[") and text.endswith("]")
    slots = []
    for piece in (text[1:-1] if is_sentence else text).split():
        if piece == WILDCARD or (is_sentence and piece == ANY_STOPWORD):
            slots.append(Slot(piece))
            continue
        tokens = tokenise(from_strings([piece]), language)
        for word, (key, mark) in enumerate(zip(tokens.hashes.tolist(), tokens.marks.tolist(), strict=True)):
            is_stopword = is_sentence and mark & STOPWORD
            slots.append(
                Slot(ANY_STOPWORD) if is_stopword else Slot(tokens.word(word), key, piece[0] == "~" and not is_sentence)
            )
    if not any(slot.hash for slot in slots) or len(slots) > MAX_WORDS:
        raise BcmrError(
            f"{text[:80]!r} is not a pattern: it needs from 1 to {MAX_WORDS} words, such as 'not * enough'."
        )
    return Pattern(slots, is_sentence)
