"""The fields of `bcmr info --json` that a counting model adds to those of every model."""

from typing import TypedDict


class BuiltInInfo(TypedDict):
    digest: str
    phrases: int
    reviews: int  # that its counts are from
    base_rate: float  # the share of their text that is positive


class CountingInfo(TypedDict):
    patterns: int  # from the model's own counts, as are the next five
    phrase_patterns: int
    sentence_patterns: int
    vocabulary: int
    dropped_words: int
    thinned_groups: list[dict[str, int]]
    uses_word_list: bool
    base_rate: float | None
    built_in: BuiltInInfo | None
    digest: str
