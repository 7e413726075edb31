"""Which scripts texts are written in. It needs no library, so it can be asked of every row."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from bcmr.runtime.arrays import Bools, Bytes, Ints, offsets_of, row_sums, take_rows
from bcmr.text.language import Language
from bcmr.text.texts import Texts

LATIN = "latin"
_FIRST_LEAD_BYTE = 0xC2  # of a character beyond ASCII
_LAST_LATIN_BYTE = 0xCC  # that starts a character
# By their first two bytes: punctuation and symbols, emoji styles, the replacement character, and emoji.
_IS_SIGN = np.zeros(1 << 16, bool)
_IS_SIGN[[*range(0xE280, 0xE2B0), 0xEFB8, 0xEFBF, 0xF09F]] = True
_IS_ASCII_LETTER = np.array([bytes([byte]).isalpha() for byte in range(256)])
_USED_SHARE = 0.2  # of a text's letters; Japanese uses three scripts at once
_KNOWN_SHARE = 0.05  # of a corpus's texts: so many teach a model their script


@functools.cache
def _script_of(point: int) -> str:
    """The first word of a letter's Unicode name, such as "cyrillic"; "" for any other character."""
    letter = unicodedata.normalize("NFKD", chr(point))[0]  # wide and bold letters are plain ones
    is_letter = unicodedata.category(chr(point)) in ("Lu", "Ll", "Lo")
    return unicodedata.name(letter, "").partition(" ")[0].lower() if is_letter else ""


def common_scripts(texts: Iterable[str]) -> set[str]:
    """Those that a fair share of the texts use for more than a stray word."""
    by_text = [letters for text in texts if (letters := Counter(filter(None, map(_script_of, map(ord, text)))))]
    used = Counter(
        script for letters in by_text for script, count in letters.items() if count >= _USED_SHARE * letters.total()
    )
    return {script for script, count in used.items() if count >= _KNOWN_SHARE * len(by_text)}


def _code_points(data: Bytes, starts: Ints) -> Ints:
    """Of the characters of several bytes that start at these positions."""
    lead = data[starts].astype(np.int64)
    following = 1 + (lead >= 0xE0) + (lead >= 0xF0)
    points = lead & (0x3F >> following)
    for step in (1, 2, 3):
        longer = points << 6 | data.take(starts + step, mode="clip") & 0x3F
        points = np.where(step <= following, longer, points)
    return np.minimum(points, 0x10FFFF)  # type: ignore[no-any-return]


def in_unknown_script(texts: Texts, language: Language) -> Bools:
    """By text: whether a model of this language cannot read it, since most of its letters are of other scripts.

    Brands and links put Latin letters into every language, so those count against a text only where it has no others.
    """
    is_unknown, first = np.zeros(texts.size, bool), texts.offsets[0]
    if not language.scripts:
        return is_unknown
    if LATIN not in language.scripts:
        return _mostly_unknown(texts, language)
    data = texts.data[first : texts.offsets[-1]]
    leads = (data > _LAST_LATIN_BYTE).nonzero()[0]
    if len(leads):
        leads = leads[~_IS_SIGN[data[leads].astype(np.int64) << 8 | data.take(leads + 1, mode="clip")]]
    if len(leads):
        suspects = np.flatnonzero(np.diff(np.searchsorted(leads, texts.offsets - first)))
        is_unknown[suspects] = _mostly_unknown(
            texts.spans(texts.offsets[suspects], texts.offsets[suspects + 1]), language
        )
    return is_unknown


def _mostly_unknown(texts: Texts, language: Language) -> Bools:
    data, offsets = texts.data[texts.offsets[0] : texts.offsets[-1]], texts.offsets - texts.offsets[0]
    knows_latin = LATIN in language.scripts
    starts = np.flatnonzero(data >= _FIRST_LEAD_BYTE)
    points, which = np.unique(_code_points(data, starts), return_inverse=True)
    scripts = list(map(_script_of, points.tolist()))
    edges = np.searchsorted(starts, offsets)

    def letters_of(wanted: set[str]) -> Ints:
        return row_sums(np.array([script in wanted for script in scripts], bool)[which], edges)

    unknown = letters_of(set(scripts) - {"", LATIN, *language.scripts})
    known = letters_of(set(language.scripts) - {LATIN})
    latin, undecided = letters_of({LATIN}), np.flatnonzero(unknown > known if knows_latin else known == 0)
    characters, lengths = take_rows(data, offsets, undecided)
    latin[undecided] += row_sums(_IS_ASCII_LETTER[characters], offsets_of(lengths))
    return unknown > known + latin if knows_latin else (unknown > known) | ((latin > 0) & (known == 0))
