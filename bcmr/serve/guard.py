"""Decides who may ask, and turns every failure into JSON."""

import functools
import hmac
import ipaddress
import logging
import re
import traceback

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from bcmr.serve.messages import json_response

PUBLIC_PATHS = ("/", "/health", "/openapi.json")
_PORT = re.compile(r":\d*$")
_log = logging.getLogger("bcmr.serve")


def is_loopback(host: str) -> bool:
    """By its spelling alone: anyone's domain can be made to resolve to this machine."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@functools.lru_cache(16)
def _names_loopback(host_header: str) -> bool:
    return is_loopback(_PORT.sub("", host_header).strip("[]"))


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        if not self._token:
            if not _names_loopback(headers.get("host", "")):
                raise HTTPException(
                    403,
                    "The Host header must be localhost or a loopback address. To serve other names, set BCMR_TOKEN.",
                )
        elif scope["path"] not in PUBLIC_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token.encode()):
                raise HTTPException(
                    401,
                    "The token is missing or wrong. Send Authorization: Bearer TOKEN.",
                    {"WWW-Authenticate": "Bearer"},
                )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self  # so the router raises its 404 and 405, instead of answering in plain text
        try:
            self._admit(scope)
            await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except HTTPException as error:
            await json_response({"error": error.detail}, error.status_code, error.headers)(scope, receive, send)
        except Exception as error:
            # Not its message, which may quote a text.
            _log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            await json_response({"error": "The server failed. Its log says where."}, 500)(scope, receive, send)
