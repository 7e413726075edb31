"""The cores and the memory that this process may use, in a container too.

Dask reads the same limits, but importing it would slow every command that asks.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _words_in(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's groups and those above them, of either version. Each may set a limit."""
    for line in _words_in(_MEMBERSHIP):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (_GROUPS / controllers / folder for folder in (group, *group.parents))


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    for group in _control_groups(controller):
        words = [word for name in names for word in _words_in(group / name)]
        if words and all(word.isdigit() for word in words):  # "max" and -1 mean no limit
            yield list(map(int, words))


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _limits("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    import psutil

    limits = _limits("memory", "memory.max", "memory.limit_in_bytes")
    return min([int(psutil.virtual_memory().total), *(limit for [limit] in limits)])
