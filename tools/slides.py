"""Reproduces the tables of the sequence embedding slides on our data."""

import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from bcmr.corpus.options import ReadOptions
from bcmr.count.prepare import Resources
from bcmr.documents.choices import Choices
from bcmr.runtime.progress import Progress
from bcmr.runtime.threads import usable_cores
from bcmr.training.train import Recipe, train
from tools.data import balanced_split, parser_with_data, print_table, read_rows

METHODS = {
    **{f"SVM {longest}-gram": ("svm", Choices(ngrams=longest)) for longest in (1, 2, 3, 5)},
    "perceptron": ("perceptron", Choices()),
    "LTC": ("ltc", Choices()),
    "SSE": ("sse", Choices()),
    "SSE-W, windows only": ("sse-w", Choices(windows_only=True)),
}
BASELINE = "SVM 3-gram"


def run_column(training: list[tuple], test: list[tuple], classes: int) -> dict[str, np.ndarray]:
    """Whether each method is right about each test row."""
    warnings.filterwarnings("ignore", "Only .* too few")
    texts, truth = zip(*test, strict=True)
    results = {"truth": np.array(truth)}
    for name, (method, choices) in METHODS.items():
        with tempfile.TemporaryDirectory() as folder:
            recipe = Recipe(method, replace(choices, classes=classes))
            model = train(training, folder, recipe, ReadOptions(), Resources(workers=1), Progress())
            results[name] = np.array(model.predict(texts)) == results["truth"]
    return results


def sentiment_column(data: Path, name: str, classes: int) -> dict[str, np.ndarray]:
    def label(row: dict) -> str:
        return str(int(row["stars"])) if classes > 2 else "positive" if row["stars"] > 3 else "negative"

    return run_column(
        *([(row["text"], label(row)) for row in rows] for rows in balanced_split(data, name, classes)), classes
    )


def topic_column(data: Path, topic: str) -> dict[str, np.ndarray]:
    parts = (read_rows(data / f"topics/{name}.jsonl.zst") for name in ("reuters", "reuters-test"))
    return run_column(
        *(
            [(row["text"], "positive" if row["label"] == topic else "negative") for row in rows if row["text"].strip()]
            for rows in parts
        ),
        2,
    )


def cell(results: dict[str, np.ndarray], name: str, is_macro: bool) -> str:
    right, baseline, truth = results[name], results[BASELINE], results["truth"]
    error = 1 - (np.mean([right[truth == label].mean() for label in set(truth)]) if is_macro else right.mean())
    wins, losses = int((right & ~baseline).sum()), int((~right & baseline).sum())
    differs = not is_macro and wins + losses and binomtest(wins, wins + losses).pvalue < 0.01  # McNemar's exact test
    return f"{100 * error:.2f}" + ((" +" if wins > losses else " −") if differs else "")


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    topics = [
        topic
        for topic, _ in Counter(row["label"] for row in read_rows(data / "topics/reuters.jsonl.zst")).most_common(4)
    ]
    with ProcessPoolExecutor(usable_cores()) as pool:
        sentiment = {
            f"{name} {classes}": pool.submit(sentiment_column, data, name, classes)
            for name in ("hotels", "electronics")
            for classes in (2, 4, 5)
        }
        by_topic = {topic: pool.submit(topic_column, data, topic) for topic in topics}
    for title, is_macro in (("Micro-averaged error, %", False), ("Macro-averaged error, %", True)):
        columns = sentiment | by_topic
        print_table(
            [title, *columns],
            [[name, *(cell(column.result(), name, is_macro) for column in columns.values())] for name in METHODS],
        )


if __name__ == "__main__":
    main()
