"""Changes which generation of a model is the current one: to a new one, or back to the previous.

A folder cannot be replaced atomically, and an object store cannot rename. One small pointer file can.
"""

import contextlib
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from bcmr.index.draft import Draft as Draft
from bcmr.index.sealed import seal
from bcmr.index.single_file import is_single_file
from bcmr.index.store import (
    GENERATION_NAME,
    GENERATIONS,
    MANIFEST,
    POINTER,
    discard,
    open_generation,
    previous_generation,
    read_pointer,
)
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError

_LOCK = ".lock"
_ABANDONED_SECONDS = 24 * 3600
_WRITING_THREADS = 4


def check_writable(location: storage.Location) -> None:
    """Refuse a folder that holds anything but a bcmr model, before any work is done."""
    folder = storage.absolute(location)
    if is_single_file(folder):
        raise BcmrError(
            f"{folder} names an exported model, which never changes. Use a model folder, then `bcmr export` it."
        )
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise BcmrError(f"{folder} is a file, and a model is a folder. Choose another place with -o.")
    names = {name for name in storage.names_in(folder) if not name.startswith(f".{POINTER}")} - {
        ".DS_Store",
        ".gitkeep",
    }
    inside = storage.names_in(f"{folder}/{GENERATIONS}") if GENERATIONS in names else []
    is_unfinished = names <= {GENERATIONS} and all(name == _LOCK or GENERATION_NAME.fullmatch(name) for name in inside)
    if POINTER not in names and not is_unfinished:
        raise BcmrError(
            f"{folder} holds files that are not a bcmr model, so it is left alone. Choose a new folder with -o."
        )
    parent = folder
    while not storage.is_remote(parent) and not os.path.exists(parent):
        parent = os.path.dirname(parent)
    if not storage.is_remote(parent) and not (os.path.isdir(parent) and os.access(parent, os.W_OK)):
        raise BcmrError(f"Cannot write the model into {parent}. Choose another place with -o.")


@contextlib.contextmanager
def publishing(location: storage.Location) -> Iterator[Draft]:
    """The draft becomes the model only if the block ends without an error."""
    folder = storage.absolute(location)
    check_writable(folder)
    name = f"{_timestamp(time.time())}-{secrets.token_hex(4)}"
    files = f"{folder}/{GENERATIONS}/{name}"
    storage.make_folder(f"{folder}/{GENERATIONS}")
    with storage.exclusive(f"{folder}/{GENERATIONS}/{_LOCK}"):
        try:
            storage.make_folder(files)
            with _remote_draft(files) if storage.is_remote(files) else _local_draft(files) as draft:
                yield draft
            with storage.write_atomically(f"{files}/{MANIFEST}", durable=True) as file:
                file.write(seal(draft.manifest))
        except BaseException:
            discard(files)
            raise
        _switch(folder, name)


def roll_back(location: storage.Location) -> None:
    """Make the previous generation the current one. Running it again is refused, so a retry cannot undo it."""
    folder = storage.absolute(location)
    previous_generation(folder)  # a folder that is no model gets no lock file
    with storage.exclusive(f"{folder}/{GENERATIONS}/{_LOCK}"):
        previous = previous_generation(folder)
        open_generation(folder, previous).verify()
        _point(folder, previous, None)


def _timestamp(seconds: float) -> str:
    return time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))


@contextlib.contextmanager
def _local_draft(files: str) -> Iterator[Draft]:
    """The parts of an opened draft go to disk while the model is fitted, which leaves little to wait for at the end."""
    with ThreadPoolExecutor(_WRITING_THREADS) as pool:
        syncs: list[Future[None]] = []

        def start_syncing(draft: Draft) -> None:
            syncs.extend(pool.submit(_sync, f"{files}/{part}.bin") for part in draft.manifest["parts"])

        draft = Draft(files, on_open=start_syncing)
        yield draft
        draft.list_parts()
        start_syncing(draft)
        for sync in syncs:
            sync.result()


def _sync(path: str) -> None:
    with storage.naming_errors(path), open(path, "r+b") as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def _remote_draft(files: str) -> Iterator[Draft]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        draft = Draft(scratch)
        yield draft
        draft.list_parts()
        for part in draft.manifest["parts"]:
            with open(f"{scratch}/{part}.bin", "rb") as local, storage.write_atomically(f"{files}/{part}.bin") as copy:
                shutil.copyfileobj(local, copy)


def _point(folder: str, generation: str, previous: str | None) -> None:
    with storage.write_atomically(f"{folder}/{POINTER}", durable=True) as file:
        file.write(seal({"generation": generation, "previous": previous}))


def _switch(folder: str, name: str) -> None:
    try:
        old = read_pointer(folder)
    except BcmrError:
        old = {}
    _point(folder, name, old.get("generation"))
    # Without a lock, as on an object store, a recent stranger may be another run's unfinished work.
    settled = _timestamp(time.time() - _ABANDONED_SECONDS)
    for other in filter(GENERATION_NAME.fullmatch, storage.names_in(f"{folder}/{GENERATIONS}")):
        is_stale = not storage.is_remote(folder) or other == old.get("previous") or other < settled
        if old and is_stale and other not in (name, old["generation"]):
            discard(f"{folder}/{GENERATIONS}/{other}")
