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

    @classmethod
    def of(
        cls,
        text_column: Any = None,
        rating_column: Any = None,
        positive: Any = None,
        negative: Any = None,
        encoding: str | None = None,
    ) -> "ReadOptions":
        """From flags or keyword arguments, where each may be one value or several."""
        rating = None if rating_column is None else str(rating_column)
        return cls(_strings(text_column), rating, _strings(positive), _strings(negative), encoding)


def _strings(values: Any) -> tuple[str, ...]:
    if values is None:
        return ()
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(map(str, values if several else [values]))
