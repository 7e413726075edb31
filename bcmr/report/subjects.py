"""Finds what reviews talk about: nouns, told from other words by where they stand, and a user's topics."""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcmr.model.counting import NEUTRAL_CODE, POSITIVE_CODE, CountingModel
from bcmr.runtime import storage
from bcmr.runtime.arrays import Array, Bytes, Int32s, Ints, offsets_of, take_rows, wide
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.hashing import Numbering, first_positions, hash_words
from bcmr.runtime.jit import kernel
from bcmr.text.language import Language
from bcmr.text.lines import decode
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import Tokens, spell, tokenise
from bcmr.text.words import CLAUSE_START, CONJUNCTION, INTENSIFIER, NEGATOR, STOPWORD

MAX_TOPICS = 200
_CONTENT, _GRAMMAR, _DETERMINER, _COPULA, _NOT_A_SUBJECT = range(5)
_OTHER_GRAMMAR = """up down out off over under again also just only even still ever all any both each few more most
    other some same own after before until since around near next across outside inside behind between like per away
    back why now always already almost well much many must got get gets came come comes went go goes said told seemed
    seems looked looks felt took takes made makes left kept did""".split()
_VAGUE = """time times day days night nights week weeks weekend month months year years hour hours minute minutes
    morning evening afternoon thing things way lot lots bit one ones two three couple people place places rest end
    fact part point reason side kind sort type number first second last half something anything everything everyone
    someone anyone stay visit trip experience review reviews star stars wife husband friend friends family little
    whole top middle future past moment idea case
    hotel hotels guest guests area areas product item""".split()
_OPINION_VALENCE = 1.0
_NOUN_SHARE = 0.15
_LONGEST_NOUN_PHRASE = 3


class Topics(NamedTuple):
    names: dict[int, str]  # by the hash of a word, or of several joined
    phrases: list[tuple[Ints, int]]  # those of several words, and their joined hash


def read_topics(path: str | None, language: Language) -> Topics:
    """Lines of `name: synonym, synonym`, or a JSON object of lists."""
    text = decode(storage.read(storage.absolute(path))) if path else ""
    lines = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    groups = [[part.strip(' "') for part in re.split(r"[:=,;\t]", line) if part.strip(' "')] for line in lines]
    with contextlib.suppress(ValueError, AttributeError, TypeError):
        groups = [[name, *([words] if isinstance(words, str) else words)] for name, words in json.loads(text).items()]
    if len(groups) > MAX_TOPICS:
        raise BcmrError(
            f"{path} has {len(groups):,} topics, and the limit is {MAX_TOPICS}. Write a line for each: 'queue: "
            "line, wait'."
        )
    topics = Topics({}, [])
    for group in filter(None, groups):
        for synonym in group:
            hashes = tokenise(from_strings([synonym]), language).hashes
            key = int(hashes[0]) if len(hashes) == 1 else int(hash_words([str(hashes.tolist())])[0])
            if len(hashes) and topics.names.setdefault(key, group[0]) != group[0]:
                raise BcmrError(
                    f"{path}: {synonym!r} is in two topics, {topics.names[key]!r} and {group[0]!r}. Keep it in one."
                )
            if len(hashes) > 1:
                topics.phrases.append((hashes, key))
    return topics


