"""Wires the counting stages together: survey, partition, count, merge."""

from dataclasses import dataclass

import numpy as np

from bcmr.count import merge, sentence_counts
from bcmr.count.partition import Layout, partition, phrase_vocabulary
from bcmr.count.prepare import Corpus
from bcmr.count.survey import Survey
from bcmr.engine import shards
from bcmr.engine.budget import BASE_BYTES, MEGABYTE
from bcmr.engine.shards import Inbox, Shard
from bcmr.engine.stages import Stages, total
from bcmr.patterns.method import Method
from bcmr.patterns.sentences import MAX_WORDS
from bcmr.patterns.weights import Rates
from bcmr.runtime.arrays import Floats, Ints
from bcmr.runtime.errors import BcmrError


@dataclass
class Counts:
    """A corpus counted, still in shards. Each list is in key order."""

    method: Method
    survey: Survey
    vocabulary: Ints  # the hashes of the words in phrases, by id from 1
    rates: Rates
    base_rates: Floats  # by sentence length
    trees: list[Shard]
    spellings: list[Shard]
    sample: Inbox
    stages: Stages
    unmerged: list[Inbox]

    @property
    def tree(self) -> Inbox:
        return shards.inboxes(self.trees, len(self.spellings) + 1)[-1]

    def merge_phrases(self, step: merge.Step, *, count_distinct: bool = False) -> list[Shard]:
        """`step` runs on the workers. It gets each share of the raw phrase counts, and writes a shard."""
        job = merge.Job(len(self.unmerged), self.method.counting.min_count, count_distinct)
        tasks = [(inbox, job, step) for inbox in self.unmerged]
        return self.stages.run("Merging", merge.merge_phrases, tasks, label="-distinct" * count_distinct)


def count(corpus: Corpus, sample: tuple[float, float] = (0, 1)) -> Counts:
    settings = corpus.method.counting
    survey, stages = corpus.survey("count", settings.min_count, settings.max_vocabulary, sample)
    if not survey.reviews.all():
        raise BcmrError("This sample of the corpus has reviews of one class only. Add more reviews.")
    ranges = -(-survey.words // corpus.task_words)
    negative_share, positive_share = (corpus.method.fitting.sample_sentences / survey.sentences.sum(axis=0)).tolist()
    layout = Layout(ranges, ranges, -(-survey.words // len(survey.portions)), (negative_share, positive_share))
    layout = layout._replace(task_words=min(layout.task_words, corpus.task_words))
    sent = stages.run(
        "Counting phrases", partition, [(portion, survey.vocabulary, layout) for portion in survey.portions]
    )
    *inboxes, sampled = shards.inboxes(sent, layout.ranges + layout.partitions + 1)

    words, emphasis = total(sent, "words").tolist(), total(sent, "emphasis").tolist()
    rates = Rates(words[1] / sum(words), emphasis[1] / sum(emphasis), sum(emphasis) / sum(words))
    by_length = survey.sentences[: MAX_WORDS + 1]
    base_rates = by_length[:, 1] / np.maximum(by_length.sum(axis=1), 1)
    word_ranges = len(survey.word_ranges)

    job = sentence_counts.Job(survey.vocabulary, word_ranges, base_rates, settings, corpus.runner.budget.task_bytes)
    trees = _count_partitions(stages, inboxes[layout.ranges :], job)
    wanted = zip(survey.word_ranges, shards.inboxes(trees, word_ranges), strict=True)
    spellings = stages.run("Spelling words", merge.spell_words, [(*pair, survey.vocabulary) for pair in wanted])
    vocabulary, unmerged = phrase_vocabulary(survey.vocabulary), inboxes[: layout.ranges]
    return Counts(corpus.method, survey, vocabulary, rates, base_rates, trees, spellings, sampled, stages, unmerged)


def _count_partitions(stages: Stages, inboxes: list[Inbox], job: sentence_counts.Job) -> list[Shard]:
    title, function = "Counting sentence patterns", sentence_counts.count_sentences
    trees = stages.run(title, function, [(inbox, job) for inbox in inboxes])
    alone = job._replace(memory=stages.runner.budget.solo_bytes)
    for number, inbox in enumerate(inboxes):
        if "needs" in trees[number].facts:  # one group cannot be split, so a huge one runs alone
            [trees[number]] = stages.run(title, function, [(inbox, alone)], label=f"-alone-{number}")
        if needs := trees[number].facts.get("needs"):
            raise BcmrError(
                "So many different sentences share one length and one pattern of stopwords that they need about "
                f"{(needs + BASE_BYTES) * 1.2 // MEGABYTE:.0f}MB. "
                "Raise --memory, or the workers' memory limit, to that."
            )
    return trees
