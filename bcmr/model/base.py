"""The interface that every method's model has."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bcmr import jit
from bcmr.arrays import Floats, Ints
from bcmr.errors import BcmrError
from bcmr.index.store import Generation
from bcmr.model.explanation import Explanation
from bcmr.text.texts import Texts, from_arrow, from_strings
from bcmr.text.tokeniser import RUN_BYTES, Tokens, tokenise, tokenise_in_runs

DEMO_NOTE = "This is the demo model, trained on film reviews. For anything else, train on your own reviews."
_THREAD_TEXTS = 8192


class Labelled(NamedTuple):
    codes: Ints  # positions in `Model.labels`
    scores: Floats


class Model(ABC):
    """A trained model. It is safe to share between threads, and pickles as its path and generation."""

    labels: tuple[str, ...]
    star_classes: int | None = 2  # how ratings map to its labels; None where any label is a class

    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.method: str = generation.manifest["info"]["method"]
        self.is_demo: bool = generation.manifest["info"]["demo"]

    @abstractmethod
    def label_tokens(self, tokens: Tokens, text_offsets: Ints) -> Labelled:
        """Label each of the given runs of sentences."""

    @abstractmethod
    def explain_tokens(self, texts: Texts, tokens: Tokens) -> Explanation:
        """Explain the only text."""

    @abstractmethod
    def deciding_patterns(self, tokens: Tokens, text_offsets: Ints, most: int) -> list[str]:
        """For each run of sentences, its strongest evidence as one line."""

    def info(self) -> dict[str, Any]:
        """What `bcmr info --json` prints."""
        return {
            "format_version": self.generation.manifest["format_version"],
            **copy.deepcopy(self.generation.manifest["info"]),
        }

    def with_vote(self, vote: str) -> "Model":
        """The same model voting another way; a counting model has "default" and "paper"."""
        if vote != "default":
            raise BcmrError(
                f"--vote {vote} needs a counting model, and this one was trained with --method {self.method}."
            )
        return self

    def decided(self, codes: Ints, scores: Floats) -> Ints:
        """The codes where neutral is not an answer."""
        return codes

    def label(self, texts: Texts) -> Labelled:
        """In this thread, a cache-sized run of texts at a time."""
        size = int(texts.offsets[-1] - texts.offsets[0])
        if size + len(texts.offsets) <= RUN_BYTES:
            tokens = tokenise(texts, reuse=True)
            return self.label_tokens(tokens, tokens.text_offsets)
        return _joined(self.label_tokens(tokens, tokens.text_offsets) for _, tokens in tokenise_in_runs(texts))

    def _label_any(self, texts: Any) -> tuple[Labelled, list[int]]:
        """The labels, and the positions of missing texts."""
        if type(texts) is not list:
            texts = _as_list_or_arrow(texts)

        def label_part(start: int) -> tuple[Labelled, list[int]]:
            part = texts[start : start + _THREAD_TEXTS]
            encoded = from_strings(part) if type(part) is list else from_arrow(part)
            labelled = self.label(encoded)
            if type(part) is list and len(part) == 1 and len(encoded.data):
                return labelled, []
            empty = np.flatnonzero(encoded.offsets[1:] == encoded.offsets[:-1]).tolist()
            cells = ((position, part[position] if type(part) is list else part[position].as_py()) for position in empty)
            return labelled, [start + position for position, cell in cells if not isinstance(cell, str)]

        if len(texts) <= _THREAD_TEXTS:
            return label_part(0)
        from bcmr.threads import map_ahead

        jit.expect()
        parts = list(map_ahead(label_part, range(0, len(texts), _THREAD_TEXTS)))
        return _joined(labelled for labelled, _ in parts), [position for _, missing in parts for position in missing]

    def predict(self, texts: Iterable[str | None]) -> list[str]:
        """A label for each text of a list, a pandas or Polars series or an Arrow array; "" for a missing text."""
        labelled, missing = self._label_any(texts)
        labels = list(map(self.labels.__getitem__, labelled.codes.tolist()))
        for position in missing:
            labels[position] = ""
        return labels

    def score(self, texts: Iterable[str | None]) -> Floats:
        """The score behind each label."""
        return self._label_any(texts)[0].scores

    def explain(self, text: str) -> Explanation:
        """The label of one text, with the evidence for it. A notebook shows it with highlights."""
        texts = from_strings([text])
        return self.explain_tokens(texts, tokenise(texts, reuse=True))

    def __repr__(self) -> str:
        return f"<bcmr {self.method} model {self.generation.folder}>"

    def __dask_tokenize__(self) -> object:
        return self.__reduce__()[1]

    def __reduce__(self) -> tuple[Any, ...]:
        from bcmr.model.loading import restore

        return restore, (self.generation.folder, self.generation.name, self._adjustments())

    def _adjustments(self) -> dict[str, Any]:
        """What sets this object apart from its generation freshly opened."""
        return {}


def _joined(parts: Iterable[Labelled]) -> Labelled:
    return Labelled(*map(np.concatenate, zip(*parts, strict=True)))


def _as_list_or_arrow(texts: Any) -> Any:
    library = type(texts).__module__.partition(".")[0]
    if isinstance(texts, str):
        return [texts]
    if hasattr(texts, "columns") or isinstance(texts, bytes | dict) or not isinstance(texts, Iterable):
        raise BcmrError(f"Expected texts but got {type(texts).__name__}. Pass a list of strings, or one column.")
    if library in ("pyarrow", "polars") or (library == "pandas" and hasattr(texts.array, "__arrow_array__")):
        import pyarrow as pa

        column = texts if library == "pyarrow" else texts.to_arrow() if library == "polars" else pa.array(texts)
        return column if "string" in str(column.type) else column.to_pylist()
    return list(texts)
