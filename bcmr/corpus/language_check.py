"""Keeps a model from labelling a file in another language than its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bcmr.corpus.source import Batch, Result, Source
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text import detection
from bcmr.text.language import Language, code_of, language_names


def _shares(sample: detection.Sample) -> dict[str, float]:
    return detection.language_shares(detection.openings_of(sample))


@dataclass(kw_only=True)
class _CheckedSource(Source):
    """Samples the texts as they are read, so that the whole file is judged without a pass of its own."""

    language: Language
    progress: Progress
    is_judged: bool = False

    def _is_foreign(self, shares: dict[str, float]) -> bool:
        return next(iter(shares), self.language.code) != self.language.code

    def _judge(self, sample: detection.Sample) -> None:
        self.is_judged = True
        shares, name = _shares(sample), self.language.name
        if set(shares) <= {self.language.code}:
            return
        found = f"The reviews in {self.table.path} are {detection.describe_shares(shares)}"
        if not self.language.scripts:  # format 1 read every corpus as English, whatever it was
            self.progress.warn(
                f"{found}. This model does not record its language: check that it was trained on theirs."
            )
        elif self._is_foreign(shares):
            raise BcmrError(
                f"{found}, and this model reads {name}. Train one on {language_names()[next(iter(shares))]} reviews, "
                f"or add --language {self.language.code} to go on anyway."
            )
        else:
            self.progress.warn(f"{found}. This model reads {name}, so do not trust its labels of the others.")

    def _whole_sample(self) -> detection.Sample:
        return detection.merged(sample for _, sample in super().map(lambda batch: detection.sample_of(batch.texts)))

    def map(self, function: Callable[[Batch], Result], extra: Sequence[int] = ()) -> Iterator[tuple[Batch, Result]]:
        def with_sample(batch: Batch) -> tuple[Result, detection.Sample]:
            return function(batch), {} if self.is_judged else detection.sample_of(batch.texts)

        sample: detection.Sample = {}
        for number, (batch, (result, part)) in enumerate(super().map(with_sample, extra)):
            sample = detection.merged([sample, part])
            if not number and self._is_foreign(_shares(sample)):  # then settle it before any label is given out
                self._judge(self._whole_sample())
            yield batch, result
        if not self.is_judged:
            self._judge(sample)


def in_language(source: Source, language: Language, asked: str | None, progress: Progress) -> Source:
    """The source, whose `map` now stops where most of the file is not in the model's language.

    `asked` is the user's --language, which waives the check.
    """
    if not asked:
        return _CheckedSource(**vars(source), language=language, progress=progress)
    if (code := code_of(asked)) != language.code and language.scripts:
        raise BcmrError(
            f"--language is {language_names()[code]}, and this model reads {language.name}. "
            f"Train one on {language_names()[code]} reviews, or give --language {language.code} to go on anyway."
        )
    return source