class Grammar:
    """Sorts words into the few kinds that finding nouns needs."""

    def __init__(self, model: CountingModel, topics: Topics) -> None:
        self.topics, marked = topics, model.language.words_by_trait
        is_opinion = np.abs(model.generation.array("valences")[1:]) >= _OPINION_VALENCE
        kinds = dict.fromkeys(model.generation.array("word_hashes")[is_opinion].tolist(), _NOT_A_SUBJECT)
        for kind, words in (
            (_NOT_A_SUBJECT, _VAGUE),
            (
                _GRAMMAR,
                [*marked[STOPWORD], *marked[NEGATOR], *marked[CONJUNCTION], *marked[INTENSIFIER], *_OTHER_GRAMMAR],
            ),
            (_DETERMINER, "the a an our my their its your his no".split()),
            (_COPULA, "is was are were isn't wasn't aren't weren't".split()),
        ):
            kinds |= dict.fromkeys(hash_words(words).tolist(), kind)
        kinds |= dict.fromkeys(topics.names, _CONTENT)
        self._hashes, self._kinds = np.array(sorted(kinds.items())).T.copy()

    def kinds_of(self, hashes: Ints) -> Bytes:
        positions = np.searchsorted(self._hashes[:-1], hashes)
        return np.where(self._hashes[positions] == hashes, self._kinds[positions], _CONTENT).astype(np.uint8)

    def joined_hashes(self, tokens: Tokens) -> Ints:
        """The words' hashes, with each topic of several words as one hash, repeated."""
        hashes = tokens.hashes.copy() if self.topics.phrases else tokens.hashes
        for words, key in self.topics.phrases:
            starts = np.flatnonzero(tokens.hashes[: max(len(hashes) + 1 - len(words), 0)] == words[0])
            for step in range(1, len(words)):
                starts = starts[
                    (tokens.hashes[starts + step] == words[step]) & (tokens.marks[starts + step] & CLAUSE_START == 0)
                ]
            hashes[starts[:, None] + np.arange(len(words))] = key
        return hashes


class _Run(NamedTuple):
    words: Int32s
    marks: Bytes
    sentence_offsets: Ints
    text_offsets: Ints
    codes: Ints  # by sentence


@kernel
def _collect(
    run: _Run, kinds: Bytes, uses: Ints, last_text: Ints, first_text: int, mentions: Int32s, counts: Ints
) -> int:
    """Tally in `uses` each word's occurrences, and those that end a noun phrase. List each text's
    different possible subjects as twice the word, plus 1 in a positive sentence."""
    listed = 0
    for text in range(len(run.text_offsets) - 1):
        before = listed
        for sentence in range(run.text_offsets[text], run.text_offsets[text + 1]):
            end = run.sentence_offsets[sentence + 1]
            length, is_determined, opens_clause = 0, False, False
            for position in range(run.sentence_offsets[sentence], end):
                word = wide(run.words[position])
                kind = kinds[word]
                if run.marks[position] & CLAUSE_START:
                    length, is_determined, opens_clause = 0, False, True
                if kind != _CONTENT and kind != _NOT_A_SUBJECT:
                    length, is_determined, opens_clause = 0, kind == _DETERMINER, False
                    continue
                length += 1
                if kind == _NOT_A_SUBJECT:
                    continue
                is_last = position + 1 == end or (run.marks[position + 1] & CLAUSE_START) != 0
                following = _GRAMMAR if is_last else wide(kinds[run.words[position + 1]])
                ends_phrase = following != _CONTENT and following != _NOT_A_SUBJECT and length <= _LONGEST_NOUN_PHRASE
                uses[2 * word] += 1
                uses[2 * word + 1] += int(
                    ends_phrase and (is_determined or (following == _COPULA and (opens_clause or length == 1)))
                )
                mention = 2 * word + int(run.codes[sentence] == POSITIVE_CODE)
                if run.codes[sentence] != NEUTRAL_CODE and last_text[mention] != first_text + text + 1:
                    last_text[mention] = first_text + text + 1
                    mentions[listed] = mention
                    listed += 1
        counts[text] = listed - before
    return listed


class Mentions(NamedTuple):
    """Of one batch, with word numbers of its own."""

    hashes: Ints
    spellings: tuple[Array, Ints]
    uses: Ints
    mentions: Array
    counts: Ints  # by review


class MentionCollector:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar, self._numbering = grammar, Numbering(1 << 15)
        self._kinds, self._uses, self._last_text = np.zeros(0, np.uint8), np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._runs: list[tuple[Array, ...]] = []

    def add(self, first_text: int, tokens: Tokens, codes: Ints) -> None:
        known = self._numbering.count
        words = self._numbering.add(self._grammar.joined_hashes(tokens))
        count = self._numbering.count
        self._kinds = np.append(self._kinds, self._grammar.kinds_of(self._numbering.keys[known:]))
        self._uses, self._last_text = (
            np.append(array, np.zeros(2 * (count - known), np.int64)) for array in (self._uses, self._last_text)
        )
        mentions, counts = np.empty(len(words), np.int32), np.empty(len(tokens.text_offsets) - 1, np.int64)
        run = _Run(words, tokens.marks, tokens.sentence_offsets, tokens.text_offsets, codes)
        listed = _collect(run, self._kinds, self._uses, self._last_text, first_text, mentions, counts)
        spellings = take_rows(tokens.spelling, tokens.spelling_offsets, first_positions(words, count, known))
        self._runs.append((*spellings, mentions[:listed].astype(np.min_scalar_type(2 * count)), counts))

    def finish(self) -> Mentions:
        spellings, lengths, mentions, counts = map(np.concatenate, zip(*self._runs, strict=True))
        return Mentions(self._numbering.keys.copy(), (spellings, offsets_of(lengths)), self._uses, mentions, counts)


