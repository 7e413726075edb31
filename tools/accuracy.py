"""Prints the accuracy tables: the built-in model and trained ones beside the peers, on every set."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

import bcmr
from bcmr.evaluation.calibrate import best_band
from bcmr.evaluation.metrics import confusion_of, overall_scores
from bcmr.loading.built_in import built_in_model
from bcmr.model.counting import CountingModel
from bcmr.model.vote import Scored
from tools import peers
from tools.built_in.reviews import CORPORA
from tools.built_in.sentences import model_labelled
from tools.data import parser_with_data, polar, print_table, read_rows, write_rows

SETS = {
    "hotels": ["hotels", "hotels-polar", "negation"],
    "restaurants": ["restaurants-hard", "restaurants-polar"],
    "electronics": ["electronics", "electronics-polar"],
    "movies": ["movies"],
    "books": ["books"],
}
MEASURES = ("macro-F1", "accuracy", "right / opposite, of 44")


def read_sentences(data: Path, name: str) -> tuple[list[str], np.ndarray]:
    rows = read_rows(data / f"sentences/{name}.jsonl")
    return [row["text"] for row in rows], np.array([CountingModel.labels.index(row["label"]) for row in rows])


def answers_of(method, texts: list[str], truth: np.ndarray) -> np.ndarray:
    """A peer, which is a scoring function, has no neutral class. It gets the band that is best on these labels."""
    is_ours, has_neutral = isinstance(method, CountingModel), (truth == 1).any()
    if is_ours and has_neutral:
        return np.array([method.labels.index(label or "neutral") for label in method.predict(texts)])
    scores = np.array(method.scores(texts) if is_ours else method(texts), float)
    low, high = best_band(Scored(scores, 0 * scores), truth, around_zero=False) if has_neutral else (0, 0)
    return 1 + (scores > high) - (scores < low).astype(int)


def percent(measure: str, method, texts: list[str], truth: np.ndarray) -> float:
    return 100 * float(overall_scores(confusion_of(truth, answers_of(method, texts, truth), 3))[measure])


def measured(name: str, method, texts: list[str], truth: np.ndarray) -> tuple[str, float | str]:
    if name == "negation":
        errors = np.abs(answers_of(method, texts, truth) - truth)
        return MEASURES[2], f"{(errors == 0).sum()} / {(errors == 2).sum()}"
    has_neutral = (truth == 1).any()
    return MEASURES[not has_neutral], percent("macro_f1" if has_neutral else "accuracy", method, texts, truth)


def trained_on(rows: list[dict], scratch: Path, with_peers: bool) -> dict:
    corpus = write_rows(scratch / "reviews.jsonl", rows)
    methods = {
        "built in": built_in_model(),
        "trained": bcmr.train(corpus, scratch / "blended"),
        "from scratch": (alone := bcmr.train(corpus, scratch / "alone", from_scratch=True)),
        "paper's vote": alone.with_vote("paper"),
    }
    if not with_peers:
        return methods
    peers.write_fasttext_corpus(scratch / "fasttext.txt", rows)
    fasttext = peers.train_fasttext(scratch / "fasttext.txt")
    peers.vowpal_from_file(corpus, scratch / "vowpal.txt", scratch / "vowpal.model")
    svm = peers.train_svm([row["text"] for row in polar(rows)], [row["stars"] > 3 for row in polar(rows)])
    return methods | {
        "fastText": lambda texts: peers.fasttext_scores(fasttext, texts),
        "Vowpal Wabbit": peers.vowpal_scorer(scratch / "vowpal.model"),
        "SVM": svm.decision_function,
    }


def split(data: Path, corpus: str) -> tuple[list[dict], list[dict]]:
    """Where a corpus has no test file, its last quarter."""
    rows, test = read_rows(data / f"reviews/{corpus}.jsonl.zst"), data / f"reviews/{corpus}-test.jsonl.zst"
    cut = len(rows) if test.exists() else len(rows) * 3 // 4
    return rows[:cut], polar(rows[cut:] or read_rows(test))


def print_calibration(data: Path) -> None:
    held = model_labelled(data)[1]
    chances, truth = built_in_model().probabilities(held.texts[1::2]), held.targets[1::2].argmax(axis=1)
    is_right, levels = chances.argmax(axis=1) == truth, (0.5, 0.6, 0.7, 0.8, 0.9)
    bands = [np.abs(chances.max(axis=1) - level) < 0.05 for level in levels]
    print_table(
        ["given about", *(f"{level:.0%}" for level in levels)],
        [
            ["sentences", *(int(band.sum()) for band in bands)],
            ["right", *(f"{is_right[band].mean():.0%}" for band in bands)],
        ],
    )


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--distilbert", action="store_true", help="add DistilBERT SST-2; needs torch and transformers")
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="leave out those that need training")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Only .* too few")
    untrained = {"VADER": peers.vader()} | ({"DistilBERT": peers.distilbert()} if arguments.distilbert else {})
    sentences, reviews = [], []
    for corpus in CORPORA.split():
        training, test = split(arguments.data, corpus)
        with tempfile.TemporaryDirectory() as scratch:
            methods = trained_on(training, Path(scratch), arguments.peers)
            for name in SETS.get(corpus, []):
                texts, truth = read_sentences(arguments.data, name)
                cells = [measured(name, method, texts, truth) for method in (methods | untrained).values()]
                sentences.append([name, cells[0][0], *(value for _, value in cells)])
            texts, truth = [row["text"] for row in test], np.array([2 * (row["stars"] > 3) for row in test])
            reviews.append([corpus, *(percent("balanced_error", method, texts, truth) for method in methods.values())])
    print_table(["set", "measure", *methods, *untrained], sorted(sentences, key=lambda row: MEASURES.index(row[1])))
    print_table(["whole reviews, balanced error", *methods], reviews)
    print_calibration(arguments.data)


if __name__ == "__main__":
    main()
