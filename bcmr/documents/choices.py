"""What a user can choose about a document model."""

from dataclasses import dataclass

from bcmr.runtime.errors import BcmrError


@dataclass(frozen=True)
class Choices:
    classes: int | None = None
    ngrams: int | None = None
    learning_rate: float | None = None
    paper_settings: bool = False
    seed: int = 0
    windows_only: bool = False  # SSE-W without its n-grams, as the slides' table has it

    def __post_init__(self) -> None:
        if self.classes not in (None, 2, 4, 5):
            raise BcmrError(f"--classes must be 2, 4 or 5, not {self.classes}.")
        if self.ngrams not in (None, 1, 2, 3, 4, 5):
            raise BcmrError(f"--ngrams must be from 1 to 5, not {self.ngrams}.")
        if self.learning_rate is not None and not self.learning_rate > 0:
            raise BcmrError(f"--learning-rate must be above 0, not {self.learning_rate}.")
        if not 0 <= self.seed < 2**32:
            raise BcmrError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}.")
