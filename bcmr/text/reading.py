"""How the tokeniser reads whatever is not a run of plain letters: other words, emoticons and links."""

from bcmr.runtime.arrays import Bytes, wide
from bcmr.runtime.hashing import hash_bytes
from bcmr.runtime.jit import helper
from bcmr.text import characters as kinds
from bcmr.text.characters import Alphabet, read_character
from bcmr.text.language import Grammar, traits_of
from bcmr.text.words import COMPOUND_START, ELISION


@helper
def skip_url(data: Bytes, position: int, end: int) -> int:
    """The end of a URL, short of any punctuation that follows it."""
    last = position
    while position < end and 32 < data[position] < 127 and data[position] != 60 and data[position] != 34:
        position += 1
        if 47 <= data[position - 1] <= 57 or 97 <= data[position - 1] | 32 <= 122:
            last = position
    return last


@helper
def read_face(data: Bytes, start: int, end: int, is_spaced: bool, grammar: Grammar) -> tuple[int, int]:
    """The emoticon whose eyes are here, as its emoji's bytes or 0, and the position after it."""
    mouth = start + 2 if start + 2 < end and (data[start + 1] == 45 or data[start + 1] == 39) else start + 1
    if mouth >= end or not (is_spaced or data[mouth] == 40 or data[mouth] == 41):  # "note:d" is no face
        return 0, start
    after = wide(data[mouth + 1]) if mouth + 1 < end else 32
    runs_on = 97 <= after | 32 <= 122 or 47 <= after <= 57
    face = 0 if runs_on else grammar.faces[data[mouth]]
    return face, mouth + 1 if face else start


@helper
def _write_folded(entry: int, alphabet: Alphabet, spelling: Bytes, spelled: int) -> int:
    source, length = entry >> kinds.OFFSET_SHIFT, (entry >> kinds.LENGTH_SHIFT) & 15
    for step in range(length):
        spelling[spelled + step] = alphabet.folded[source + step]
    return spelled + length


@helper
def read_word(
    data: Bytes, position: int, end: int, alphabet: Alphabet, grammar: Grammar, spelling: Bytes, spelled: int
) -> tuple[int, int, int]:
    """Fold the word that starts here. Gives its end, its spelling's end, and any unknown code point."""
    word_end, first = position, spelled
    previous = kinds.SPACE
    joiner = 0
    while position < end:
        point, position = read_character(data, position, end, alphabet)
        entry = wide(alphabet.entries[point])
        kind = entry & kinds.KIND_MASK
        if kind == kinds.UNKNOWN:
            return word_end, spelled, point
        if kind == kinds.IGNORED:
            continue
        if kind < kinds.SYMBOL:
            if joiner or not (kind == kinds.APOSTROPHE or (previous == kinds.DIGIT and point in (44, 46, 58))):
                break
            joiner = 39 if kind == kinds.APOSTROPHE else point
            continue
        if kind == kinds.SYMBOL and previous != kinds.SPACE:
            break
        if joiner:
            if kind != (kinds.LETTER if joiner == 39 else kinds.DIGIT):
                break
            if joiner == 39 and grammar.has_elisions:
                stem = traits_of(hash_bytes(spelling, first, spelled), grammar)
                if stem & ELISION:
                    break
            spelling[spelled] = joiner
            spelled += 1
            joiner = 0
        spelled = _write_folded(entry, alphabet, spelling, spelled)
        word_end = position
        previous = kind
        if kind == kinds.SYMBOL:
            break
    return word_end, spelled, 0


@helper
def read_compound(
    data: Bytes,
    position: int,
    end: int,
    alphabet: Alphabet,
    grammar: Grammar,
    spelling: Bytes,
    first: int,
    spelled: int,
) -> tuple[int, int, int]:
    """Extend the character spelled from `first` to the longest word that the language lists. Gives as `read_word`."""
    word_end, spelling_end, found = position, spelled, COMPOUND_START
    while found & COMPOUND_START and position < end:
        point, position = read_character(data, position, end, alphabet)
        entry = wide(alphabet.entries[point])
        kind = entry & kinds.KIND_MASK
        if kind != kinds.SYMBOL:
            return word_end, spelling_end, point if kind == kinds.UNKNOWN else 0
        spelled = _write_folded(entry, alphabet, spelling, spelled)
        found = traits_of(hash_bytes(spelling, first, spelled), grammar)
        if found & ~COMPOUND_START:
            word_end, spelling_end = position, spelled
    return word_end, spelling_end, 0
