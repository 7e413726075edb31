"""Reads a user's topics: synonyms to group, and subjects to hide."""

import contextlib
import json
import re
from typing import NamedTuple

from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError
from bcmr.subjects.grammar import phrases_of
from bcmr.text.language import Language
from bcmr.text.lines import decode

MAX_TOPICS = 200
HIDE = "hide"
Phrase = tuple[str, ...]


class Topics(NamedTuple):
    names: dict[Phrase, str]
    hidden: list[Phrase]


def read_topics(path: str | None, language: Language) -> Topics:
    """Lines of `name: synonym, synonym`, or a JSON object of lists."""
    text = decode(storage.read(storage.absolute(path))) if path else ""
    lines = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    groups = [[part.strip(' "') for part in re.split(r"[:=,;\t：，、]", line) if part.strip(' "')] for line in lines]
    with contextlib.suppress(ValueError, AttributeError, TypeError):
        groups = [[name, *([words] if isinstance(words, str) else words)] for name, words in json.loads(text).items()]
    if len(groups) > MAX_TOPICS:
        raise BcmrError(
            f"{path} has {len(groups):,} topics, and the limit is {MAX_TOPICS}. Write a line for each: 'queue: "
            "line, wait'."
        )
    topics = Topics({}, [])
    for name, *synonyms in filter(None, groups):
        if name.casefold() == HIDE:
            topics.hidden.extend(filter(None, phrases_of(synonyms, language)))
            continue
        for synonym, phrase in zip([name, *synonyms], phrases_of([name, *synonyms], language), strict=True):
            if phrase and topics.names.setdefault(phrase, name) != name:
                raise BcmrError(
                    f"{path}: {synonym!r} is in two topics, {topics.names[phrase]!r} and {name!r}. Keep it in one."
                )
    return topics
