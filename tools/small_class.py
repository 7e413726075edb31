"""Measures how many reviews the smaller class needs, which sets the warning in training."""

import random
import tempfile
import warnings

import numpy as np

import bcmr
from tools.data import parser_with_data, print_table, read_rows

SIZES = (30, 100, 300, 1000, 3000)
SEEDS = 3


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    warnings.filterwarnings("ignore", "Only .* too few")
    table = []
    for name in ("hotels", "restaurants", "electronics"):
        rows = [(row["text"], row["stars"]) for row in read_rows(data / f"reviews/{name}.jsonl.zst")]
        negative, positive = [row for row in rows if row[1] <= 2], [row for row in rows if row[1] >= 4]
        test = read_rows(data / f"sentences/{name}-polar.jsonl")
        signs = np.array([1 if row["label"] == "positive" else -1 for row in test])

        def accuracy(corpus, test=test, signs=signs) -> float:
            with tempfile.TemporaryDirectory() as folder:
                return 100 * float(
                    np.mean(bcmr.train(corpus, folder).scores([row["text"] for row in test]) * signs > 0)
                )

        def sample(size: int, seed: int, sides=(negative, positive)) -> list:
            generator = random.Random(seed)
            return generator.sample(sides[0], size) + generator.sample(sides[1], min(10 * size, len(sides[1])))

        means = [float(np.mean([accuracy(sample(size, seed)) for seed in range(SEEDS)])) for size in SIZES]
        table.append([f"{name}-polar", *means, accuracy(rows)])
    print_table(["negative reviews", *(f"{size:,}" for size in SIZES), "all"], table)


if __name__ == "__main__":
    main()
