"""The columns that labelling adds, for a table and a stream alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcmr.model.base import Labelled, Model
from bcmr.model.counting import CountingModel
from bcmr.runtime.arrays import Array, Bools, Ints, offsets_of, owners_of
from bcmr.text.scripts import in_unknown_script
from bcmr.text.texts import Texts, from_strings
from bcmr.text.tokeniser import Tokens, sentence_spans, tokenise_in_runs

if TYPE_CHECKING:
    from bcmr.subjects.mentions import Subjects

LABEL, SCORE, EVIDENCE = "sentiment", "sentiment_score", "sentiment_evidence"
ROW, SUBJECT, SENTENCE = "source_row", "subject", "sentence"
PATTERNS_SHOWN = 3
DIGITS = 6
# A longer review's text is written on its first row only, or the output would grow as its square.
MAX_REPEATS = 200


@dataclass(frozen=True)
class Request:
    sentences: bool = False
    explain: bool = False
    probabilities: bool = False
    top: int | None = None
    subjects: "Subjects | None" = None

    @property
    def splits(self) -> bool:
        """Whether a review may have several rows."""
        return self.sentences or self.subjects is not None


class Column(NamedTuple):
    """Numbers, lists of labels, or positions in `strings`."""

    values: Array
    strings: Texts | None = None


class Labels(NamedTuple):
    """A unit is what gets a label: a review, a sentence or a mention. A review with none still has a row."""

    columns: list[Column]  # by unit
    reviews: Ints  # by output row
    units: Ints  # by output row, where it `is_present`
    is_present: Bools
    shows_text: Bools
    whole: Labelled  # by review
    is_labelled: Bools  # by review
    unknown_scripts: int


def free_prefix(existing: Iterable[str], added: Sequence[str]) -> str:
    """What to put before the added names so that no input column is overwritten."""
    taken, prefix = {name.casefold() for name in existing}, ""
    while any(prefix + name.casefold() in taken for name in added):
        prefix += "bcmr_"
    return prefix


def _objects(items: Sequence[object]) -> Array:
    return np.fromiter(items, object, len(items))


class Labeller:
    def __init__(self, model: Model, request: Request) -> None:
        self.model, self.request = model, request
        self._label_sets = getattr(model, "label_sets", None)
        # A single label is itself the first of the ranking.
        self._ranks = range(0 if self.gives_sets else 1, min(request.top or 0, len(model.classes)))
        self.names = [SUBJECT] * bool(request.subjects) + [SENTENCE] * request.splits + [LABEL, SCORE]
        self.names += [*self._chance_names(), *[EVIDENCE] * request.explain]

    @property
    def gives_sets(self) -> bool:
        return self._label_sets is not None

    def _chance_names(self) -> list[str]:
        if not self.request.top:
            return [f"{LABEL}_probability_{name}" for name in self.model.classes if self.request.probabilities]
        ranked = [f"{LABEL}_{rank + 1}" for rank in self._ranks]
        listed = [LABEL] * (not self.gives_sets) + ranked
        return ranked + [f"{name}_probability" for name in listed if self.request.probabilities]

    def _chance_columns(self, tokens: Tokens, offsets: Ints) -> list[Array]:
        if not (self.request.top or self.request.probabilities):
            return []
        chances = self.model.chances(tokens, offsets)
        if not self.request.top:
            return list(chances.T)
        order = np.argsort(-chances, axis=1, kind="stable")[:, : self._ranks.stop]
        listed = list(np.take_along_axis(chances, order, axis=1).T) if self.request.probabilities else []
        codes = np.array(list(map(self.model.labels.index, self.model.classes)))
        return [codes[order[:, rank]] for rank in self._ranks] + listed

    def _label_runs_of_sentences(self, tokens: Tokens, offsets: Ints, labelled: Labelled) -> list[Array]:
        labels = _objects(self._label_sets(tokens, offsets)) if self._label_sets else labelled.codes
        columns = [labels, labelled.scores, *self._chance_columns(tokens, offsets)]
        if self.request.explain:
            columns.append(_objects(self.model.deciding_patterns(tokens, offsets, PATTERNS_SHOWN)))
        return columns

    def _label_run(self, texts: Texts, first: int, tokens: Tokens) -> list[Array]:
        """By review its code, score and number of units; then, by unit, a column each but for a sentence's two ends."""
        whole = self.model.label_tokens(tokens, tokens.text_offsets)
        if not self.request.splits:
            sentences = np.diff(tokens.text_offsets)
            return [*whole, sentences, *self._label_runs_of_sentences(tokens, tokens.text_offsets, whole)]
        starts, ends = sentence_spans(texts, first, tokens)
        if self.request.subjects is None:
            offsets = np.arange(len(tokens.sentence_offsets))
            columns = self._label_runs_of_sentences(tokens, offsets, self.model.label_tokens(tokens, offsets))
            return [*whole, np.diff(tokens.text_offsets), starts, ends, *columns]
        from bcmr.subjects.mentions import deciding_patterns, find_mentions

        assert isinstance(self.model, CountingModel)
        mentions = find_mentions(self.model, self.request.subjects, tokens)
        sentences = mentions.places.sentences
        counts = np.diff(np.searchsorted(sentences, tokens.text_offsets))
        columns = [mentions.subjects, mentions.codes, mentions.attended.scored.scores]
        if self.request.explain:
            columns.append(_objects(deciding_patterns(self.model, tokens, mentions, PATTERNS_SHOWN)))
        return [*whole, counts, starts[sentences], ends[sentences], *columns]

    def _column(self, name: str, values: Array) -> Column:
        if name == EVIDENCE:
            return Column(np.arange(len(values)), from_strings(values.tolist()))
        if name == SUBJECT and self.request.subjects:
            return Column(values, from_strings(self.request.subjects.names))
        if values.dtype.kind == "i":
            return Column(values, from_strings(self.model.labels))
        return Column(values if values.dtype == object else values.astype(float).round(DIGITS))

    def label(self, texts: Texts, unreadable: Sequence[int] = ()) -> Labels:
        runs = [self._label_run(texts, *run) for run in tokenise_in_runs(texts, self.model.language)]
        codes, scores, counts, *found = map(np.concatenate, zip(*runs, strict=True))
        is_unknown = in_unknown_script(texts, self.model.language)
        is_labelled = texts.are_filled(counts > 0) & ~is_unknown
        is_labelled[list(unreadable)] = False
        by_review = Labelled(codes, scores), is_labelled, int(is_unknown.sum())
        if not self.request.splits:
            columns, rows = list(map(self._column, self.names, found)), np.arange(texts.size)
            return Labels(columns, rows, rows, is_labelled, np.ones(texts.size, bool), *by_review)
        starts, ends, *found = found
        columns = list(map(self._column, (name for name in self.names if name != SENTENCE), found))
        rows_of = np.where(is_labelled, np.maximum(counts, 1), 1)
        offsets = offsets_of(rows_of)
        reviews = owners_of(offsets)
        within = np.arange(len(reviews)) - offsets[reviews]
        shows_text = (within == 0) | (counts[reviews] <= MAX_REPEATS)
        columns.insert(self.names.index(SENTENCE), _sentence_column(texts, starts, ends))
        is_present = (is_labelled & (counts > 0))[reviews]
        return Labels(columns, reviews, offsets_of(counts)[reviews] + within, is_present, shows_text, *by_review)


def _sentence_column(texts: Texts, starts: Ints, ends: Ints) -> Column:
    """A sentence of very many mentions is written for the first only."""
    _, firsts, sentences, mentions = np.unique(starts, return_index=True, return_inverse=True, return_counts=True)
    is_shown = (mentions[sentences] <= MAX_REPEATS) | (firsts[sentences] == np.arange(len(starts)))
    return Column(np.arange(len(starts)), texts.spans(starts, np.where(is_shown, ends, starts)))
