"""The `bcmr` command, and how it ends."""

import gc
import os
import signal
import sys
from typing import NoReturn

import click

from bcmr.cli.group import Commands
from bcmr.cli.terminal import complain
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.version import __version__

_SIGPIPE_STATUS = 141


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="bcmr")
def bcmr() -> None:
    """Label sentences by counting word patterns in rated reviews, and show the counts.

    \b
    Example:
      bcmr train reviews.csv
      bcmr lookup "The room was not clean."
    """


def _fail(message: str, status: int = 1) -> NoReturn:
    complain(message)
    sys.exit(status)


def main() -> None:
    # Nothing here uses BLAS threads, and starting them slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch space is removed
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = bcmr.main(prog_name="bcmr", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        _fail("Stopped.", 130)
    except BcmrError as error:
        _fail(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_SIGPIPE_STATUS)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("Out of memory. Lower --memory or --workers.")
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in ("botocore", "aiohttp", "distributed"):
            raise
        _fail(f"Cannot use the remote service: {error}")
    gc.freeze()  # or the interpreter spends a while collecting at exit
    sys.exit(status or 0)
