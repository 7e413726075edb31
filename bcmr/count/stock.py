"""In: portions whose copies are known. Out: the same portions, knowing their stock sentences.

Reviews can be assembled from a few sentences in any order. Those still count, but all of a
sentence's repeats in one class share the emphasis of a few.
"""

from typing import NamedTuple

import numpy as np

from bcmr.count.portions import OpenBlock, Portion
from bcmr.count.repeats import route_by_key, shuffles
from bcmr.engine.shards import Frame, Inbox, ShardWriter, narrowed
from bcmr.engine.shuffle import Shuffle
from bcmr.engine.stages import Stages, total
from bcmr.patterns.protection import Protection
from bcmr.patterns.reviews import with_class
from bcmr.runtime.arrays import Int32s, Ints, unsigned
from bcmr.runtime.hashing import GOLDEN, Numbering, chain
from bcmr.runtime.jit import kernel

_WORDS_PER_ROW = 20  # about a sentence


class _Facts(NamedTuple):
    sentences: int
    stock: int


@kernel
def _hash_sentences(words: Int32s, hashes: Ints, offsets: Ints, sentences: Ints, keys: Ints) -> None:
    for number in range(len(sentences)):
        key = GOLDEN
        for word in range(unsigned(offsets[sentences[number]]), unsigned(offsets[sentences[number] + 1])):
            key = chain(key, hashes[unsigned(words[word])])
        keys[number] = key


def _candidates(block: OpenBlock, portion: int, least_words: int) -> Frame:
    sentences = np.flatnonzero((block.emphasis > 0) & (np.diff(block.sentence_offsets) >= least_words))
    keys = np.empty(len(sentences), np.int64)
    _hash_sentences(block.words.numbers, block.words.hashes, block.sentence_offsets, sentences, keys)
    return {
        "keys": with_class(keys, block.sentence_classes.take(sentences)),
        "portions": narrowed(np.full(len(keys), portion)),
        "places": block.places(sentences),
    }


def _send_sentences(writer: ShardWriter, portion: Portion, number: int, out: Shuffle, least_words: int) -> None:
    route_by_key(writer, out, [_candidates(block, number, least_words) for block in portion.open()])


def _find_stock(writer: ShardWriter, inbox: Inbox, back: Shuffle, most: int) -> _Facts:
    frame = inbox.joined()
    numbers = Numbering(len(frame["keys"])).add(frame["keys"])
    repeats = np.bincount(numbers).take(numbers)
    stock = np.flatnonzero(repeats > most)
    back.route(
        writer, frame["portions"][stock].astype(np.int64), places=frame["places"][stock], scales=most / repeats[stock]
    )
    return _Facts(len(numbers), len(stock))


def mark_stock(portions: list[Portion], protection: Protection, stages: Stages) -> list[Portion]:
    title = "Finding templates"
    out, back = shuffles("sentences", portions, stages, _WORDS_PER_ROW)
    tasks = [(portion, number, out, protection.stock_words) for number, portion in enumerate(portions)]
    sent = stages.run(title, _send_sentences, tasks)
    inboxes, relayed = out.deliver(stages, sent)
    replies = stages.run(title, _find_stock, [(inbox, back, protection.stock_repeats) for inbox in inboxes])
    stages.discard(sent + relayed)
    if total(replies, "stock") > protection.stock_share * total(replies, "sentences"):
        return portions  # such as a survey's fixed answers: here repeats are the corpus, not an intrusion
    pairs = zip(portions, back.deliver(stages, replies).inboxes, strict=True)
    return [portion._replace(stock=inbox) for portion, inbox in pairs]