class Subjects(NamedTuple):
    names: list[str]
    by_hash: dict[int, int]  # a word's subject
    mentioned: Array  # by review, subject and side (negative, positive)


def _singular(word: str, nouns: set[str]) -> str:
    stems = (
        word[: -len(plural)] + ending
        for plural, ending in (("s", ""), ("es", ""), ("ies", "y"))
        if word.endswith(plural)
    )
    return next((stem for stem in stems if stem in nouns), word)


def choose_subjects(
    batches: Sequence[Mentions], is_used: Array, topics: Topics, language: Language, most: int
) -> Subjects:
    """The user's topics, and the nouns that the most reviews mention with each sign."""
    numbering = Numbering()
    numbers = [numbering.add(batch.hashes) for batch in batches]
    starts = offsets_of(np.array([len(batch.counts) for batch in batches]))
    uses, reviews = np.zeros((2, numbering.count, 2), np.int64)
    homes = np.zeros((numbering.count, 2), np.int64)
    for position, (batch, words) in enumerate(zip(batches, numbers, strict=True)):
        used = np.repeat(is_used[starts[position] : starts[position + 1]], batch.counts)
        uses[words] += batch.uses.reshape(-1, 2)
        reviews[words] += np.bincount(batch.mentions[used], minlength=len(batch.uses)).reshape(-1, 2)
        homes[words, 0], homes[words, 1] = position, np.arange(len(words))

    def spelling(word: int) -> str:
        (data, offsets), local = batches[homes[word, 0]].spellings, homes[word, 1]
        return spell(data[offsets[local] : offsets[local + 1]])

    nouns = np.flatnonzero((uses[:, 1] >= _NOUN_SHARE * uses[:, 0]) & (reviews.sum(axis=1) > 0))
    nouns = nouns[np.lexsort((numbering.keys[nouns], -reviews[nouns].sum(axis=1)))][: 50 * most]
    spelled = {word: text for word in nouns.tolist() if (text := spelling(word)).isalpha() and len(text) > 1}
    known = set(spelled.values())
    stems = {word: _singular(text, known) for word, text in spelled.items()}
    named = {
        word: topics.names.get(int(tokenise(from_strings([stem]), language).hashes[0]), stem) if topics.names else stem
        for word, stem in stems.items()
    }
    named |= {
        word: topics.names[int(numbering.keys[word])]
        for word in np.flatnonzero(np.isin(numbering.keys, list(topics.names))).tolist()
    }
    totals: dict[str, Ints] = {}
    for word, name in named.items():
        totals[name] = totals.get(name, 0) + reviews[word]
    tops = [
        sorted(totals, key=lambda name: (-totals[name][side], name))[:count]
        for side, count in ((0, most), (1, most // 2))
    ]
    names = list(dict.fromkeys([*topics.names.values(), *tops[0], *tops[1]]))

    subject_of = np.full(numbering.count, -1)
    for word, name in named.items():
        subject_of[word] = names.index(name) if name in names else -1
    mentioned = np.zeros((len(is_used), len(names), 2), bool)
    for start, batch, words in zip(starts, batches, numbers, strict=False):
        subjects = np.repeat(subject_of[words], 2).astype(np.int16)[batch.mentions]
        found = np.flatnonzero(subjects >= 0)
        mentioned[
            start + np.repeat(np.arange(len(batch.counts), dtype=np.int32), batch.counts)[found],
            subjects[found],
            batch.mentions[found] & 1,
        ] = True
    by_hash = {int(numbering.keys[word]): int(subject_of[word]) for word in np.flatnonzero(subject_of >= 0)}
    return Subjects(names, by_hash, mentioned[is_used])
