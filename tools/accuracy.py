"""Prints the accuracy table: both votes beside the peers, on every set."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

import bcmr
from bcmr.evaluation.calibrate import best_band
from bcmr.evaluation.metrics import confusion_of, overall_scores
from bcmr.model.vote import Scored
from tools import peers
from tools.data import parser_with_data, polar, print_table, read_rows

SETS = {
    "hotels": ["hotels", "hotels-polar", "negation"],
    "restaurants": ["restaurants-hard", "restaurants-polar"],
    "electronics": ["electronics", "electronics-polar"],
    "movies": ["movies"],
    "books": ["books"],
}
CODES = {"negative": 0, "neutral": 1, "positive": 2}
MEASURES = ("macro-F1", "accuracy", "right / opposite, of 44", "balanced error")


def measured(name: str, scores, truth, band) -> tuple[str, float | str]:
    """A peer has no neutral band, so it gets the one that is best on these very labels."""
    band = (band or best_band(Scored(scores, 0 * scores), truth, around_zero=False)) if (truth == 1).any() else (0, 0)
    confusion = confusion_of(truth, 1 + (scores > band[1]) - (scores < band[0]).astype(int), 3)
    overall = {measure: 100 * float(value) for measure, value in overall_scores(confusion).items()}
    if name == "negation":
        return MEASURES[2], f"{confusion.trace()} / {confusion[0, 2] + confusion[2, 0]}"
    if name.endswith("-test"):
        return MEASURES[3], overall["balanced_error"]
    return (MEASURES[0], overall["macro_f1"]) if (truth == 1).any() else (MEASURES[1], overall["accuracy"])


def trained_on(corpus: Path, scratch: Path) -> dict:
    """Each method's scoring function and neutral band."""
    model, rows = bcmr.train(corpus, scratch / "model"), polar(read_rows(corpus))
    peers.write_fasttext_corpus(scratch / "fasttext.txt", rows)
    fasttext = peers.train_fasttext(scratch / "fasttext.txt")
    svm = peers.train_svm([row["text"] for row in rows], [row["stars"] > 3 for row in rows])
    return {
        "bcmr": (model.scores, model.band),
        "`--vote paper`": (model.with_vote("paper").scores, (0, 0)),
        "fastText": (lambda texts: peers.fasttext_scores(fasttext, texts), None),
        "SVM": (svm.decision_function, None),
    }


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--distilbert", action="store_true", help="add DistilBERT SST-2; needs torch and transformers")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Only .* too few")
    untrained = {
        "VADER": (peers.vader(), None),
        "Hu and Liu": (peers.lexicon_count(arguments.data / "sentences"), None),
    }
    if arguments.distilbert:
        untrained["DistilBERT"] = peers.distilbert(), None
    table = []
    for corpus, names in SETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            methods = trained_on(arguments.data / f"reviews/{corpus}.jsonl.zst", Path(scratch)) | untrained
            for name in [*names, f"{corpus}-test"]:
                is_reviews = name.endswith("-test")
                rows = (
                    polar(read_rows(arguments.data / f"reviews/{name}.jsonl.zst"))
                    if is_reviews
                    else read_rows(arguments.data / f"sentences/{name}.jsonl")
                )
                truth = np.array([2 * (row["stars"] > 3) if is_reviews else CODES[row["label"]] for row in rows])
                texts = [row["text"] for row in rows]
                cells = {
                    method: measured(name, np.array(score(texts), float), truth, band)
                    for method, (score, band) in methods.items()
                    if not (is_reviews and method in ("DistilBERT", "VADER"))  # hours, on whole reviews
                }
                table.append([name, cells["bcmr"][0], *(cells.get(method, ("", ""))[1] for method in methods)])
    print_table(["set", "measure", *methods], sorted(table, key=lambda row: MEASURES.index(row[1])))


if __name__ == "__main__":
    main()
