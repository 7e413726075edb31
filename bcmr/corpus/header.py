"""Finds the header among the first rows of a CSV file or a sheet, below any title rows."""

import re
from collections import Counter
from typing import NamedTuple

from bcmr.corpus.columns import is_rating_name, is_text_name, plain_name
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import looks_like_rating

TITLE_ROWS = 50
_SURVEY_NAME = re.compile(r"ResponseI[dD]|StartDate")


class Header(NamedTuple):
    names: list[str]
    rows_above_data: int
    is_present: bool


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def known_names(row: list[str], options: ReadOptions) -> int:
    """How strongly a row's cells name the review and the rating."""
    flagged = (*options.text_columns, options.rating_column or "")
    named = {plain_name(name) for name in flagged if not name.isdigit()} - {""}
    return sum(is_text_name(cell) + is_rating_name(cell) + 2 * (plain_name(cell) in named) for cell in row)


def _describes_columns(row: list[str], names: list[str]) -> bool:
    """Survey tools follow the names with the questions, the kinds of answer or their own ids."""
    kinds = {cell.strip() for cell in row} & {"Response", "Open-Ended Response"}
    repeats = sum(plain_name(cell) == plain_name(name) != "" for cell, name in zip(row, names, strict=False))
    return (
        bool(kinds and not row[0])
        or row[0].startswith('{"ImportId"')
        or (repeats > 1 and any(map(_SURVEY_NAME.fullmatch, names)))
    )


def _are_names(row: list[str], is_above_ratings: bool) -> bool:
    """A form's export names its columns by its questions."""
    return bool(row) and all(len(cell.split()) <= 6 or (is_above_ratings and "?" in cell) for cell in row)


def find_header(rows: list[list[str]], options: ReadOptions) -> Header:
    if extra := [number for number, row in enumerate(rows[1:3], 1) if row and _describes_columns(row, rows[0])]:
        return Header(rows[0], extra[-1] + 1, True)
    widths = Counter(filter(None, map(_filled, rows[1:] or rows)))
    usual = widths.most_common(1)[0][0] if widths else 1
    top = rows[:TITLE_ROWS]
    # R and pandas give the column of row names no name of its own.
    is_full = [_filled(row) + (len(row) > 2 and not row[0] and all(row[1:])) >= usual for row in top]
    first_full = is_full.index(True) if True in is_full else 0
    first_rated = next((number for number, row in enumerate(top) if _is_record(row, usual, options)), len(top))
    scores = [
        (min(known_names(row, options), 2), _filled(row), -number) for number, row in enumerate(top[:first_rated])
    ]
    if scores and max(scores)[0]:
        number = -max(scores)[2]
    elif first_full < first_rated and _are_names(top[first_full], is_above_ratings=first_rated < len(top)):
        number = first_full
    else:
        width = Counter(map(len, filter(_filled, rows))).most_common(1)[0][0] if widths else 1
        is_title = not any(looks_like_rating(cell) for row in top[:first_full] for cell in row)
        return Header([f"column_{position + 1}" for position in range(width)], first_full if is_title else 0, False)
    return Header(rows[number], number + 1, True)


def _is_record(row: list[str], usual: int, options: ReadOptions) -> bool:
    return _filled(row) >= usual and any(map(looks_like_rating, row)) and not known_names(row, options)
