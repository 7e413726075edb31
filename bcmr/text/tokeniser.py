"""The one tokeniser: texts in; sentences of hashed, folded, marked words out.

No rule looks at letter case, so a text in capitals splits exactly as its plain form does.
"""

import html
import threading
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcmr.runtime import jit
from bcmr.runtime.arrays import Bytes, Ints, owners_of, unsigned, wide
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.hashing import GOLDEN, chain, hash_bytes, mix
from bcmr.runtime.jit import helper, kernel
from bcmr.runtime.machine import load_eight, store_eight
from bcmr.text import characters as kinds
from bcmr.text import words as traits
from bcmr.text.characters import ALPHABET, Alphabet, read_character
from bcmr.text.language import Grammar, Language, traits_of
from bcmr.text.negation import negate_backwards
from bcmr.text.reading import read_compound, read_face, read_word, skip_url
from bcmr.text.texts import MAX_TEXT_BYTES, Texts

_SAW_SPACE = 1 << kinds.SPACE
_SAW_SPACE_OR_OTHER = _SAW_SPACE | 1 << kinds.OTHER
_SAW_PERIOD = 1 << kinds.PERIOD
_SAW_END = 1 << kinds.SENTENCE_END | 1 << kinds.LINE_END
_SAW_PAUSE = 1 << kinds.PAUSE
_EACH_BYTE = 0x01010101010101
_INITIAL = 1 << 30
_PRONOUN_I = 1 << 31


class Tokens(NamedTuple):
    hashes: Ints  # by word
    marks: Bytes
    starts: Ints  # where each word lies in Texts.data
    ends: Ints
    spelling: Bytes
    spelling_offsets: Ints
    sentence_offsets: Ints  # sentences as runs of words
    text_offsets: Ints  # texts as runs of sentences

    def word(self, number: int) -> str:
        return spell(self.spelling[self.spelling_offsets[number] : self.spelling_offsets[number + 1]])

    def words(self, numbers: Ints) -> list[str]:
        data = self.spelling.data
        spans = zip(self.spelling_offsets[numbers].tolist(), self.spelling_offsets[numbers + 1].tolist(), strict=True)
        return [spell(data[start:end]) for start, end in spans]

    @property
    def text_word_offsets(self) -> Ints:
        return self.sentence_offsets[self.text_offsets]


def spell(folded: Bytes | memoryview) -> str:
    return unicodedata.normalize("NFC", folded.tobytes().decode())


@helper
def _count_letters(chunk: int) -> int:
    """How many of the first seven bytes, from the start, are ASCII letters. All are tested at once."""
    low = (chunk | 32 * _EACH_BYTE) & 127 * _EACH_BYTE
    others = (~(low + (128 - 97) * _EACH_BYTE) | (low + (128 - 123) * _EACH_BYTE) | chunk) & 128 * _EACH_BYTE
    before_first = (others - 1) & ~others
    return ((before_first >> 7) & _EACH_BYTE) * _EACH_BYTE >> 48 & 15


@helper
def _replace_last_word(out: Tokens, word: int, key: int, spelled: int, end: int) -> int:
    """Put the word just spelled in place of the one before it, spanning both. Gives its spelling's end."""
    target, source = out.spelling_offsets[word - 1], out.spelling_offsets[word]
    for step in range(spelled - source):
        out.spelling[target + step] = out.spelling[source + step]
    out.hashes[word - 1], out.ends[word - 1], out.spelling_offsets[word] = key, end, target + spelled - source
    return out.spelling_offsets[word]  # type: ignore[no-any-return]


@helper
def _ends_sentence(gap: int, periods: int, before: int, after: int) -> bool:
    """Whether what lies between two words, with the given traits, separates sentences."""
    if gap & _SAW_END or periods > 1:
        return True
    if periods == 0 or before & (traits.ABBREVIATION | _INITIAL):
        return False
    if gap != _SAW_PERIOD:
        return True
    return not (after & traits.DOMAIN or (before & _PRONOUN_I and after & _INITIAL))  # "hotel.com", "i.e."


