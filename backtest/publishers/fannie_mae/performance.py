"""Streams a performance file into a compact monthly history: fifteen bytes for each row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array, month_number, months_of
from backtest.publishers.fannie_mae.layout import (
    ACQUISITION,
    COSTS,
    ENDINGS,
    LOSS_DATES,
    PROCEEDS,
    SINGLE,
    File,
    month_in,
)
from backtest.tables.base import Details
from backtest.tables.cells import ROW, Cells

UNKNOWN = -1
MOST_MONTHS_LATE = 99  # the single file counts no further
MAX_DOLLARS = 1e7  # four times the largest mortgage; twice this in cents fits 32 bits
MAX_PERCENT = 30
RATE_UNITS = 100_000  # in a rate of 1
RELIEF = ("non_interest_bearing", "payment_deferral", "forgiven")
MONTHLY: dict[str, type[pl.DataType]] = {
    "id": pl.String,
    **dict.fromkeys(("period", "delinquent", "code"), pl.Categorical),
    **dict.fromkeys(("current_rate", "balance", *RELIEF), pl.Float64),
}
ENDING_AMOUNTS = ("removal_balance", *COSTS, *PROCEEDS)
STATIC = (*(name for name in ACQUISITION if name != "id"), "later_score")


@dataclass(frozen=True)
class Rows:
    """Monthly rows. What few of them have is kept in frames, whose `at` is the row's place."""

    month: Array
    balance: Array  # cents; 0 where the file hides it
    rate: Array  # in RATE_UNITS; 0 where it is not given
    late: Array  # months, or UNKNOWN
    line: Array  # the row's number in its file, plus that file's offset
    endings: pl.DataFrame  # a zero-balance `code`, LOSS_DATES as months, ENDING_AMOUNTS in dollars
    relief: pl.DataFrame  # cents `deferred`, and cents `forgiven` so far


DENSE = ("month", "balance", "rate", "late", "line")
SPARSE = ("endings", "relief")


@dataclass(frozen=True)
class Streamed:
    """One file's rows, in the file's order."""

    source: str
    rows: Rows
    runs: pl.DataFrame  # the loan id's `value`, and `len`, for each run of rows that share one
    first_rows: Cells | None  # where a single file has the acquisition's fields


@dataclass(frozen=True)
class Performance:
    """Each loan's months, together and in order."""

    ids: pl.Series
    starts: Array  # each loan's first row, and then the number of rows
    rows: Rows
    sources: dict[int, str]  # the files, by the offset of their lines

    def loan_of(self, at: Array) -> Array:
        """The loan that each of these rows belongs to."""
        return np.searchsorted(self.starts, at, "right") - 1

    def place(self, at: int) -> str:
        """A row as the user would find it: its file and its number there."""
        line = int(self.rows.line[at])
        offset = max(offset for offset in self.sources if offset < line)
        return f"{self.sources[offset]}, row {line - offset}"

    def error(self, at: int, problem: str) -> DataError:
        """Name a row, its loan and its month, and say what is wrong there."""
        loan_id = self.ids[int(self.loan_of(np.array(at)))]
        month = spelled(self.rows.month[at])
        return DataError(f"{self.place(at)}: loan {loan_id} in {month} {problem}")

    def refuse(self, wrong: Array, at: Array, problem: Callable[[int], str]) -> None:
        """Stop at the first of the rows `at` that is wrong. `problem` gets its place among them."""
        if wrong.any():
            first = int(wrong.argmax())
            raise self.error(int(at[first]), problem(first))


def spelled(month: float) -> str:
    """A month's number as `2010-03`."""
    return str(np.datetime64(int(month), "M"))


def months_in(cells: Cells, name: str) -> pl.Series:
    """A column of months, as their first days."""
    return cells.each(name, month_in, pl.Date)


def stream(file: File) -> Streamed | None:
    """Read a file a block at a time, refusing any cell that cannot be read. None if it has none."""
    blocks: list[Rows] = []
    runs = []
    first_rows = []
    ending_names = [name for name in (*LOSS_DATES, *ENDING_AMOUNTS) if name in file.header.names]
    static_names = [name for name in STATIC if name in file.header.names]
    for cells, details in file.table.blocks(file.header, MONTHLY):
        blocks.append(_block(cells, details, ending_names))
        run = cells["id"].rle().struct.unnest()
        runs.append(run)
        if file.positions == SINGLE:
            earliest = np.diff(blocks[-1].month, prepend=0) < 0
            earliest[(run["len"].cum_sum() - run["len"]).to_numpy()] = True
            rows = cells.frame.select(ROW, "id", "period").filter(earliest)
            first_rows.append(rows.with_columns(details(rows[ROW].to_numpy(), static_names)))
    if not blocks:
        return None
    source = file.table.name
    all_runs = Cells(source, pl.concat(runs))
    static = replace(cells, frame=pl.concat(first_rows, rechunk=True)) if first_rows else None
    tidy_runs = all_runs.frame.with_columns(all_runs.ids("value"))
    return Streamed(source, stacked(blocks), tidy_runs, static)


