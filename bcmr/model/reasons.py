"""A piece of evidence in plain words. Bare counts read backwards in a corpus that is mostly praise."""

from collections.abc import Mapping

from bcmr.model.explanation import BUILT_IN, CORRECTION, WORD_LIST, Evidence

_TIMES = "twice,three times,four times,five times,six times,seven times,eight times,nine times".split(",")
_CLEAR_RATIO = 1.05


def _comparison(ratio: float) -> str:
    if ratio < 1.75:
        return f"{ratio - 1:.0%} more common"
    return f"{_TIMES[round(ratio) - 2] if ratio < 9.5 else f'{ratio:,.0f} times'} as common"


def reason(item: Evidence, positive_shares: Mapping[str, float]) -> str:
    """`positive_shares` has, by kind of evidence, the share of the counted text that is from good reviews."""
    if item.kind in (WORD_LIST, CORRECTION):
        return "from the word list" if item.kind == WORD_LIST else "from your corrections"
    if item.positive is None or item.negative is None:
        return ""
    if item.kind not in positive_shares:
        return f"{item.positive:,} in good reviews, {item.negative:,} in bad"
    share = positive_shares[item.kind]
    good, bad = item.positive / share, item.negative / (1 - share)
    side, own, other = ("good", good, bad) if item.weight > 0 else ("bad", bad, good)
    counts = f" ({item.positive:,} good, {item.negative:,} bad)"
    if own and not other:
        said = f"only in {side} reviews{counts}"
    elif own > _CLEAR_RATIO * other:
        said = f"{_comparison(own / other)} in {side} reviews{counts}"
    elif item.kind == BUILT_IN:
        said = "learned from example sentences"
    else:
        said = f"leans {side}{counts}"
    return f"built in: {said}" if item.kind == BUILT_IN else said
