"""Runs the same stages on a dask.distributed cluster."""

import contextlib
import os
import queue
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from bcmr.engine.budget import cluster_budget
from bcmr.engine.scheduler import Runner
from bcmr.engine.workspace import code_version
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

_CONNECT_SECONDS = 20
_CHECK_SECONDS = 2
_REVIVAL_SECONDS = 120  # enough for a nanny or an autoscaler to start a worker


class ClusterRunner(Runner):
    shares_memory = False

    def __init__(self, client: Any, progress: Progress) -> None:
        self.client = client
        self._wait_for_a_worker(_CONNECT_SECONDS, "Start some.")
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        super().__init__(cluster_budget([(worker["nthreads"], worker["memory_limit"]) for worker in workers]), progress)

    def check_access(self, corpus_paths: Sequence[str], shard_folder: str) -> None:
        probe, version = f"{shard_folder}/probe-{secrets.token_hex(8)}", code_version()

        # Nested, so that it travels by value to a worker that lacks bcmr.
        def problem() -> str | None:
            task = "import bcmr"
            try:
                from bcmr.engine.workspace import code_version
                from bcmr.runtime import storage

                if code_version() != version:
                    return f"runs another version of bcmr (code {code_version()}, not {version})"
                for path in corpus_paths:
                    task = f"read the corpus {path}"
                    storage.read(path, 0, 1)
                task = f"share the shard folder {shard_folder}"
                with storage.write_atomically(f"{probe}/{secrets.token_hex(8)}") as file:
                    file.write(storage.read(f"{probe}/client"))
            except Exception as error:
                return f"cannot {task} ({error})"
            return None

        storage.make_folder(probe)
        try:
            with storage.write_atomically(f"{probe}/client") as file:
                file.write(b"bcmr")
            problems = [f"Worker {worker} {found}." for worker, found in self.client.run(problem).items() if found]
        finally:
            storage.remove(probe)
        if problems:
            raise BcmrError("\n".join([*problems[:5], "Give every worker the same bcmr and the same paths or URLs."]))

    def _compute(self, bag: Any, counted: bool) -> list[Any]:
        from distributed import KilledWorker

        futures = self.client.compute(bag.to_delayed())
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            for future in futures:
                future.add_done_callback(finished.put)
            for _ in futures:
                self._next_of(finished).result()
                self.progress.advance(counted)
            return [result for [result] in self.client.gather(futures)]
        except (KilledWorker, CancelledError) as error:
            raise BcmrError(f"The cluster failed ({error}). Finished work is kept: run again.") from error
        finally:
            self.client.cancel(futures)

    def _next_of(self, finished: queue.SimpleQueue[Any]) -> Any:
        while True:
            with contextlib.suppress(queue.Empty):
                return finished.get(timeout=_CHECK_SECONDS)
            if not self.client.nthreads():
                self.progress.note(f"Every worker has gone. Waiting {_REVIVAL_SECONDS} seconds for one to join.")
                self._wait_for_a_worker(_REVIVAL_SECONDS, "Finished work is kept: start some, and run again.")

    def _wait_for_a_worker(self, seconds: float, advice: str) -> None:
        try:
            self.client.wait_for_workers(1, timeout=seconds)
        except TimeoutError as error:
            raise BcmrError(f"The cluster at {self.client.scheduler.address} has no workers. {advice}") from error


@contextlib.contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """Gives a distributed Client, from an address, a scheduler file or a Client. None stays None."""
    if not isinstance(scheduler, str | os.PathLike):
        yield scheduler
        return
    from distributed import Client

    is_file = os.path.isfile(scheduler)
    if not is_file and ":" not in str(scheduler):
        raise BcmrError(f"No such scheduler file: {scheduler}. Give a file, or an address such as tcp://host:8786.")
    try:
        target = {"scheduler_file" if is_file else "address": os.fspath(scheduler)}
        client = Client(**target, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise BcmrError(f"Cannot reach the Dask scheduler {scheduler} ({error}). Check that it runs.") from error
    with client:
        yield client
