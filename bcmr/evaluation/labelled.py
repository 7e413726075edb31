"""Reads a labelled file and has a model answer each of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import NEUTRAL
from bcmr.corpus.source import Batch, Source
from bcmr.corpus.tally import Outcome, Tally, decide_scales, outcomes_of
from bcmr.model.base import Model
from bcmr.runtime.arrays import Bools, Floats, Ints, row_sums
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.tokeniser import tokenise_in_runs


@dataclass
class Answers:
    """By usable row. Classes are positions in `classes`, which starts with the model's labels."""

    classes: list[str]
    has_neutral: bool
    truth: Ints
    answers: Ints
    scores: Floats
    words: Ints
    is_hard: Bools
    kept_texts: dict[int, tuple[str, str]]  # the text and the place of the rows that the model is surest of
    tally: Tally


class _Answered(NamedTuple):
    codes: Ints
    scores: Floats
    words: Ints
    listed_words: Ints
    outcomes: Ints


def _surest(answered: _Answered, labels: int, most: int) -> Ints:
    """The truth is known only at the end, so keep the surest rows of each rating and answer."""
    kinds = (answered.outcomes * labels + answered.codes) * 2 + (answered.scores > 0)
    order = np.lexsort((-np.abs(answered.scores), kinds))
    return order[np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order]) < most]


def answer(
    model: Model,
    sources: Sequence[Source],
    options: ReadOptions,
    progress: Progress,
    lexicon: Ints | None = None,
    most: int = 0,
) -> Answers:
    def process(source: Source, batch: Batch) -> tuple[_Answered, list[Outcome]]:
        runs = []
        for _, tokens in tokenise_in_runs(batch.texts):
            offsets = tokens.text_word_offsets
            listed = np.diff(offsets) if lexicon is None else row_sums(np.isin(tokens.hashes, lexicon), offsets)
            runs.append((*model.label_tokens(tokens, tokens.text_offsets), np.diff(offsets), listed))
        codes, scores, words, listed = map(np.concatenate, zip(*runs, strict=True))
        row_outcomes, outcomes = outcomes_of(source, batch, batch.has_text(words))
        return _Answered(codes, scores, words, listed, row_outcomes), outcomes

    progress.stage("Scoring")
    batches, kept_texts, rows = [], {}, 0
    for source in sources:
        for batch, (answered, outcomes) in source.map(lambda batch, source=source: process(source, batch)):  # type: ignore[misc]
            for row in _surest(answered, len(model.labels), most).tolist() if most else []:
                kept_texts[rows + row] = (
                    batch.texts.text(row),
                    source.table.place(batch.rows_before + batch.rows.numbers[row]),
                )
            batches.append((source, outcomes, batch.rows_before, answered))
            rows += batch.texts.size
            progress.advance(batch.texts.size)

    tally = Tally(decide_scales([batch[:2] for batch in batches], options, model.star_classes, progress))
    names = [tally.add(*batch[:3]) for batch in batches]
    tally.report(progress)
    has_neutral = NEUTRAL in tally.classes and not any(scale.is_stars for scale in tally.scales.values())
    known = [name for name in tally.classes if has_neutral or name != NEUTRAL]
    if not set(known) & set(model.labels):
        raise BcmrError(
            f"No row has one of the model's classes ({', '.join(model.labels)}). Check --positive and --negative."
        )
    classes = list(dict.fromkeys([*model.labels, *sorted(known)]))
    truth = np.concatenate(
        [
            np.array([classes.index(name) if name in known else -1 for name in found])[batch[3].outcomes]
            for found, batch in zip(names, batches, strict=True)
        ]
    )
    usable = np.flatnonzero(truth >= 0)
    codes, scores, words, listed, _ = (
        np.concatenate(column)[usable] for column in zip(*(batch[3] for batch in batches), strict=True)
    )
    kept_texts = {int(np.searchsorted(usable, row)): kept for row, kept in kept_texts.items() if truth[row] >= 0}
    answers = codes if has_neutral else model.decided(codes, scores)
    return Answers(classes, has_neutral, truth[usable], answers, scores, words, listed == 0, kept_texts, tally)
