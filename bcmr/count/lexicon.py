"""In: the counts of the public words. Out: one shard that gives each an id, from 1.

The words that can be in a phrase come first, commonest first, so that most ids are small. The other
public words follow, for sentence patterns.
"""

from typing import NamedTuple

import numpy as np

from bcmr.count.words import PublicWords
from bcmr.engine import shards
from bcmr.engine.shards import Inbox, Shard, ShardWriter
from bcmr.patterns.reviews import BLANK, PRIVATE_BLANK
from bcmr.patterns.vocabulary import word_ids
from bcmr.runtime.arrays import Bools, Int32s, Ints, offsets_of, unsigned
from bcmr.runtime.hashing import find_key, range_of
from bcmr.runtime.jit import kernel

VOCABULARY, _SEARCHED, _BY_ID, _COMMON = range(4)  # its frames


class Choices(NamedTuple):
    min_count: int
    max_vocabulary: int
    common_words: int
    listed: Ints  # sorted hashes of words that have a phrase id however rare they are
    barred: Ints  # and of words that never have one


class LexiconFacts(NamedTuple):
    dropped: int  # frequent words for which the vocabulary had no room
    phrase_words: int


class ById(NamedTuple):
    hashes: Ints
    counts: Ints


class Ids(NamedTuple):
    """For some words; 0 where a word has none."""

    in_phrases: Int32s
    in_sentences: Int32s


@kernel
def _find_words(keys: Ints, directory: Int32s, hashes: Ints, found: Ints) -> None:
    for word in range(len(hashes)):
        found[unsigned(word)] = find_key(keys, directory, hashes[unsigned(word)])


class Lexicon(NamedTuple):
    """By word, in order of hash. The last row of what follows the directory stands for any private word."""

    keys: Ints
    directory: Int32s
    phrase_ids: Int32s
    sentence_ids: Int32s
    is_common: Bools

    @classmethod
    def of(cls, shard: Shard) -> "Lexicon":
        return cls(**shards.frame_of(shard, _SEARCHED))

    def _rows(self, hashes: Ints) -> Ints:
        rows = np.empty(len(hashes), np.int64)
        _find_words(self.keys, self.directory, hashes, rows)
        return rows

    def ids(self, hashes: Ints) -> Ids:
        rows = self._rows(hashes)
        return Ids(self.phrase_ids.take(rows), self.sentence_ids.take(rows))

    def shown(self, hashes: Ints) -> Ints:
        """Each word as an outline shows it."""
        rows = self._rows(hashes)
        return np.where(self.is_common.take(rows), hashes, np.where(self.sentence_ids.take(rows), BLANK, PRIVATE_BLANK))


def words_by_id(shard: Shard) -> ById:
    """From id 0, which is no word."""
    return ById(**shards.frame_of(shard, _BY_ID))


def common_words(shard: Shard) -> Ints:
    return shards.frame_of(shard, _COMMON)["hashes"]


def write_lexicon(writer: ShardWriter, inbox: Inbox, choices: Choices) -> LexiconFacts:
    public = PublicWords(**inbox.joined())
    unseen = np.setdiff1d(choices.listed, public.hashes, assume_unique=True)
    keys = np.append(public.hashes, unseen)
    by_hash = np.argsort(keys, kind="stable")
    keys, is_public = keys[by_hash], by_hash < len(public.hashes)
    counts = np.pad(public.counts.astype(np.int64), (0, len(unseen)))[by_hash]
    has_digit = np.pad(public.has_digit, (0, len(unseen)))[by_hash]
    by_count = np.argsort(-counts, kind="stable")  # ties go to the smaller hash

    is_allowed = word_ids(choices.barred, keys) == 0
    frequent = by_count[(is_public & is_allowed & (counts >= choices.min_count))[by_count]]
    vocabulary = np.sort(frequent[: choices.max_vocabulary])
    is_in_phrases = is_allowed & (word_ids(choices.listed, keys) > 0)
    is_in_phrases[vocabulary] = True
    by_id = np.append(by_count[is_in_phrases[by_count]], by_count[~is_in_phrases[by_count]])
    ids = np.empty(len(keys), np.int32)
    ids[by_id] = np.arange(1, len(keys) + 1)
    is_common = np.zeros(len(keys), bool)
    is_common[by_count[(is_public & is_allowed & ~has_digit)[by_count]][: choices.common_words]] = True

    buckets = len(keys) + 1
    directory = offsets_of(np.bincount(range_of(keys, buckets), minlength=buckets)).astype(np.int32)
    columns = (np.pad(column, (0, 1)) for column in (ids * is_in_phrases, ids * is_public, is_common))
    writer.send(VOCABULARY, hashes=keys[vocabulary])
    writer.send(_SEARCHED, **Lexicon(keys, directory, *columns)._asdict())
    writer.send(_BY_ID, **ById(np.pad(keys[by_id], (1, 0)), np.pad(counts[by_id], (1, 0)))._asdict())
    writer.send(_COMMON, hashes=keys[is_common])
    return LexiconFacts(len(frequent) - len(vocabulary), int(is_in_phrases.sum()))
