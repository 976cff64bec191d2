"""Whether a table could hold loans, going by its first rows.

A table that could is never passed over, so doubt counts in its favour.
"""

import re

from backtest.publishers.starter.names import candidates
from backtest.tables import Table, dates
from backtest.tables.base import Header, plain

TELLING_ROLES = ("issued", "amount", "rate", "term", "status", "paid", "balance", "id")
ENOUGH_ROLES = 3
HEADER_ROWS = 20  # to look in
LOAN_WORDS = r"loan|borrower|principal|instal+ment|fico|ltv|upb|originat|charge.?off"
NUMBER = r"[^\w\s]{0,2}\s?\d[\d\s.,']*(%|[^\w\s]|months?|years?)?"
CELL_CHARACTERS = 40  # enough to tell a number or a date
LEAST_COLUMNS = 4
WIDE_COLUMNS = 20
USUAL_TERMS = {6, 12, 18, 24, 36, 48, 60, 72, 84, 96, 120, 180, 240, 300, 360}
MOST = 0.8  # of a column's filled cells


def header_of(table: Table) -> Header:
    """The first row that names several of a loan's roles; failing that, the table's own choice."""
    for row in table.head[:HEADER_ROWS]:
        names = [plain(cell) for cell in row]
        if _roles_named(names) > ENOUGH_ROLES:
            return table.header(set(filter(None, names)))
    return table.header()


def could_hold_loans(table: Table, header: Header) -> bool:
    """False for prose, such as a data dictionary, and for an economic series."""
    roles = _roles_named(header.names)
    if roles > ENOUGH_ROLES or _is_wide_row_of_figures(table.head[header.first_row - 1]):
        return True
    rows = [row for row in table.head[header.first_row :] if any(row)]
    if sum(len(row) < len(header.names) for row in rows) > len(rows) / 2:
        return False  # prose, perhaps with a table in it
    if roles == ENOUGH_ROLES:
        return True
    columns = [
        filled
        for at in range(len(header.names))
        if (filled := [row[at].strip() for row in rows if at < len(row) and row[at].strip()])
    ]
    kinds = [_kind(column) for column in columns]
    if len(columns) < LEAST_COLUMNS or kinds.count("text") > len(kinds) - 2:
        return False
    if any(map(_holds_terms, columns)):
        return True
    days = [column for column, kind in zip(columns, kinds, strict=True) if kind == "date"]
    if len(days) == 1 and "text" not in kinds and len(set(days[0])) == len(days[0]):
        return False  # nothing but figures for each date
    if any(re.search(LOAN_WORDS, name) for name in header.names):
        return True
    if not days:
        return len(header.names) >= WIDE_COLUMNS
    # A series has one date, and at most one name for what is measured on it.
    return len(days) + kinds.count("text") > 2 or len(header.names) >= WIDE_COLUMNS


def _roles_named(names: list[str]) -> int:
    return sum(bool(candidates(role, names)) for role in TELLING_ROLES)


def _is_wide_row_of_figures(row: list[str]) -> bool:
    """As the first row of a loan file without a header is. Years are a series' headings."""
    figures = [cell for cell in row if re.fullmatch(r"(?!(19|20)\d\d$)[\d.]+", cell.strip())]
    return len(row) >= WIDE_COLUMNS and len(figures) >= LEAST_COLUMNS


def _kind(column: list[str]) -> str:
    if sum(map(_is_date, column)) >= MOST * len(column):
        return "date"
    numbers = sum(bool(re.fullmatch(NUMBER, cell[:CELL_CHARACTERS])) for cell in column)
    return "number" if numbers >= MOST * len(column) else "text"


def _is_date(cell: str) -> bool:
    if re.fullmatch(r"[\d.,]{1,7}", cell):  # more likely an amount than a spreadsheet's date
        return False
    for order in ("month-first", "day-first"):
        try:
            dates.parse(cell[:CELL_CHARACTERS], order)
        except ValueError:
            continue
        return True
    return False


def _holds_terms(column: list[str]) -> bool:
    numbers = (re.fullmatch(r"(\d{1,3})(\.0)?( \w+)?", cell) for cell in column)
    usual = sum(int(number[1]) in USUAL_TERMS for number in numbers if number)
    return usual >= MOST * len(column)
