"""The reviews whose text goes into the page: masked, marked and packed, with what each sentence says of a subject."""

import base64
import html
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from bcmr.corpus.table import string_column
from bcmr.model.counting import NEUTRAL_CODE, POSITIVE_CODE, CountingModel
from bcmr.model.vote import Scored
from bcmr.report.gather import match_held_out
from bcmr.report.marking import Marker, Reason, deciding_rows
from bcmr.report.phrases import Chosen, Phrases
from bcmr.runtime.arrays import Array, Bools, Floats, Ints, offsets_of, owners_of
from bcmr.runtime.threads import map_ahead
from bcmr.subjects.mentions import Mentions, Subjects, find_mentions
from bcmr.text.texts import Texts, from_arrow, to_arrow
from bcmr.text.tokeniser import RUN_BYTES, Tokens, tokenise

PACKED_BYTES = 7_000_000  # of the page's 10 MB
_REVIEW_BYTES, _REASON_BYTES = 14, 16  # about what each takes of the page's packed index
_QUOTE_WORDS = 6, 16
_LINE_BREAK = r"<br\s*/?>"
_SCRAPED = rf"&#?\w+;|{_LINE_BREAK}"
_HIDDEN = "xxxxx"  # a word, so that it stays in its sentence
_PRIVATE = "|".join(
    [
        r"[\pL\d._%+-]+@[\pL\d-]+(\.[\pL\d-]+)+",
        r"\+?\(?\d([ ()./-]{0,2}\d){8,}",  # nine digits or more; a date has eight
        r"\d{7,8}|\d\d( \d\d){3}|\d{3,4}[ -]\d\d([1-9]\d|0[1-9])\b",  # but not a range of prices, "500-1000"
    ]
)


def masked(texts: Texts) -> Texts:
    """Without e-mail addresses and phone numbers, and with the line breaks and entities of scraped text spelled out."""
    column = to_arrow(texts)
    is_scraped = pc.match_substring_regex(column, _SCRAPED)
    plain = [html.unescape(re.sub(_LINE_BREAK, "\n", text)) for text in column.filter(is_scraped).to_pylist()]
    column = pc.replace_with_mask(column, is_scraped, string_column(plain)) if plain else column
    return from_arrow(pc.replace_substring_regex(column, _PRIVATE, _HIDDEN))


def packed(data: bytes | memoryview) -> str:
    """As the page's script unpacks it."""
    return base64.b64encode(zlib.compress(data, 3)).decode()