@helper
def _tokenise_text(
    data: Bytes, position: int, end: int, alphabet: Alphabet, grammar: Grammar, out: Tokens, text: int
) -> int:
    """Append one text to `out`. Gives 0, or a code point that the alphabet must learn first."""
    sentence = out.text_offsets[text]
    word = first_word = out.sentence_offsets[sentence]
    spelled = out.spelling_offsets[word]
    gap = periods = before = reach = negator = 0
    while position < end:
        start = position
        first_byte = spelled
        byte = wide(data[unsigned(position)])
        state = GOLDEN
        # Nearly every word is plain letters up to a space, a comma or a full stop.
        while 97 <= byte | 32 <= 122 and position + 8 <= len(data):
            chunk = load_eight(data, position)
            length = min(_count_letters(chunk), end - position)
            chunk = (chunk | 32 * _EACH_BYTE) & ((wide(1) << 8 * length) - 1)
            state = chain(state, chunk)
            store_eight(out.spelling, spelled, chunk)
            spelled += length
            position += length
            byte = wide(data[unsigned(position)]) if position < end else 32
        key = mix(state)
        face = 0
        if position == start and (byte == 58 or byte == 59 or byte == 61):
            face, position = read_face(data, start, end, word == first_word or (gap & _SAW_SPACE) != 0, grammar)
        if face:
            store_eight(out.spelling, spelled, face)
            spelled += 4
            key = hash_bytes(out.spelling, first_byte, spelled)
        elif position == start or not (byte == 32 or byte == 46 or byte == 44):
            if position == start:
                point, position = (byte, start + 1) if byte == 32 else read_character(data, start, end, alphabet)
                kind = wide(alphabet.entries[point]) & kinds.KIND_MASK
                if kind == kinds.UNKNOWN:
                    return point
                if kind < kinds.SYMBOL or kind == kinds.ACCENT:
                    gap |= 0 if kind == kinds.IGNORED else 1 << kind
                    periods += kind == kinds.PERIOD
                    continue
            position, spelled, unknown = read_word(data, start, end, alphabet, grammar, out.spelling, first_byte)
            if unknown:
                return unknown
            key = hash_bytes(out.spelling, first_byte, spelled)

        current = traits_of(key, grammar)
        if current & traits.COMPOUND_START:
            position, spelled, unknown = read_compound(
                data, position, end, alphabet, grammar, out.spelling, first_byte, spelled
            )
            if unknown:
                return unknown
            key = hash_bytes(out.spelling, first_byte, spelled)
            current = traits_of(key, grammar)
        if current & traits.LACKS_APOSTROPHE:
            out.spelling[spelled - 1] = 39
            out.spelling[spelled] = 116
            spelled += 1
            key = hash_bytes(out.spelling, first_byte, spelled)
            current = traits.NEGATOR
        if spelled == first_byte + 1 and out.spelling[first_byte] >= 97:
            current |= _PRONOUN_I if out.spelling[first_byte] == 105 else _INITIAL
        if current & (traits.URL_START | traits.DOMAIN) and position < end:
            starts_url = current & traits.URL_START and (
                data[unsigned(position)] == 58 or data[unsigned(position)] == 46
            )
            if starts_url or (gap == _SAW_PERIOD and data[unsigned(position)] == 47):
                position = skip_url(data, position, end)

        if current & traits.GROUP and before & traits.GROUP_PREFIX and not gap & ~_SAW_SPACE_OR_OTHER:
            spelled, before, gap = _replace_last_word(out, word, key, spelled, position), current, 0
            continue
        if gap & ~_SAW_SPACE:
            if word > first_word and _ends_sentence(gap, periods, before, current):
                sentence += 1
                out.sentence_offsets[sentence] = first_word = word
            elif gap & _SAW_PAUSE:
                current |= traits.CLAUSE_START
        if word == first_word:
            current |= traits.CLAUSE_START
        if current & (traits.CLAUSE_START | traits.CONJUNCTION):
            reach = 0
        out.hashes[unsigned(word)] = key
        out.marks[unsigned(word)] = (current & 255) | (reach > 0)
        out.starts[unsigned(word)] = start
        out.ends[unsigned(word)] = position
        word += 1
        out.spelling_offsets[unsigned(word)] = spelled
        reach -= 1
        if current & traits.NEGATOR:
            reach, negator = grammar.negation_reach, current
        elif current & traits.DEGREE and negator & traits.COMPARING_NEGATOR:
            reach = 0
        before = current
        periods = 0
        gap = _SAW_SPACE if position < end and data[unsigned(position)] == 32 else 0
        position += gap != 0
    if word > first_word:
        sentence += 1
        out.sentence_offsets[sentence] = first_word = word
    out.text_offsets[text + 1] = sentence
    return 0