def stacked(parts: list[Rows]) -> Rows:
    """The parts' rows, one part after another."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.month) for part in parts[:-1])]).tolist()
    dense: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in DENSE
    }
    sparse: dict[str, Any] = {
        name: pl.concat(
            getattr(part, name).with_columns(pl.col("at") + start)
            for part, start in zip(parts, starts, strict=True)
        )
        for name in SPARSE
    }
    return Rows(**dense, **sparse)


def _block(cells: Cells, details: Details, ending_names: list[str]) -> Rows:
    period = months_in(cells, "period")
    rate = cells.number("current_rate")
    cells.refuse(cells["id"].is_null(), "id", "Every row needs a loan id.")
    cells.refuse(period.is_null(), "period", "Every row needs its month.")
    cells.refuse(~rate.is_between(0, MAX_PERCENT), "current_rate", "No mortgage has that rate.")
    return Rows(
        month=months_of(period).astype(np.int16),
        balance=_cents(_dollars(cells, "balance")),
        rate=np.rint(rate.fill_null(0).to_numpy() * (RATE_UNITS / 100)).astype(np.int16),
        late=cells.each("delinquent", _months_late, pl.Int8).fill_null(UNKNOWN).to_numpy(),
        line=cells[ROW].to_numpy().astype(np.uint32),
        endings=_endings(cells, details, ending_names),
        relief=_relief(cells),
    )


def _dollars(cells: Cells, name: str) -> pl.Series:
    dollars = cells.number(name)
    cells.refuse(~dollars.is_between(0, MAX_DOLLARS), name, "No mortgage owes that.")
    return dollars


def _cents(dollars: pl.Series) -> Array:
    cents: Array = np.rint(dollars.fill_null(0).to_numpy() * 100).astype(np.int32)
    return cents


def _filled(cells: Cells, names: tuple[str, ...]) -> tuple[Cells, Array]:
    """The few rows with anything in these columns, and their places."""
    filled = [pl.col(name).is_not_null() for name in names if name in cells]
    if not filled:
        return replace(cells, frame=cells.frame.clear()), np.empty(0, np.int64)
    at = cells.frame.select(pl.any_horizontal(filled).arg_true()).to_series().to_numpy()
    return replace(cells, frame=cells.frame[at]), at.astype(np.int64)


def _relief(block: Cells) -> pl.DataFrame:
    cells, at = _filled(block, RELIEF)
    by_modification = _cents(_dollars(cells, "non_interest_bearing"))
    by_deferral = _cents(_dollars(cells, "payment_deferral"))
    forgiven = _cents(_dollars(cells, "forgiven"))
    deferred = by_modification + by_deferral
    relief = pl.DataFrame({"at": at, "deferred": deferred, "forgiven": forgiven})
    return relief.filter((deferred > 0) | (forgiven > 0))


def _endings(block: Cells, details: Details, names: list[str]) -> pl.DataFrame:
    cells, at = _filled(block, ("code",))
    code = cells.each("code", _code, pl.Int8)
    cells = cells.filter(code.is_not_null())
    if names:
        frame = cells.frame.with_columns(details(cells[ROW].to_numpy(), names))
        cells = replace(cells, frame=frame)
    endings = pl.DataFrame(
        {
            "at": at[code.is_not_null().to_numpy()],
            "code": code.drop_nulls(),
            **{name: months_in(cells, name) for name in LOSS_DATES},
            **{name: cells.number(name).fill_null(0) for name in ENDING_AMOUNTS},
        }
    )
    # A legacy file keeps the balance at removal in the balance column.
    removal_balance = cells.number("removal_balance").fill_null(cells.number("balance"))
    return endings.with_columns(
        *(month_number(pl.col(name)).alias(name) for name in LOSS_DATES),
        removal_balance=removal_balance.fill_null(0),
    )


def _code(text: str) -> int:
    number = text.removesuffix(".0")
    if not number.isdigit() or int(number) not in ENDINGS:
        codes = ", ".join(map(str, sorted(ENDINGS)))
        raise ValueError(f"That is not a zero-balance code: {codes}.")
    return int(number)


def _months_late(text: str) -> int:
    if text.upper() in ("X", "XX"):
        return UNKNOWN
    if not text.removeprefix("-").removesuffix(".0").isdigit():
        raise ValueError("Expected a number of months late, or X. See if the row is shifted.")
    return int(np.clip(float(text), UNKNOWN, MOST_MONTHS_LATE))
