"""Turns a memory budget into the number of workers and the size of their tasks."""

from typing import NamedTuple

from bcmr.runtime.errors import BcmrError
from bcmr.runtime.limits import usable_cores, usable_memory
from bcmr.runtime.progress import Progress

MEGABYTE = 10**6
# Python, its libraries and the compiler, before any task runs.
BASE_BYTES = 380 * MEGABYTE
PROCESS_BYTES = 250 * MEGABYTE  # the same for a worker process
PROCESS_WORKERS = 16
_PROCESS_INPUT_BYTES = 1000 * MEGABYTE
MIN_TASK_BYTES = 120 * MEGABYTE
_DEFAULT_TASK_BYTES = 700 * MEGABYTE
_BYTES_PER_WORD = 80
_SMALL_TASK_WORDS = 1 << 17
_QUICK_TASK_WORDS = 1 << 22
MAX_TASK_WORDS = 1 << 23
_FRAMES_PER_TASK = 64


class Budget(NamedTuple):
    workers: int
    task_bytes: int
    solo_bytes: int  # for a task that runs alone

    def task_words(self, corpus_words: int) -> int:
        """Small tasks suit the processor's cache, but every task sends a frame to every other."""
        quick = max(_QUICK_TASK_WORDS, corpus_words // _FRAMES_PER_TASK)
        shared = max(_SMALL_TASK_WORDS, corpus_words // (2 * self.workers))
        return min(quick, shared, self.task_bytes // _BYTES_PER_WORD, MAX_TASK_WORDS)

    def largest_share(self, corpus_words: int) -> int:
        """The most occurrences of one word that are left to one task: so many fit, and hold up no stage."""
        undelaying = max(2 * self.task_words(corpus_words), corpus_words // (4 * self.workers))
        return min(undelaying, self.task_bytes // _BYTES_PER_WORD, 2 * MAX_TASK_WORDS)

    def destinations(self, entries: int, bytes_per_entry: int) -> int:
        """How many tasks should share so many entries."""
        needed = -(-entries * bytes_per_entry // (self.task_bytes // 2))
        return max(needed, min(self.workers, entries // _SMALL_TASK_WORDS), 1)


def _total_bytes(memory: int | str | None, default: int, least: int) -> int:
    from dask.utils import parse_bytes

    if memory is None:
        return max(min(default, usable_memory() // 2), least)
    try:
        total: int = parse_bytes(memory)
    except ValueError:
        raise BcmrError(f"Cannot read --memory {memory!r}. Give a size such as 4GB.") from None
    if total < least:
        raise BcmrError(f"--memory {memory} is too little. Give at least {least // MEGABYTE}MB.")
    return total


def local_budget(workers: int | None, memory: int | str | None, processes: bool, progress: Progress) -> Budget:
    if workers is not None and workers < 1:
        raise BcmrError(f"--workers must be at least 1, not {workers}.")
    wanted, overhead = workers or usable_cores(), PROCESS_BYTES if processes else 0
    default = BASE_BYTES + max(wanted, 2) * _DEFAULT_TASK_BYTES + wanted * overhead
    total = _total_bytes(memory, default, BASE_BYTES + overhead + MIN_TASK_BYTES)
    fitting = min(wanted, (total - BASE_BYTES) // (overhead + MIN_TASK_BYTES))
    if fitting < wanted:
        progress.note(f"Using {fitting} of {wanted} workers, to stay within {total // MEGABYTE:,} MB (--memory).")
    for_tasks = total - BASE_BYTES - fitting * overhead
    return Budget(fitting, for_tasks // fitting, for_tasks)


def processes_should_win(workers: int | None, memory: int | str | None, input_bytes: int) -> bool:
    """Where threads would queue for the GIL, there is enough work to repay starting processes, and they fit."""
    budget = local_budget(workers, memory, False, Progress())
    if budget.workers < PROCESS_WORKERS or input_bytes < _PROCESS_INPUT_BYTES:
        return False
    return _total_bytes(memory, usable_memory(), 0) >= BASE_BYTES + budget.workers * (PROCESS_BYTES + MIN_TASK_BYTES)


def cluster_budget(workers: list[tuple[int, int | None]]) -> Budget:
    """From each worker's threads and memory limit. Dask pauses a worker at 80% of that."""
    spare = [
        (threads, int(0.7 * limit) - BASE_BYTES if limit else threads * _DEFAULT_TASK_BYTES)
        for threads, limit in workers
    ]
    task_bytes = max(min(free // threads for threads, free in spare), MIN_TASK_BYTES)
    return Budget(sum(threads for threads, _ in spare), task_bytes, max(min(free for _, free in spare), task_bytes))