@kernel
def _tokenise(texts: Texts, first: int, alphabet: Alphabet, grammar: Grammar, out: Tokens) -> tuple[int, int]:
    for text in range(first, len(texts.offsets) - 1):
        start, end = texts.offsets[text], texts.offsets[text + 1]
        unknown = _tokenise_text(texts.data, start, end, alphabet, grammar, out, text)
        if unknown:
            return text, unknown
    return -1, 0


def _buffers(size: int) -> Tokens:
    """Sized for the worst case; pages that are never written cost nothing."""
    hashes, starts, ends, *offsets = (np.empty(size + 2, np.int64) for _ in range(6))
    for array in offsets:
        array[0] = 0
    spelling = np.empty(kinds.MAX_FOLD_GROWTH * size + 16, np.uint8)
    return Tokens(hashes, np.empty(size + 2, np.uint8), starts, ends, spelling, *offsets)


RUN_BYTES = 1 << 18  # the tokens of this much text stay in the processor's cache
_REUSED_BYTES = 1 << 20
_thread = threading.local()


def tokenise(texts: Texts, language: Language, *, reuse: bool = False) -> Tokens:
    """With `reuse`, the result is only valid until this thread's next such call."""
    count = len(texts.offsets) - 1
    size = int(texts.offsets[count] - texts.offsets[0])
    if size > MAX_TEXT_BYTES and np.diff(texts.offsets).max() > MAX_TEXT_BYTES:
        raise BcmrError(f"A text is longer than the limit of {MAX_TEXT_BYTES >> 20} MB. Split it.")
    jit.expect(size)
    if reuse and size + count <= _REUSED_BYTES:
        if not hasattr(_thread, "buffers"):
            _thread.buffers = _buffers(_REUSED_BYTES)
        out: Tokens = _thread.buffers
    else:
        out = _buffers(size + count)
    text, unknown = _tokenise(texts, 0, ALPHABET.tables, language.grammar, out)
    while text >= 0:
        # All of the text's characters at once, or a long one could restart for every page.
        for point in {int(unknown), *map(ord, set(html.unescape(texts.text(text))))}:
            ALPHABET.learn(point)
        text, unknown = _tokenise(texts, text, ALPHABET.tables, language.grammar, out)
    sentences = out.text_offsets[count]
    words = out.sentence_offsets[sentences]
    if language.backward_reach:
        negate_backwards(out.hashes[:words], out.marks[:words], language.grammar)
    return Tokens(
        out.hashes[:words],
        out.marks[:words],
        out.starts[:words],
        out.ends[:words],
        out.spelling,
        out.spelling_offsets[: words + 1],
        out.sentence_offsets[: sentences + 1],
        out.text_offsets[: count + 1],
    )


def tokenise_in_runs(texts: Texts, language: Language) -> Iterator[tuple[int, Tokens]]:
    """Each run's first text and its tokens, which are valid until the next run. There is always one run."""
    for start, stop in texts.cuts(RUN_BYTES) or [(0, 0)]:
        yield start, tokenise(texts.part(start, stop), language, reuse=True)


_OPENERS = np.isin(np.arange(256), list(b"\"'([$#"))
_CLOSERS = np.isin(np.arange(256), list(b".!?\"')]>%"))


def sentence_spans(texts: Texts, first_text: int, tokens: Tokens) -> tuple[Ints, Ints]:
    """Where each sentence lies in `texts.data`, with the punctuation that clings to its ends."""
    owners = first_text + owners_of(tokens.text_offsets)
    starts, ends = tokens.starts[tokens.sentence_offsets[:-1]], tokens.ends[tokens.sentence_offsets[1:] - 1]
    starts -= (starts > texts.offsets[owners]) & _OPENERS[texts.data[starts - 1]]
    growing, limits = np.arange(len(ends)), texts.offsets[owners + 1]
    for _ in range(8):
        growing = growing[ends[growing] < limits[growing]]
        growing = growing[_CLOSERS[texts.data[ends[growing]]]]
        ends[growing] += 1
    return starts, ends
