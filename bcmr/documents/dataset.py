"""In: the used reviews. Out: shards of documents as word ids, shuffled, with a validation split.

A document's bucket and its place there come from its content and the seed alone, so training
sees the same sequence whatever the files' order and however many workers there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bcmr.count.prepare import Corpus
from bcmr.count.survey import Portion, Survey
from bcmr.documents.encoded import MIN_REVIEWS, Documents
from bcmr.engine import shards
from bcmr.engine.shards import Inbox, Shard, ShardWriter, narrowed
from bcmr.patterns.reviews import sample_rank
from bcmr.patterns.vocabulary import word_ids
from bcmr.runtime.arrays import Bools, Floats, Ints, offsets_of, take_rows
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.hashing import mix, range_of

VALIDATION_SHARE = 0.1
MAX_VALIDATION_REVIEWS = 2500
MIN_CLASS_FOR_VALIDATION = 20
MAX_TRAINING_WORDS = 10_000  # of one review
BUCKET_WORDS = 1 << 21


def _send_documents(
    writer: ShardWriter, portion: Portion, frequent: Shard, buckets: int, validation_shares: Floats, seed: int
) -> None:
    vocabulary = shards.frame_of(frequent)["hashes"]
    frames = []
    for reviews in portion.reviews(repeats=True):
        starts = reviews.sentence_offsets[reviews.review_offsets]
        spans = np.column_stack([starts[:-1], np.minimum(starts[1:], starts[:-1] + MAX_TRAINING_WORDS)])
        words, lengths = take_rows(reviews.words, spans.ravel(), 2 * np.arange(len(spans)))
        ids = narrowed(word_ids(vocabulary, reviews.hashes))[words]
        frames.append(
            {"words": ids, "words_lengths": lengths, "classes": reviews.classes, "keys": mix(reviews.contents + seed)}
        )
    documents = shards.join(frames)
    keys, classes = documents["keys"], documents["classes"]
    destinations = np.where(sample_rank(keys) < validation_shares[classes], buckets, range_of(keys, buckets))
    writer.route(
        destinations, buckets + 1, {"words": shards.ragged_column(documents, "words")}, classes=classes, keys=keys
    )


def _read(inbox: Inbox) -> Documents:
    frame = inbox.joined()
    words, offsets = shards.ragged_column(frame, "words")
    return Documents(words.astype(np.int32), offsets, frame["classes"]).take(
        np.lexsort((frame["classes"], frame["keys"]))
    )


@dataclass
class Dataset:
    vocabulary: Ints  # sorted hashes; a word's id is its position, from 1
    buckets: list[Inbox]
    validation: Documents
    size: int  # of the training part
    has_own_validation: bool

    def joined(self, first_bucket: int = 0, last_bucket: int | None = None) -> Documents:
        parts = list(map(_read, self.buckets[first_bucket:last_bucket]))
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return Documents(
            np.concatenate([part.words for part in parts]),
            offsets_of(lengths),
            np.concatenate([part.classes for part in parts]),
        )

    def batches(self, size: int, random: np.random.Generator) -> Iterator[Documents]:
        """One epoch. Only one bucket is in memory at a time."""
        for bucket in random.permutation(len(self.buckets)):
            documents = _read(self.buckets[bucket])
            order = random.permutation(len(documents.classes))
            for start in range(0, len(order), size):
                yield documents.take(order[start : start + size])


def make_dataset(corpus: Corpus, membership: Bools, max_vocabulary: int, seed: int) -> tuple[Survey, Dataset]:
    """`membership` is by class and label. A review is held out only if all its labels can spare it."""
    survey, stages = corpus.survey(("documents", max_vocabulary, seed), MIN_REVIEWS, max_vocabulary)
    vocabulary = shards.frame_of(survey.vocabulary)["hashes"].copy()
    if not len(vocabulary):
        raise BcmrError(
            f"No word occurs in {MIN_REVIEWS} different reviews, so there is nothing to learn. "
            "Add reviews, or check --text-column."
        )
    reviews = int(survey.reviews.sum())
    by_label = survey.reviews @ membership
    has_rare_label = membership @ (by_label < MIN_CLASS_FOR_VALIDATION)
    shares = min(VALIDATION_SHARE, MAX_VALIDATION_REVIEWS / reviews) * ~has_rare_label
    buckets = -(-survey.words // BUCKET_WORDS)
    tasks = [(portion, survey.vocabulary, buckets, shares, seed) for portion in survey.portions]
    *inboxes, held = shards.inboxes(stages.run("Shuffling reviews", _send_documents, tasks), buckets + 1)
    validation = _read(held)
    held_out = np.bincount(validation.classes, minlength=len(corpus.classes))
    dataset = Dataset(vocabulary, inboxes, validation, reviews - len(validation.classes), True)
    # Copies of one short review all land on one side, which can leave a class nothing to train on.
    if (held_out @ membership == by_label).any():
        dataset.buckets, dataset.size = [*inboxes, held], reviews
    if dataset.size == reviews or held_out.sum() < MIN_CLASS_FOR_VALIDATION:
        dataset.validation, dataset.has_own_validation = (
            _read(inboxes[0]) if len(validation.classes) < reviews else validation,
            False,
        )
    return survey, dataset
