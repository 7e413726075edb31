"""Trains one corpus as 500 tiny tasks and as 5,000, to show how the shuffle's frames, time and memory grow."""

import argparse
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import bcmr
from bcmr.corpus import streams
from bcmr.engine import budget, shards
from tools.corpora import made_up_rows
from tools.data import print_table, write_rows

REVIEWS = 20_000


def train_in_tasks(corpus: Path, tasks: int) -> list:
    """A block is a task, since each is larger than a task may be."""
    warnings.simplefilter("ignore")
    words = bcmr.train(corpus, corpus.with_name("model"), from_scratch=True).info()["words"]  # also loads the kernels
    streams.BLOCK_BYTES, budget.MAX_TASK_WORDS = corpus.stat().st_size // tasks, words // tasks
    work, started = corpus.with_name(f"work-{tasks}"), time.process_time()
    model = bcmr.train(corpus, corpus.with_name("model"), from_scratch=True, shards=work, workers=1)
    seconds, megabytes = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    frames = sum(len(shards.finished_shard(str(path)).table) for path in work.rglob("*.shard"))
    ran = len(list(work.rglob("partition-*.shard")))
    return [f"{ran:,}", f"{frames:,}", seconds, f"{megabytes:,.0f}", model.info()["digest"][:12]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int, nargs="*", default=[500, 5000])
    counts = parser.parse_args().tasks
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        corpus = write_rows(Path(folder, "reviews.jsonl"), made_up_rows(REVIEWS))
        rows = [pool.submit(train_in_tasks, corpus, tasks).result() for tasks in counts]
    print_table(["tasks", "frames", "CPU seconds", "peak memory, MB", "digest"], rows)


if __name__ == "__main__":
    main()
