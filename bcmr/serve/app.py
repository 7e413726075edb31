"""The server's routes."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router

from bcmr.report.drawing import explanation_html
from bcmr.serve.answers import Answerer
from bcmr.serve.gather import Gatherer
from bcmr.serve.guard import Guard
from bcmr.serve.live import LiveModel
from bcmr.serve.messages import LIMITS, json_response, parse, read_body
from bcmr.serve.openapi import description
from bcmr.serve.page import page_response

_SMALL_BODY_BYTES = 1 << 12  # quicker to answer than to hand to a thread
_THREADS = 2  # so one long request does not hold up the rest; each has its own buffers


def _labelled(answerer: Answerer, texts: list[str]) -> Response:
    return json_response(answerer.answer(answerer.results(texts)))


def _explained(answerer: Answerer, texts: list[str]) -> Response:
    return json_response(answerer.answer([explained.to_dict() for explained in answerer.model.explain_all(texts)]))


def _drawn(answerer: Answerer, texts: list[str]) -> Response:
    model = answerer.model
    return json_response(answerer.answer([explanation_html(model, each) for each in model.explain_all(texts)]))


class _Endpoints:
    def __init__(self, live: LiveModel, has_token: bool) -> None:
        self._live, self._has_token = live, has_token
        self._gatherer, self._threads = Gatherer(live), ThreadPoolExecutor(_THREADS)

    async def _in_a_thread(self, respond: Callable[[Answerer, list[str]], Response], texts: list[str]) -> Response:
        return await asyncio.get_running_loop().run_in_executor(self._threads, respond, self._live.current, texts)

    async def predict(self, request: Request) -> Response:
        body = await read_body(request)
        question = parse(body)
        if question.explain or len(body) > _SMALL_BODY_BYTES:
            return await self._in_a_thread(_explained if question.explain else _labelled, question.texts)
        return json_response(await self._gatherer.answer(question.texts))

    async def reasons(self, request: Request) -> Response:
        return await self._in_a_thread(_drawn, parse(await read_body(request), always_explains=True).texts)

    async def health(self, _: Request) -> Response:
        return json_response({"status": "ok", "digest": self._live.current.digest})

    async def info(self, _: Request) -> Response:
        return json_response(self._live.current.model.info() | {"limits": LIMITS, "problem": self._live.problem})

    async def openapi(self, _: Request) -> Response:
        return json_response(description(self._has_token))

    async def page(self, _: Request) -> Response:
        return page_response(self._has_token)


def application(live: LiveModel, token: str | None) -> Guard:
    threading.Thread(target=live.watch, daemon=True).start()
    endpoints = _Endpoints(live, bool(token))
    routes = [
        Route("/predict", endpoints.predict, methods=["POST"]),
        Route("/reasons", endpoints.reasons, methods=["POST"]),
        Route("/health", endpoints.health),
        Route("/info", endpoints.info),
        Route("/openapi.json", endpoints.openapi),
        Route("/", endpoints.page),
    ]
    return Guard(Router(routes, redirect_slashes=False), token)
