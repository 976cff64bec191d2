"""Tells a quoted field of several lines from a stray quote that has swallowed other rows."""

import re
from typing import Any

import pyarrow.compute as pc

LINE_END = r"\r\n?|\n"
FEWEST_SEPARATORS = 2
DATE = re.compile(r"\s*(\d+[-/.]\w+[-/.]\d+|[A-Z][a-z]{2}-\d+)\s*")


def first_swallower(table: Any, separator: str, spaced: bool) -> int | None:
    """The index of the first row with other rows inside a field. Every column must be text."""
    found = []
    for column in table.columns:
        if column.null_count == len(column):
            continue
        broken = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
        for at in pc.indices_nonzero(broken).to_pylist():
            if _holds_a_row(column[at].as_py(), separator, table.num_columns, spaced):
                found.append(at)
                break
    return min(found, default=None)


def _holds_a_row(field: str, separator: str, width: int, spaced: bool) -> bool:
    """A stray quote takes the end of its own row, any whole rows, and the start of another."""
    first, *whole, last = re.split(LINE_END, field)
    # The quote that closes a stray may be one that opened a field with a separator in it.
    needed = max(width - 2, FEWEST_SEPARATORS)
    lines = (line for line in (*whole, last + first) if line.count(separator) >= needed)
    return any(_is_data(line, separator, spaced) for line in lines)


def _is_data(line: str, separator: str, spaced: bool) -> bool:
    """Prose has words after its commas, with a space between. A row has figures or no space."""
    fields = line.split(separator)[1:]
    if any(DATE.fullmatch(field) for field in fields):
        return True
    if spaced or separator == " ":
        figures = sum(re.fullmatch(r"\s*[\d.:/-]+%?\s*", field) is not None for field in fields)
        return figures >= FEWEST_SEPARATORS
    # In $1,000 or 12,500 a comma has no space after it either.
    tight = sum(not re.match(r" |\d{3}\S* |000", field) for field in fields)
    return 2 * tight > len(fields)
