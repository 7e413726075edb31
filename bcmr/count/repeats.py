"""In: portions of scanned blocks. Out: the same portions, knowing which of their reviews repeat another.

Copies are found first, by fingerprint. Templates are found by outline, once the common words are known.
"""

from typing import NamedTuple

import numpy as np

from bcmr.corpus.copies import find_repeats, find_templated
from bcmr.count.blocks import facts_of
from bcmr.count.lexicon import Lexicon
from bcmr.count.portions import OpenBlock, Portion
from bcmr.engine import shards
from bcmr.engine.shards import Frame, Inbox, Shard, ShardWriter, narrowed
from bcmr.engine.shuffle import Shuffle
from bcmr.engine.stages import Stages, total
from bcmr.patterns.method import Copies
from bcmr.patterns.protection import Protection
from bcmr.patterns.reviews import outlines_of, with_class
from bcmr.runtime.arrays import Array, Bools, Ints, offsets_of
from bcmr.runtime.hashing import range_of

_SUSPECT_WORDS = 6
_BYTES_PER_REVIEW = 200


class _Candidates(NamedTuple):
    """By review."""

    keys: Ints  # reviews that share one may repeat each other
    fingerprints: Ints
    variants: Ints
    classes: Array
    words: Array
    portions: Array
    places: Ints


class Found(NamedTuple):
    dropped: int
    short_reviews: int = 0  # too short for a copy to be dropped, but too long to repeat often by chance
    short_copies: int = 0


def _candidates(block: OpenBlock, portion: int, keys: Ints, rows: Ints) -> Frame:
    reviews = block.by_review
    return _Candidates(
        keys[rows],
        reviews.fingerprints[rows],
        reviews.variants[rows],
        narrowed(block.classes[rows]),
        reviews.words[rows],
        np.full(len(rows), portion, np.int32),
        block.places(rows),
    )._asdict()


def route_by_key(writer: ShardWriter, shuffle: Shuffle, frames: list[Frame]) -> None:
    joined = shards.join(frames)
    shuffle.route(writer, range_of(joined["keys"], shuffle.destinations), None, **joined)


def _reply(writer: ShardWriter, back: Shuffle, reviews: _Candidates, is_repeat: Bools, is_dropped: Bools) -> None:
    portions = reviews.portions[is_repeat].astype(np.int64)
    back.route(writer, portions, places=reviews.places[is_repeat], is_dropped=is_dropped[is_repeat])


def shuffles(name: str, portions: list[Portion], stages: Stages, words_per_row: int = 0) -> tuple[Shuffle, Shuffle]:
    """To ranges of keys, and back to the portions. There is a row for each review, or for so many words."""
    facts = [facts_of(block.shard) for portion in portions for block in portion.blocks]
    rows = sum(found.words // words_per_row if words_per_row else found.span for found in facts)
    ranges = stages.runner.budget.destinations(rows, _BYTES_PER_REVIEW)
    return Shuffle.between(name, len(portions), ranges), Shuffle.between(f"{name}-back", ranges, len(portions))


def _informed(
    portions: list[Portion], replies: list[Shard], back: Shuffle, stages: Stages
) -> tuple[list[Portion], Found]:
    pairs = zip(portions, back.deliver(stages, replies).inboxes, strict=True)
    found = Found(*(int(total(replies, fact)) for fact in Found._fields))
    return [portion._replace(repeats=(*portion.repeats, inbox)) for portion, inbox in pairs], found


def _send_fingerprints(writer: ShardWriter, portion: Portion, number: int, out: Shuffle) -> None:
    frames = [_candidates(block, number, block.by_review.fingerprints, block.used) for block in portion.open()]
    route_by_key(writer, out, frames)


def _find_copies(writer: ShardWriter, inbox: Inbox, back: Shuffle, copies: Copies) -> Found:
    reviews = _Candidates(**inbox.joined())
    fingerprints, variants, words = reviews.fingerprints, reviews.variants, reviews.words
    in_class = find_repeats(with_class(fingerprints, reviews.classes), variants, words, copies.least_words)
    in_any_class = find_repeats(fingerprints, variants, words, copies.least_words)
    _reply(writer, back, reviews, in_any_class.is_copy, in_class.is_dropped)
    is_suspect = (words >= _SUSPECT_WORDS) & (words < copies.least_words)
    return Found(int(in_class.is_dropped.sum()), int(is_suspect.sum()), int((is_suspect & in_class.is_copy).sum()))


def mark_copies(portions: list[Portion], copies: Copies, stages: Stages) -> tuple[list[Portion], Found]:
    title = "Finding duplicates"
    out, back = shuffles("copies", portions, stages)
    sent = stages.run(title, _send_fingerprints, [(portion, number, out) for number, portion in enumerate(portions)])
    inboxes, relayed = out.deliver(stages, sent)
    replies = stages.run(title, _find_copies, [(inbox, back, copies) for inbox in inboxes])
    stages.discard(sent + relayed)
    return _informed(portions, replies, back, stages)


class _Job(NamedTuple):
    lexicon: Shard
    protection: Protection
    outlines: Shuffle
    trained: Shuffle


def _send_outlines(writer: ShardWriter, portion: Portion, number: int, job: _Job) -> None:
    lexicon = Lexicon.of(job.lexicon)
    candidates: list[Frame] = []
    trained: list[Frame] = []
    for block in portion.open():
        reviews, used = block.by_review, block.used
        outlines = outlines_of(block.words.numbers, offsets_of(reviews.words), lexicon.shown(block.words.hashes))
        rows = used[outlines.may_be_template(job.protection)[used]]
        candidates.append(_candidates(block, number, with_class(outlines.keys, block.classes), rows))
        keys = with_class(np.where(outlines.is_private, outlines.disguises, reviews.fingerprints), block.classes)
        sources = np.full(len(used), block.block.source, np.int32)
        trained.append({"keys": keys[used], "sources": sources, "classes": narrowed(block.classes[used])})
    route_by_key(writer, job.outlines, candidates)
    route_by_key(writer, job.trained, trained)


def _find_templates(writer: ShardWriter, inbox: Inbox, trained: Inbox, back: Shuffle, protection: Protection) -> Found:
    """The same task sorts its range of the keys that a model keeps."""
    reviews = _Candidates(**inbox.joined())
    is_templated = find_templated(reviews.keys, reviews.fingerprints, reviews.variants, protection.template_reviews)
    _reply(writer, back, reviews, is_templated, is_templated)
    frame = trained.joined()
    first = np.unique(frame["keys"], return_index=True)[1]
    writer.send(back.end, **{name: column[first] for name, column in frame.items()})
    return Found(int(is_templated.sum()))


def mark_templates(
    portions: list[Portion], lexicon: Shard, protection: Protection, stages: Stages
) -> tuple[list[Portion], Found, Inbox]:
    """Also gives the sorted keys by which a model knows the reviews, with their sources and classes."""
    title = "Finding templates"
    out, back = shuffles("outlines", portions, stages)
    job = _Job(lexicon, protection, out, out._replace(name="trained", first=out.end))
    sent = stages.run(title, _send_outlines, [(portion, number, job) for number, portion in enumerate(portions)])
    outlines, trained = job.outlines.deliver(stages, sent), job.trained.deliver(stages, sent)
    tasks = [(*inboxes, back, protection) for inboxes in zip(outlines.inboxes, trained.inboxes, strict=True)]
    replies = stages.run(title, _find_templates, tasks)
    stages.discard(sent + outlines.relayed + trained.relayed)
    return *_informed(portions, replies, back, stages), shards.inboxes(replies, 1, back.end)[0]
