"""Keeps serving the newest whole model at a location."""

import logging
import re
import time

from bcmr.loading.models import load, version_of
from bcmr.serve.answers import Answerer
from bcmr.text.safe import printable

_POLL_SECONDS = 1.0
_RETRY_FACTOR = 10
_log = logging.getLogger("bcmr.serve")


def without_queries(message: str) -> str:
    """The query of a signed URL is a secret."""
    return re.sub(r"(://[^\s?]+)\?\S+", r"\1", message)


class LiveModel:
    """A request reads `current` once, so its answer is from one model."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.problem: str | None = None  # why the model at the location is not the one being served
        self._version = version_of(location)
        self._failed: object = None
        self._retry_at = 0.0
        self.current = self._opened()

    def _opened(self) -> Answerer:
        # Were it mapped, copying another model over the file would corrupt answers or kill the process.
        return Answerer(load(self.location, in_memory=True))

    def _take_up(self, version: object) -> None:
        started = time.monotonic()
        try:
            self.current = self._opened()
        except Exception:
            # It may be a copy that is not finished, so try again; but do not spend all day fetching a damaged one.
            self._failed, self._retry_at = version, started + _RETRY_FACTOR * (time.monotonic() - started)
            raise
        # If it changed again meanwhile, there is no telling which one was opened.
        self._version = version if version == version_of(self.location) else None
        _log.info("Now serving digest %s.", self.current.digest)

    def refresh(self) -> None:
        try:
            version = version_of(self.location)
            if version == self._failed and time.monotonic() < self._retry_at:
                return
            if version != self._version:
                self._take_up(version)
            self.problem = None
        except Exception as error:  # whatever is wrong with the new model or its store, the old one still works
            problem = without_queries(str(error) or type(error).__name__)
            if problem != self.problem:
                _log.warning("Still serving digest %s. %s", self.current.digest, printable(problem))
            self.problem = problem

    def watch(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            self.refresh()
