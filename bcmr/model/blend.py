"""What each source of weight counts for in one model. Training fits it, and the manifest stores it."""

import math
from typing import Any, NamedTuple

from bcmr.runtime.jit import helper


class Blend(NamedTuple):
    """The defaults are counts alone."""

    # Times a counted weight, the word list's and a sentence pattern's, by their sign.
    praise: float = 1.0
    complaint: float = 1.0
    # Times the square root of a counted weight, which is its log odds again.
    root_praise: float = 0.0
    root_complaint: float = 0.0
    # Times a stored lean, and a stored opinion.
    lean_praise: float = 0.0
    lean_complaint: float = 0.0
    opinion: float = 0.0
    weight_opinion: float = 0.0  # times the size of a counted weight
    # A text's opinion before any phrase: a constant, and factors for the log and the inverse root of its length.
    base: float = 0.0
    log_length: float = 0.0
    inverse_root: float = 0.0


NOTHING = Blend(0.0, 0.0)


class Blends(NamedTuple):
    sentence: Blend
    review: Blend  # small errors of one sign add up over a long text, so it is fitted apart

    def stored(self) -> dict[str, Any]:
        return {"sentence": self.sentence._asdict(), "review": self.review._asdict()}


def blends_of(manifest: dict[str, Any]) -> Blends:
    """A model of counts alone stores only its balance."""
    if "blends" not in manifest:
        return Blends(Blend(), Blend(complaint=manifest.get("balance", 1.0)))
    return Blends(Blend(**manifest["blends"]["sentence"]), Blend(**manifest["blends"]["review"]))


@helper
def between(blends: Blends, share: float) -> Blend:
    near, far = blends
    return Blend(
        near.praise + share * (far.praise - near.praise),
        near.complaint + share * (far.complaint - near.complaint),
        near.root_praise + share * (far.root_praise - near.root_praise),
        near.root_complaint + share * (far.root_complaint - near.root_complaint),
        near.lean_praise + share * (far.lean_praise - near.lean_praise),
        near.lean_complaint + share * (far.lean_complaint - near.lean_complaint),
        near.opinion + share * (far.opinion - near.opinion),
        near.weight_opinion + share * (far.weight_opinion - near.weight_opinion),
        near.base + share * (far.base - near.base),
        near.log_length + share * (far.log_length - near.log_length),
        near.inverse_root + share * (far.inverse_root - near.inverse_root),
    )


@helper
def by_sign(value: float, praise: float, complaint: float) -> float:
    """Without a branch, which could not be predicted."""
    return (praise * (value + abs(value)) + complaint * (value - abs(value))) / 2


@helper
def counted_part(weight: float, blend: Blend) -> float:
    root = math.copysign(math.sqrt(abs(weight)), weight)
    return by_sign(weight, blend.praise, blend.complaint) + by_sign(root, blend.root_praise, blend.root_complaint)


@helper
def opinion_part(weight: float, opinion: float, blend: Blend) -> float:
    return blend.opinion * opinion + blend.weight_opinion * abs(weight)


@helper
def stored_part(lean: float, blend: Blend) -> float:
    return by_sign(lean, blend.lean_praise, blend.lean_complaint)
