"""Times whole processes and calls, taking turns so that a busy machine slows all alike."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

BCMR = [sys.executable, "-m", "bcmr"]
PEER = [sys.executable, "-m", "tools.peers"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None

    def __str__(self) -> str:
        duration = f"{self.seconds:.2f} s" if self.seconds >= 0.01 else f"{self.seconds * 1e6:.0f} µs"
        return duration + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


def _peak_bytes(process: psutil.Process) -> int:
    """Linux keeps the peak itself; elsewhere it is sampled."""
    with contextlib.suppress(OSError, StopIteration), open(f"/proc/{process.pid}/status") as status:
        return 1024 * int(next(line for line in status if line.startswith("VmHWM")).split()[1])
    return process.memory_info().rss


def process(*command: object, stdin: object = None, others: Sequence[int] = ()) -> Callable[[], Cost]:
    """Memory is the sum of the peaks of the process and of the `others` that work for it."""

    def measure() -> Cost:
        with tempfile.TemporaryFile() as errors, open(str(stdin)) if stdin else contextlib.nullcontext() as source:
            started = time.perf_counter()
            child = psutil.Popen(list(map(str, command)), stdin=source, stdout=subprocess.DEVNULL, stderr=errors)
            peak = 0
            while child.poll() is None:
                with contextlib.suppress(psutil.Error):
                    peak = max(peak, _peak_bytes(child))
                time.sleep(min(0.002 + (time.perf_counter() - started) / 200, 0.05))
            seconds = time.perf_counter() - started
            if child.returncode:
                errors.seek(0)
                raise RuntimeError(f"{command} failed: {errors.read().decode()}")
        return Cost(seconds, (peak + sum(_peak_bytes(psutil.Process(pid)) for pid in others)) / 1e6)

    return measure


def peak_folder_bytes(folder: Path, job: Callable[[], Cost]) -> int:
    """Sampled while the job runs."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)
        while not running.done():
            with contextlib.suppress(FileNotFoundError):
                peak = max(peak, sum(path.stat().st_size for path in folder.rglob("*")))
            time.sleep(0.02)
        running.result()
    return peak


def call(function: Callable[[], object], per: int = 1) -> Callable[[], Cost]:
    def measure() -> Cost:
        started = time.perf_counter()
        function()
        return Cost((time.perf_counter() - started) / per)

    return measure


def in_turns(repeats: int, **jobs: Callable[[], Cost]) -> dict[str, Cost]:
    """Each job's medians."""
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(repeats)]
    return {
        name: Cost(
            *(
                values[0] and statistics.median(values)
                for values in zip(*(costs[name] for costs in rounds), strict=True)
            )
        )
        for name in jobs
    }
