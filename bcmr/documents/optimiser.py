"""Gradient descent with early stopping, for every model that learns by it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from bcmr.documents import network
from bcmr.documents.targets import Targets
from bcmr.runtime.arrays import Array, Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

Parameters = dict[str, Array]
Data = TypeVar("Data", contravariant=True)
_MIN_STEPS_PER_EPOCH = 100
_REVIEWS_PER_CHECK = 40_000
_AVERAGINGS_PER_CHECK = 8
_RELATIVE_RATES = {"slopes": 10, "shifts": 4, "projection": 0.2}  # for their different scales
_DIVERGED_LOSS = 5.0  # times that of guessing


@dataclass(frozen=True)
class Schedule:
    rate: float = 0.2
    adaptive: bool = True
    batch: int = 64
    max_epochs: int = 12
    enough_steps: int = 3000  # a small corpus may take more epochs, to reach so many
    patience: int = 2  # checks without progress
    averaging: float = 0.25  # the newest parameters' share of the running average
    damping: float = 1e-5  # where a row's AdaGrad sum starts; more makes rare words learn less

    def as_in_the_paper(self) -> "Schedule":
        return replace(
            self, rate=0.05, adaptive=False, batch=8, max_epochs=30, enough_steps=3000, patience=6, averaging=1.0
        )


class Optimiser:
    """AdaGrad or plain SGD. The parameter named "table" is updated a few rows at a time."""

    def __init__(self, parameters: Parameters, schedule: Schedule) -> None:
        self._parameters, self._schedule = parameters, schedule
        self._squares = {name: np.full(values.shape, 1e-2) for name, values in parameters.items() if name != "table"}
        self._row_squares = np.full(len(parameters["table"]) * schedule.adaptive, schedule.damping)

    def step_rows(self, ids: Ints, gradients: Array) -> None:
        network.descend(self._parameters["table"], self._row_squares, ids, gradients, self._schedule.rate)

    def step(self, gradients: Parameters) -> None:
        for name, gradient in gradients.items():
            if self._schedule.adaptive:
                self._squares[name] += gradient * gradient
                gradient = gradient / np.sqrt(self._squares[name]) * _RELATIVE_RATES.get(name, 1)
            self._parameters[name] -= self._schedule.rate * gradient


class Learner(Protocol, Generic[Data]):
    parameters: Parameters
    targets: Targets

    def learn(self, batch: Data, random: np.random.Generator, /) -> None: ...

    def logits(self, parameters: Parameters, data: Data, /) -> Floats: ...


class Checkpoint(NamedTuple):
    parameters: Parameters
    loss: float
    error: float
    epochs: float
    temperature: float
    logits: Floats  # of the validation data


def _judge(logits: Floats, classes: Ints, targets: Targets, temperatures: Floats) -> tuple[float, float]:
    """The least mean loss over the temperatures, and that temperature."""
    return min((targets.loss(logits / each, classes) / len(classes), each) for each in temperatures.tolist())


def descend(
    learner: Learner[Data],
    batches: Callable[[int, np.random.Generator], Iterable[Data]],
    size: int,
    validation: tuple[Data, Ints],
    schedule: Schedule,
    random: np.random.Generator,
    progress: Progress,
) -> Checkpoint:
    """Gives the running average of the parameters at the check where it did best on the validation data."""
    batch = min(schedule.batch, -(-size // _MIN_STEPS_PER_EPOCH))
    steps_per_check = (
        -(-min(size, _REVIEWS_PER_CHECK) // batch // _AVERAGINGS_PER_CHECK) * _AVERAGINGS_PER_CHECK
        or _AVERAGINGS_PER_CHECK
    )
    # Regularised training leaves the model less sure than it should be; a small split cannot say by how much.
    temperatures = 2 ** np.linspace(-2, 1, 19) if len(validation[1]) >= 200 else np.ones(1)
    targets, (held_out, classes) = learner.targets, validation
    loss_of_guessing = targets.loss(np.zeros((1, len(targets.labels))), classes[:1])
    average = {name: values.copy() for name, values in learner.parameters.items()}
    best: Checkpoint | None = None
    step = misses = 0
    patience = max(
        schedule.patience, min(_REVIEWS_PER_CHECK // (2 * size), 8)
    )  # small corpora start slowly and cost little
    for epoch in range(1, max(schedule.max_epochs, schedule.enough_steps // -(-size // batch)) + 1):
        progress.stage(f"Epoch {epoch}" + (f", error {best.error:.2%}" if best else ""), -(-size // batch))
        for data in batches(batch, random):
            with np.errstate(all="ignore"):
                learner.learn(data, random)
                progress.advance()
                step += 1
                if step % (steps_per_check // _AVERAGINGS_PER_CHECK) == 0:
                    for name, values in learner.parameters.items():
                        network.blend(average[name].reshape(-1), values.reshape(-1), schedule.averaging)
                if step % steps_per_check:
                    continue
                logits = learner.logits(average, held_out)
                loss, temperature = _judge(logits, classes, targets, temperatures)
            if not np.isfinite(logits).all() or loss > _DIVERGED_LOSS * loss_of_guessing:
                raise BcmrError(
                    f"Training diverged in epoch {epoch} (loss {loss:.3g}). "
                    f"Lower --learning-rate from {schedule.rate:g}."
                )
            misses = 0 if best is None or loss < 0.995 * best.loss - 1e-4 else misses + 1
            if best is None or loss < best.loss:
                kept = {name: values.copy() for name, values in average.items()}
                best = Checkpoint(kept, loss, targets.error(logits, classes), step * batch / size, temperature, logits)
            if misses == patience:
                return best
    assert best
    return best
