"""Compares bcmr with a TF-IDF SVM on reviews in other languages. Prints the table of docs/languages.md."""

import tempfile
import warnings

import numpy as np
import xxhash
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import bcmr
from tools.data import parser_with_data, print_table, read_rows

TEST_SHARE = 0.4
RESAMPLES = 2000
SVM_TERMS = {
    "french": {"ngram_range": (1, 2), "token_pattern": r"\w+"},
    "chinese": {"ngram_range": (1, 3), "analyzer": "char"},
}
Reviews = list[tuple[str, int]]


def split(rows: list[dict]) -> tuple[Reviews, Reviews]:
    """For training and for testing, by a hash of the text, so that no copy of a test review is trained on."""
    parts: tuple[Reviews, Reviews] = [], []
    for row in rows:
        stars = row["stars"] if "stars" in row else 1 + 4 * row["label"]
        is_test = xxhash.xxh32_intdigest(row["text"].encode()) < TEST_SHARE * 2**32
        if stars != 3:
            parts[is_test].append((row["text"], stars))
    return parts


def bcmr_scores(training: Reviews, texts: list[str], **options) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        return bcmr.train(training, folder, **options).scores(texts)


def svm_scores(training: Reviews, texts: list[str], terms: dict) -> np.ndarray:
    """Its C is chosen by cross-validation on the training part."""
    costs = {"C": [0.01, 0.03, 0.1, 0.3, 1, 3]}
    search = GridSearchCV(LinearSVC(class_weight="balanced"), costs, scoring="balanced_accuracy")
    svm = make_pipeline(TfidfVectorizer(min_df=2, sublinear_tf=True, **terms), search)
    return svm.fit([text for text, _ in training], [stars > 3 for _, stars in training]).decision_function(texts)


def balanced_error(scores: np.ndarray, signs: np.ndarray) -> str:
    """With half of a 95% bootstrap interval. A score of 0 is an error, as in `bcmr evaluate`."""
    generator = np.random.default_rng(0)
    errors = [scores[signs == sign] * sign <= 0 for sign in (-1, 1)]
    resampled = sum(generator.binomial(len(side), side.mean(), RESAMPLES) / len(side) for side in errors) / 2
    return f"{50 * sum(side.mean() for side in errors):.1f} ± {196 * resampled.std():.1f}"


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    warnings.filterwarnings("ignore", "Only .* too few")
    table = []
    for name, terms in SVM_TERMS.items():
        training, test = split(read_rows(data / f"languages/{name}.jsonl.zst"))
        texts, signs = [text for text, _ in test], np.sign([stars - 3 for _, stars in test])
        answers = bcmr_scores(training, texts), svm_scores(training, texts, terms)
        sizes = f"{len(training):,}", f"{len(test):,} ({(signs < 0).sum():,} negative)"
        table.append([name, *sizes, *(balanced_error(scores, signs) for scores in answers)])
    print_table(["reviews", "training", "test", "bcmr", "TF-IDF SVM"], table)


if __name__ == "__main__":
    main()
