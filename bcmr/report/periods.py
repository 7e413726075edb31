"""Dates as people write them, to periods. Where two readings fit, the user is asked."""

import contextlib
import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any

import dateutil.parser
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bcmr.runtime.arrays import Ints
from bcmr.runtime.errors import BcmrError

Date = datetime.date
PERIODS: dict[str, Callable[[Date], str]] = {
    "day": Date.isoformat,
    "week": lambda day: "{}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: f"{day:%Y-%m}",
    "quarter": lambda day: f"{day.year} Q{(day.month + 2) // 3}",
    "year": lambda day: str(day.year),
}
MAX_PERIODS = 400
_PLEASANT_PERIODS = 24
_UNREADABLE_SHARE = 0.2
# What databases and spreadsheets write for no date.
_NULL_DATES = {"1970-01-01", "1969-12-31", "1900-01-01", "1899-12-30", "1899-12-31", "9999-12-31"}
_NULL = re.compile(r"[0\W]*|null|none|nat|nan|n/?a|0001-01-01", re.IGNORECASE)
_RELATIVE = re.compile(r"\b(ago|yesterday|today|last (week|month|year))\b", re.IGNORECASE)
_NUMERIC = re.compile(r"(?<![\d/.-])(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)(?!\d)")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")


def without_times(column: Any) -> Any:
    """Leaves few enough different values to parse one by one."""
    text = column.cast(pa.large_string())
    is_unix_time = pc.match_substring_regex(text, r"^\d{9,10}(\d{3})?(\.\d+)?$")
    if pc.any(is_unix_time).as_py():
        seconds = pc.replace_substring_regex(
            pc.if_else(is_unix_time, text, None), r"^(\d{9,10})(\d{3})?(\.\d+)?$", r"\1"
        )
        text = pc.coalesce(seconds.cast(pa.int64()).cast(pa.timestamp("s")).cast(pa.large_string()), text)
    return pc.replace_substring_regex(text, r"(T|,? +(at )?)\d\d?:\d\d.*", "")


def _parse(text: str, formats: Sequence[str]) -> Date | None:
    for form in formats:
        try:
            return datetime.datetime.strptime(text, form).date()
        except ValueError:
            continue
    return None


def _read_plain(value: str) -> Date | None:
    """A date that has one reading, perhaps within a phrase. It must name its year and month, or be a bare year."""
    if _NUMERIC.search(value) and not re.match(r"\d{4}", value):
        return None
    with contextlib.suppress(ValueError, OverflowError):
        # What the text leaves out comes from the default, so two defaults show what it names.
        date, other = (
            dateutil.parser.parse(
                value[:200], default=datetime.datetime(year, month, 1), fuzzy=True, ignoretz=True
            ).date()
            for year, month in ((4, 1), (8, 3))
        )
        # In "3 mai 2023" it would skip the month that it does not know, and take 3 for March.
        skips_month = re.search(r"[^\W\d]{3}", value) and not re.search(rf"(?i){date:%b}|\d{{4}}\W\d+\W\d", value)
        is_named = date == other or re.fullmatch(r"\d{4}", value)
        return date if is_named and date.year > 1800 and not skips_month else None
    return None


def _read_numeric(value: str, formats: Sequence[str]) -> Date | None:
    return _parse(" ".join(match.groups()), formats) if (match := _NUMERIC.search(value)) else None


def _dates_of(column: str, values: list[str], date_format: str | None) -> list[Date | None]:
    if date_format:
        return [
            _parse(value, [date_format]) or _parse(re.split(r"[ T]\d\d?:", value)[0], [date_format]) for value in values
        ]
    plain = list(map(_read_plain, values))
    day_first, month_first = (
        [date or _read_numeric(value, formats) for date, value in zip(plain, values, strict=True)]
        for formats in (_DAY_FIRST, _MONTH_FIRST)
    )
    differing = [position for position in range(len(values)) if day_first[position] != month_first[position]]
    fitting = [dates for dates in (day_first, month_first) if all(dates[position] for position in differing)]
    if differing and len(fitting) != 1:
        example = values[differing[0]]
        gap, year = re.findall(r"\D", example)[0], "%Y" if re.search(r"\d{4}", example) else "%y"
        day, month = gap.join(["%d", "%m", year]), gap.join(["%m", "%d", year])
        raise BcmrError(
            f"The dates in {column!r}, such as {example!r}, could be day first or month first. Say which: "
            f"--date-format '{day}' or '{month}'."
        )
    return fitting[0]


def to_periods(
    column: str, codes: Ints, values: list[str], period: str | None, date_format: str | None
) -> tuple[Ints, list[str], str]:
    """Each row's period, or -1; the names of all periods from the first to the last; and what a period is."""
    dates = _dates_of(column, values, date_format)
    rows = np.bincount(codes, minlength=len(values))
    unreadable = [position for position, date in enumerate(dates) if not date and not _NULL.fullmatch(values[position])]
    dates = [None if str(date) in _NULL_DATES else date for date in dates]
    known = {date for date, count in zip(dates, rows, strict=True) if date and count}
    if not known or rows[unreadable].sum() > _UNREADABLE_SHARE * len(codes):
        example = values[unreadable[0]] if unreadable else ""
        if _RELATIVE.search(example):
            raise BcmrError(
                f"The dates in {column!r}, such as {example[:40]!r}, cannot be placed: they count from a day that the "
                "file does not give. Export the dates themselves, or leave out --date-column."
            )
        raise BcmrError(
            f"Cannot read the dates in {column!r}, such as {example[:40]!r}. "
            "Give their form with --date-format, such as '%d/%m/%Y'."
        )
    days = list(map(Date.fromordinal, range(min(known).toordinal(), max(known).toordinal() + 1)))
    if period is None:
        fitting = (name for name, of in PERIODS.items() if len(set(map(of, days[:3000]))) <= _PLEASANT_PERIODS)
        period = next(fitting, "year")
    names = list(dict.fromkeys(map(PERIODS[period], days)))
    if len(names) > MAX_PERIODS:
        raise BcmrError(f"That is {len(names):,} {period}s, and the limit is {MAX_PERIODS}. Choose a longer --period.")
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers.get(PERIODS[period](date), -1) if date else -1 for date in dates])[codes], names, period
