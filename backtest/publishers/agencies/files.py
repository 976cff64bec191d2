"""Which kind of file a table is. The files have no header, so their first rows of data tell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import product

import polars as pl

from backtest.tables import Table, dates
from backtest.tables.base import Header
from backtest.tables.cells import Cells

TRIMMED_SHARE = 0.35  # of a kind's fields, that a row of a workbook must still have
HEAD_ROWS = 10  # to look in for the first row of data
MONTHS_REMEMBERED = 4096
MONTH_DIGITS = len("MMYYYY")


@dataclass(frozen=True)
class Kind:
    """One kind of file. `positions` numbers its fields from 1, by name."""

    positions: dict[str, int]
    least_fields: int
    dated: str  # a month that every row holds

    @property
    def has_listings(self) -> bool:
        """Whether it says what was lent."""
        return "amount" in self.positions

    @property
    def has_months(self) -> bool:
        """Whether it has a row for each loan and month."""
        return "period" in self.positions


@dataclass(frozen=True)
class File:
    """A table of a known kind."""

    table: Table
    kind: Kind
    header: Header


def numbered(first: int, names: str | Sequence[str]) -> dict[str, int]:
    """The positions of fields that stand side by side."""
    names = names.split() if isinstance(names, str) else names
    return {name: position for position, name in enumerate(names, first)}


def recognise(table: Table, kinds: Sequence[Kind], id_pattern: str) -> File | None:
    """The table as the first of these kinds that it fits."""
    for kind, first in product(kinds, _first_positions(table)):
        rows = [dict(enumerate(map(str.strip, row), first)) for row in table.head[:HEAD_ROWS]]
        least = kind.least_fields * (TRIMMED_SHARE if table.trimmed else 1)
        ids = (row.get(kind.positions["id"], "") for row in rows)
        with_id = [at for at, text in enumerate(ids) if re.fullmatch(id_pattern, text)]
        for row in (rows[at] for at in with_id):
            if max(row) >= least and _is_month(row.get(kind.positions[kind.dated], "")):
                names = {position: name for name, position in kind.positions.items()}
                return File(table, kind, Header(with_id[0], [names.get(at, "") for at in row]))
    return None


def _first_positions(table: Table) -> list[int]:
    """Which field the table's first column may be."""
    positions = [1]
    if table.trimmed:  # a workbook loses an empty first column
        positions.append(2)
    if any(row[0] in ("0", "1") for row in table.head[:2] if row):  # pandas and R number the rows
        positions.append(0)
    return positions


def _is_month(text: str) -> bool:
    try:
        return len(text) >= MONTH_DIGITS - 1 and month_in(text).day == 1
    except ValueError:
        return False


@lru_cache(MONTHS_REMEMBERED)
def month_in(text: str) -> date:
    """A spreadsheet drops the leading zero of MMYYYY."""
    text = text.removesuffix(".0")
    return dates.parse(text.zfill(MONTH_DIGITS) if text.isdigit() else text, "month-first")


def months_in(cells: Cells, name: str) -> pl.Series:
    """A column of months, as their first days."""
    return cells.each(name, month_in, pl.Date)


def ids_in(cells: Cells, name: str = "id") -> pl.Series:
    """Loan ids, whatever their letter case."""
    return cells.ids(name).str.to_uppercase()
