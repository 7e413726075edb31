"""Wires the counting stages together: survey, partition, count, merge."""

from dataclasses import dataclass

import numpy as np

from bcmr.count import merge, sentence_counts
from bcmr.count.heads import Plan, plan_heads
from bcmr.count.lexicon import LexiconFacts, words_by_id
from bcmr.count.partition import Layout, partition
from bcmr.count.prepare import Corpus
from bcmr.count.sentence_counts import TreeFacts
from bcmr.count.survey import Survey
from bcmr.engine import shards
from bcmr.engine.budget import BASE_BYTES, MEGABYTE
from bcmr.engine.shards import Inbox, Shard, ShardWriter
from bcmr.engine.shuffle import Shuffle
from bcmr.engine.stages import Stages, total
from bcmr.patterns.method import Method
from bcmr.patterns.sentences import MAX_WORDS
from bcmr.patterns.weights import Rates
from bcmr.runtime.arrays import Floats, Ints
from bcmr.runtime.errors import BcmrError


@dataclass
class Counts:
    """A corpus counted, still in shards."""

    method: Method
    survey: Survey
    vocabulary: Ints  # the hashes of the words in phrases, by id from 1, commonest first
    rates: Rates
    base_rates: Floats  # by sentence length
    trees: list[Shard]  # in key order
    sample: Inbox
    stages: Stages
    _plan: Plan
    _windows: list[Inbox]
    _window_shards: list[Shard]

    @property
    def tree(self) -> Inbox:
        return shards.inboxes(self.trees, 1)[0]

    @property
    def spellings(self) -> list[Shard]:
        return self.survey.spellings

    def merge_phrases(self, step: merge.Step, *, count_distinct: bool = False) -> list[Shard]:
        """`step` runs on the workers, and writes a shard for each share of the raw counts. Call this only once."""
        job = merge.Job(self._plan, self.method.counting.min_count, count_distinct)
        tasks = [(*share, job, step) for share in zip(self._windows, self._plan.range_starts.tolist(), strict=False)]
        merged = self.stages.run("Merging", merge.merge_phrases, tasks, label="-distinct" * count_distinct)
        self.stages.discard(self._window_shards)
        return merged


def _lay_out(corpus: Corpus, survey: Survey, word_counts: Ints) -> Layout:
    method, budget, senders = corpus.method, corpus.runner.budget, len(survey.portions)
    partitions = -(-survey.words // corpus.task_words)
    largest_scale = 1 if survey.scales is None else float(survey.scales.max())
    largest_emphasis = min(int(method.emphasis.unit * method.emphasis.intensifier * largest_scale) + 1, 0xFFFF)
    plan = plan_heads(word_counts, partitions, budget.largest_share(survey.words), largest_emphasis)
    windows = Shuffle.between("windows", senders, plan.ranges)
    sentences = Shuffle.between("sentences", senders, partitions, windows.end)
    negative_share, positive_share = (method.fitting.sample_sentences / survey.sentences.sum(axis=0)).tolist()
    return Layout(survey.vocabulary, plan, windows, sentences, (negative_share, positive_share))


def _gather_sample(writer: ShardWriter, inbox: Inbox) -> None:
    writer.is_hasty = True
    writer.send(0, **inbox.joined())


def count(corpus: Corpus, sample: tuple[float, float] | None = None) -> Counts:
    """Without a `sample`, a corpus in a temporary workspace is used up, to save disk."""
    settings = corpus.method.counting
    survey, stages = corpus.survey("count", settings.min_count, settings.max_vocabulary, sample or (0, 1))
    if not survey.reviews.all():
        raise BcmrError("This sample of the corpus has reviews of one class only. Add more reviews.")
    words, last_id = words_by_id(survey.vocabulary), LexiconFacts(**survey.vocabulary.facts).phrase_words
    layout = _lay_out(corpus, survey, words.counts[: last_id + 1])
    uses_up = sample is None and corpus.workspace.is_temporary
    sent = stages.run("Counting phrases", partition, [(portion, layout, uses_up) for portion in survey.portions])
    [sampled] = shards.inboxes(sent, 1, layout.sample_frame)
    if corpus.workspace.is_temporary:  # the sample outlives the shards that it came in
        [sampled] = shards.inboxes(stages.run("Sampling", _gather_sample, [(sampled,)]), 1)
    windows, sentences = layout.windows.deliver(stages, sent), layout.sentences.deliver(stages, sent)
    if windows.relayed and sentences.relayed:
        stages.discard(sent)

    by_length = survey.sentences[: MAX_WORDS + 1]
    base_rates = by_length[:, 1] / np.maximum(by_length.sum(axis=1), 1)
    job = sentence_counts.Job(survey.vocabulary, base_rates, settings, corpus.runner.budget.task_bytes)
    trees = _count_partitions(stages, sentences.inboxes, job)
    stages.discard(sentences.relayed)
    return Counts(
        corpus.method,
        survey,
        words.hashes[1 : last_id + 1],
        _rates(sent),
        base_rates,
        trees,
        sampled,
        stages,
        layout.plan,
        windows.inboxes,
        sent + windows.relayed,
    )


def _rates(sent: list[Shard]) -> Rates:
    words, emphasis = total(sent, "words").tolist(), total(sent, "emphasis").tolist()
    return Rates(words[1] / sum(words), emphasis[1] / sum(emphasis), sum(emphasis) / sum(words))


def _count_partitions(stages: Stages, inboxes: list[Inbox], job: sentence_counts.Job) -> list[Shard]:
    title, function = "Counting sentence patterns", sentence_counts.count_sentences
    trees = stages.run(title, function, [(inbox, job) for inbox in inboxes])
    alone = job._replace(memory=stages.runner.budget.solo_bytes)
    for number, inbox in enumerate(inboxes):
        if TreeFacts(**trees[number].facts).needs:  # one group cannot be split, so a huge one runs alone
            [trees[number]] = stages.run(title, function, [(inbox, alone)], label=f"-alone-{number}")
        if needs := TreeFacts(**trees[number].facts).needs:
            raise BcmrError(
                "So many different sentences share one length and one pattern of stopwords that they need about "
                f"{(needs + BASE_BYTES) * 1.2 // MEGABYTE:.0f}MB. "
                "Raise --memory, or the workers' memory limit, to that."
            )
    return trees
