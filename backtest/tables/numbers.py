"""The ways that files spell a number: signs, currencies, thousands and the decimal mark."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import filterfalse

import polars as pl

CODES = (
    "AED|ARS|AUD|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|GEL|GHS|HKD|HUF|IDR|ILS|INR|ISK|"
    "JPY|KES|KRW|KZT|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|TZS|"
    "UAH|UGX|USD|VND|ZAR"
)
# The cent sign is left out: it changes the unit, not only the name.
CURRENCY = rf"[A-Z]{{0,2}}\$|[\p{{Sc}}--¢]|{CODES}|(?:kr|Fr|Rs)\.?|zł|Kč|Ft|lei|Rp|RM|円|元"
SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "kr.": "kr", "Rs.": "Rs"}
EITHER_MARK = r"^-?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 may be a thousand times 1,234
PLAIN_DECIMAL = re.compile(r" *-?(0\.\d+|\d+\.(\d\d?|\d{4,}))%?", re.ASCII)
WORDS = re.compile(r"[A-Za-z]{4}")  # longer than any currency's code
MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")


@dataclass(frozen=True)
class Figures:
    """Cells of text taken apart, with a row for each cell."""

    digits: pl.Series  # what is left without currency, percent sign and brackets
    currencies: pl.Series


def figures(cells: pl.Series) -> Figures:
    """Set each cell's currency apart from its digits. `(5)` and `5-` are -5, and `$ -` is 0."""
    text = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-", literal=True)
    currencies = text.str.extract(CURRENCY, 0).replace(SAME_CURRENCY)
    text = text.str.replace(rf"^\s*(?:{CURRENCY})\s*-\s*$|^\s*-\s*(?:{CURRENCY})\s*$", "0")
    text = text.str.replace(rf"^([\s(+-]*)(?:{CURRENCY})|(?:{CURRENCY})([\s)-]*)$", "${1}${2}")
    text = text.str.strip_chars(" \t\r\n%")
    text = text.str.replace(r"^\(\s*(.+?)[\s%]*\)$|^-\s+(.+)$|^(.*\d)\s*-$", "-${1}${2}${3}")
    return Figures(text, currencies)


def values(digits: pl.Series, decimal_comma: bool) -> pl.Series:
    """The numbers that `Figures.digits` spell, and null where they spell none."""
    group, point = (".", ",") if decimal_comma else (",", ".")
    between = f"[{group} '\N{RIGHT SINGLE QUOTATION MARK}]"
    thousands = rf"\d{{0,2}}({between}\d{{3}})+"
    lakhs = rf"\d?({between}\d\d)+{between}\d{{3}}"
    well_grouped = digits.str.contains(rf"^[-+]?[1-9]({thousands}|{lakhs})([{point}]\d*)?$")
    bare = digits.str.replace_all(between, "").str.replace(point, ".", literal=True)
    readable = well_grouped | ~digits.str.contains(between)
    return pl.select(pl.when(readable).then(bare.cast(pl.Float64, strict=False))).to_series()


def commas_over_points(cells: Iterable[str]) -> int:
    """How many more cells are numbers only with a decimal comma than only with a point."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    marked = [cell for cell in marked if not (MONTH_AND_YEAR.fullmatch(cell) or WORDS.search(cell))]
    marked = list(filterfalse(re.compile(EITHER_MARK, re.ASCII).fullmatch, marked))  # says nothing
    if all(map(PLAIN_DECIMAL.fullmatch, marked)):  # as in most files, and far quicker to tell
        return -len(marked)
    digits = figures(pl.Series(marked)).digits
    with_comma = values(digits, decimal_comma=True).count()
    with_point = values(digits, decimal_comma=False).count()
    return with_comma - with_point
