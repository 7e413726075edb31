"""Kills training with SIGKILL at seeded moments.

The previous model must still open, and a rerun must give the right digest.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import bcmr
from bcmr.index.store import POINTER
from tools.corpora import made_up_rows
from tools.data import write_rows


def kill_and_resume(corpus: Path, folder: Path, kills: int, seed: int = 0) -> Counter:
    """Counts the kills by the last kind of work that they interrupted."""
    shards, model = folder / "shards", folder / "model"
    command = [sys.executable, "-m", "bcmr", "train", corpus, "--shards", shards, "--output", model, "--json"]

    def train() -> str:
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["digest"]

    def start() -> subprocess.Popen:
        """A run from scratch, once it has got past its imports."""
        shutil.rmtree(shards, ignore_errors=True)
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not any(shards.rglob("*.shard")) and process.poll() is None:
            time.sleep(0.005)
        return process

    expected = train()
    process, started = start(), time.time()
    process.wait()
    duration = 1.05 * ((model / POINTER).stat().st_mtime - started)
    generator, interrupted = random.Random(seed), Counter()
    for kill in range(kills):
        previous = bcmr.train([(row["text"], row["stars"]) for row in made_up_rows(50, kill)], model).info()["digest"]
        process = start()
        time.sleep(duration * (kill + generator.random()) / kills)
        process.kill()
        process.wait()
        survivor = bcmr.load(model)
        survivor.generation.verify()
        assert survivor.info()["digest"] in (previous, expected), f"kill {kill} left a third model"
        newest = max(shards.rglob("*.shard"), key=lambda path: path.stat().st_mtime_ns).stem.partition("-")[0]
        interrupted[
            "published" if survivor.info()["digest"] == expected else "scan" if newest.isdigit() else newest
        ] += 1
        assert train() == expected, f"the rerun after kill {kill} gave another digest"
        assert not list(shards.rglob("*.partial")), f"kill {kill} left half a shard behind"
    return interrupted


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, help="default: 300,000 made-up reviews")
    parser.add_argument("--kills", type=int, default=50)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Only .* too few")
    with tempfile.TemporaryDirectory() as scratch:
        corpus = arguments.corpus or write_rows(Path(scratch, "reviews.jsonl"), made_up_rows(300_000))
        interrupted = kill_and_resume(corpus, Path(scratch), arguments.kills)
    print(f"All {arguments.kills} reruns gave the right digest. Last work before each kill: {dict(interrupted)}")
