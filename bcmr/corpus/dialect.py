"""Finds how a CSV file separates and quotes its cells, from its first lines."""

from collections import Counter

import numpy as np

from bcmr.corpus.cells import ALWAYS, COMMA, IF_NEEDED, NEVER, Dialect, Records, cut_records
from bcmr.corpus.header import TITLE_ROWS, known_names
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import looks_like_rating
from bcmr.corpus.spans import BACKSLASH, QUOTE

_SEPARATORS = "\t;|,"  # the rarest in prose first


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells, and its share of the rows."""
    widths = Counter(map(len, filter(None, rows))) or Counter([1])
    [(width, count)] = widths.most_common(1)
    return width, count / widths.total()


def _find_separator(head: str, options: ReadOptions) -> int:
    """Reviews are full of commas, which mislead every sniffer.

    Ours best sets off the names of a review and a rating; failing that, ratings; failing that, rows of one width.
    """
    lines = head.splitlines()[:TITLE_ROWS]
    top = "\n".join([*lines, ""]).encode()

    def support(separator: str) -> tuple[int, bool, int, float, bool]:
        rows = [line.split(separator) for line in lines if separator in line]
        names = max((known_names(row, options) for row in rows[:10] if max(map(len, row)) < 80), default=0)
        ratings = sum(any(looks_like_rating(cell.strip('"')) for cell in row[:100]) for row in rows)
        records = cut_records(top, Dialect(ord(separator), IF_NEEDED)).rows(TITLE_ROWS) if rows else []
        width, share = _usual_width(records)
        return min(names, 2), width > 1, ratings * (width > 1), share * (width > 1), width == 1 and separator == ","

    return ord(max(_SEPARATORS, key=support))


def _bare_quotes(records: Records) -> int:
    """How many quotation marks stand outside quoted cells."""
    cells = np.searchsorted(records.cells.ends, np.flatnonzero(records.data == QUOTE), "right")
    return int((~records.is_quoted[cells]).sum())


def find_dialect(head: str, options: ReadOptions) -> Dialect:
    """`head` ends with a line break."""
    block, separator = head.encode(), _find_separator(head, options)
    escapes = [QUOTE, BACKSLASH] if '\\"' in head else [QUOTE]
    readings = [cut_records(block, Dialect(separator, ALWAYS, escape), is_last=False) for escape in escapes]
    quoted = min(readings, key=_faults)
    if separator == COMMA:  # no table of reviews can do without quotes
        return quoted.dialect
    width, _ = _usual_width(
        cut_records(block, Dialect(separator, NEVER)).rows(TITLE_ROWS) if quoted.fault else quoted.rows(TITLE_ROWS)
    )
    doubtful = cut_records(block, quoted.dialect._replace(quoting=IF_NEEDED, width=width))
    quotes_most_rows = 2 * quoted.is_quoted.sum() > max(len(quoted.offsets) - 1, 2)
    quotes_where_needed = doubtful.is_quoted.any() and not _bare_quotes(quoted)
    return quoted.dialect if not quoted.fault and (quotes_most_rows or quotes_where_needed) else doubtful.dialect


def _faults(records: Records) -> tuple[bool, int, int]:
    return bool(records.fault), _bare_quotes(records), -len(records.data)
