"""Time, memory and scratch space under a budget: for a corpus, for ten times it, and for skewed ones."""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

import bcmr
from tools.corpora import recombined
from tools.data import print_table, read_rows, write_rows
from tools.timing import BCMR, Cost, in_turns, process


def one_signature(count: int):
    """Every sentence has ten words and no stopword, so all fall into one group."""
    generator = random.Random(0)
    for number in range(count):
        sentences = (" ".join(f"w{int(50_000 ** generator.random())}" for _ in range(10)) for _ in range(10))
        yield {"text": ". ".join(sentences), "stars": 1 + 4 * (number % 2)}


def all_new_words(count: int):
    for number in range(count):
        yield {"text": " ".join(f"w{number}x{word}" for word in range(100)), "stars": 1 + 4 * (number % 2)}


def training(corpus: Path, folder: Path, memory: str):
    """From scratch each time, leaving the model and the shards to be measured."""

    def measure() -> Cost:
        shutil.rmtree(folder, ignore_errors=True)
        options = ("-o", folder / "model", "--shards", folder / "shards", "--memory", memory)
        return process(*BCMR, "train", corpus, *options)()

    return measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="JSON lines of text and stars")
    parser.add_argument("--memory", default="1GB")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows, table = read_rows(arguments.corpus), []
    corpora = {
        "as given": rows,
        "ten times": recombined(rows, 10 * len(rows)),
        "one signature": one_signature(200_000),
        "all words new": all_new_words(100_000),
    }
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {
            name: training(
                write_rows(Path(scratch, f"{name}.jsonl.zst"), corpus), Path(scratch, name), arguments.memory
            )
            for name, corpus in corpora.items()
        }
        for name, cost in in_turns(arguments.repeats, **jobs).items():
            model = bcmr.load(Path(scratch, name, "model"))
            shard_bytes = sum(shard.stat().st_size for shard in Path(scratch, name).rglob("*.shard"))
            counts = sum(model.info()["reviews"].values()), cost.megabytes, shard_bytes / 1e6
            reviews, memory, shards = (f"{count:,.0f}" for count in counts)
            table.append([name, reviews, cost.seconds, memory, shards, f"{model.generation.verify() / 1e6:,.0f}"])
    print_table(["corpus", "reviews", "seconds", "peak memory, MB", "shards, MB", "model, MB"], table)


if __name__ == "__main__":
    main()
