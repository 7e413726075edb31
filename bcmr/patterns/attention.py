"""How much of a word's weight goes to a subject in the same sentence. docs/reasons.md says how these were fitted."""

from typing import NamedTuple


class Attention(NamedTuple):
    """Each factor applies once for each such thing between the word and the subject."""

    reach: int = 24  # in words, on each side
    own: float = 0.75  # the factor of the subject's own words
    word_before: float = 0.85
    word_after: float = 0.95
    pause: float = 0.5  # a comma, bracket, dash or conjunction, as in "cold and bland"
    clause: float = 0.3  # one that a stopword follows, as in "cold and the wine"
    contrast: float = 0.02  # "but"
