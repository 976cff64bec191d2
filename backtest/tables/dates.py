"""The ways that loan files spell a date."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
TIME = re.compile(r"[ T]\d{1,2}:\d\d.*|\.0$")
YEAR_LAST = re.compile(r"\s*(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b")


class _AmbiguousError(ValueError):
    pass


def order_of(texts: Iterable[str]) -> str | None:
    """Whether a file writes 01/02/2020 with the month or the day first, if it shows."""
    found = [tuple(map(int, match.groups())) for match in map(YEAR_LAST.match, texts) if match]
    if not found:
        return None
    firsts, seconds, years = map(set, zip(*found, strict=True))
    # Monthly dates over several years: the part that is always 1 is the day.
    monthly = len(years) > 1
    if max(seconds) > 12 or (monthly and seconds == {1} and len(firsts) > 2):
        return "month-first"
    if max(firsts) > 12 or (monthly and firsts == {1} and len(seconds) > 2):
        return "day-first"
    return None


def parse(text: str, order: str | None) -> date:
    """A date, or the first day of a month. A two-digit year is from 1970 to 2069."""
    try:
        year, month, day = _parts(re.findall(r"[a-z]+|\d+", TIME.sub("", text).lower()), order)
        if len(year) <= 2:
            year = str(1970 + (int(year) - 70) % 100)
        if not 1800 <= int(year) <= 2200:
            raise ValueError
        return date(int(year), int(month), int(day))
    except _AmbiguousError:
        raise
    except (ValueError, OverflowError):
        raise ValueError(
            "Expected a date such as 2011-12-05 or Dec-2011. Correct it, or see if the row is "
            "shifted."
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
        case [digits] if len(digits) == 8:
            return digits[:4], digits[4:6], digits[6:]
        case [digits] if len(digits) == 6 and int(digits[:2]) > 12:
            return digits[:4], digits[4:], "1"
        case [digits] if len(digits) == 5 and "2" <= digits[0] <= "6":  # a spreadsheet's day number
            return _parts(str(date(1899, 12, 30) + timedelta(int(digits))).split("-"), order)
        case [digits] if len(digits) == 6:
            return digits[-4:], digits[:-4], "1"
        case [year, month] if len(year) == 4:
            return year, month, "1"
        case [month, year] if len(year) == 4:
            return year, month, "1"
        case [year, month, day] if len(year) == 4:
            return year, month, day
        case [first, second, year]:
            if order is None and int(first) != int(second):
                raise _AmbiguousError(
                    "The order of day and month cannot be told from this file. "
                    'Set data.date_order to "month-first" or "day-first".'
                )
            return (year, second, first) if order == "day-first" else (year, first, second)
    raise ValueError
