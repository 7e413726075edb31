"""Reads a labelled file and has a model answer each of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import UNUSED, read_rated
from bcmr.corpus.ratings import NEUTRAL
from bcmr.corpus.source import Batch, Source
from bcmr.corpus.tally import Tally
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


def _surest(answered: _Answered, ratings: Ints, labels: int, most: int) -> Ints:
    """The truth is known only at the end, so keep the surest rows of each rating and answer."""
    kinds = (ratings * labels + answered.codes) * 2 + (answered.scores > 0)
    order = np.lexsort((-np.abs(answered.scores), kinds))
    return order[np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order]) < most]


def true_classes(tally: Tally) -> list[str]:
    """Middling stars do not mark neutral text, so they are no class."""
    has_stars = any(scale.is_stars for scale in tally.scales.values())
    return [name for name in tally.classes if name != NEUTRAL or not has_stars]


def answer(
    model: Model,
    sources: Sequence[Source],
    options: ReadOptions,
    progress: Progress,
    lexicon: Ints | None = None,
    most: int = 0,
) -> Answers:
    def process(batch: Batch) -> tuple[tuple[_Answered, dict[int, str]], Bools]:
        runs = []
        for _, tokens in tokenise_in_runs(batch.texts, model.language):
            offsets = tokens.text_word_offsets
            listed = np.diff(offsets) if lexicon is None else row_sums(np.isin(tokens.hashes, lexicon), offsets)
            runs.append((*model.label_tokens(tokens, tokens.text_offsets), np.diff(offsets), listed))
        answered = _Answered(*map(np.concatenate, zip(*runs, strict=True)))
        surest = _surest(answered, batch.ratings, len(model.labels), most).tolist() if most else []
        return (answered, {row: batch.texts.text(row) for row in surest}), batch.has_text(answered.words)

    progress.stage("Scoring")
    rated = read_rated(sources, process, options, model.star_classes, progress)
    known = true_classes(rated.ratings.tally)
    if not set(known) & set(model.labels):
        raise BcmrError(
            f"No row has one of the model's classes ({', '.join(model.labels)}). Check --positive and --negative."
        )
    classes = list(dict.fromkeys([*model.labels, *sorted(known)]))
    truth = np.array([*map(classes.index, known), UNUSED])[rated.classes(known)]
    usable = np.flatnonzero(truth != UNUSED)
    columns = zip(*(answered for answered, _ in rated.results), strict=True)
    codes, scores, words, listed = (np.concatenate(column)[usable] for column in columns)
    kept_texts = {
        int(np.searchsorted(usable, start + row)): (text, "{}, row {}".format(*rated.origin(start + row)))
        for start, (_, texts) in zip(rated.starts.tolist(), rated.results, strict=False)
        for row, text in texts.items()
        if truth[start + row] != UNUSED
    }
    has_neutral = NEUTRAL in known
    answers = codes if has_neutral else model.decided(codes, scores)
    tally = rated.ratings.tally
    return Answers(classes, has_neutral, truth[usable], answers, scores, words, listed == 0, kept_texts, tally)
