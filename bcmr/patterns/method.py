"""Everything that decides a model's answers, as one value that the model stores. docs/method.md gives the reasons.

Each group of constants is a named tuple, which kernels take as it is.
"""

import json
import os
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from bcmr.patterns.attention import Attention
from bcmr.patterns.protection import Protection
from bcmr.text.language import Language, shipped_language

WORD_ID_BITS = 20


class Counting(NamedTuple):
    alpha: float = 0.05  # of each tail of the binomial test
    min_count: int = 5
    max_vocabulary: int = (1 << WORD_ID_BITS) - (1 << 16)  # the remaining ids are for the built-in model
    node_budget: int = 1 << 16  # for a group of sentences, beyond a share for each of its words


class Copies(NamedTuple):
    least_words: int = 20  # shorter reviews ("Great hotel!") repeat by chance, so all of them count


class Emphasis(NamedTuple):
    unit: int = 1024  # of the fixed point
    intensifier: int = 3  # multiplies a sentence that has one
    person: int = 1  # each personal pronoun adds this to the divisor


class Weights(NamedTuple):
    smoothing: float = 5.0  # in occurrences
    pair_share: float = 0.75
    window_share: float = 0.4  # of the shapes that span three words
    bare_negator_share: float = 0.5
    sentence_share: float = 0.0  # for the most specific sentence pattern


class Vote(NamedTuple):
    before_contrast: float = 0.5
    after_contrast: float = 1.5
    praise_prior: float = 2.25  # times the word list's valence
    complaint_prior: float = 3.5
    untested_trust: float = 0.5  # in the word list, where the corpus says nothing of a word
    negated_fading: float = 0.5  # how fast the corpus overrules the list on a negated word
    # A text is weighed as a sentence up to the first length, and as a review from the second.
    sentence_words: int = 20
    review_words: int = 80
    several_sentences: float = 2.0  # the length of such a text counts this many times towards that
    length_power: float = 0.5  # sums are divided by this power of the length, so that one band suits all lengths
    count_sharpness: float = 0.5  # turns the scores of counts alone into log odds


class HeldOut(NamedTuple):
    tested_totals: int = 2048  # above this, one review cannot sway the test
    steady_count: int = 256  # nor the weight, once both classes have this many


class Fitting(NamedTuple):
    sample_sentences: int = 50_000  # of each class
    # Mild remarks read as neutral more often in good reviews than in bad ones.
    negative_quantile: float = 0.2
    positive_quantile: float = 0.28
    widest_band: float = 1.75  # in a corpus with no neutral sentences the quantile would land among plain opinions
    balance_reviews: int = 100  # of each class, or the balance is left at 1
    listed_words: int = 30  # so many of the word list must be significant to judge whether the classes are sentiment
    listed_agreement: float = 0.68  # and this share of those must lean its way


class Blending(NamedTuple):
    """How a corpus's counts go on top of the built-in model."""

    least_ranking: float = 0.75  # of pairs of reviews ranked rightly, or the labels are not sentiment
    # What a counted weight, and its root, add to a sentence's lean in a large corpus.
    weight_share: float = 0.07
    root_share: float = 0.15
    opinion_share: float = 0.025  # and what its size adds to the opinion
    half_reviews: int = 400  # with so many in the smaller class, they add half of that
    own_reviews: int = 5000  # with so many, whole reviews go halfway to a blend of the corpus's counts alone
    firmness: float = 20.0  # holds the blend for whole reviews near its start, as so many reviews would


class Teaching(NamedTuple):
    margin: float = 0.4  # by which a corrected sentence clears the neutral band
    rare_count: int = 200  # a phrase seen this often takes half as much of a correction as a new one
    grammar_share: float = 0.02  # for a phrase of stopwords alone


@dataclass(frozen=True)
class Method:
    language: Language = field(default_factory=shipped_language)
    counting: Counting = field(default_factory=Counting)
    copies: Copies = field(default_factory=Copies)
    protection: Protection = field(default_factory=Protection)
    emphasis: Emphasis = field(default_factory=Emphasis)
    weights: Weights = field(default_factory=Weights)
    vote: Vote = field(default_factory=Vote)
    held_out: HeldOut = field(default_factory=HeldOut)
    fitting: Fitting = field(default_factory=Fitting)
    blending: Blending = field(default_factory=Blending)
    teaching: Teaching = field(default_factory=Teaching)
    attention: Attention = field(default_factory=Attention)

    def stored(self) -> dict[str, Any]:
        groups = {name: group._asdict() for name, group in vars(self).items() if name != "language"}
        return {"language": self.language.stored(), **groups}

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Method":
        kinds: dict[str, Any] = {group.name: group.type for group in fields(cls)}
        groups = {name: kinds[name](**values) for name, values in stored.items() if name != "language"}
        return cls(Language.of(stored["language"]), **groups)


def method_of(manifest: dict[str, Any]) -> Method:
    """Format 1 stored no method, since it had only one."""
    if manifest["format_version"] > 1:
        return Method.of(manifest["method"])
    with open(os.path.join(os.path.dirname(__file__), "format-1.json"), encoding="utf-8") as file:
        return Method.of(json.load(file))
