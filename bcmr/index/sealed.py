"""JSON that carries its format's version and a checksum of its own content."""

import json
from typing import Any

import xxhash

from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError

FORMAT_VERSION = 2
REMEDY = "Restore it from a copy, or train again."


def checksum(data: Any) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def damaged(path: str, how: str = "damaged") -> BcmrError:
    return BcmrError(f"The model file {path} is {how}. {REMEDY}")


def seal(content: dict[str, Any]) -> bytes:
    content = {"format_version": FORMAT_VERSION, **content}
    return json.dumps({**content, "checksum": checksum(json.dumps(content).encode())}).encode()


def unseal(data: bytes, path: str) -> dict[str, Any]:
    try:
        content = dict(json.loads(data))
        version, expected = int(content["format_version"]), content.pop("checksum", None)
    except (ValueError, TypeError, KeyError) as error:
        raise damaged(path) from error
    if version > FORMAT_VERSION:
        raise BcmrError(
            f"{path} has model format {version}, which is newer than this bcmr reads ({FORMAT_VERSION}). Upgrade bcmr."
        )
    if checksum(json.dumps(content).encode()) != expected:
        raise damaged(path)
    return content


def read_sealed(path: str) -> dict[str, Any]:
    return unseal(storage.read(path), path)
