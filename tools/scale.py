"""Time, memory and scratch space under a budget: for a corpus, for ten times it, and for skewed ones."""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

import bcmr
from tools.corpora import recombined
from tools.data import print_table, read_rows, write_rows
from tools.timing import BCMR, process


def one_signature(count: int):
    """Every sentence has ten words and no stopword, so all fall into one group."""
    generator = random.Random(0)
    for number in range(count):
        sentences = (" ".join(f"w{int(50_000 ** generator.random())}" for _ in range(10)) for _ in range(10))
        yield {"text": ". ".join(sentences), "stars": 1 + 4 * (number % 2)}


def all_new_words(count: int):
    for number in range(count):
        yield {"text": " ".join(f"w{number}x{word}" for word in range(100)), "stars": 1 + 4 * (number % 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="JSON lines of text and stars")
    parser.add_argument("--memory", default="1GB")
    arguments = parser.parse_args()
    rows, table = read_rows(arguments.corpus), []
    corpora = {
        "as given": rows,
        "ten times": recombined(rows, 10 * len(rows)),
        "one signature": one_signature(200_000),
        "all words new": all_new_words(100_000),
    }
    with tempfile.TemporaryDirectory() as scratch:
        model, shards = Path(scratch, "model"), Path(scratch, "shards")
        for name, corpus in corpora.items():
            path = write_rows(Path(scratch, "corpus.jsonl.zst"), corpus)
            cost = process(*BCMR, "train", path, "-o", model, "--shards", shards, "--memory", arguments.memory)()
            trained = bcmr.load(model)
            sizes = (
                cost.megabytes,
                sum(shard.stat().st_size for shard in shards.rglob("*.shard")) / 1e6,
                trained.generation.verify() / 1e6,
            )
            table.append(
                [
                    name,
                    f"{sum(trained.info()['reviews'].values()):,}",
                    cost.seconds,
                    *(f"{size:,.0f}" for size in sizes),
                ]
            )
            shutil.rmtree(shards)
    print_table(["corpus", "reviews", "seconds", "peak memory, MB", "shards, MB", "model, MB"], table)


if __name__ == "__main__":
    main()
