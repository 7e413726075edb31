"""Labels in one call the small requests that arrive together, since a call costs as much as dozens of sentences.

Nothing waits for company: a batch is whatever one turn of the event loop brought.
"""

import asyncio
from itertools import islice
from typing import Any

from bcmr.serve.live import LiveModel


class Gatherer:
    def __init__(self, live: LiveModel) -> None:
        self._live = live
        self._waiting: list[tuple[list[str], asyncio.Future[dict[str, Any]]]] = []

    def answer(self, texts: list[str]) -> asyncio.Future[dict[str, Any]]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_all)
        future = loop.create_future()
        self._waiting.append((texts, future))
        return future

    def _answer_all(self) -> None:
        waiting = [(texts, future) for texts, future in self._waiting if not future.cancelled()]
        answerer, self._waiting = self._live.current, []
        try:
            results = iter(answerer.results([text for texts, _ in waiting for text in texts]))
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
            return
        for texts, future in waiting:
            future.set_result(answerer.answer(list(islice(results, len(texts)))))
