"""Fetches a file from a web server once, whole. Servers may ignore ranges, and name no version of a file."""

import functools
import hashlib
import os
import tempfile

from bcmr.runtime.errors import BcmrError


def is_on_the_web(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="bcmr-download-")


def download(url: str) -> str:
    """A local copy, named by the hash of its content. It lasts as long as this process."""
    import aiohttp
    from fsspec.implementations.http import HTTPFileSystem

    # The default would give up on any download after five minutes.
    system = HTTPFileSystem(client_kwargs={"timeout": aiohttp.ClientTimeout(sock_connect=60, sock_read=300)})
    with tempfile.TemporaryDirectory(dir=_scratch().name) as folder:
        partial = f"{folder}/partial"
        try:
            system.get_file(url, partial)
        except FileNotFoundError:
            raise BcmrError(f"No such file: {url} (HTTP 404). Check the address.") from None
        except aiohttp.ClientResponseError as error:
            raise BcmrError(f"Cannot read {url}: the server answered HTTP {error.status} {error.message}.") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BcmrError(f"Cannot download {url}: {error}") from error
        with open(partial, "rb") as file:
            copy = os.path.join(_scratch().name, hashlib.file_digest(file, "sha256").hexdigest())
        os.replace(partial, copy)
    return copy


def local_copy(url: str, copy: str) -> str:
    """A worker on another machine fetches its own."""
    own = os.path.join(_scratch().name, os.path.basename(copy))
    if os.path.exists(copy):
        return copy
    if not os.path.exists(own) and download(url) != own:
        raise BcmrError(f"{url} changed while it was being read. Run again.")
    return own
