"""Opens a model folder as the right kind of model."""

from typing import Any

from bcmr.index.store import Generation, open_generation, read_sealed, seal
from bcmr.model.base import Model
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError

COUNTING = "count"
DOCUMENT_METHODS = ("sse", "sse-w", "ltc", "perceptron", "svm")
METHODS = (COUNTING, *DOCUMENT_METHODS)
CALIBRATION = "calibration.json"


def _model_of(generation: Generation, **adjustments: Any) -> Model:
    method = generation.manifest["info"]["method"]
    if method == COUNTING:
        from bcmr.model.counting import CountingModel

        return CountingModel(generation, **adjustments)
    if method in DOCUMENT_METHODS:
        from bcmr.documents.models import document_model

        return document_model(generation)
    raise BcmrError(f"The model {generation.folder} uses the method {method!r}, which this bcmr lacks. Upgrade bcmr.")


def load(location: storage.Location) -> Model:
    generation = open_generation(location)
    try:
        calibration = read_sealed(f"{generation.folder}/{CALIBRATION}")
    except FileNotFoundError:
        return _model_of(generation)
    except BcmrError as error:
        raise BcmrError(
            f"Cannot read {generation.folder}/{CALIBRATION}. Delete it, and run `bcmr calibrate` again."
        ) from error
    # A band fitted to other counts does not apply.
    applies = calibration["digest"] == generation.manifest["info"]["digest"]
    return _model_of(generation, band=tuple(calibration["band"])) if applies else _model_of(generation)


def save_calibration(model: Model, band: tuple[float, float]) -> None:
    with storage.write_atomically(f"{model.generation.folder}/{CALIBRATION}", durable=True) as file:
        file.write(seal({"digest": model.info()["digest"], "band": list(band)}))
