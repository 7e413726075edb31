"""Finds the header among the first rows of a CSV file or a sheet, below any title rows."""

from collections import Counter
from typing import NamedTuple

from bcmr.corpus.columns import is_rating_name, is_text_name, plain_name
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import looks_like_rating

TITLE_ROWS = 50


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


def find_header(rows: list[list[str]], options: ReadOptions) -> Header:
    widths = Counter(filter(None, map(_filled, rows[1:] or rows)))
    usual = widths.most_common(1)[0][0] if widths else 1
    top = rows[:TITLE_ROWS]
    first_full = next((number for number, row in enumerate(top) if _filled(row) >= usual), 0)
    first_rated = next((number for number, row in enumerate(top) if _is_record(row, usual, options)), len(top))
    scores = [
        (min(known_names(row, options), 2), _filled(row), -number) for number, row in enumerate(top[:first_rated])
    ]
    if scores and max(scores)[0]:
        number = -max(scores)[2]
    elif first_full < first_rated and all(len(cell.split()) <= 6 for cell in top[first_full]):
        number = first_full
    else:
        width = Counter(map(len, filter(_filled, rows))).most_common(1)[0][0] if widths else 1
        is_title = not any(looks_like_rating(cell) for row in top[:first_full] for cell in row)
        return Header([f"column_{position + 1}" for position in range(width)], first_full if is_title else 0, False)
    return Header(rows[number], number + 1, True)


def _is_record(row: list[str], usual: int, options: ReadOptions) -> bool:
    return _filled(row) >= usual and any(map(looks_like_rating, row)) and not known_names(row, options)
