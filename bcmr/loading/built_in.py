"""The built-in English model, and when it stands in for one of the user's own."""

import functools
import os
from collections.abc import Callable

from bcmr.loading.models import load
from bcmr.model.base import Model
from bcmr.model.counting import CountingModel
from bcmr.runtime import storage

PATH = os.path.join(os.path.dirname(__file__), "built_in.bcmr")
NOTE = "Using the built-in English model. To add what your own reviews say, run `bcmr train FILE`."
DEFAULT_FOLDER = "model"


@functools.cache
def built_in_model() -> CountingModel:
    model = load(PATH)
    assert isinstance(model, CountingModel)
    return model


def model_folder(path: storage.Location | None) -> str:
    return os.fspath(path or os.environ.get("BCMR_MODEL") or DEFAULT_FOLDER)


def find_model(path: storage.Location | None, say: Callable[[str], None]) -> Model:
    """The model that is named, or in $BCMR_MODEL, or in ./model; where there is none of those, the built-in one."""
    if path is not None or os.environ.get("BCMR_MODEL") or os.path.lexists(DEFAULT_FOLDER):
        return load(model_folder(path))
    say(NOTE)
    return built_in_model()
