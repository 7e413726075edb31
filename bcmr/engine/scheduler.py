"""Runs a stage's tasks as a Dask bag, on this machine's threads or processes."""

import contextlib
import os
import secrets
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from bcmr.engine.budget import Budget, local_budget, processes_should_win
from bcmr.runtime import jit
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

Result = TypeVar("Result")
_PARENT_CHECK_SECONDS = 0.2
_running = threading.local()


def checkpoint(steps: int = 0) -> None:
    """Called by long tasks: locally it reports progress, and stops the task once the run has failed."""
    if runner := getattr(_running, "runner", None):
        if runner.stopped:
            raise CancelledError
        runner.progress.advance(steps)


class _Task:
    """Opaque to Dask, which would otherwise search the arguments for keys and nested tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments
        self._token = secrets.token_hex(16)

    def __dask_tokenize__(self) -> str:
        return self._token

    def run(self) -> Any:
        jit.expect()
        return self._function(*self._arguments)


class Runner:
    """Threads, which start at once and share their memory. Every hot loop releases the GIL."""

    shares_memory = True

    def __init__(self, budget: Budget, progress: Progress) -> None:
        self.budget, self.progress = budget, progress
        self.stopped = False

    def check_access(self, corpus_paths: Sequence[str], shard_folder: str) -> None:
        """Local workers see what the client sees."""

    def map(
        self, stage: str, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], *, counted: bool = True
    ) -> list[Result]:
        """Call `function` with each tuple of arguments. Tasks that are not `counted` report their own steps."""
        import dask.bag

        self.progress.stage(stage, len(tasks) if counted else None)
        if not tasks:
            return []
        bag = dask.bag.from_sequence([_Task(function, arguments) for arguments in tasks], partition_size=1)
        return self._compute(bag.map(_Task.run), counted)

    def _compute(self, bag: Any, counted: bool) -> list[Any]:
        import dask.threaded  # by name, Dask would import distributed too

        with ThreadPoolExecutor(self.budget.workers, initializer=setattr, initargs=(_running, "runner", self)) as pool:
            try:
                return self._compute_with(bag, counted, dask.threaded.get, pool=pool)
            except BaseException:
                self.stopped = True
                raise

    def _compute_with(self, bag: Any, counted: bool, scheduler: Any, **options: Any) -> list[Any]:
        def finished(*_: Any) -> None:
            self.progress.advance(counted)

        return list(bag.compute(scheduler=scheduler, callbacks=[(None, None, None, finished, None)], **options))

    def close(self) -> None:
        """Stops any workers that it started."""


def _serve_parent(parent: int) -> None:
    """Starts a worker process. Its parent handles Ctrl-C, and it must not outlive a parent that is killed."""
    import psutil

    def exit_with_parent() -> None:
        with contextlib.suppress(psutil.Error):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                time.sleep(_PARENT_CHECK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    _reuse_large_blocks()


class ProcessRunner(Runner):
    """Processes share no GIL, but each must import bcmr and load its kernels."""

    shares_memory = False

    def __init__(self, budget: Budget, progress: Progress) -> None:
        from loky import ProcessPoolExecutor  # unlike multiprocessing's, its workers do not run the user's script again

        super().__init__(budget, progress)
        self._pool = ProcessPoolExecutor(budget.workers, initializer=_serve_parent, initargs=(os.getpid(),))

    def _compute(self, bag: Any, counted: bool) -> list[Any]:
        import dask.multiprocessing

        try:
            return self._compute_with(bag, counted, dask.multiprocessing.get, pool=self._pool, chunksize=1)
        except BrokenExecutor as error:
            raise BcmrError("A worker process died, perhaps out of memory. Lower --memory or --workers.") from error

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _reuse_large_blocks() -> None:
    """Freeing one large block makes glibc keep such blocks for reuse, instead of mapping fresh pages for each."""
    np.empty(30 << 20, np.uint8)


def local_runner(
    workers: int | None, memory: int | str | None, processes: bool | None, input_bytes: int, progress: Progress
) -> Runner:
    if processes is None:
        processes = processes_should_win(workers, memory, input_bytes)
    _reuse_large_blocks()
    return (ProcessRunner if processes else Runner)(local_budget(workers, memory, processes, progress), progress)
