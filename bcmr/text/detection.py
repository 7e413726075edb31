"""Which languages a corpus is in, judged from a sample that depends on the texts alone and not on their order."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bcmr.runtime.arrays import Ints, unsigned, wide
from bcmr.runtime.hashing import chain, mix
from bcmr.runtime.jit import expect, kernel
from bcmr.runtime.machine import load_eight
from bcmr.text.language import language_names
from bcmr.text.texts import Texts

SAMPLE_SIZE = 400
NOTABLE_SHARE = 0.1  # a language with less is not told from the detector's mistakes
Sample = dict[int, bytes]  # the openings of different texts, by their hashes

_OPENING_BYTES = 160
_SHORTEST_BYTES = 30  # of a text whose language can be told
_LEAST_CONFIDENCE = 0.5
_LEAST_TOLD = 3
_LEAST_TOLD_SHARE = 0.4  # below it the sample is names, codes or nonsense
_NO_LANGUAGE = "zxx"
_PLAINLY_ENGLISH = re.compile(
    r"\b(the|and|it|its|this|that|with|from|about|out|you|your|our|they|their|there|when|what|but|not|very|too|some"
    r"|are|were|been|have|would|get|work|people|much|many|great|good)\b"
)


@kernel
def _hash_openings(texts: Texts, keys: Ints) -> None:
    for text in range(len(keys)):
        position = texts.offsets[text]
        end = min(texts.offsets[text + 1], position + _OPENING_BYTES)
        state = end - position
        while position + 8 <= end:
            state = chain(state, load_eight(texts.data, position))
            position += 8
        for last in range(position, end):
            state = chain(state, wide(texts.data[unsigned(last)]))
        keys[text] = mix(state)


def sample_of(texts: Texts) -> Sample:
    keys = np.empty(texts.size, np.int64)
    expect(int(texts.offsets[-1] - texts.offsets[0]))
    _hash_openings(texts, keys)
    ordered = np.sort(keys)
    lowest = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])[:SAMPLE_SIZE]
    rows = np.flatnonzero(keys <= lowest.max(initial=np.iinfo(np.int64).min))
    rows = rows[np.unique(keys[rows], return_index=True)[1]]
    starts = texts.offsets[rows]
    ends = np.minimum(texts.offsets[rows + 1], starts + _OPENING_BYTES)
    spans = zip(keys[rows].tolist(), starts.tolist(), ends.tolist(), strict=True)
    return {key: texts.data[start:end].tobytes() for key, start, end in spans}


def merged(samples: Iterable[Sample]) -> Sample:
    """The sample that their texts would give together."""
    return dict(sorted({key: opening for sample in samples for key, opening in sample.items()}.items())[:SAMPLE_SIZE])


def openings_of(sample: Sample) -> list[str]:
    return [opening.decode(errors="ignore") for opening in sample.values()]


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([*language_names(), _NO_LANGUAGE])
    return identifier


def language_shares(texts: Sequence[str]) -> dict[str, float]:
    """By code, the commonest first: the share of each notable language. Empty where the texts are too few or odd."""
    long_enough = [text.lower() for text in texts if len(text.encode()) >= _SHORTEST_BYTES]
    if len(long_enough) < _LEAST_TOLD:
        return {}
    # The detector takes longer to load than a small corpus to train, so plain English does without it.
    if sum(not _PLAINLY_ENGLISH.search(text) for text in long_enough) < NOTABLE_SHARE * len(long_enough):
        return {"en": 1.0}
    guesses = map(_identifier().classify, long_enough)
    told = Counter(code for code, confidence in guesses if confidence >= _LEAST_CONFIDENCE and code != _NO_LANGUAGE)
    if told.total() < max(_LEAST_TOLD, _LEAST_TOLD_SHARE * len(long_enough)):
        return {}
    commonest_first = sorted(told.items(), key=lambda item: (-item[1], item[0]))
    return {
        code: round(count / told.total(), 2) for code, count in commonest_first if count >= NOTABLE_SHARE * told.total()
    }


def describe_shares(shares: dict[str, float]) -> str:
    return ", ".join(f"{share:.0%} {language_names()[code]}" for code, share in shares.items())
