"""Reads a labelled file and has a model answer each of its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcmr.corpus.language_check import in_language
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import UNUSED, read_rated
from bcmr.corpus.ratings import NEUTRAL, labels_in
from bcmr.corpus.source import Batch, Source
from bcmr.corpus.tally import Tally
from bcmr.documents.models import LabelSetModel
from bcmr.model.base import Model
from bcmr.runtime.arrays import Array, Bools, Floats, Ints, row_sums
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.scripts import in_unknown_script
from bcmr.text.tokeniser import Tokens, tokenise_in_runs

_CLASSES_NAMED = 6
Labels = tuple[str, ...]


@dataclass
class Answers:
    """By usable row. Classes are positions in `classes`, which starts with the model's."""

    classes: list[Labels]  # each has one label, unless the model gives sets of them
    has_neutral: bool
    rows: Ints  # counted from 0, through all the sources
    truth: Ints
    answers: Ints
    scores: Floats
    words: Ints
    is_hard: Bools
    kept_texts: dict[int, tuple[str, str]]  # the text and the place of the rows that the model is surest of
    left_out: dict[str, int]  # rows, by reason


class _Answered(NamedTuple):
    codes: Ints
    scores: Floats
    words: Ints
    listed_words: Ints
    sets: Array  # of Labels; empty unless the model gives sets
    is_unreadable: Bools


def _label_sets(model: Model, tokens: Tokens) -> Array:
    sets = model.label_sets(tokens, tokens.text_offsets) if isinstance(model, LabelSetModel) else []
    return np.fromiter((tuple(sorted(labels)) for labels in sets), object, len(sets))


def _surest(answered: _Answered, ratings: Ints, most: int) -> Ints:
    """The truth is known only at the end, so keep the surest rows of each rating and answer."""
    codes = np.unique(answered.sets, return_inverse=True)[1] if len(answered.sets) else answered.codes
    kinds = (ratings * (codes.max(initial=0) + 1) + codes) * 2 + (answered.scores > 0)
    order = np.lexsort((-np.abs(answered.scores), kinds))
    return order[np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order]) < most]  # type: ignore[no-any-return]


def true_classes(tally: Tally) -> list[str]:
    """Middling stars do not mark neutral text, so they are no class."""
    has_stars = any(scale.is_stars for scale in tally.scales.values())
    return [name for name in tally.classes if name != NEUTRAL or not has_stars]


def _named(labels: list[str]) -> str:
    others = len(labels) - _CLASSES_NAMED
    return ", ".join(labels[:_CLASSES_NAMED]) + f" and {others} more" * (others > 0)


def _labels_of_cell(cell: str, model: Model) -> Labels:
    """Where --label-separator was not given, the model's own labels show how a cell lists several."""
    parts = {part.strip() for part in re.split("[;,|]", cell)} - {""}
    is_list = isinstance(model, LabelSetModel) and cell not in model.labels and parts <= set(model.labels)
    return tuple(sorted(parts)) if is_list else (cell,)


def _true_labels(model: Model, tally: Tally, progress: Progress) -> list[Labels]:
    """Of each of the true classes, checked against the model's."""
    are_sets, gives_sets = any(scale.is_sets for scale in tally.scales.values()), isinstance(model, LabelSetModel)
    if are_sets and not gives_sets:
        raise BcmrError("These rows have lists of labels, and the model gives one. Train it on rows with lists.")
    classes = [tuple(labels_in(name)) if are_sets else _labels_of_cell(name, model) for name in true_classes(tally)]
    labels = {label for members in classes for label in members}
    flags = "--label-separator" if gives_sets else "--positive and --negative"
    if not labels & set(model.labels):
        raise BcmrError(f"No row has one of the model's classes ({_named(model.classes)}). Check {flags}.")
    if unknown := sorted(labels - {*model.labels}):
        hint = " If a cell holds several, give --label-separator." * (gives_sets and not are_sets)
        progress.warn(f"The model never gives these classes, so their rows count as wrong: {_named(unknown)}.{hint}")
    return classes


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
            labelled = model.label_tokens(tokens, tokens.text_offsets)
            runs.append((*labelled, np.diff(offsets), listed, _label_sets(model, tokens)))
        codes, scores, words, listed, sets = map(np.concatenate, zip(*runs, strict=True))
        answered = _Answered(codes, scores, words, listed, sets, in_unknown_script(batch.texts, model.language))
        surest = _surest(answered, batch.ratings, most).tolist() if most else []
        return (answered, {row: batch.texts.text(row) for row in surest}), batch.has_text(words)

    progress.stage("Scoring")
    sources = [in_language(source, model.language, options.language, progress) for source in sources]
    rated = read_rated(sources, process, options, model.star_classes, progress)
    tally = rated.ratings.tally
    known, true_labels = true_classes(tally), _true_labels(model, tally, progress)
    every = _Answered(*map(np.concatenate, zip(*(answered for answered, _ in rated.results), strict=True)))
    classes = list(dict.fromkeys([*((label,) for label in model.labels), *sorted({*true_labels, *every.sets})]))
    numbers = {labels: number for number, labels in enumerate(classes)}
    truth = np.array([*map(numbers.__getitem__, true_labels), UNUSED])[rated.classes(known)]
    is_rated = truth != UNUSED
    is_usable = is_rated & ~every.is_unreadable
    if not is_usable.any():
        raise BcmrError("Every row is in a script that the model does not read. Train one on reviews in that script.")
    usable = np.flatnonzero(is_usable)
    kept_texts = {
        int(np.searchsorted(usable, start + row)): (text, "{}, row {}".format(*rated.origin(start + row)))
        for start, (_, texts) in zip(rated.starts.tolist(), rated.results, strict=False)
        for row, text in texts.items()
        if is_usable[start + row]
    }
    has_neutral = NEUTRAL in known
    codes = np.array([numbers[labels] for labels in every.sets]) if len(every.sets) else every.codes
    answers = codes if has_neutral else model.decided(codes, every.scores)
    left_out = {
        "neutral": tally.classes.total() - int(is_rated.sum()),
        "skipped": tally.skipped.total(),
        "unknown_script": int(is_rated.sum()) - len(usable),
    }
    scores, words, is_hard = every.scores[usable], every.words[usable], every.listed_words[usable] == 0
    return Answers(
        classes, has_neutral, usable, truth[usable], answers[usable], scores, words, is_hard, kept_texts, left_out
    )
