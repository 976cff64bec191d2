"""Tells a quoted field of several lines from a stray quote that has swallowed other rows."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

LINE_END = r"\r\n?|\n"
FEWEST_SEPARATORS = 2
FEWEST_FIGURES = 2
FIGURE = re.compile(r"(?!000)\W*\d[\d.,]*\W*")
IN_PROSE = re.compile(r" |\d{3}\S* |000")  # after a comma in prose: a space, or the end of 12,500
DATE = re.compile(r"\s*(\d+[-/.]\w+[-/.]\d+([ T][\d:.]+Z?)?|[A-Z][a-z]{2}-\d+)\s*")


def line_feeds_in(table: Any) -> int:
    """How many lines end inside the fields of a table's text columns, by their line feeds."""
    texts = (column for column in table.columns if column.type == pa.string())
    return sum(_bytes_of(column).count(b"\n") for column in texts)


def first_swallower(table: Any, width: int, separator: str, spaced: bool) -> int | None:
    """The index of the first row with other rows, of `width` fields, inside a field.

    Every column with a line end in it must be in the table, as text.
    """
    # The quote that closes a stray may be one that opened a field with a separator in it.
    needed = max(width - 2, FEWEST_SEPARATORS)
    found = []
    for column in table.columns:
        for at, field in _of_several_lines(column):
            lines = (line for line in _lines(field) if line.count(separator) >= needed)
            if any(_is_data(line, separator, spaced) for line in lines):
                found.append(at)
                break
    return min(found, default=None)


def _of_several_lines(column: Any) -> Iterator[tuple[int, str]]:
    """Each field with a line end in it, and its row."""
    content = _bytes_of(column) if column.type == pa.string() else b""
    if b"\n" not in content and b"\r" not in content:
        return
    fields = column.combine_chunks()
    _, offsets, text = fields.buffers()
    edges = np.frombuffer(offsets, np.int32)[fields.offset :][: len(fields) + 1]
    values = np.frombuffer(text, np.uint8)[: edges[-1]]
    line_ends = np.flatnonzero((values == ord("\n")) | (values == ord("\r")))
    rows = np.searchsorted(edges, line_ends[line_ends >= edges[0]], "right") - 1
    for at in dict.fromkeys(rows.tolist()):
        yield at, fields[at].as_py()


def _bytes_of(column: Any) -> bytes:
    """All the fields of a text column, end to end."""
    return b"".join(piece.buffers()[2] or b"" for piece in column.chunks)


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
