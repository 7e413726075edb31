"""What each character is and how it folds; and reading characters through UTF-8 and HTML."""

import threading
import unicodedata
from html.entities import name2codepoint
from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Bytes, Int32s, Ints, wide
from bcmr.runtime.hashing import find_sorted
from bcmr.runtime.jit import helper

# Kinds of character. Those from LETTER up are parts of words.
UNKNOWN, SPACE, OTHER, IGNORED, PERIOD, SENTENCE_END, LINE_END, PAUSE, APOSTROPHE, SYMBOL, LETTER, DIGIT, ACCENT = (
    range(13)
)
KIND_MASK = 15
LENGTH_SHIFT = 4
OFFSET_SHIFT = 8
MAX_FOLD_GROWTH = 3
PAGE = 128
CODE_POINTS = 0x110000

_LONGEST_TAG = 400
_NAME_BYTES = 8
_ZERO_WIDTH_JOINER = 0x200D
_LINE_TAGS = "br p div li ul ol tr td th table h1 h2 h3 h4 h5 h6 hr body html".split()
_INLINE_TAGS = "a b i u s em strong span font small big sup sub img center mark code".split()
_PUNCTUATION = {
    **dict.fromkeys(".", PERIOD),
    **dict.fromkeys("!?…。！？؟।‼⁉", SENTENCE_END),
    **dict.fromkeys("\n\r\v\f\u2028\u2029", LINE_END),
    **dict.fromkeys(",;:()—–，；：、،", PAUSE),
    **dict.fromkeys("'’‘ʼ`´′＇", APOSTROPHE),
    "\u200b": SPACE,
}


class Alphabet(NamedTuple):
    entries: Int32s  # by code point: kind, and the length and offset of its folded form in `folded`
    folded: Bytes
    names: Ints  # sorted packed names of HTML entities and, negated, of tags
    named_points: Ints


def _pack(name: str) -> int:
    return int.from_bytes(name.encode(), "big")


def _classify(character: str) -> int:
    point, category = ord(character), unicodedata.category(character)
    if character in _PUNCTUATION:
        return _PUNCTUATION[character]
    if category in ("Cf", "Me") or 0xFE00 <= point <= 0xFE0F or 0x1F3FB <= point <= 0x1F3FF:
        return IGNORED  # joiners, emoji styles and skin tones
    is_emoji = 0x1F000 <= point <= 0x1FAFF or (category == "So" and 0x2300 <= point <= 0x2BFF)
    is_ideograph = 0x3400 <= point <= 0x9FFF or 0xF900 <= point <= 0xFAFF or 0x20000 <= point <= 0x323AF
    if is_emoji or is_ideograph:
        return SYMBOL
    if category == "Nd":
        return DIGIT
    return SPACE if character.isspace() else {"L": LETTER, "M": ACCENT}.get(category[0], OTHER)


def _fold(character: str, kind: int) -> bytes:
    plain = unicodedata.normalize("NFD" if kind == SYMBOL else "NFKD", character)
    # Turkish dotless and dotted i would otherwise depend on the case that they were typed in.
    folded = unicodedata.normalize("NFD", plain.casefold()).replace("ı", "i").replace("i\u0307", "i")
    fits = len(folded.encode()) <= MAX_FOLD_GROWTH * len(character.encode())
    return (folded if fits and all(_classify(part) >= SYMBOL for part in folded) else character).encode()


