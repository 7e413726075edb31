"""The folder of shards: names finished work by its input and settings, and removes stale work."""

import contextlib
import functools
import glob
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

from bcmr.runtime import storage
from bcmr.runtime.progress import Progress

# bcmr writes and deletes only inside this subfolder of the folder that it is given.
OWN_FOLDER = "bcmr-work"
_SCRATCH_PREFIX = "bcmr-scratch-"
_LOCK = "lock"


@functools.cache
def code_version() -> str:
    """Changes with any change to bcmr, so that no shard outlives the code that wrote it."""
    package = Path(__file__).parents[1]
    sources = b"".join(path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(sources.replace(b"\r\n", b"\n")).hexdigest()[:12]


def file_version(path: str) -> object:
    if storage.is_remote(path):
        return storage.filesystem(path).ukey(path)
    status = os.stat(path)
    # The change time moves even where a copy keeps the size and the modification time.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


class Workspace:
    def __init__(self, root: str, cleaner: Executor | None) -> None:
        """A temporary workspace has a `cleaner`. Any other keeps its shards, for a later run."""
        self.root, self._cleaner = root, cleaner

    @property
    def is_temporary(self) -> bool:
        return self._cleaner is not None

    def discard(self, paths: Iterable[str]) -> None:
        """These files will not be read again. They go while the next stage runs."""
        if self._cleaner:
            self._cleaner.map(storage.remove, paths)

    def folder(self, kind: str, *inputs: object) -> str:
        key = hashlib.sha256(repr((code_version(), inputs)).encode()).hexdigest()[:24]
        path = f"{self.root}/{kind}-{key}"
        storage.make_folder(path)
        return path

    def keep_only(self, kind: str, folders: Iterable[str]) -> None:
        """Remove other work of this kind, and any file that a killed run left half written."""
        wanted = set(folders)
        for name in storage.names_in(self.root):
            folder = f"{self.root}/{name}"
            if folder in wanted and not storage.is_remote(folder):
                for partial in Path(folder).glob(f".*{storage.PARTIAL_SUFFIX}"):
                    partial.unlink(missing_ok=True)
            elif folder not in wanted and name.startswith(f"{kind}-"):
                storage.remove(folder)


@contextlib.contextmanager
def open_workspace(shards: storage.Location | None, progress: Progress) -> Iterator[Workspace]:
    """Without a folder, uses a temporary one that is removed afterwards."""
    with contextlib.ExitStack() as stack:
        if shards is None:
            _remove_abandoned_scratch()
            # Another run may take the folder for abandoned while it is being removed, and finish the job.
            root = stack.enter_context(tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, ignore_cleanup_errors=True))
            cleaner = stack.enter_context(ThreadPoolExecutor(1))
        else:
            root, cleaner = f"{storage.absolute(shards)}/{OWN_FOLDER}", None
            storage.make_folder(root)
        waiting = functools.partial(progress.note, f"Waiting for another run that is using {root}.")
        stack.enter_context(storage.exclusive(f"{root}/{_LOCK}", waiting))
        yield Workspace(root, cleaner)


def _remove_abandoned_scratch() -> None:
    """A killed run cannot clean up, but its lock is free."""
    import filelock

    for work in glob.glob(f"{glob.escape(tempfile.gettempdir())}/{_SCRATCH_PREFIX}*/scan-*"):
        folder = os.path.dirname(work)
        with contextlib.suppress(OSError), filelock.FileLock(f"{folder}/{_LOCK}", blocking=False):
            storage.remove(folder)
