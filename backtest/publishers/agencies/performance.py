"""A performance file's rows in compact form: thirteen bytes for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from backtest.months import Array, month_number, month_of
from backtest.publishers.agencies.agency import LOSS_DATES, Agency
from backtest.publishers.agencies.files import File, month_in
from backtest.tables.base import Details
from backtest.tables.cells import ROW, Cells
from backtest.tape.monthly import Histories, Rows, filled

# What may stand in place of a count of months late.
UNKNOWN, REPOSSESSED = -1, -2
LATE_WORDS = {"X": UNKNOWN, "XX": UNKNOWN, "R": REPOSSESSED, "RA": REPOSSESSED}
MOST_MONTHS_LATE = 99  # the files count no further
MAX_DOLLARS = 1e7  # four times the largest mortgage; twice this in cents fits 32 bits
MAX_PERCENT = 30
RATE_UNITS = 100_000  # in a rate of 1
RELIEF = ("non_interest_bearing", "payment_deferral", "forgiven")
RELIEF_SCHEMA = pl.Schema({"at": pl.Int64, "deferred": pl.Int32, "forgiven": pl.Int32})
MONTHLY: dict[str, type[pl.DataType]] = {
    "id": pl.String,
    **dict.fromkeys(("period", "delinquent", "code"), pl.Categorical),
    **dict.fromkeys(("current_rate", "balance", *RELIEF), pl.Float64),
}
CONTRACT = ("rate", "amount", "term", "origination", "first_payment", "later_score")


@dataclass(frozen=True)
class MortgageRows(Rows):
    """Mortgages' monthly rows."""

    balance: Array  # cents; 0 where the file hides it
    rate: Array  # in RATE_UNITS; 0 where it is not given
    late: Array  # months, UNKNOWN or REPOSSESSED
    endings: pl.DataFrame  # a zero-balance `code` and the agency's figures, LOSS_DATES as months
    relief: pl.DataFrame  # cents `deferred`, and cents `forgiven` so far

    WORDS: ClassVar[Mapping[str, str]] = {
        "balance": "balances",
        "rate": "rates",
        "late": "counts of months late",
        "endings": "codes or sets of loss figures",
        "relief": "amounts deferred or forgiven",
    }


Performance = Histories[MortgageRows]


def listing_fields(agency: Agency, file: File) -> list[str]:
    """The file's fields that go into a listing, besides the id."""
    wanted = (*CONTRACT, *agency.numbers, *agency.categories)
    return [name for name in wanted if name in file.header.names]


def rows_of(agency: Agency, file: File, cells: Cells, details: Details) -> MortgageRows:
    """A block's MONTHLY columns. Any cell that cannot be read is refused."""
    endings = _endings(agency, file, cells, details)
    period = cells.each("period", lambda text: month_of(month_in(text)), pl.Int16)
    rate = cells.number("current_rate")
    cells.refuse(cells["id"].is_null(), "id", "Every row needs a loan id.")
    cells.refuse(period.is_null(), "period", "Every row needs its month.")
    cells.refuse(~rate.is_between(0, MAX_PERCENT), "current_rate", "No mortgage has that rate.")
    return MortgageRows(
        month=period.to_numpy(),
        balance=_cents(_dollars(cells, "balance")),
        rate=np.rint(rate.fill_null(0).to_numpy() * (RATE_UNITS / 100)).astype(np.int16),
        late=cells.each("delinquent", _months_late, pl.Int8).fill_null(UNKNOWN).to_numpy(),
        line=cells[ROW].to_numpy().astype(np.uint32),
        endings=endings,
        relief=_relief(cells),
    )


def _dollars(cells: Cells, name: str) -> pl.Series:
    dollars = cells.number(name)
    cells.refuse(~dollars.is_between(0, MAX_DOLLARS), name, "No mortgage owes that.")
    return dollars


def _cents(dollars: pl.Series) -> Array:
    cents: Array = np.rint(dollars.fill_null(0).to_numpy() * 100).astype(np.int32)
    return cents


def _relief(block: Cells) -> pl.DataFrame:
    cells, at = filled(block, RELIEF)
    if not len(at):
        return RELIEF_SCHEMA.to_frame()
    by_modification = _cents(_dollars(cells, "non_interest_bearing"))
    by_deferral = _cents(_dollars(cells, "payment_deferral"))
    forgiven = _cents(_dollars(cells, "forgiven"))
    deferred = by_modification + by_deferral
    relief = pl.DataFrame({"at": at, "deferred": deferred, "forgiven": forgiven})
    return relief.filter((deferred > 0) | (forgiven > 0))


def _endings(agency: Agency, file: File, block: Cells, details: Details) -> pl.DataFrame:
    cells, at = filled(block, ("code",))
    code = cells.each("code", partial(_code, agency.endings), pl.Int8)
    cells = cells.filter(code.is_not_null())
    if names := [name for name in agency.loss_fields if name in file.header.names]:
        frame = cells.frame.with_columns(details(cells[ROW].to_numpy(), names))
        cells = replace(cells, frame=frame)
    return agency.figures(cells, file).with_columns(
        *(month_number(pl.col(name)).alias(name) for name in LOSS_DATES),
        at=at[code.is_not_null().to_numpy()],
        code=code.drop_nulls(),
    )


def _code(endings: Mapping[int, str], text: str) -> int:
    number = text.removesuffix(".0")
    if not number.isdigit() or int(number) not in endings:
        codes = ", ".join(map(str, sorted(endings)))
        raise ValueError(f"That is not a zero-balance code: {codes}.")
    return int(number)


def _months_late(text: str) -> int:
    if text.upper() in LATE_WORDS:
        return LATE_WORDS[text.upper()]
    if not text.removeprefix("-").removesuffix(".0").isdigit():
        raise ValueError("Expected a number of months late, XX or RA. See if the row is shifted.")
    return int(np.clip(float(text), UNKNOWN, MOST_MONTHS_LATE))
