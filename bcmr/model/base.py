"""The interface that every method's model has."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bcmr.index.store import Generation, open_generation
from bcmr.model.explanation import Evidence, Explanation
from bcmr.patterns.method import method_of
from bcmr.runtime import jit
from bcmr.runtime.arrays import Array, Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.text.language import Language
from bcmr.text.scripts import in_unknown_script
from bcmr.text.texts import Texts, from_arrow, from_strings
from bcmr.text.tokeniser import RUN_BYTES, Tokens, tokenise, tokenise_in_runs

DEMO_NOTE = "This is the demo model, trained on film reviews. For anything else, train on your own reviews."
_THREAD_TEXTS = 2048  # so many sentences are tokenised in one run
Columns = tuple[Array, ...]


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
        self.stored_method = method_of(generation.manifest)
        self.language = self.stored_method.language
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

    @property
    def classes(self) -> list[str]:
        """The labels that it can give."""
        return list(filter(None, self.labels))

    @functools.cached_property
    def _label_array(self) -> Array:
        return np.array(self.labels, object)

    def info(self) -> dict[str, Any]:
        """What `bcmr info --json` prints."""
        return {
            "format_version": self.generation.manifest["format_version"],
            **copy.deepcopy(self.generation.manifest["info"]),
        }

    def reason(self, item: Evidence) -> str:
        """A piece of this model's evidence in plain words, such as "four times as common in bad reviews"."""
        return ""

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
        return Labelled(*_over_runs(texts, self.language, self._label_whole_texts))

    def _label_whole_texts(self, tokens: Tokens) -> Labelled:
        return self.label_tokens(tokens, tokens.text_offsets)

    def _map_texts(self, texts: Any, function: Callable[[Tokens], Columns]) -> tuple[Columns, list[int]]:
        """The function's results over a user's texts, on all cores; and the positions of texts that get no label."""
        if type(texts) is not list:
            texts = _as_list_or_arrow(texts)
        if len(texts) <= _THREAD_TEXTS:
            encoded, missing = _encoded(texts)
            missing += in_unknown_script(encoded, self.language).nonzero()[0].tolist()
            return _over_runs(encoded, self.language, function), missing
        from bcmr.runtime.threads import map_ahead

        def map_part(start: int) -> tuple[Columns, list[int]]:
            columns, missing = self._map_texts(texts[start : start + _THREAD_TEXTS], function)
            return columns, [start + position for position in missing]

        jit.expect()
        parts = list(map_ahead(map_part, range(0, len(texts), _THREAD_TEXTS)))
        return _joined(columns for columns, _ in parts), [position for _, missing in parts for position in missing]

    def predict(self, texts: Iterable[str | None]) -> list[str]:
        """A label for each text of a list, a series or an Arrow array; "" where it is missing or in another script."""
        (codes, _), missing = self._map_texts(texts, self._label_whole_texts)
        labels: list[str] = self._label_array.take(codes).tolist()
        for position in missing:
            labels[position] = ""
        return labels

    def scores(self, texts: Iterable[str | None]) -> Floats:
        """The score behind each label."""
        return self._map_texts(texts, self._label_whole_texts)[0][1]

    def chances(self, tokens: Tokens, text_offsets: Ints) -> Floats:
        """For each of the given runs of sentences, the probability of each of `classes`."""
        raise BcmrError(f"The method {self.method} gives scores, not probabilities. Use scores(), or --method sse-w.")

    def label_with_chances(self, tokens: Tokens, text_offsets: Ints) -> tuple[Labelled, Floats]:
        return self.label_tokens(tokens, text_offsets), self.chances(tokens, text_offsets)

    def probabilities(self, texts: Iterable[str | None]) -> Floats:
        """A row for each text and a column for each of `classes`."""
        [chances], _ = self._map_texts(texts, lambda tokens: (self.chances(tokens, tokens.text_offsets),))
        return chances

    def explain(self, text: str) -> Explanation:
        """The label of one text, with the evidence for it. A notebook shows it with highlights."""
        return self.explain_all([text])[0]

    def explain_all(self, texts: Sequence[str]) -> list[Explanation]:
        """As `explain` for each text, but faster."""
        encoded = from_strings(texts)
        explained = self._explain_texts(encoded)
        for number in in_unknown_script(encoded, self.language).nonzero()[0].tolist():
            explained[number] = Explanation(encoded.text(number), "", 0.0, [])
        return explained

    def _explain_texts(self, texts: Texts) -> list[Explanation]:
        each = (from_strings([texts.text(number)]) for number in range(texts.size))
        return [self.explain_tokens(text, tokenise(text, self.language, reuse=True)) for text in each]

    def __repr__(self) -> str:
        return f"<bcmr {self.method} model {self.generation.folder}>"

    def __dask_tokenize__(self) -> object:
        return self.__reduce__()[1][1:]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self.generation.folder, self.generation.name, self._adjustments())

    def _adjustments(self) -> dict[str, Any]:
        """What sets this object apart from its generation freshly opened."""
        return {}


# A Dask worker unpickles the model for every partition, and should check its files only once.
_opened = functools.lru_cache(4)(open_generation)


def _restore(kind: type[Model], folder: str, generation: str, adjustments: dict[str, Any]) -> Model:
    return kind(_opened(folder, generation), **adjustments)


def _joined(parts: Iterable[Columns]) -> Columns:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _encoded(texts: Any) -> tuple[Texts, list[int]]:
    """A list or an Arrow array as one buffer, and the positions of missing texts."""
    if type(texts) is not list:
        return from_arrow(texts), np.flatnonzero(texts.is_null()).tolist() if texts.null_count else []
    encoded = from_strings(texts)
    empty = (encoded.offsets[1:] == encoded.offsets[:-1]).nonzero()[0].tolist()
    return encoded, [at for at in empty if not isinstance(texts[at], str)]


def _over_runs(texts: Texts, language: Language, function: Callable[[Tokens], Columns]) -> Columns:
    if len(texts.data) + len(texts.offsets) <= RUN_BYTES:
        return function(tokenise(texts, language, reuse=True))
    return _joined(function(tokens) for _, tokens in tokenise_in_runs(texts, language))


def _as_list_or_arrow(texts: Any) -> Any:
    library = type(texts).__module__.partition(".")[0]
    if isinstance(texts, str):
        return [texts]
    if hasattr(texts, "columns") or type(texts) in (bytes, dict) or not hasattr(texts, "__iter__"):
        raise BcmrError(f"Expected texts but got {type(texts).__name__}. Pass a list of strings, or one column.")
    if library in ("pyarrow", "polars") or (library == "pandas" and hasattr(texts.array, "__arrow_array__")):
        import pyarrow as pa

        column = texts if library == "pyarrow" else texts.to_arrow() if library == "polars" else pa.array(texts)
        return column if "string" in str(column.type) else column.to_pylist()
    return list(texts)
