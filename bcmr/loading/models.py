"""Opens a model as the right kind, with its calibration; and saves it as one file."""

import os
from typing import Any

from bcmr.index import single_file
from bcmr.index.sealed import read_sealed, seal
from bcmr.index.store import Generation, current_generation, open_generation
from bcmr.model.base import Model
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError

COUNTING = "count"
DOCUMENT_METHODS = ("sse", "sse-w", "ltc", "perceptron", "svm")
METHODS = (COUNTING, *DOCUMENT_METHODS)
CALIBRATION = "calibration.json"
_EXPORTED_BAND = "calibrated_band"


def _model_of(generation: Generation, **adjustments: Any) -> Model:
    method = generation.manifest["info"]["method"]
    if method == COUNTING:
        from bcmr.model.counting import CountingModel

        return CountingModel(generation, **adjustments)
    if method in DOCUMENT_METHODS:
        from bcmr.documents.models import document_model

        return document_model(generation)
    raise BcmrError(f"The model {generation.folder} uses the method {method!r}, which this bcmr lacks. Upgrade bcmr.")


def _bands(folder: str) -> dict[str, list[float]]:
    """By digest, since a band fitted to other counts does not apply. Earlier ones are kept for a rollback."""
    if single_file.is_single_file(folder):
        return {}
    try:
        calibration = read_sealed(f"{folder}/{CALIBRATION}")
    except FileNotFoundError:
        return {}
    except BcmrError as error:
        raise BcmrError(f"Cannot read {folder}/{CALIBRATION}. Delete it, and run `bcmr calibrate` again.") from error
    return {**calibration.get("earlier", {}), calibration["digest"]: calibration["band"]}


def load(location: storage.Location, name: str | None = None, *, in_memory: bool = False) -> Model:
    """The current generation, unless one is named."""
    generation = open_generation(location, name, in_memory)
    manifest = generation.manifest
    band = _bands(generation.folder).get(manifest["info"]["digest"], manifest.get(_EXPORTED_BAND))
    return _model_of(generation, band=tuple(band)) if band else _model_of(generation)


def version_of(location: storage.Location) -> object:
    """A value that is quick to read, and changes whenever `load` would give another model."""
    path = storage.absolute(location)
    return current_generation(path), _bands(path)


def save_calibration(model: Model, band: tuple[float, float]) -> None:
    folder = model.generation.folder
    if single_file.is_single_file(folder):
        raise BcmrError(f"{folder} is an exported model, which never changes. Calibrate its folder, then export again.")
    calibration = seal({"digest": model.info()["digest"], "band": list(band), "earlier": _bands(folder)})
    with storage.write_atomically(f"{folder}/{CALIBRATION}", durable=True) as file:
        file.write(calibration)


def export(model: Model, location: storage.Location) -> int:
    """Save the model as one file, atomically, and give its size. The same model always gives the same bytes."""
    path = storage.absolute(location)
    if os.path.isdir(path):
        raise BcmrError(f"{path} is a folder. Give the file another name.")
    if path.startswith(("http://", "https://")):
        raise BcmrError(f"Cannot write to {path}. Export to a file, then upload it.")
    if not path.endswith(single_file.SUFFIX):
        raise BcmrError(f"Cannot export to {path}: end its name with {single_file.SUFFIX}.")
    manifest = model.generation.manifest | {_EXPORTED_BAND: getattr(model, "calibrated_band", None)}
    with storage.write_atomically(path, durable=True) as file:
        return single_file.write(file, manifest, model.generation.parts)
