"""Local paths and fsspec URLs behind a few calls. fsspec is imported only for a URL."""

import contextlib
import glob
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from typing import IO, Any

from bcmr.runtime.errors import BcmrError

PARTIAL_SUFFIX = ".partial"
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "abfss", "az")
_PARALLEL_REQUESTS = 16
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
    if not is_remote(path):
        with open(path, "rb") as file:
            file.seek(start or 0)
            return file.read(-1 if end is None else end - (start or 0))
    try:
        return bytes(filesystem(path).cat_file(path, start=start, end=end))
    except OSError as error:
        if _s3_code(error) == "InvalidRange":  # past the end, as any range of an empty object is
            return b""
        raise


def _s3_code(error: OSError) -> object:
    return getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")


def _has_folders(path: str) -> bool:
    """An object store has none, and asking it for one would create a bucket."""
    return path.partition("://")[0] not in _OBJECT_STORES


@contextlib.contextmanager
def naming_errors(path: str) -> Iterator[None]:
    """The system does not say which file a failed write was for."""
    try:
        yield
    except OSError as error:
        if error.filename is None or str(error.filename).endswith(PARTIAL_SUFFIX):
            error.filename, error.filename2 = path, None
        raise


@contextlib.contextmanager
def write_atomically(path: str, *, durable: bool = False, tidy: bool = True) -> Iterator[IO[bytes]]:
    """Readers see the old file or the whole new one. `durable` makes that hold after a power cut.

    `tidy` removes what killed writers of this file left, which takes a listing of its folder.
    """
    if is_remote(path):
        with _upload(path) as upload:
            yield upload
    elif os.path.exists(path) and (not os.path.isfile(path) or path.startswith(("/dev/std", "/dev/fd/"))):
        with naming_errors(path), open(path, "ab") as stream:  # a pipe or a device is written, never replaced
            yield stream
    else:
        with naming_errors(path), _replacement(os.path.realpath(path), tidy) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())


@contextlib.contextmanager
def _upload(path: str) -> Iterator[IO[bytes]]:
    if _has_folders(path):
        filesystem(path).makedirs(path.rpartition("/")[0], exist_ok=True)
    upload = filesystem(path).open(path, "wb", autocommit=False)
    try:
        yield upload
    except BaseException:
        upload.discard()
        raise
    upload.close()
    upload.commit()


@contextlib.contextmanager
def _replacement(path: str, tidy: bool) -> Iterator[IO[bytes]]:
    folder, name = os.path.split(path)
    stem = os.path.join(folder, f".{name[:50]}.")
    for earlier in glob.glob(f"{glob.escape(stem)}{'?' * 8}{PARTIAL_SUFFIX}") if tidy else ():
        with contextlib.suppress(OSError), _claimed(earlier):
            os.remove(earlier)
    partial = f"{stem}{os.urandom(4).hex()}{PARTIAL_SUFFIX}"
    try:
        with contextlib.ExitStack() as claim:
            with open(partial, "wb") as file:
                with contextlib.suppress(OSError):  # some file systems have no locks
                    claim.enter_context(_claimed(partial))
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(path, partial)
                yield file
            os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)


@contextlib.contextmanager
def _claimed(path: str) -> Iterator[None]:
    """Fails while a live writer has the file. Windows needs no lock, since it cannot remove an open file."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def make_folder(path: str) -> None:
    if not is_remote(path):
        os.makedirs(path, exist_ok=True)


def names_in(folder: str) -> list[str]:
    try:
        if not is_remote(folder):
            return os.listdir(folder)
        system = filesystem(folder)
        # A console marks an empty folder with an object of the folder's own name.
        paths = {path.rstrip("/") for path in system.ls(folder, detail=False)} - {system._strip_protocol(folder)}
        return sorted(path.rpartition("/")[2] for path in paths)
    except FileNotFoundError as error:
        if _s3_code(error) == "NoSuchBucket":
            raise BcmrError(f"There is no bucket for {folder}. Check its name, or create it.") from error
        return []


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        if is_remote(path):
            _remove_remote(path)
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)


def _remove_remote(path: str) -> None:
    """File by file, because fsspec's `rm` takes a name with brackets for a glob."""
    from bcmr.runtime.threads import map_ahead

    system = filesystem(path)
    list(map_ahead(system.rm_file, system.find(path), _PARALLEL_REQUESTS))
    for folder in sorted(system.find(path, withdirs=True), reverse=True) if _has_folders(path) else ():
        system.rmdir(folder)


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
