"""What the server takes and gives, and its limits."""

import asyncio
import codecs
from typing import Annotated, Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

MAX_BODY_BYTES = 4 << 20
MAX_TEXTS = 10_000
# Evidence is some fifty times the size of its text.
MAX_EXPLAINED_BYTES = 256 << 10
MAX_EXPLAINED_TEXTS = 1_000
BODY_SECONDS = 30
LIMITS = {
    "body_bytes": MAX_BODY_BYTES,
    "texts": MAX_TEXTS,
    "explained_body_bytes": MAX_EXPLAINED_BYTES,
    "explained_texts": MAX_EXPLAINED_TEXTS,
    "body_seconds": BODY_SECONDS,
}


class Question(msgspec.Struct, forbid_unknown_fields=True):
    texts: Annotated[list[str], msgspec.Meta(extra_json_schema={"maxItems": MAX_TEXTS})]
    explain: bool = False


_decode = msgspec.json.Decoder(Question).decode
_encode = msgspec.json.Encoder().encode


def json_response(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(_encode(content), status, headers, "application/json")


def _over_limit(what: str) -> HTTPException:
    return HTTPException(413, f"{what} Split the request.")


def _check_size(size: int, texts: int) -> None:
    if size > MAX_BODY_BYTES:
        raise _over_limit(f"The body is larger than the limit of {MAX_BODY_BYTES >> 20} MiB.")
    if texts > MAX_TEXTS:
        raise _over_limit(f"There are more texts than the limit of {MAX_TEXTS:,}.")


async def read_body(request: Request) -> bytearray:
    """Stops at the first sign that a limit is passed."""
    _check_size(int(request.headers.get("content-length", 0)), 0)
    body, quotes, counted = bytearray(), 0, 0
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while True:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                body += message["body"]
                if not message.get("more_body"):
                    return body
                quotes += message["body"].count(b'"')
                if quotes > MAX_TEXTS:
                    # This errs on the low side: it passes over the quote that closes a text ending in a backslash.
                    quotes -= body.count(b'\\"', counted)
                    counted = len(body) - 1
                _check_size(len(body), quotes // 2 - len(Question.__struct_fields__))
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None


def parse(body: bytearray, *, always_explains: bool = False) -> Question:
    _check_size(len(body), 0)
    try:
        question = _decode(body.removeprefix(codecs.BOM_UTF8))
    except msgspec.ValidationError as error:
        raise HTTPException(422, f'{error}. Send {{"texts": ["..."]}}, with "explain": true if you want.') from None
    except msgspec.DecodeError as error:
        raise HTTPException(400, f'{error}. Send {{"texts": ["..."]}}.') from None
    except UnicodeDecodeError:
        raise HTTPException(400, "The body is not UTF-8.") from None
    _check_size(len(body), len(question.texts))
    is_explained = question.explain or always_explains
    if is_explained and (len(body) > MAX_EXPLAINED_BYTES or len(question.texts) > MAX_EXPLAINED_TEXTS):
        raise _over_limit(
            f"With explain, the limit is {MAX_EXPLAINED_TEXTS:,} texts and {MAX_EXPLAINED_BYTES >> 10} KiB."
        )
    return question
