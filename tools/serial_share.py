"""The share of training that more threads cannot speed up: the main thread's work, and what holds the GIL elsewhere.

py-spy samples two runs on one worker: all running threads in the first, and only the GIL's holder in the second.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from tools.data import print_table
from tools.timing import BCMR

START, MAIN, POOLS = "start-up: imports and kernels", "the main thread", "pools of threads"


def kind_of(stack: str) -> str:
    if "importlib" in stack or "numba/" in stack:
        return START
    return POOLS if "concurrent/futures/thread.py" in stack and "threading.py" in stack.partition(";")[0] else MAIN


def sample(corpus: Path, *flags: str) -> Counter:
    """Samples by kind and by the innermost line of bcmr."""
    found = Counter()
    with tempfile.TemporaryDirectory() as folder:
        spy = ["py-spy", "record", "--nonblocking", "--full-filenames", "-f", "raw", "-o", f"{folder}/stacks", *flags]
        train = [*BCMR, "train", corpus, "--output", f"{folder}/model", "--workers", "1"]
        subprocess.run([*spy, "--", *train], capture_output=True)  # py-spy's status says nothing of the run
        assert Path(folder, "model").exists(), "training failed"
        for line in Path(folder, "stacks").read_text().splitlines():
            stack, _, samples = line.rpartition(" ")
            own = [frame for frame in stack.split(";") if "/bcmr/" in frame and "jit.py" not in frame]
            found[kind_of(stack), own[-1].rpartition("/bcmr/")[2].rstrip(")") if own else "other"] += int(samples)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--lines", type=int, default=12, help="how many of the costliest lines to list")
    arguments = parser.parse_args()
    running, holding = sample(arguments.corpus), sample(arguments.corpus, "--gil")
    limiting = Counter({key: samples for key, samples in running.items() if key[0] != POOLS})
    limiting.update(
        {("pools of threads, holding the GIL", line): holding[kind, line] for kind, line in holding if kind == POOLS}
    )
    kinds = Counter()
    for (kind, _), samples in limiting.items():
        kinds[kind] += samples
    print_table(["part", "% of samples"], [[kind, 100 * kinds[kind] / running.total()] for kind in sorted(kinds)])
    lines = [(kind, line, samples) for (kind, line), samples in limiting.most_common() if kind != START]
    rows = [[kind, line, 100 * samples / running.total()] for kind, line, samples in lines[: arguments.lines]]
    print_table(["part", "line", "% of samples"], rows)


if __name__ == "__main__":
    main()
