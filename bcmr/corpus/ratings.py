"""Reads ratings as people write them, and decides their scale from all the values in a column."""

import contextlib
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from bcmr.corpus.options import ReadOptions
from bcmr.runtime.errors import BcmrError

POSITIVE, NEGATIVE, NEUTRAL = "positive", "negative", "neutral"
MAX_DISTINCT_RATINGS = 10_000
MAX_CLASSES = 200
_STRAY_SHARE = 0.02
_NUMBER = re.compile(
    r"(?:rated\s*)?([-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d\d?)?)"
    r"\s*(?:(?:/|out of|of)\s*(\d+)(?:[.,]0)?)?[\s_-]*(?:stars?|★|⭐|\*)?"
)
_RANGE = re.compile(r"(-?\d+(?:\.\d+)?)\s*(?:-|–|\.\.|:)\s*(-?\d+(?:\.\d+)?)")
_WORDS = {
    **dict.fromkeys(["positive", "very positive", "pos", "true", "yes", "good", "recommended"], POSITIVE),
    **dict.fromkeys(["negative", "very negative", "neg", "false", "no", "bad", "not recommended"], NEGATIVE),
    **dict.fromkeys(["neutral", "neu", "mixed"], NEUTRAL),
}


def plain(value: str) -> str:
    return (
        " ".join(value.casefold().replace("−", "-").replace("\ufe0f", "").split()).removeprefix("__label__").lstrip("'")
    )


def number_in(value: str) -> float | None:
    value = plain(value[:100])
    if match := _NUMBER.fullmatch(value):
        return float(match[1].replace(",", "."))
    return float(len(value.rstrip("☆"))) if re.fullmatch("[★⭐]{1,5}☆*", value) else None


def looks_like_rating(value: str) -> bool:
    return number_in(value) is not None or plain(value[:100]) in _WORDS


class Scale(NamedTuple):
    description: str
    classes: dict[str, str]  # by rating as written; a rating that is absent is unusable
    is_stars: bool = False  # so its middle is no class
    is_sets: bool = False  # each class is a set of labels, which `labels_in` gives


def _scale(
    description: str, values: Mapping[str, int], classify: Callable[[str], str | None], is_stars: bool = False
) -> Scale:
    return Scale(description, {value: name for value in values if (name := classify(value))}, is_stars)


def _matcher(specifications: tuple[str, ...]) -> Callable[[str], bool]:
    parts = {plain(part) for whole in specifications for part in (whole, *whole.split(","))}
    ranges = [sorted((float(match[1]), float(match[2]))) for part in parts if (match := _RANGE.fullmatch(part))]
    ranges += [[number, number] for part in parts if "," not in part and (number := number_in(part)) is not None]

    def matches(value: str) -> bool:
        number = number_in(value)
        return plain(value) in parts or (number is not None and any(low <= number <= high for low, high in ranges))

    return matches


def _chosen_scale(column: str, values: Mapping[str, int], options: ReadOptions) -> Scale:
    """With one flag, every other value is the other class; with both, neutral."""
    is_positive, is_negative = _matcher(options.positive), _matcher(options.negative)
    rest = NEGATIVE if not options.negative else NEUTRAL if options.positive else POSITIVE
    numeric = 2 * sum(count for value, count in values.items() if number_in(value) is not None) > sum(values.values())

    def classify(value: str) -> str | None:
        if is_positive(value) and is_negative(value):
            raise BcmrError(f"The value {value!r} of {column} matches both --positive and --negative.")
        if is_positive(value) or is_negative(value):
            return POSITIVE if is_positive(value) else NEGATIVE
        return None if numeric and number_in(value) is None else rest

    positive, negative = (", ".join(side) or "the rest" for side in (options.positive, options.negative))
    is_stars = numeric and any((number_in(value) or 0) > 2 for value in values)
    return _scale(f"{positive} positive; {negative} negative", values, classify, is_stars)


def labels_in(name: str) -> list[str]:
    """The labels of a class that is a set."""
    return json.loads(name)  # type: ignore[no-any-return]


def _listed(value: str) -> list[str] | None:
    with contextlib.suppress(ValueError, RecursionError):
        if value.lstrip().startswith("["):
            return [str(label) for label in json.loads(value) if label is not None]
    return None


def _label_name(value: str) -> str:
    return re.sub(r"^(\d+)\.0$", r"\1", value.strip())


def _set_scale(column: str, values: Mapping[str, int], separator: str | None) -> Scale:
    """A set of labels is one class, named by its sorted JSON list."""

    def labels_of(value: str) -> list[str]:
        written = _listed(value)
        if written is None:
            written = value.split(separator) if separator else [value]
        return sorted(set(map(_label_name, written)) - {""})

    sets = {value: labels_of(value) for value in values}
    if len(set().union(*sets.values())) > MAX_CLASSES:
        raise BcmrError(f"{column} has over {MAX_CLASSES} different labels. Choose another with --rating-column.")
    names = {value: json.dumps(labels, ensure_ascii=False) for value, labels in sets.items()}
    return Scale("each row a set of labels", names, is_sets=True)


