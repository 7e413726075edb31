"""`bcmr teach`: reads corrected sentences, and publishes the model with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import UNUSED, read_rated
from bcmr.corpus.source import Batch, Source
from bcmr.index.publish import publishing
from bcmr.index.sealed import checksum
from bcmr.index.store import POINTER, Generation, open_generation
from bcmr.loading.models import load, save_calibration
from bcmr.model.base import Model
from bcmr.model.counting import CountingModel
from bcmr.model.scorer import TAUGHT
from bcmr.runtime import storage
from bcmr.runtime.arrays import Bools
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from bcmr.training.corrections import Corrections, write_corrections

MAX_CORRECTIONS = 10_000
MAX_CORRECTION_BYTES = 2_000
_NOT_INHERITED = ("corrections", "untaught_digest", "calibrated_band", "checksum")


def corrections_in(location: storage.Location) -> Corrections:
    """Those of the model that a training run will replace, if there is one."""
    if POINTER not in storage.names_in(storage.absolute(location)):
        return {}
    try:
        return dict(open_generation(location).manifest.get("corrections", {}))
    except BcmrError:  # retraining is the remedy for a damaged model, so it must go on
        return {}


def read_corrections(sources: Sequence[Source], options: ReadOptions, progress: Progress) -> Corrections:
    """Where a sentence comes twice, its later label counts."""

    def process(batch: Batch) -> tuple[list[str], Bools]:
        if batch.texts.size > MAX_CORRECTIONS:
            raise _too_many()
        texts = [batch.texts.text(row).strip() for row in range(batch.texts.size)]
        return texts, batch.has_text(np.zeros(len(texts), np.int64))

    rated = read_rated(sources, process, options, 2, progress)
    texts, codes = [text for texts in rated.results for text in texts], rated.classes(CountingModel.labels).tolist()
    for row, text in enumerate(texts):
        if len(text.encode()) > MAX_CORRECTION_BYTES:
            place = "{}, row {}".format(*rated.origin(row))
            raise BcmrError(
                f"{place} is over {MAX_CORRECTION_BYTES:,} bytes. Teach single sentences, and train on reviews."
            )
    return {text: CountingModel.labels[code] for text, code in zip(texts, codes, strict=True) if code != UNUSED}


def _too_many() -> BcmrError:
    return BcmrError(f"A model takes at most {MAX_CORRECTIONS:,} corrections. For more rows, use `bcmr train`.")


def _untaught(model: CountingModel) -> CountingModel:
    generation = model.generation
    parts = {name: part for name, part in generation.parts.items() if not name.startswith(TAUGHT)}
    kept = {name: value for name, value in generation.manifest.items() if name not in _NOT_INHERITED}
    info = {name: value for name, value in kept["info"].items() if name != "corrections"}
    info["digest"] = generation.manifest.get("untaught_digest", info["digest"])
    return CountingModel(Generation(parts, kept | {"info": info}), model.calibrated_band)


class Taught(NamedTuple):
    model: CountingModel
    changed: int  # of the new corrections, those that had another label before


def teach(model: CountingModel, location: storage.Location, new: Corrections, *, replace: bool = False) -> Taught:
    """Publish the model at `location`, with the new corrections added to its earlier ones or in their place."""
    known = {} if replace else model.generation.manifest.get("corrections", {})
    # Texts with the same words cannot have different labels, so the latest stands for them all.
    latest = {_wording(text, model): (text, label) for text, label in [*known.items(), *new.items()]}
    corrections, base = dict(latest.values()), _untaught(model)
    if len(corrections) > MAX_CORRECTIONS:
        raise _too_many()
    with publishing(location) as draft:
        for name in base.generation.parts:
            draft.append(name, base.generation.array(name))
        stored = {"format_version": draft.manifest["format_version"], "method": base.stored_method.stored()}
        draft.manifest |= base.generation.manifest | stored
        write_corrections(draft, base, corrections)
    taught = load(location)
    if model.calibrated_band:
        save_calibration(taught, model.calibrated_band)
        taught = load(location)
    assert isinstance(taught, CountingModel)
    changed = sum(map(str.__ne__, model.predict(list(new)), new.values()))
    return Taught(taught, changed)


def _wording(text: str, model: CountingModel) -> str:
    return checksum(tokenise(from_strings([text]), model.language, reuse=True).hashes)


def warn_of_unlearned(model: Model, progress: Progress) -> None:
    corrections = model.generation.manifest.get("corrections", {})
    answers = zip(corrections, model.predict(list(corrections)), strict=True)
    if failed := [text for text, label in answers if label != corrections[text]]:
        progress.warn(
            f"{len(failed):,} correction(s) do not hold, such as {failed[0][:80]!r}. "
            "They contradict others, or have no word that can carry sentiment."
        )
