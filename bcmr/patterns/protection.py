"""The constants that keep templates, mixed sources and private words out of a model. See docs/method.md."""

from typing import NamedTuple


class Protection(NamedTuple):
    least_reviews: int = 3  # a word in fewer different reviews is private, and is never stored
    common_words: int = 1000  # a review's outline keeps the commonest words that have no digit, and blanks the rest
    template_reviews: int = 5  # so many different reviews of one class with one outline are a template
    template_words: int = 6  # if the outline keeps this many words, and half of the review's
    stock_words: int = 4  # a sentence this long is a stock one
    stock_repeats: int = 5  # if one class has it more often than this; all its repeats then weigh as these would
    stock_share: float = 0.25  # unless more than this share of the sentences are stock ones
    source_reviews: int = 20  # of each class, or a file is no source
    source_deviations: float = 5.0  # of its base rate from all sources', which chance does not give
    source_odds: float = 1.5  # some source's odds must differ by this factor, or none is scaled
    source_scale: float = 4.0  # the most that a class's emphasis is multiplied or divided by