def _star_class(value: str, classes: int) -> str | None:
    stars = number_in(value)
    if stars is None or not 0.5 <= stars <= 5:
        return _WORDS.get(plain(value)) if classes == 2 and plain(value) in (POSITIVE, NEGATIVE, NEUTRAL) else None
    if classes == 2:
        return POSITIVE if stars >= 4 else NEGATIVE if stars <= 2 else NEUTRAL
    return NEUTRAL if classes == 4 and 2 < stars < 4 else str(math.floor(stars + 0.5))


def decide_scale(
    column: str, values: Mapping[str, int], options: ReadOptions, classes: int | None = 2, *, are_ids: bool = False
) -> Scale:
    """`values` counts each rating as written. With `classes` None, unknown labels are classes of their own.

    So are numbers, if the column's name suggests that they `are_ids`.
    """
    values = {value: count for value, count in values.items() if plain(value) not in ("", "nan")}
    if len(values) > MAX_DISTINCT_RATINGS:
        raise too_many_ratings(column)
    if options.positive or options.negative:
        return _chosen_scale(column, values, options)
    total = sum(values.values())
    if (
        options.label_separator
        or sum(count for value, count in values.items() if _listed(value)) > _STRAY_SHARE * total
    ):
        if classes is not None:
            raise BcmrError(
                f"{column} gives a row several labels. To learn those, add --method sse-w, and no --classes."
            )
        return _set_scale(column, values, options.label_separator)
    if classes is None and are_ids and len(values) <= MAX_CLASSES and all(map(str.isdecimal, map(_label_name, values))):
        return _scale("each value a class", values, _label_name)
    numbers: Counter[float] = Counter()
    for value, count in values.items():
        if (number := number_in(value)) is not None:
            numbers[number] += count

    def mostly(accepts: Callable[[float], bool]) -> bool:
        strays = sum(count for number, count in numbers.items() if not accepts(number))
        return 2 * numbers.total() >= total > 0 and strays <= _STRAY_SHARE * numbers.total()

    out_of = {match[2] for value in values if (match := _NUMBER.fullmatch(plain(value[:100])))} - {None}
    on_five = out_of == {"5"} or (not out_of and max(numbers, default=0) > 3)
    if on_five and mostly(lambda number: 0.5 <= number <= 5):
        description = "stars, 4-5 positive and 1-2 negative" if classes in (2, None) else f"stars, as {classes} classes"
        return _scale(description, values, lambda value: _star_class(value, classes or 2), is_stars=True)
    if classes not in (2, None):
        raise BcmrError(f"--classes {classes} needs ratings of 1 to 5 stars, but {column} holds {_shown(values)}.")
    for description, signs in (
        ("1 positive; 0 negative", {1.0: POSITIVE, 0.0: NEGATIVE}),
        ("1 positive; 0 neutral; -1 negative", {1.0: POSITIVE, 0.0: NEUTRAL, -1.0: NEGATIVE}),
    ):
        if mostly(signs.__contains__) and not out_of:
            return _scale(description, values, lambda value, signs=signs: signs.get(number_in(value)))  # type: ignore[misc]
    named = sum(count for value, count in values.items() if plain(value) in _WORDS)
    if 5 * named >= 4 * total:
        return _scale("labels in words", values, lambda value: _WORDS.get(plain(value)))
    if classes is None and len(values) <= MAX_CLASSES:
        return _scale("each value a class", values, _label_name)
    raise BcmrError(
        f"The scale of {column} is not clear: it holds {_shown(values)}. "
        f"Say which are which with --positive and --negative, such as {_example_flags(values, sorted(numbers))}."
    )


def _example_flags(values: Mapping[str, int], numbers: list[float]) -> str:
    """The top and the bottom two fifths of the column's numbers, or else its commonest value."""
    if len(numbers) < 2:
        return f"--positive {max(values, key=values.__getitem__)[:30]!r}"
    reach = 0.4 * (numbers[-1] - numbers[0])
    high = [number for number in numbers if number > numbers[-1] - reach]
    low = [number for number in numbers if number < numbers[0] + reach]
    positive, negative = (f"{side[0]:g}" + f"-{side[-1]:g}" * (len(side) > 1) for side in (high, low))
    return f"--positive {positive} --negative {negative}"


def _shown(values: Mapping[str, int]) -> str:
    numbers = sorted({number for value in values if (number := number_in(value)) is not None})
    if len(numbers) > 3:
        return f"numbers from {numbers[0]:g} to {numbers[-1]:g}"
    commonest = [repr(value[:30]) for value, _ in Counter(values).most_common(6)]
    return ", ".join(sorted(commonest)) + (" and more" if len(values) > 6 else "")


def too_many_ratings(column: str) -> BcmrError:
    return BcmrError(
        f"{column} has over {MAX_DISTINCT_RATINGS:,} different values. Choose another with --rating-column."
    )
