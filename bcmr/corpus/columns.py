"""Decides which column is the review and which the rating, or says which flag would."""

import re
from collections.abc import Sequence
from statistics import fmean

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import looks_like_rating
from bcmr.runtime.errors import BcmrError

_TEXT_NAME = re.compile(
    r"(customer|user|guest|verified|full|my)?(reviews?)?(text|body|content|comments?|)|sentence|tweet"
)
# The first pattern that matches any column decides.
_RATING_NAMES = [
    re.compile(r"(reviews?|user|customer|my)?(overall|stars?|(overall|stars?)?ratings?)(15|outof5)?|labels?"),
    re.compile(r"(reviews?|reviewer|overall)?score|sentiment|polarity|rate"),
    re.compile(r"class|target|liked|feedback|recommend(ed|ation)?|.*(rating|stars|label)"),
]


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _meant_name(name: str) -> str:
    """Feeds made from XML wrap a value and prefix its name: "im:rating.label" is a rating."""
    return re.sub(r"^\w+:(?=\w)|\.(label|value|\$t|#text)$", "", name)


def is_text_name(name: str) -> bool:
    plain = plain_name(name[:60])
    return plain not in ("", "customer", "user", "guest", "verified", "full", "my") and bool(
        _TEXT_NAME.fullmatch(plain)
    )


def is_rating_name(name: str) -> bool:
    return any(pattern.fullmatch(plain_name(name[:60])) for pattern in _RATING_NAMES[:2])


def may_hold_ids(name: str) -> bool:
    """Whether a column's numbers name things, such as topics, rather than rate them."""
    return not is_rating_name(name) and not re.search(r"rating|star|score|^column\d+$", plain_name(name))


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + (", ..." if len(names) > 20 else "") or "none"


def find_column(path: str, names: Sequence[str], wanted: str, flag: str, noun: str = "column") -> int:
    """By its exact name, its name in any case and spacing, or its number from 1."""
    for found in (
        [position for position, name in enumerate(names) if name == wanted],
        [position for position, name in enumerate(names) if plain_name(name) == plain_name(wanted)],
        [int(wanted) - 1] if wanted.isdecimal() and 1 <= int(wanted) <= len(names) else [],
    ):
        if len(found) == 1:
            return found[0]
        if found:
            raise BcmrError(f"{path} has several {noun}s named {wanted!r}. Give {flag} a {noun}'s number, from 1.")
    raise BcmrError(f"{path} has no {noun} {wanted!r} for {flag}. Its {noun}s are {listed(names)}.")


def _filled(cells: list[str]) -> list[str]:
    return [cell[:2000] for cell in cells if cell.strip()]


def _is_numeric(cells: list[str]) -> bool:
    return bool(cells) and not any(character.isalpha() for cell in cells for character in cell)


def is_prose(sample: list[str]) -> bool:
    cells = _filled(sample)
    return bool(cells) and fmean(len(cell.split()) for cell in cells) >= 3 and not _are_ratings(cells)


def names_reviews(names: Sequence[str], sample: list[list[str]], options: ReadOptions) -> bool:
    """Whether a column is named as the review and holds words, rather than a count such as "5.2k"."""
    flagged = set(map(plain_name, options.text_columns))
    return any(
        (plain_name(name) in flagged if flagged else is_text_name(name))
        and re.search(r"[^\W\d]{2}", " ".join(_filled(cells)))
        for name, cells in zip(names, sample, strict=True)
    )


def _are_ratings(cells: list[str]) -> bool:
    return bool(cells) and fmean(map(looks_like_rating, cells)) >= 0.8


def text_columns(path: str, names: Sequence[str], sample: list[list[str]], options: ReadOptions) -> list[int]:
    if options.text_columns:
        return [find_column(path, names, wanted, "--text-column") for wanted in options.text_columns]
    cells = list(map(_filled, sample))
    named = [position for position, name in enumerate(names) if is_text_name(_meant_name(name))]
    has_rows = any(sample)
    flat = [position for position in named if sample[position] or not has_rows]  # a nested column has no sample
    candidates = (
        [position for position in named if cells[position] and not _is_numeric(cells[position])]
        or [position for position in flat if not cells[position] or plain_name(names[position]) == "text"]
        or [position for position, column in enumerate(cells) if is_prose(column)]
        or [
            position
            for position, column in enumerate(cells)
            if len(names) <= 2 and not _are_ratings(column) and (sample[position] or not has_rows)
        ]
    )
    candidates = [position for position in candidates if names[position] == "text"] or candidates
    if len(candidates) == 1:
        return candidates
    if candidates:
        could_be = listed([names[position] for position in candidates])
        raise BcmrError(
            f"{path}: the review could be in any of {could_be}. Choose with --text-column; repeat it to join several."
        )
    raise BcmrError(f"{path}: found no column of reviews among {listed(names)}. Name it with --text-column.")


def rating_candidates(names: Sequence[str], sample: list[list[str]], texts: list[int], has_header: bool) -> list[int]:
    others = [position for position in range(len(names)) if position not in texts]
    if not has_header:
        return (
            others if len(others) == 1 else [position for position in others if _are_ratings(_filled(sample[position]))]
        )
    for pattern in _RATING_NAMES:
        if found := [position for position in others if pattern.fullmatch(plain_name(_meant_name(names[position])))]:
            return [position for position in found if sample[position]] or found
    return []


def rating_column(path: str, names: Sequence[str], candidates: list[int], options: ReadOptions) -> int:
    if options.rating_column is not None:
        return find_column(path, names, options.rating_column, "--rating-column")
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        could_be = listed([names[position] for position in candidates])
        raise BcmrError(f"{path}: the rating could be in any of {could_be}. Choose with --rating-column.")
    raise BcmrError(f"{path}: found no column of ratings among {listed(names)}. Name it with --rating-column.")
