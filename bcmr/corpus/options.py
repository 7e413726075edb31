"""What a user can say about a file where guessing would be unsafe."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ReadOptions:
    text_columns: tuple[str, ...] = ()
    rating_column: str | None = None
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    label_separator: str | None = None
    language: str | None = None

    @classmethod
    def of(
        cls,
        text_column: Any = None,
        rating_column: Any = None,
        positive: Any = None,
        negative: Any = None,
        encoding: str | None = None,
        sheet: str | int | None = None,
        label_separator: str | None = None,
        language: str | None = None,
    ) -> "ReadOptions":
        """From flags or keyword arguments, where each may be one value or several."""
        return cls(
            text_columns=_strings(text_column),
            rating_column=None if rating_column is None else str(rating_column),
            positive=_strings(positive),
            negative=_strings(negative),
            encoding=encoding,
            sheet=None if sheet is None else str(sheet),
            label_separator=label_separator,
            language=language,
        )


def _strings(values: Any) -> tuple[str, ...]:
    if values is None:
        return ()
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(map(str, values if several else [values]))
