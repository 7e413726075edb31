"""The counting method's constants. They are the same for every corpus, and enter the digest."""

from dataclasses import dataclass

WORD_ID_BITS = 20


@dataclass(frozen=True)
class Settings:
    alpha: float = 0.05
    min_count: int = 5
    max_vocabulary: int = (1 << WORD_ID_BITS) - (1 << 13)  # the remaining ids are for the word list
    node_budget: int = 1 << 16  # for a group of sentences, beyond a share for each of its words
