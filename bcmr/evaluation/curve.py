"""`bcmr curve`: trains on nested samples of doubling size, to show what more data buys (the paper's 5.3)."""

import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import NEUTRAL
from bcmr.corpus.source import open_sources
from bcmr.corpus.tally import Tally, decide_scales, outcomes_of
from bcmr.count.pipeline import count
from bcmr.count.prepare import Corpus, Resources, prepare
from bcmr.count.survey import Portion
from bcmr.engine.stages import total
from bcmr.evaluation.metrics import RESAMPLES, confusion_of, summary
from bcmr.index.publish import Draft
from bcmr.index.search import Words
from bcmr.model.counting import NEUTRAL_CODE, VOTES, CountingModel, words_of
from bcmr.patterns import sentences
from bcmr.patterns.method import Settings
from bcmr.runtime.arrays import Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.tokeniser import tokenise
from bcmr.training.build import build

FIRST_SIZE = 50_000
_HELD_OUT_SHARE, _HELD_OUT_REVIEWS = 0.1, 5000


class _Piece(NamedTuple):
    words: Words
    text_offsets: Ints
    truth: Ints  # the model's codes; -1 for a row that is left out


def _read_test(path: str, options: ReadOptions, progress: Progress) -> list[_Piece]:
    try:
        sources = open_sources([path], options, progress)
    except BcmrError:  # the flags describe the corpus, and this file has other columns
        options = ReadOptions()
        sources = open_sources([path], options, progress)
    batches = [(source, *pair) for source in sources for pair in source.map(lambda batch: tokenise(batch.texts))]
    outcomes = [
        outcomes_of(source, batch, batch.has_text(np.diff(tokens.text_offsets))) for source, batch, tokens in batches
    ]
    tally = Tally(
        decide_scales(
            [(batch[0], found) for batch, (_, found) in zip(batches, outcomes, strict=True)], options, 2, progress
        )
    )
    codes: dict[str | None, int] = {name: code for code, name in enumerate(CountingModel.labels)}
    if any(scale.is_stars for scale in tally.scales.values()):
        del codes[NEUTRAL]
    pieces = []
    for (source, batch, tokens), (which, found) in zip(batches, outcomes, strict=True):
        truth = np.array([codes.get(name, -1) for name in tally.add(source, found, batch.rows_before)])[which]
        pieces.append(_Piece(words_of(tokens), tokens.text_offsets, truth))
    tally.report(progress)
    return pieces


def _hold_out(corpus: Corpus, first_rank: float) -> list[_Piece]:
    return [
        _Piece(
            Words(reviews.hashes[reviews.words], reviews.marks, reviews.sentence_offsets),
            reviews.review_offsets,
            2 * reviews.classes,
        )
        for reviews in Portion(corpus.blocks, None, (first_rank, 1)).reviews(repeats=True)
    ]


def _test(model: CountingModel, pieces: list[_Piece], truth: Ints) -> tuple[dict[str, Any], Ints]:
    labelled = [model.label_words(piece.words, piece.text_offsets) for piece in pieces]
    is_used = np.concatenate([piece.truth for piece in pieces]) >= 0
    codes, scores = (np.concatenate(column)[is_used] for column in zip(*labelled, strict=True))
    answers = codes if (truth == NEUTRAL_CODE).any() else model.decided(codes, scores)
    result = summary(confusion_of(truth, answers, 3))
    covered = summary(confusion_of(np.ones_like(truth), (scores != 0).astype(np.int64), 2))
    intervals = {"accuracy": result["intervals"]["accuracy"], "coverage": covered["intervals"]["accuracy"]}
    return {
        "accuracy": result["accuracy"],
        "coverage": covered["accuracy"],
        "macro_f1": result["macro_f1"],
        "intervals": intervals,
    }, answers == truth


def _point(corpus: Corpus, share: float, pieces: list[_Piece], truth: Ints) -> tuple[dict[str, Any], dict[str, Ints]]:
    counts = count(corpus, Settings(), (0, share), count_distinct=True)
    with tempfile.TemporaryDirectory() as folder:
        draft = Draft(folder)
        info = draft.manifest["info"] = {"method": "count", "demo": False} | build(draft, counts)
        generation = draft.open()
        nodes = generation.array("nodes").reshape(-1, sentences.NODE_WIDTH)
        families = np.bitwise_count(nodes[nodes[:, sentences.SIGN] != 0, sentences.FREE])
        tested = {vote: _test(CountingModel(generation, vote=vote), pieces, truth) for vote in VOTES}
    point = {
        "sentences": int(counts.survey.sentences.sum()),
        "reviews": int(counts.survey.reviews.sum()),
        "phrases_seen": int(total(counts.phrases, "distinct")),
        "phrases_indexed": info["phrase_patterns"],
        "sentence_patterns_seen_estimate": float(total(counts.trees, "seen")),
        "sentence_patterns_indexed": float((2.0**families).sum()),
    }
    return point | {vote: scores for vote, (scores, _) in tested.items()}, {
        vote: right for vote, (_, right) in tested.items()
    }


def _verdict(vote: str, sizes: tuple[int, int], before: Ints, after: Ints) -> str:
    """Paired, so that the hardness of each test row cancels."""
    changes = np.bincount(after.astype(np.int64) - before + 1, minlength=3)
    draws = np.random.default_rng(0).multinomial(len(after), changes / len(after), RESAMPLES)
    low, high = 100 * np.quantile(draws[:, 2] - draws[:, 0], [0.025, 0.975]) / len(after)
    advice = (
        "More data still helps."
        if low > 0
        else "More data has stopped helping."
        if high < 1
        else "The test is too small to tell whether more data helps."
    )
    return (
        f"{vote.capitalize()} vote: going from {sizes[0]:,} to {sizes[1]:,} sentences changed accuracy by "
        f"{100 * (changes[2] - changes[0]) / len(after):+.1f} points ({low:+.1f} to {high:+.1f}). {advice}"
    )


def learning_curve(
    corpus_paths: Sequence[str], test: str | None, options: ReadOptions, resources: Resources, progress: Progress
) -> dict[str, Any]:
    pieces = _read_test(test, options, progress) if test else []
    with prepare(list(corpus_paths), options, 2, resources, progress) as corpus:
        largest = 1.0 if test else 1 - min(_HELD_OUT_SHARE, _HELD_OUT_REVIEWS / corpus.tally.classes.total())
        pieces = pieces or _hold_out(corpus, largest)
        truth = np.concatenate([piece.truth[piece.truth >= 0] for piece in pieces])
        if not len(truth):
            raise BcmrError("There is nothing to test on. Add more reviews, or give --test a labelled file.")
        last = _point(corpus, largest, pieces, truth)
        whole = last[0]["sentences"]
        # A small corpus still gets one doubling, and a sample close to the whole would add nothing.
        sizes = [FIRST_SIZE << step for step in range(40) if FIRST_SIZE << step < whole / 1.4] or [whole // 2]
        results = [*(_point(corpus, largest * size / whole, pieces, truth) for size in sizes), last]
    points = [point for point, _ in results]
    half, was_right = min(results[:-1], key=lambda result: abs(np.log(2 * result[0]["sentences"] / whole)))
    verdicts = [_verdict(vote, (half["sentences"], whole), was_right[vote], last[1][vote]) for vote in VOTES]
    return {"points": points, "verdicts": verdicts, "test_rows": len(truth), "held_out": not test}
