"""The columns that labelling adds."""

from collections.abc import Iterable

LABEL, SCORE, EVIDENCE = "sentiment", "sentiment_score", "sentiment_evidence"
ROW, SENTENCE = "source_row", "sentence"
PATTERNS_SHOWN = 3
SCORE_DIGITS = 6


def free_prefix(existing: Iterable[str], added: Iterable[str]) -> str:
    """What to put before the added names so that no input column is overwritten."""
    taken, prefix = {name.casefold() for name in existing}, ""
    while any(prefix + name in taken for name in added):
        prefix += "bcmr_"
    return prefix
