"""Rows that are not data: titles, headings, repeated headers and totals.

Each test here errs towards keeping a row. A note that is kept is refused as a bad row, where a row
that is dropped would be lost without a word.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from backtest.tables.cells import MISSING, ROW
from backtest.tables.formats import SEPARATORS

NOTE = r"^[^0-9]*$|[A-Za-z].*\s.*[A-Za-z]"  # no digits, or several words
AMOUNT_IN_PROSE = re.compile(r"(?<=[\s$£€])\d{1,3}(,\d{3})+(?!\d)")
FEWEST_FIELDS_IN_A_ROW = 4
ALIKE_SHARE = 0.8
TOTAL = re.compile(
    r"(?i)\W*((grand|sub|overall|portfolio)[ -]?)?"
    r"(totals?|sum|average|mean|count|all|summe|gesamt|totaal|totale)\b"
    r"(\W*(\d[\d,]*|all|of|loans?|rows?|amounts?|portfolio|general|général))*\W*"
)
FIGURE = re.compile(r"(?!\d+\.\d\d?\.)\W*\d([\d.,' ]*\d)?\W*|-")  # but not 15.01.2021
MOST_TOTALS_ROWS = 5
HALF_A_UNIT = 0.5  # a total may be rounded to whole units
SINGLE_PRECISION = 1e-5

Row = Mapping[str, Any]


def is_note(text: str) -> bool:
    """Whether a cell alone on its row is words, and not a whole row that was left unsplit."""
    prose = AMOUNT_IN_PROSE.sub("", text)
    for mark in SEPARATORS:
        fields = re.split(rf"{re.escape(mark)}(?! [^\W\d])", prose)
        if len(fields) >= FEWEST_FIELDS_IN_A_ROW and _count_figures(fields) > 1:
            return False
    return re.search(NOTE, text) is not None


def is_total(text: str) -> bool:
    """Whether a cell is the label of a totals row."""
    return TOTAL.fullmatch(text) is not None


def is_short_total(first: str, others: Sequence[str]) -> bool:
    """Whether a line with too few fields is a totals label and its figures."""
    return is_total(first) and all(FIGURE.fullmatch(cell) for cell in others if cell.strip())


def are_alike(row: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two rows have figures, words and gaps in much the same places."""
    if len(row) != len(other) or len(row) < FEWEST_FIELDS_IN_A_ROW or _count_figures(row) <= 1:
        return False
    same = sum(_shape(one) == _shape(two) for one, two in zip(row, other, strict=True))
    has_words = not all(map(FIGURE.fullmatch, filter(None, row)))
    return has_words and same >= ALIKE_SHARE * len(row)


def without_notes(
    block: pl.DataFrame, names: Sequence[str], is_header: Callable[[Row], bool]
) -> pl.DataFrame:
    """Less blank rows, repeated headers, and rows with only a note in the first of `names`."""
    first, *others = names
    if any(block[name].dtype.is_numeric() and not block[name].has_nulls() for name in others):
        return block
    lone = block.select(ROW, *names)
    for name in others:
        lone = lone.filter(_is_blank(name))
    cells = lone.select(ROW, pl.col(first).cast(pl.String), _is_blank(first).alias("#blank"))
    dropped = [row for row, text, blank in cells.iter_rows() if blank or (others and is_note(text))]
    if not any(block[name].dtype.is_numeric() for name in names):
        dropped += _repeated_headers(block.select(ROW, *names), is_header)
    return block.filter(~pl.col(ROW).is_in(dropped)) if dropped else block


def without_labelled_totals(block: pl.DataFrame, usual: Row) -> pl.DataFrame:
    """Less the last rows that have a label such as Total, some figures, and nothing else."""
    kept = len(block)
    for row in reversed(block.tail(MOST_TOTALS_ROWS).rows(named=True)):
        labelled = any(isinstance(cell, str) and is_total(cell) for cell in row.values())
        if not (labelled and _is_shaped_as_totals(row, usual)):
            break
        kept -= 1
    return block.head(kept)


def without_bare_totals(rows: pl.DataFrame) -> pl.DataFrame:
    """Less a last row that has only figures, if one of them is the sum of its column."""
    above = rows.head(-1)
    last = rows.row(-1, named=True)
    if above.is_empty() or not _is_shaped_as_totals(last, above.row(0, named=True)):
        return rows
    for column in above.drop(ROW).select(pl.selectors.numeric()):
        total = last[column.name]
        summed = float(column.cast(pl.Float64).sum())
        if total and math.isclose(total, summed, rel_tol=SINGLE_PRECISION, abs_tol=HALF_A_UNIT):
            return above
    return rows


def _is_shaped_as_totals(row: Row, usual: Row) -> bool:
    """It has no date and no word but its label, and a gap where a `usual` row has text."""
    texts = [cell for cell in row.values() if isinstance(cell, str) and not _is_missing(cell)]
    if not all(FIGURE.fullmatch(text) or is_total(text) for text in texts):
        return False
    return any(
        isinstance(cell, str) and not _is_missing(cell) and _is_missing(row[name])
        for name, cell in usual.items()
    )


def _repeated_headers(block: pl.DataFrame, is_header: Callable[[Row], bool]) -> list[int]:
    """Narrow down by column first, since a header has a letter in each and few other rows do."""
    for name in block.drop(ROW).columns:
        block = block.filter(pl.col(name).cast(pl.String).str.contains(r"\p{L}"))
    return [row[ROW] for row in block.iter_rows(named=True) if is_header(row)]


def _is_blank(name: str) -> pl.Expr:
    text = pl.col(name).cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.is_in(MISSING).fill_null(True)


def _is_missing(cell: Any) -> bool:
    return cell is None or str(cell).strip().lower() in MISSING


def _count_figures(cells: Sequence[str]) -> int:
    return sum(_shape(cell) == "figure" for cell in cells)


def _shape(cell: str) -> str:
    if not cell.strip():
        return "gap"
    return "figure" if re.match(r"\W*\d", cell) else "word"
