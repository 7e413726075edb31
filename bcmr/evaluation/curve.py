"""`bcmr curve`: trains on nested samples of doubling size, to show what more data buys (the paper's 5.3)."""

import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import read_rated
from bcmr.corpus.source import Batch, open_sources
from bcmr.count.pipeline import count
from bcmr.count.prepare import Corpus, Resources, prepare
from bcmr.engine.stages import total
from bcmr.evaluation.labelled import true_classes
from bcmr.evaluation.metrics import RESAMPLES, confusion_of, summary
from bcmr.index.publish import Draft
from bcmr.index.search import Words
from bcmr.model.counting import NEUTRAL_CODE, VOTES, CountingModel, words_of
from bcmr.patterns.method import Method
from bcmr.runtime.arrays import Bools, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.language import Language
from bcmr.text.tokeniser import Tokens, tokenise
from bcmr.training.build import build
from bcmr.training.weigh import weigh

FIRST_SIZE = 50_000
_HELD_OUT_SHARE, _HELD_OUT_REVIEWS = 0.1, 5000


class _Piece(NamedTuple):
    words: Words
    text_offsets: Ints
    truth: Ints  # the model's codes; -1 for a row that is left out


def _read_test(path: str, language: Language, options: ReadOptions, progress: Progress) -> list[_Piece]:
    try:
        sources = open_sources([path], options, progress)
    except BcmrError:  # the flags describe the corpus, and this file has other columns
        options = ReadOptions()
        sources = open_sources([path], options, progress)

    def process(batch: Batch) -> tuple[Tokens, Bools]:
        tokens = tokenise(batch.texts, language)
        return tokens, batch.has_text(np.diff(tokens.text_offsets))

    rated = read_rated(sources, process, options, 2, progress)
    known = true_classes(rated.ratings.tally)
    truth = rated.classes([name if name in known else "" for name in CountingModel.labels])
    by_block = zip(rated.results, np.split(truth, rated.starts[1:-1]), strict=True)
    return [_Piece(words_of(tokens), tokens.text_offsets, classes) for tokens, classes in by_block]


def _hold_out(corpus: Corpus, first_rank: float) -> list[_Piece]:
    counting = corpus.method.counting
    survey, _ = corpus.survey("held out", counting.min_count, counting.max_vocabulary, (first_rank, 1))
    return [
        _Piece(
            Words(reviews.hashes[reviews.words], reviews.marks, reviews.sentence_offsets),
            reviews.review_offsets,
            2 * reviews.classes,
        )
        for portion in survey.portions
        for reviews in portion.reviews(repeats=True)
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
    counts = count(corpus, (0, share))
    phrases = weigh(counts, count_distinct=True)
    with tempfile.TemporaryDirectory() as folder:
        draft = Draft(folder)
        info = draft.manifest["info"] = {"method": "count", "demo": False} | build(draft, counts, phrases)
        generation = draft.open()
        nodes = generation.array("nodes")
        families = np.bitwise_count(nodes["free"][nodes["sign"] != 0])
        tested = {vote: _test(CountingModel(generation, vote=vote), pieces, truth) for vote in VOTES}
        del generation, nodes  # Windows cannot delete a file while it is mapped
    point = {
        "sentences": int(counts.survey.sentences.sum()),
        "reviews": int(counts.survey.reviews.sum()),
        "phrases_seen": int(total(phrases, "distinct")),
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
    with prepare(list(corpus_paths), Method(), options, 2, resources, progress) as corpus:
        largest = 1.0 if test else 1 - min(_HELD_OUT_SHARE, _HELD_OUT_REVIEWS / corpus.tally.classes.total())
        pieces = _read_test(test, corpus.method.language, options, progress) if test else _hold_out(corpus, largest)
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