def packed_json(value: object) -> str:
    return packed(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


class Remarks(NamedTuple):
    """By mention that is praise or a complaint."""

    sentences: Ints
    subjects: Ints
    is_praise: Bools
    phrases: Ints  # or -1
    merits: Floats  # as a quote

    def take(self, chosen: Array) -> "Remarks":
        return Remarks._make(column[chosen] for column in self)


class _Run(NamedTuple):
    lines: Texts
    scores: Floats  # by sentence
    sizes: Ints  # by review, in sentences
    remarks: Remarks
    reasons: int  # so far


@dataclass
class Excerpts:
    parts: list[str]  # the packed lines
    lines: list[Texts]
    scores: Floats  # by sentence
    offsets: Ints  # reviews as runs of sentences
    remarks: Remarks
    reasons: list[Reason]
    phrases: Phrases

    def line(self, sentence: int) -> str:
        for part in self.lines:
            if sentence < part.size:
                break
            sentence -= part.size
        return part.text(sentence).rstrip("\n")


class _Read(NamedTuple):
    """The part of a run's work that needs nothing from the runs before it."""

    texts: Texts
    tokens: Tokens
    scored: Scored  # by sentence, as are the codes
    codes: Ints
    leans: Floats  # by word
    mentions: Mentions
    chosen: Chosen
    deciding: Array


def _read(model: CountingModel, subjects: Subjects, phrases: Phrases, texts: Texts) -> _Read:
    tokens = tokenise(texts, model.language)
    matches, _, _ = match_held_out(model, tokens)
    scored, _, contributions = model.scorer.tally(matches, np.arange(len(tokens.sentence_offsets)))
    weights = model.scorer.word_weights(matches)
    mentions = find_mentions(model, subjects, tokens, weights)
    chosen, wanted = phrases.choose(tokens, weights.leans, mentions), np.zeros(len(tokens.hashes), np.int64)
    has_one = chosen.words >= 0
    wanted[chosen.words[has_one]] = mentions.codes[has_one] - NEUTRAL_CODE
    deciding = deciding_rows(contributions, len(scored.scores), wanted)
    return _Read(texts, tokens, scored, model.codes(scored), weights.leans, mentions, chosen, deciding)


def _saturated(values: Floats, are_typical: Bools) -> Floats:
    """From 0 to 1, so that the very strongest gain little on the strong."""
    return np.tanh(values * are_typical.sum() / max(1.5 * values[are_typical].sum(), 1e-9))  # type: ignore[no-any-return]


def _merits(read: _Read) -> Floats:
    """A good quote is short, has its phrase beside its subject, and leans one way with its review, without ranting."""
    places, words, signs = read.mentions.places, read.chosen.words, read.mentions.codes - NEUTRAL_CODE
    lengths = np.diff(read.tokens.sentence_offsets)[places.sentences]
    comfort = np.minimum(np.minimum(lengths / _QUOTE_WORDS[0], _QUOTE_WORDS[1] / lengths), 1)
    distances = np.where(words < places.starts, 2 * (places.starts - words), words + 1 - places.ends)
    closeness = (words >= 0) * 3 / np.maximum(distances, 3)  # "slow service", "service was very slow"
    reviews = owners_of(read.tokens.text_offsets)
    review_signs = np.sign(np.bincount(reviews, read.scored.scores))[reviews[places.sentences]]
    agreement = (read.codes[places.sentences] == read.mentions.codes) + 0.7 * (review_signs == signs)
    scores, opinions = read.mentions.attended.scored
    sureness = _saturated(np.maximum(np.abs(scores) + opinions, 0), signs != 0)
    bite = _saturated(np.abs(read.leans[words]) * (words >= 0), words >= 0)
    return 2 * (comfort + closeness + sureness + bite) + agreement  # type: ignore[no-any-return]


def _runs(reads: Iterable[_Read], marker: Marker, phrases: Phrases) -> Iterator[_Run]:
    sentences_before = 0
    for read in reads:
        texts, tokens, scored, codes, _, mentions, chosen, deciding = read
        remarks = Remarks(
            sentences=sentences_before + mentions.places.sentences,
            subjects=mentions.subjects,
            is_praise=mentions.codes == POSITIVE_CODE,
            phrases=phrases.number(tokens, chosen),
            merits=_merits(read),
        ).take(mentions.codes != NEUTRAL_CODE)
        lines = marker.lines(texts, tokens, deciding, codes)
        yield _Run(lines, scored.scores, np.diff(tokens.text_offsets), remarks, len(marker.reasons))
        sentences_before += len(codes)


def excerpts_of(model: CountingModel, texts: Texts, subjects: Subjects, source_bytes: float) -> Excerpts:
    """Of as many of the first texts as the page has room for, when each takes so many bytes to name its source."""
    marker, phrases = Marker(model), Phrases(model.language, subjects)
    reads = map_ahead(lambda cut: _read(model, subjects, phrases, texts.part(*cut)), texts.cuts(RUN_BYTES) or [(0, 0)])
    runs: list[_Run] = []
    parts, size = [], 0.0
    for run, part in map_ahead(lambda run: (run, packed(run.lines.data.data)), _runs(reads, marker, phrases)):
        size += len(part) + (_REVIEW_BYTES + source_bytes) * len(run.sizes)
        if runs and size + _REASON_BYTES * run.reasons > PACKED_BYTES:
            break
        runs.append(run)
        parts.append(part)
    return Excerpts(
        parts=parts,
        lines=[run.lines for run in runs],
        scores=np.concatenate([run.scores for run in runs]),
        offsets=offsets_of(np.concatenate([run.sizes for run in runs])),
        remarks=Remarks(*map(np.concatenate, zip(*(run.remarks for run in runs), strict=True))),
        reasons=marker.reasons[: runs[-1].reasons],
        phrases=phrases,
    )
