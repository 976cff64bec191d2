"""Monthly economic series: the BLS state workbook, FRED downloads and plain tables."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from backtest.errors import DataError
from backtest.months import YEAR_OF_MONTH_0, month_number
from backtest.tables import Table, one_table
from backtest.tables.base import Header
from backtest.tables.cells import Cells
from backtest.tables.states import STATE_CODES

BLS_COLUMNS = ["fips", "key", "year", "month", "", "", "", "", "", "", "value"]  # "" is not read
BLS_HEADING_ROWS = 20
KNOWN_NAMES = ("state", "key", "month", "date", "value", "rate", "unemployment_rate")


def read_series(path: str | Path, keyed: bool) -> pl.DataFrame:
    """`key`, `month` and `value`, in order of month. Without a key column the key is empty."""
    table = one_table(path)
    cells, month = _bls(table) or _plain(table, keyed)
    codes = {name.upper(): code for name, code in STATE_CODES.items()}
    key = (
        cells.each("key", lambda text: text.upper().rstrip("."), pl.String)
        .replace(codes)
        .fill_null("")
    )
    value = cells.text("value").replace(["-", "\N{EN DASH}"], None)  # the BLS's mark for no survey
    value = replace(cells, frame=cells.frame.with_columns(value)).number("value")
    series = pl.DataFrame({"key": key, "month": month, "value": value})
    cells.refuse(month.is_null(), "month", "Every row needs its month.")
    repeated = series.select(~pl.struct("key", "month").is_first_distinct()).to_series()
    cells.refuse(repeated, "month", "An earlier row has this month. Give one value a month.")
    return series.drop_nulls().sort("month", "key")


def _bls(table: Table) -> tuple[Cells, pl.Series] | None:
    rows = table.head[:BLS_HEADING_ROWS]
    if not any("fips" in cell.lower() for row in rows for cell in row[:1]):
        return None
    first = next((at for at, row in enumerate(rows) if row and row[0].strip().isdigit()), 1)
    cells = table.read(
        Header(first, BLS_COLUMNS), dict.fromkeys(filter(None, BLS_COLUMNS), pl.String)
    )
    month = (cells.number("year") - YEAR_OF_MONTH_0) * 12 + cells.number("month") - 1
    return cells, month.cast(pl.Int32)


def _plain(table: Table, keyed: bool) -> tuple[Cells, pl.Series]:
    header = table.header()
    roles = ["key", "month", "value"] if keyed else ["month", "value"]
    names = [name for name in header.names if name]
    known = [name for name in names if name in KNOWN_NAMES]
    if len(known) == len(roles):
        names = known
    if len(names) != len(roles):
        raise DataError(
            f"{table.name} has {len(names)} columns, where {', '.join(roles)} are expected."
        )
    # The date may stand anywhere if it is named as one; the other columns keep their order.
    dated = next((name for name in names if "month" in name or "date" in name), names[-2])
    others = sorted((name for name in names if name != dated), key=lambda name: name != "state")
    role = {dated: "month"} | dict(zip(others, [r for r in roles if r != "month"], strict=False))
    renamed = Header(header.first_row, [role.get(name, "") for name in header.names])
    cells = table.read(renamed, dict.fromkeys(roles, pl.String))
    (days,) = cells.dates(["month"])
    return cells, pl.select(month_number(pl.lit(days))).to_series()
