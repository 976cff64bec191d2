"""Tells a quoted field of several lines from a stray quote that has swallowed other rows."""

import re
from typing import Any

import pyarrow.compute as pc

LINE_END = r"\r\n?|\n"
FEWEST_SEPARATORS = 2
FEWEST_FIGURES = 2
FIGURE = re.compile(r"(?!000)\W*\d[\d.,]*\W*")
IN_PROSE = re.compile(r" |\d{3}\S* |000")  # after a comma in prose: a space, or the end of 12,500
DATE = re.compile(r"\s*(\d+[-/.]\w+[-/.]\d+([ T][\d:.]+Z?)?|[A-Z][a-z]{2}-\d+)\s*")


def first_swallower(table: Any, separator: str, spaced: bool) -> int | None:
    """The index of the first row with other rows inside a field. Every column must be text."""
    # The quote that closes a stray may be one that opened a field with a separator in it.
    needed = max(table.num_columns - 2, FEWEST_SEPARATORS)
    found = []
    for column in table.columns:
        if column.null_count == len(column):
            continue
        broken = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
        if not pc.any(broken).as_py():
            continue
        wide = pc.greater_equal(pc.count_substring(column, separator), needed)
        for at in pc.indices_nonzero(pc.and_(broken, wide)).to_pylist():
            lines = (line for line in _lines(column[at].as_py()) if line.count(separator) >= needed)
            if any(_is_data(line, separator, spaced) for line in lines):
                found.append(at)
                break
    return min(found, default=None)


def _lines(field: str) -> list[str]:
    """A stray quote takes the end of its row, any whole rows, and the start of another row.

    That start and that end are joined, since they make up a row between them.
    """
    first, *whole, last = re.split(LINE_END, field)
    return [*whole, last + first]


def _is_data(line: str, separator: str, spaced: bool) -> bool:
    """A row has fields that are only figures. Prose seldom has, and has spaces after its commas."""
    fields = line.split(separator)
    has_date = any(DATE.fullmatch(field) for field in fields)
    figures = sum(FIGURE.fullmatch(field) is not None for field in fields)
    tight = sum(not IN_PROSE.match(field) for field in fields[1:])
    if has_date:
        return figures > 0
    return figures >= FEWEST_FIGURES and (spaced or 2 * tight >= len(fields))
