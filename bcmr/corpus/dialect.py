"""How a CSV file separates and quotes its cells."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

from bcmr.corpus.header import TITLE_ROWS, known_names
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import looks_like_rating
from bcmr.text.lines import MAX_LINE_BYTES

_SEPARATORS = ",\t;|"
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class Dialect(NamedTuple):
    separator: str
    quoted: bool = True
    backslashes: bool = False

    def rows(self, text: str, *, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            escapechar="\\" if self.backslashes else None,
            strict=strict,
        )

    def fits(self, head: str) -> bool:
        try:
            list(self.rows(head, strict=True))
        except csv.Error as error:
            return "end of data" in str(error) and head.count('"') > 9  # the head may stop inside a cell
        return True


def find_dialect(head: str, options: ReadOptions) -> Dialect:
    """Reviews are full of commas, which mislead every sniffer. So ours is offered only the
    separators that best set off a review column's name or, failing that, a rating."""
    lines = head.splitlines()[:TITLE_ROWS]

    def support(separator: str) -> tuple[int, int]:
        rows = [line.split(separator) for line in lines if separator in line]
        names = max((known_names(row, options) for row in rows[:10] if max(map(len, row)) < 80), default=0)
        return min(names, 2), sum(any(looks_like_rating(cell.strip('"')) for cell in row) for row in rows)

    supports = {separator: support(separator) for separator in _SEPARATORS}
    candidates = "".join(separator for separator in _SEPARATORS if supports[separator] == max(supports.values()))
    try:
        separator = csv.Sniffer().sniff("\n".join(line[:300] for line in lines), candidates).delimiter
    except csv.Error:
        separator = candidates[0]
    dialects = [Dialect(separator), Dialect(separator, backslashes=True)]
    if separator == "\t":  # such files often quote nothing, so a text may start with a quotation mark
        dialects.append(Dialect(separator, quoted=False))
    return next((dialect for dialect in dialects if dialect.fits(head)), dialects[0])
