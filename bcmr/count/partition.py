"""Stage 3. In: a portion of the used reviews. Out: one shard with three kinds of frame.

Sentences go to the partition of their length and stopword signature. Phrases cross those
partitions, so they go as windows to the range of their first word. A small sample goes to the client.
"""

from typing import NamedTuple

import numpy as np

from bcmr.corpus.rated import UNUSED
from bcmr.count.blocks import facts_of
from bcmr.count.heads import Plan
from bcmr.count.lexicon import Lexicon
from bcmr.count.portions import Portion, Reviews
from bcmr.count.windows import Windows
from bcmr.engine import shards
from bcmr.engine.shards import Frame, Shard, ShardWriter, narrowed
from bcmr.engine.shuffle import Shuffle
from bcmr.patterns.reviews import sample_rank
from bcmr.patterns.sentences import signature_of
from bcmr.runtime import storage
from bcmr.runtime.arrays import Array, Bytes, Int32s, Ints, offsets_of, unsigned, value_positions
from bcmr.runtime.hashing import mix, range_of
from bcmr.runtime.jit import kernel
from bcmr.text.words import STOPWORD


class Layout(NamedTuple):
    lexicon: Shard
    plan: Plan
    windows: Shuffle
    sentences: Shuffle
    sample_shares: tuple[float, float]  # of each class

    @property
    def sample_frame(self) -> int:
        return self.sentences.end


class WordTotals(NamedTuple):
    """By class."""

    words: list[int]
    emphasis: list[int]


class _Signed(NamedTuple):
    """The sentences that have patterns."""

    signatures: Ints
    classes: Bytes
    offsets: Ints
    ids: Int32s  # of all but stopwords


@kernel
def _sign(reviews: Reviews, classes: Ints, ids: Int32s, out: _Signed, count: int) -> int:
    kept = out.offsets[count]
    for sentence in range(len(classes)):
        start, end = reviews.sentence_offsets[sentence], reviews.sentence_offsets[sentence + 1]
        signature = signature_of(reviews.marks, start, end)
        if signature and reviews.emphasis[sentence]:
            for word in range(unsigned(start), unsigned(end)):
                out.ids[unsigned(kept)] = ids[unsigned(reviews.words[word])]
                kept += (reviews.marks[word] & STOPWORD) == 0
            out.signatures[count], out.classes[count], out.offsets[count + 1] = signature, classes[sentence], kept
            count += 1
    return count


class _Sentences:
    def __init__(self, words: int) -> None:
        """There is room for a sentence a word, since pages that are never written cost nothing."""
        self._count = 0
        signatures, offsets = np.empty(words, np.int64), np.empty(words + 1, np.int64)
        self._signed = _Signed(signatures, np.empty(words, np.uint8), offsets, np.empty(words + 1, np.int32))
        self._signed.offsets[0] = 0

    def add(self, reviews: Reviews, ids: Int32s) -> None:
        self._count = _sign(reviews, reviews.sentence_classes, ids, self._signed, self._count)

    def send(self, writer: ShardWriter, shuffle: Shuffle) -> None:
        signatures, offsets = self._signed.signatures[: self._count], self._signed.offsets[: self._count + 1]
        ragged = {"ids": (narrowed(self._signed.ids[: offsets[-1]]), offsets)}
        partitions = range_of(mix(signatures), shuffle.destinations)
        shuffle.route(writer, partitions, ragged, signatures=signatures, classes=self._signed.classes[: self._count])
        del self._signed


def sample_rows(sample: Frame, chosen: Array) -> Frame:
    """Some of a sample's reviews."""
    sentences = value_positions(offsets_of(sample["review_lengths"]), chosen)
    words = value_positions(offsets_of(sample["sentence_lengths"]), sentences)
    levels = {"words": words, "marks": words, "sentence_lengths": sentences, "emphasis": sentences}
    return {name: values[levels.get(name, chosen)] for name, values in sample.items()}


def _sample(reviews: Reviews, shares: tuple[float, float], scales: Array | None) -> Frame:
    is_low = (reviews.classes != UNUSED) & (sample_rank(reviews.contents) < np.array(shares)[reviews.classes])
    low, is_chosen = np.flatnonzero(is_low), np.zeros(len(is_low), bool)
    is_chosen[low[np.unique(reviews.contents[low] + reviews.classes[low], return_index=True)[1]]] = True
    chosen = reviews.take(is_chosen)
    return {
        "words": chosen.hashes[chosen.words],
        "marks": chosen.marks,
        "sentence_lengths": np.diff(chosen.sentence_offsets),
        "emphasis": chosen.emphasis,
        "review_lengths": np.diff(chosen.review_offsets),
        "classes": chosen.classes,
        "contents": chosen.contents,
        "scales": np.ones(len(chosen.classes), np.float32) if scales is None else scales[chosen.classes],
    }


def partition(writer: ShardWriter, portion: Portion, layout: Layout, uses_up: bool) -> WordTotals:
    """With `uses_up`, each block's shard is removed once it has been read."""
    lexicon, size = Lexicon.of(layout.lexicon), sum(facts_of(block.shard).words for block in portion.blocks)
    windows, sentences, samples = Windows(layout.plan, size), _Sentences(size), []
    words, emphasis = np.zeros((2, 2), np.int64)
    for block in portion.open():
        reviews = block.everything
        ids = lexicon.ids(reviews.hashes)
        windows.add(reviews, ids.in_phrases)
        sentences.add(reviews, ids.in_sentences)
        samples.append(_sample(reviews, layout.sample_shares, block.block.scales))
        for side in (0, 1):
            lengths = np.diff(block.sentence_offsets) * ((block.sentence_classes == side) & (block.emphasis > 0))
            words[side] += lengths.sum()
            emphasis[side] += (lengths * block.emphasis).sum()
        if uses_up:
            storage.remove(block.block.shard.path)
    sentences.send(writer, layout.sentences)
    layout.windows.send(writer, windows.coded())
    writer.send(layout.sample_frame, **shards.join(samples))
    return WordTotals(words.tolist(), emphasis.tolist())
