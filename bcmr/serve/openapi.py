"""The server's OpenAPI description."""

from typing import Any

import msgspec

from bcmr.model import explanation
from bcmr.runtime.version import __version__
from bcmr.serve.messages import Question

_Evidence: Any = msgspec.defstruct("Evidence", explanation.Evidence.__annotations__.items())
_REFUSALS = {
    "400": "The body is not JSON.",
    "408": "The body came too slowly.",
    "413": "The request passes a limit; /info states them.",
    "422": "The JSON has another shape.",
}


class Result(msgspec.Struct):
    """The fields of `bcmr lookup --json`. `evidence` needs `explain`; the last two depend on the model's kind."""

    text: str
    label: str
    score: float
    evidence: list[_Evidence] | msgspec.UnsetType = msgspec.UNSET
    probabilities: dict[str, float] | msgspec.UnsetType = msgspec.UNSET
    labels: list[str] | msgspec.UnsetType = msgspec.UNSET


class Answer(msgspec.Struct):
    """A result for each text, in order, all from the model with this digest."""

    digest: str
    results: list[Result]


class Health(msgspec.Struct):
    status: str
    digest: str


class Error(msgspec.Struct):
    error: str


def _json(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def description(has_token: bool) -> dict[str, Any]:
    (question, answer, health, error), schemas = msgspec.json.schema_components(
        [Question, Answer, Health, Error], ref_template="#/components/schemas/{name}"
    )
    barred = {"401": "The token is missing or wrong."} if has_token else {"403": "The Host is not loopback."}

    def operation(name: str, success: dict[str, Any], refusals: dict[str, str]) -> dict[str, Any]:
        failures = {status: _json(cause, error) for status, cause in refusals.items()}
        return {"operationId": name, "responses": {"200": success, **failures}}

    predict = operation("predict", _json("The labels.", answer), barred | _REFUSALS)
    predict["requestBody"] = _json("The texts to label.", question) | {"required": True}
    info = _json(
        "What `bcmr info --json` prints, the `limits`, and any `problem` with a newer model.", {"type": "object"}
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "bcmr", "version": __version__},
        "paths": {
            "/predict": {"post": predict},
            "/info": {"get": operation("info", info, barred)},
            "/health": {"get": operation("health", _json("A model is ready.", health), {}) | {"security": []}},
        },
        "security": [{"token": []}] if has_token else [],
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