class _LazyAlphabet:
    """Describing all of Unicode takes a second, so a page is filled in when a text first uses it."""

    def __init__(self) -> None:
        points = {_pack(name): point for name, point in {**name2codepoint, "apos": 39}.items()}
        points |= {_pack(name.upper()): name2codepoint[name] for name in ("amp", "quot", "lt", "gt", "nbsp")}
        points |= {-_pack(tag): ord("\n") for tag in _LINE_TAGS}
        points |= {-_pack(tag): _ZERO_WIDTH_JOINER for tag in _INLINE_TAGS}
        names, named_points = np.array(sorted(points.items()), np.int64).T.copy()
        entries, folded = np.zeros(CODE_POINTS, np.int32), np.zeros(2 << 20, np.uint8)
        self.tables = Alphabet(entries, folded, names, named_points)
        self._used = 0
        self._lock = threading.Lock()
        self.learn(0)
        self.learn(_ZERO_WIDTH_JOINER)

    def learn(self, point: int) -> None:
        first = point - point % PAGE
        with self._lock:
            if not self.tables.entries[point]:
                self.tables.entries[first : first + PAGE] = [self._entry(first + step) for step in range(PAGE)]

    def _entry(self, point: int) -> int:
        # Scrapes hold Windows-1252 punctuation as control characters; HTML reads it the same way.
        character = bytes([point]).decode("cp1252", "replace") if 0x80 <= point < 0xA0 else chr(point)
        kind = _classify(character)
        if kind < SYMBOL:
            return kind
        folded = _fold(character, kind)
        start, self._used = self._used, self._used + len(folded)
        self.tables.folded[start : self._used] = list(folded)
        return kind | len(folded) << LENGTH_SHIFT | start << OFFSET_SHIFT


ALPHABET = _LazyAlphabet()


@helper
def _is_alphanumeric(byte: int) -> bool:
    return 97 <= byte | 32 <= 122 or 48 <= byte <= 57


@helper
def _read_entity(data: Bytes, position: int, end: int, alphabet: Alphabet) -> tuple[int, int]:
    """What follows an ampersand: the code point and the position after it, or -1."""
    numeric = position < end and data[position] == 35
    cursor = position + 1 if numeric else position
    base = 10
    if numeric and cursor < end and data[cursor] | 32 == 120:
        base = 16
        cursor += 1
    first = cursor
    value = 0
    while cursor < end and cursor - first < _NAME_BYTES and _is_alphanumeric(wide(data[cursor])):
        byte = wide(data[cursor])
        value = value * base + (byte - 48 if byte <= 57 else (byte | 32) - 87) if numeric else value << 8 | byte
        cursor += 1
    if cursor == first or cursor == end or data[cursor] != 59:
        return -1, position
    if numeric:
        return (value if value < CODE_POINTS else 32), cursor + 1
    found = find_sorted(alphabet.names, 0, len(alphabet.names), value)
    return (-1, position) if found < 0 else (alphabet.named_points[found], cursor + 1)


@helper
def _read_tag(data: Bytes, position: int, end: int, alphabet: Alphabet) -> tuple[int, int]:
    """What follows a less-than sign: the character that stands for the tag, or the sign itself."""
    cursor = position + 1 if position < end and data[position] == 47 else position
    first = cursor
    name = 0
    while cursor < end and cursor - first < _NAME_BYTES and _is_alphanumeric(wide(data[cursor])):
        name = name << 8 | wide(data[cursor]) | 32
        cursor += 1
    found = find_sorted(alphabet.names, 0, len(alphabet.names), -name)
    has_words = False
    has_attribute = False
    limit = min(end, cursor + _LONGEST_TAG)
    while found >= 0 and cursor < limit and data[cursor] != 60:
        byte = wide(data[cursor])
        escaped = byte == 38 and cursor + 3 < end and data[cursor + 1] == 103 and data[cursor + 3] == 59  # &gt;
        if byte == 62 or escaped:
            if has_words and not has_attribute:  # "<a week and >"
                break
            return alphabet.named_points[found], cursor + (4 if escaped else 1)
        has_words |= _is_alphanumeric(byte)
        has_attribute |= byte == 61
        cursor += 1
    return 60, position


@helper
def read_character(data: Bytes, position: int, end: int, alphabet: Alphabet) -> tuple[int, int]:
    """The code point at a position, and the position after it."""
    point = wide(data[position])
    position += 1
    if point >= 0x80:
        following = 1 if point < 0xE0 else 2 if point < 0xF0 else 3
        if point < 0xC0 or position + following > end:
            return 32, position
        point &= 0x3F >> following
        for _ in range(following):
            point = point << 6 | wide(data[position]) & 0x3F
            position += 1
        return min(point, CODE_POINTS - 1), position
    while point == 38:  # "&amp;#39;" is common
        entity, position = _read_entity(data, position, end, alphabet)
        if entity < 0:
            break
        point = entity
    if point == 60:
        return _read_tag(data, position, end, alphabet)
    return point, position
