"""A category's values, matched as a person would match them."""

import difflib
import re
from collections.abc import Sequence
from unicodedata import normalize

import polars as pl

# In order. Signs, comparisons and the marks inside a number carry meaning, so they stay.
RESPELLINGS = (
    (r"[\u2010-\u2015\u2212]", "-"),
    (r"(?<=\d),(?=\d{3}\b)", ""),  # 1,000
    (r"(?<=\d)[\s_-]+(?=\d)", "~"),  # 1-2 is not 12
    (r"(?<=\w)(-|\s+-\s+)(?=\w)", ""),  # self-employed, but not A-
    (r"""[\s_'\u2019"()&;!?]|(?<!\d)[,/:]|[.,/:](?!\d)""", ""),
)
WILDCARDS = {"%": ".*", "_": ".", " ": r"[\s_-]+"}
NEAREST_SHOWN = 5


def key(text: str) -> str:
    """What spellings of one value share.

    >>> key("Small Business") == key("small_business"), key("A-") == key("A")
    (True, False)
    """
    folded = normalize("NFKC", text).casefold()
    for pattern, replacement in RESPELLINGS:
        folded = re.sub(pattern, replacement, folded)
    return folded or text


def keys(values: pl.Series) -> pl.Series:
    """The key of each value."""
    text = values.cast(pl.String)
    distinct = text.unique().drop_nulls()
    return text.replace(distinct, pl.Series(map(key, distinct), dtype=pl.String))


def places(values: pl.Series, order: Sequence[str]) -> pl.Series:
    """Each value's place in a publisher's order, or null if it has none."""
    place_of = {key(value): place for place, value in enumerate(order)}
    return keys(values).replace_strict(place_of, default=None, return_dtype=pl.Int64)


def like(values: pl.Series, pattern: str) -> pl.Series:
    """SQL's LIKE in any letter case, where a space also stands for `_` or `-`."""
    spaced = re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", " ", pattern)
    regex = "".join(WILDCARDS.get(letter) or pl.escape_regex(letter) for letter in spaced)
    return values.cast(pl.String).str.contains(f"(?is)^{regex}$")


def nearest(text: str, known: Sequence[str]) -> str:
    """A sentence that names the known values most like this one."""
    spelling = {key(value): value for value in known}
    found = difflib.get_close_matches(key(text), spelling, NEAREST_SHOWN, cutoff=0)
    if not found:
        return "The column is empty."
    return f"The nearest values are {', '.join(repr(spelling[each]) for each in found)}."
