"""Local paths and fsspec URLs behind a few calls. fsspec is imported only for a URL."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from typing import IO, Any

from bcmr.runtime.errors import BcmrError

PARTIAL_SUFFIX = ".partial"
Location = str | os.PathLike[str]


def is_remote(path: str) -> bool:
    return "://" in path


def absolute(location: Location) -> str:
    path = os.fspath(location).removeprefix("file://")
    return path.rstrip("/") if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def filesystem(path: str) -> Any:
    import fsspec

    try:
        # Other machines write here too, so a cached listing would be wrong.
        return fsspec.core.url_to_fs(path, use_listings_cache=False)[0]
    except (ImportError, ValueError) as error:
        raise BcmrError(f"Cannot open {path}: {error}. For s3://, install bcmr's s3 extra.") from error


def open_file(path: str) -> IO[bytes]:
    return filesystem(path).open(path, "rb") if is_remote(path) else open(path, "rb")


def read(path: str, start: int | None = None, end: int | None = None) -> bytes:
    if is_remote(path):
        return bytes(filesystem(path).cat_file(path, start=start, end=end))
    with open(path, "rb") as file:
        file.seek(start or 0)
        return file.read(-1 if end is None else end - (start or 0))


@contextlib.contextmanager
def write_atomically(path: str, *, durable: bool = False) -> Iterator[IO[bytes]]:
    """Readers see the old file or the whole new one. `durable` makes that hold after a power cut."""
    if is_remote(path):
        filesystem(path).makedirs(path.rpartition("/")[0], exist_ok=True)
        upload = filesystem(path).open(path, "wb", autocommit=False)
        try:
            yield upload
        except BaseException:
            upload.discard()
            raise
        upload.close()
        upload.commit()
        return
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}")
    try:
        with open(partial, "wb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, partial)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        error.filename = path if error.filename in (None, partial) else error.filename
        raise
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)


def make_folder(path: str) -> None:
    if not is_remote(path):
        os.makedirs(path, exist_ok=True)


def names_in(folder: str) -> list[str]:
    try:
        if is_remote(folder):
            return [name.rstrip("/").rpartition("/")[2] for name in filesystem(folder).ls(folder, detail=False)]
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        if is_remote(path):
            filesystem(path).rm(path, recursive=True)
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)


@contextlib.contextmanager
def exclusive(path: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock file, which the system frees if the process dies. Object stores have no locks."""
    if is_remote(path):
        yield
        return
    import filelock

    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
