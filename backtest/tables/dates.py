"""The ways that loan files spell a date."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from backtest.errors import DataError

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTHS = len(MONTH_NAMES)
MONTH_FIRST = "month-first"
DAY_FIRST = "day-first"
TIME = re.compile(r"[ T]\d{1,2}:\d\d.*|\.0$|(?<=^\d{5})[.,]\d+$")
YEAR_LAST = re.compile(r"\s*(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d\d)\b")
SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
FIRST_SHORT_YEAR = 1970
YEARS = range(1800, 2201)

# Most days of a month are past the 12th. Where very few dates are, those few may be typing errors.
FEWEST_IN_A_PATTERN = 3
PATTERN_OUTWEIGHS_FROM = 3  # dates in a monthly pattern for each date that goes against it
LONE_DATE_DOUBTED_AMONG = 12

SET_THE_ORDER = f'data.date_order to "{MONTH_FIRST}" or "{DAY_FIRST}".'
ODD_ORDER = (
    "The other dates do not bear out its order of day and month. "
    f"Correct it, or set {SET_THE_ORDER}"
)


class DateOrderError(DataError):
    """The dates do not show whether the day or the month comes first."""


@dataclass(frozen=True)
class _YearLast:
    first: int
    second: int
    year: int

    @property
    def order(self) -> str | None:
        """The only order in which this is a date, if there is just one."""
        if self.first <= MONTHS < self.second:
            return MONTH_FIRST
        return DAY_FIRST if self.second <= MONTHS < self.first else None


def order_of(texts: Iterable[str]) -> str | None:
    """Whether 01/02/2020 has the month or the day first. None if the texts disagree or hide it."""
    found = set(_year_last(texts).values())
    if _against_the_rest(found):
        return None
    if shown := {each.order for each in found} - {None}:
        return shown.pop()
    # Monthly dates over several years: the part that is always 1 is the day.
    several_years = len({each.year for each in found}) > 1
    order = _monthly_order(found)
    days = {each.first if order == DAY_FIRST else each.second for each in found}
    return order if several_years and days == {1} else None


def odd_ones(texts: Iterable[str]) -> list[str]:
    """The texts whose order of day and month goes against the evidence of the others."""
    found = _year_last(texts)
    odd = _against_the_rest(set(found.values()))
    return [text for text, each in found.items() if each in odd]


def _year_last(texts: Iterable[str]) -> dict[str, _YearLast]:
    matches = filter(None, map(YEAR_LAST.match, texts))
    return {match.string: _YearLast(*map(int, match.groups())) for match in matches}


def _against_the_rest(found: set[_YearLast]) -> set[_YearLast]:
    month_first = {each for each in found if each.order == MONTH_FIRST}
    day_first = {each for each in found if each.order == DAY_FIRST}
    if month_first and day_first:
        return min(month_first, day_first, key=len)
    telling = month_first or day_first
    others = found - telling
    pattern = _monthly_order(others)
    if pattern is None:
        doubted = len(telling) == 1 and len(others) >= LONE_DATE_DOUBTED_AMONG
    else:
        opposed = any(each.order != pattern for each in telling)
        doubted = opposed and len(others) >= PATTERN_OUTWEIGHS_FROM * len(telling)
    return telling if doubted else set()


def _monthly_order(found: Collection[_YearLast]) -> str | None:
    """The order in which the dates fall on one day of several months, if there is one."""
    firsts = {each.first for each in found}
    seconds = {each.second for each in found}
    if len(seconds) == 1 and len(firsts) >= FEWEST_IN_A_PATTERN:
        return MONTH_FIRST
    return DAY_FIRST if len(firsts) == 1 and len(seconds) >= FEWEST_IN_A_PATTERN else None


def parse(text: str, order: str | None) -> date:
    """A date, or the first day of a month. A two-digit year is from 1970 to 2069."""
    try:
        year, month, day = _parts(re.findall(r"[a-z]+|\d+", TIME.sub("", text).lower()), order)
        if len(year) <= 2:
            year = str(FIRST_SHORT_YEAR + (int(year) - FIRST_SHORT_YEAR) % 100)
        if int(year) not in YEARS:
            raise ValueError
        return date(int(year), int(month), int(day))
    except DateOrderError:
        raise
    except (ValueError, OverflowError):
        told = f" Dates here are read {order}." if order and YEAR_LAST.match(text) else ""
        raise ValueError(
            f"Expected a date such as 2011-12-05 or Dec-2011.{told} Correct it, or see if the row "
            "is shifted."
        ) from None


def _parts(tokens: list[str], order: str | None) -> tuple[str, str, str]:
    """Year, month and day."""
    if words := [token for token in tokens if token.isalpha()]:
        (word,) = words
        (month,) = (str(at + 1) for at, name in enumerate(MONTH_NAMES) if name.startswith(word))
        numbers = sorted((token for token in tokens if token != word), key=lambda n: len(n) == 4)
        day, year = numbers if len(numbers) > 1 else ["1", *numbers]
        return year, month, day
    match tokens:
        case [digits]:
            return _run_together(digits)
        case [year, month] if len(year) == 4:
            return year, month, "1"
        case [month, year] if len(year) == 4:
            return year, month, "1"
        case [year, month, day] if len(year) == 4:
            return year, month, day
        case [first, second, year]:
            if order is None and int(first) != int(second):
                raise DateOrderError(
                    f"The order of day and month cannot be told from this file. Set {SET_THE_ORDER}"
                )
            return (year, second, first) if order == DAY_FIRST else (year, first, second)
    raise ValueError


def _run_together(digits: str) -> tuple[str, str, str]:
    """Year, month and day of YYYYMMDD, YYYYMM, MMYYYY or a spreadsheet's day number."""
    if re.fullmatch(r"[2-6]\d{4}", digits):
        day = SPREADSHEET_DAY_ZERO + timedelta(int(digits))
        return str(day.year), str(day.month), str(day.day)
    if match := re.fullmatch(r"(0\d|1[0-2])(\d{4})", digits):
        return match[2], match[1], "1"
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)?", digits):
        return match[1], match[2], match[3] or "1"
    raise ValueError
