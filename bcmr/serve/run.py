"""Starts the server: checks its address, warms its model, and runs its workers until told to stop."""

import contextlib
import functools
import logging
import os
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from bcmr.runtime.errors import BcmrError
from bcmr.serve.app import application
from bcmr.serve.guard import is_loopback
from bcmr.serve.live import LiveModel, without_queries
from bcmr.serve.messages import BODY_SECONDS

MIN_TOKEN_LENGTH = 16
_MAKE_A_TOKEN = "Set BCMR_TOKEN to a long secret, such as the output of `openssl rand -hex 32`."
# No access log, since a client may put a text in a URL.
SETTINGS: dict[str, Any] = {
    "access_log": False,
    "log_level": "warning",
    "lifespan": "off",
    "ws": "none",
    "proxy_headers": False,
    "server_header": False,
    "timeout_graceful_shutdown": BODY_SECONDS,
    "timeout_keep_alive": 75,  # longer than a load balancer's usual minute, or it would reuse a closing connection
}


def _token(host: str) -> str | None:
    token = os.environ.get("BCMR_TOKEN", "").strip()
    if not token and not is_loopback(host):
        raise BcmrError(f"Other machines can reach --host {host}, so it needs a token. {_MAKE_A_TOKEN}")
    if token and (len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable())):
        raise BcmrError(f"A token needs at least {MIN_TOKEN_LENGTH} characters, all plain ASCII. {_MAKE_A_TOKEN}")
    return token or None


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BcmrError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _worker(location: str, token: str | None) -> ASGIApp:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("bcmr").setLevel(logging.INFO)
    return application(LiveModel(location), token)


def serve(location: str, host: str, port: int, workers: int, announce: Callable[[str], None]) -> None:
    """Connections wait until the model is warm. On SIGTERM or Ctrl-C, requests that have begun are finished."""
    token = _token(host)
    with _listen(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
        config = uvicorn.Config(functools.partial(_worker, location, token), factory=True, workers=workers, **SETTINGS)
        if workers == 1:
            config.load()
        else:
            LiveModel(location)  # so a bad model is reported once, and kernels are compiled once
        address = f"[{host}]" if ":" in host else host
        announce(f"Serving {without_queries(location)} at http://{address}:{listener.getsockname()[1]}")
        if workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            Multiprocess(config, [listener]).run()
