"""The default document model against two SVMs, on every corpus with 5,000 balanced reviews and on Reuters' topics."""

import random
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import bcmr
from tools.data import parser_with_data, print_table, read_rows

CHOSEN_ON = ("apps", "clothing", "electronics", "household", "restaurants", "video")
KEPT_OUT = ("books-balanced", "employers", "hotels", "movies")
Pairs = list[tuple[str, str]]


def star_splits(data: Path, name: str) -> Iterator[tuple[int, Pairs, Pairs]]:
    """As many positive reviews as negative, and with five classes up to a quarter more of 3 stars; split 3 to 1."""
    rows = [row for path in sorted(data.glob(f"reviews/{name}*")) for row in read_rows(path)]
    negative, middling, positive = ([row for row in rows if np.sign(row["stars"] - 3) == side] for side in (-1, 0, 1))
    size = min(len(negative), len(positive))
    polar = negative[:size] + positive[:size]
    tasks = {2: [(row["text"], "positive" if row["stars"] > 3 else "negative") for row in polar]}
    if len(middling) >= size // 4:
        tasks[5] = [(row["text"], str(int(row["stars"]))) for row in polar + middling[: size // 2]]
    for classes, pairs in tasks.items():
        random.Random(0).shuffle(pairs)
        cut = len(pairs) * 3 // 4
        if len(pairs) >= 5000:
            yield classes, pairs[:cut], pairs[cut:]


def mistakes(method: str, training: Pairs, test: Pairs, classes: int | None) -> np.ndarray:
    texts, truth = zip(*test, strict=True)
    if method == "stock":
        vectoriser = TfidfVectorizer(ngram_range=(1, 3), min_df=3, sublinear_tf=True)
        stock = make_pipeline(vectoriser, LinearSVC(random_state=0)).fit(*zip(*training, strict=True))
        return stock.predict(texts) != truth
    with tempfile.TemporaryDirectory() as folder:
        return np.array(bcmr.train(training, folder, method=method, classes=classes, workers=1).predict(texts)) != truth


def compare(training: Pairs, test: Pairs, classes: int | None) -> list[str]:
    *svms, ours = wrong = [mistakes(method, training, test, classes) for method in ("stock", "svm", "sse-w")]
    better = min(svms, key=np.sum)
    mcnemar = binomtest(int((better & ~ours).sum()), int((better ^ ours).sum())).pvalue
    return [
        f"{len(training):,}",
        *(f"{100 * errors.mean():.2f}" for errors in wrong),
        f"{1 - ours.sum() / better.sum():.1%}" + " *" * int(mcnemar < 0.01),
    ]


def results(data: Path) -> Iterator[list[str]]:
    for name in (*KEPT_OUT, *CHOSEN_ON):
        for classes, training, test in star_splits(data, name):
            yield [name + " †" * (name in CHOSEN_ON), str(classes), *compare(training, test, classes)]
    training, test = (
        [(row["text"], row["label"]) for row in read_rows(data / f"topics/{name}.jsonl.zst") if row["text"].strip()]
        for name in ("reuters", "reuters-test")
    )
    yield ["Reuters topics †", str(len({label for _, label in training})), *compare(training, test, None)]


def main() -> None:
    warnings.filterwarnings("ignore", "Only .* too few|Classes with under")
    header = ["error, %", "classes", "training rows", "stock SVM", "`svm`", "`sse-w`", "fewer errors"]
    print_table(header, list(results(parser_with_data(__doc__).parse_args().data)))


if __name__ == "__main__":
    main()
