"""A real Dask scheduler and workers, as processes on loopback."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from distributed import Client


class Cluster:
    def __init__(self, folder: Path, stack: contextlib.ExitStack, environment: dict | None) -> None:
        self.scheduler_file, self._stack, self._environment = folder / "scheduler.json", stack, environment
        self.processes: list[subprocess.Popen] = []
        self._start("scheduler", "--port", "0")
        while not self.scheduler_file.exists() and self.processes[0].poll() is None:
            time.sleep(0.05)
        self.client = stack.enter_context(Client(scheduler_file=str(self.scheduler_file), set_as_default=False))
        self.address = self.client.scheduler.address

    def _start(self, role: str, *options: str) -> None:
        shared = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            self.scheduler_file,
        ]
        command = [sys.executable, "-m", "dask", role, *shared, *options]
        process = subprocess.Popen(
            command, stderr=subprocess.DEVNULL, env=self._environment, cwd=self.scheduler_file.parent
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        self.processes.append(process)

    def add_workers(self, count: int) -> None:
        wanted = len(self.client.nthreads()) + count
        for _ in range(count):
            self._start("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "2GB")
        self.client.wait_for_workers(wanted, timeout=60)


@contextlib.contextmanager
def loopback_cluster(folder: Path, workers: int = 2, environment: dict | None = None) -> Iterator[Cluster]:
    with contextlib.ExitStack() as stack:
        cluster = Cluster(folder, stack, environment)
        cluster.add_workers(workers)
        yield cluster
