"""Trains SSE, SSE-W and LTC. LTC is SSE whose table is a product of word vectors and one projection."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bcmr.documents import network
from bcmr.documents.encoded import Documents
from bcmr.documents.network import Batch, Gradients, Head
from bcmr.documents.optimiser import Optimiser, Parameters, Schedule
from bcmr.documents.targets import Targets
from bcmr.runtime.arrays import Array, Floats, Ints, owners_of

SCHEDULE = Schedule(averaging=0.15, damping=1e-3)
_POSITION_CURVES = 3


@dataclass(frozen=True)
class SequenceSettings:
    window: int = 11
    dimensions: int = 24
    first_bias: float = -2.0
    dropout: float = 0.15
    cut: float = 0.6  # the longest stretch that is left out of a review, as a share of it
    attack: float = 0.25
    schedule: Schedule = SCHEDULE

    def as_in_the_paper(self) -> "SequenceSettings":
        schedule = self.schedule.as_in_the_paper()
        return SequenceSettings(window=5, dimensions=50, first_bias=0, dropout=0, cut=0, attack=0, schedule=schedule)


def initial_parameters(
    method: str, words: int, classes: int, settings: SequenceSettings, random: np.random.Generator
) -> Parameters:
    size, width = settings.dimensions, settings.dimensions * settings.window
    curves = _POSITION_CURVES if method == "sse-w" else 0
    # Each dimension starts switched off, for or against each class, so it learns to detect a kind of phrase.
    sides = random.permuted(np.tile((-1.0) ** np.arange(classes)[:, None], size // 2), axis=0)
    parameters = {
        "table": 0.01 * random.standard_normal((words + 1, size if method == "ltc" else width), np.float32),
        "bias": np.full(size, settings.first_bias),
        "classifier": 0.8 * np.hstack([sides, -sides]).ravel(),
        "class_bias": np.zeros(classes),
        # One curve falls from the start, one is level and one rises to the end.
        "slopes": np.array([-20.0, 0.0, 10.0])[:curves],
        "shifts": np.array([0.0, -1.5, -11.0])[:curves],
    }
    if method == "ltc":
        parameters["projection"] = random.standard_normal((size, width)) / np.sqrt(size)
    parameters["table"][0] = 0
    return {name: values.astype(np.float32) for name, values in parameters.items()}


def head_of(parameters: Parameters) -> Head:
    return Head(*(parameters[name] for name in Head._fields))


def position_weights(head: Head) -> list[float]:
    """The mean weight of each tenth of a review, where 1 is the average."""
    places = (np.arange(1000) + 0.5) / 1000
    weights = (1 + np.tanh((np.outer(places, head.slopes) + head.shifts) / 2)).sum(axis=1)
    return (weights.reshape(10, -1).mean(axis=1) / weights.mean()).round(3).tolist()  # type: ignore[no-any-return]


def full_table(parameters: Parameters) -> Array:
    return parameters["table"] @ parameters["projection"] if "projection" in parameters else parameters["table"]


class SequenceLearner:
    """Threads share a batch by document and then by word, so no sum's order depends on how many there are."""

    def __init__(
        self,
        parameters: Parameters,
        targets: Targets,
        settings: SequenceSettings,
        pool: ThreadPoolExecutor,
        threads: int,
    ) -> None:
        self.parameters, self.targets, self._settings = parameters, targets, settings
        self._pool, self._threads = pool, threads
        self._optimiser = Optimiser(parameters, settings.schedule)
        self._pass = network.new_pass(0, 0, head_of(parameters))
        self._rows = np.empty((0, settings.dimensions * settings.window), parameters["table"].dtype)

    def _share(self, costs: Ints, work: Callable[[int, int], None]) -> None:
        """Split a range of items evenly by their running cost."""
        threads = min(self._threads, 1 + int(costs[-1]) // 1000)
        edges = [0, *np.searchsorted(costs, np.arange(1, threads) * costs[-1] / threads).tolist(), len(costs) - 1]
        own, *others = pairwise(edges)
        futures = [self._pool.submit(work, *part) for part in others]
        work(*own)
        for future in futures:
            future.result()

    def gradients(self, documents: Documents, gain: float, on_rows: Callable[[Ints, Array], None]) -> Parameters:
        """Of the summed loss. The table's gradient goes to `on_rows`, a run of its rows at a time."""
        parameters, settings = self.parameters, self._settings
        head, count, size = head_of(parameters), len(documents.classes), settings.dimensions
        order = np.sort(documents.words.astype(np.int64) << 32 | np.arange(len(documents.words)))
        order = order[np.searchsorted(order, 1 << 32) :]
        edges = np.flatnonzero(np.diff(order >> 32, prepend=-1, append=-1)) if len(order) else np.zeros(1, np.int64)
        ids, order = order[edges[:-1]] >> 32, order & 0xFFFFFFFF
        table, words = parameters["table"], documents.words
        if "projection" in parameters:
            vectors, words = table[ids], np.zeros_like(words)
            words[order] = owners_of(edges) + 1
            table = np.concatenate([table[:1], vectors]) @ parameters["projection"]

        windows = len(words) + count * (settings.window - 1)
        if windows > len(self._pass.weights) or count > len(self._pass.logits):
            self._pass = network.new_pass(2 * windows, max(count, len(self._pass.logits)), head)
            self._rows = np.empty((2 * windows, self._rows.shape[1]), table.dtype)
        classes, curves = len(head.class_bias), len(head.slopes)
        found = Gradients(
            np.empty((count, classes)), *np.empty((2, count, size), table.dtype), *np.empty((2, count, curves))
        )
        truth = self.targets.membership[documents.classes].astype(float)
        batch = Batch(
            words, documents.offsets, truth, self.targets.are_sets, settings.window, gain, float(settings.attack)
        )
        self._share(
            documents.offsets,
            lambda first, last: network.backward(_flat(table), batch, first, last, head, self._pass, found),
        )

        places, rows = order + owners_of(documents.offsets)[order] * (settings.window - 1), self._rows[: len(ids)]

        def gather(first: int, last: int) -> None:
            network.gather_rows(self._pass.sums, size, places, edges[first : last + 1], gain, rows[first:last])
            if "projection" not in parameters:
                on_rows(ids[first:last], rows[first:last])

        self._share(edges + 4 * np.arange(len(edges)), gather)
        dense = {name: getattr(found, name).sum(axis=0) for name in ("bias", "slopes", "shifts")}
        dense |= {
            "classifier": (found.logits.T @ self._pass.pooled[:count]).ravel(),
            "class_bias": found.logits.sum(axis=0),
        }
        if "projection" in parameters:
            on_rows(ids, rows @ parameters["projection"].T)
            dense["projection"] = vectors.T @ rows
        return dense

    def learn(self, documents: Documents, random: np.random.Generator) -> None:
        documents = documents.without_a_stretch(self._settings.cut, random)
        kept = random.random(len(documents.words), np.float32) >= self._settings.dropout
        noisy = documents._replace(words=documents.words * kept)
        self._optimiser.step(self.gradients(noisy, 1 / (1 - self._settings.dropout), self._optimiser.step_rows))

    def logits(self, parameters: Parameters, documents: Documents) -> Floats:
        table, head = _flat(full_table(parameters)), head_of(parameters)
        logits = np.empty((len(documents.classes), len(head.class_bias)))

        def classify(first: int, last: int) -> None:
            logits[first:last] = network.classify(
                table, head, self._settings.window, documents.words, documents.offsets[first : last + 1]
            ).logits

        self._share(documents.offsets, classify)
        return logits


def _flat(table: Array) -> Array:
    """Read-only, like a stored table, so that one compiled kernel serves both."""
    flat = table.reshape(-1)
    flat.flags.writeable = False
    return flat
