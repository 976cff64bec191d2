"""One acquisition quarter's mortgages, read into a Tape."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.months import (
    Array,
    first_day,
    first_days,
    month_number,
    month_of,
    month_start,
    months_of,
)
from backtest.publishers.fannie_mae import cash
from backtest.publishers.fannie_mae.layout import (
    ACQUISITION,
    CODES,
    LOSS_AMOUNTS,
    LOSS_DATES,
    File,
    Quarter,
)
from backtest.publishers.fannie_mae.performance import MAX_DOLLARS, Performance, months_in, stream
from backtest.tables.cells import Cells
from backtest.tape.core import STATUS, Tape, Terms, lateness
from backtest.tape.totals import Totals, cents, check_loan_terms, from_totals, term_in_months

ENDINGS = {
    1: "paid",
    **dict.fromkeys((2, 3, 9, 15, 97, 98), "defaulted"),
    **dict.fromkeys((6, 16, 96), "removed"),
}
LOSS_PUBLISHED_MONTHS = 3  # after the disposition
NUMBERS = (
    "credit_score",
    "ltv",
    "cltv",
    "dti",
    "borrowers",
    "units",
    "mi_percent",
    "co_borrower_score",
)
CATEGORIES = (
    *("purpose", "occupancy", "property_type", "first_time_buyer", "channel", "state", "seller"),
    *("product", "mi_type", "relocation", "zip3"),
)
SCORE_BANDS = {620: "under 620", 660: "620-659", 700: "660-699", 740: "700-739", 780: "740-779"}
TERMS = Terms(
    source="Fannie Mae",
    features=("annual_rate", "term_months", "amount", *NUMBERS, *CATEGORIES),
    known_later=(
        *("balance", "current_rate", "delinquent", "modified", "code", "foreclosure_status"),
        *("net_loss", *LOSS_DATES, *LOSS_AMOUNTS),
    ),
    aliases={"rate": "annual_rate", "term": "term_months"},
    directions={"annual_rate": 1, "ltv": 1, "cltv": 1, "dti": 1, "credit_score": -1},
    risk_band="score_band",
    profile=("occupancy", "purpose"),
    state="state",
    default_delay_months=12,
    annual_fee=cash.SERVICING,
    recovery_rate=0.65,
    recovery_delay_months=12,
    write_downs=(0.0, 0.0, 0.03, 0.1, 0.25),
)


def read(quarter: Quarter, data: Data) -> Tape:
    rows = stream(quarter.performance)
    static = (
        _acquisitions(quarter.acquisitions)
        if quarter.acquisitions
        else _earliest_of_each(rows.first_rows)
    )
    row = rows.ids.replace_strict(static.ids("id"), np.arange(len(static.frame)), default=None)
    if row.has_nulls():
        raise DataError(
            f"{rows.endings.source} has {row.null_count():,} loans that are in no acquisition "
            f"file, such as {rows.ids.filter(row.is_null())[0]}. Give the same quarter's whole "
            "file."
        )
    first = rows.starts[:-1]
    listings = _listings(
        replace(static, frame=static.frame[row]), first_days(rows.month[first]), rows.rate[first]
    )
    endings, ended = _endings(rows)
    ending = pl.repeat("open", len(listings), dtype=STATUS, eager=True)
    ending = ending.scatter(ended, endings.each("code", _ending, STATUS))
    last_row = _last_rows(rows, ended, months_of(months_in(endings, "period")))
    shown = rows.balance[first]
    loans = cash.Mortgages(
        funded=np.where(shown > 0, shown, cents(listings["amount"])),
        annual_rate=listings["annual_rate"].to_numpy(),
        term_months=listings["term_months"].to_numpy(),
        last_row=last_row,
        ended=(ending != "open").to_numpy(),
        credit_event=(ending == "defaulted").to_numpy(),
    )
    payments, standing = cash.monthly_cash(rows, loans, data.late_months)
    lost = loans.credit_event[ended]
    events, lost = endings.filter(pl.Series(lost)), ended[lost]
    losses = cash.losses(events, standing.owed[lost], standing.annual_rate[lost]).with_columns(
        loan=lost.astype(np.uint32),
        foreclosure=month_number(pl.lit(months_in(events, "foreclosure"))),
        month=month_number(pl.col("sold")) + LOSS_PUBLISHED_MONTHS,
    )
    now = max(int(rows.month.max()), int(months_of(losses["sold"]).max(initial=0)))
    if data.snapshot and month_of(data.snapshot) < now:
        raise DataError(f"data.snapshot is before the files' last month, {first_day(now)}.")
    facts = pl.DataFrame(
        {
            "ending": ending,
            "last": rows.month[last_row].astype(np.int32),
            "first_late": standing.first_late.astype(np.int32),
            "performance_count": last_row - first + 1,
            "funded": loans.funded.astype(np.int64),
            "late": lateness(standing.months_late),
        }
    ).with_row_index("loan")
    now = month_of(data.snapshot) if data.snapshot else now
    return Tape(
        listings=listings,
        outcomes=_outcomes(
            facts.join(losses, "loan", "left", maintain_order="left"), data.default, now
        ),
        payments=payments.select("loan", "month", "months", "cents", "principal", "balance"),
        recoveries=losses.drop_nulls("sold").select(
            "loan", "cents", fee=pl.lit(0, pl.Int64), month="month", assumed=False
        ),
        terms=replace(_terms(data), synthetic=str(listings["seller"][0]).startswith("SYNTHETIC")),
        snapshot=first_day(now),
        set_aside={"never observed": len(static.frame) - len(listings)},
    )


def _terms(data: Data) -> Terms:
    return (
        replace(TERMS, default_delay_months=data.late_months) if data.default == "late" else TERMS
    )


def read_offered(file: File, data: Data) -> Tape:
    """Loans on offer. An acquisition file dates them by their first payment."""
    if file.positions != ACQUISITION:
        return read(Quarter([], [file]), data)
    cells = _acquisitions([file])
    issued = months_in(cells, "first_payment")
    none, zero = cells.number(None), np.zeros(len(issued), np.int8)
    listings, no_date = _listings(cells, issued, zero), none.cast(pl.Date)
    unpaid = dict.fromkeys(("instalment", "paid", "principal", "recovered", "recovery_fee"), none)
    totals = Totals(
        status=zero, late=zero, funded=listings["amount"], last_payment=no_date, closed=no_date,
        service_fees=None, other_dates=(), **unpaid,
    )  # fmt: skip
    return from_totals(cells, listings, totals, replace(_terms(data), has_outcomes=False), None)


def _acquisitions(files: list[File]) -> Cells:
    parts = [file.table.read(file.header, dict.fromkeys(ACQUISITION, pl.String)) for file in files]
    cells = replace(parts[0], frame=pl.concat([part.frame for part in parts], how="diagonal"))
    cells.refuse(cells.ids("id").is_null(), "id", "Every row needs a loan id.")
    return cells.filter(cells.ids("id").is_first_distinct())


def _earliest_of_each(cells: Cells) -> Cells:
    cells = replace(cells, frame=cells.frame[months_in(cells, "period").arg_sort()])
    return cells.filter(cells.ids("id").is_first_distinct())


def _endings(rows: Performance) -> tuple[Cells, Array]:
    """The row with each ended loan's first zero-balance code, and that loan's number."""
    coded = rows.endings.each("code", _ending, STATUS).is_not_null()
    endings = _earliest_of_each(rows.endings.filter(coded))
    numbers = np.arange(len(rows.ids))
    return endings, endings.ids("id").replace_strict(
        rows.ids, numbers, return_dtype=pl.Int64
    ).to_numpy()


def _ending(code: str) -> str:
    number = code.removesuffix(".0")
    if not number.isdigit() or int(number) not in ENDINGS:
        raise ValueError(
            f"That is not a zero-balance code: {', '.join(map(str, sorted(ENDINGS)))}."
        )
    return ENDINGS[int(number)]


def _last_rows(rows: Performance, ended: Array, month: Array) -> Array:
    last: Array = rows.starts[1:] - 1
    while (after := rows.month[last[ended]] > month).any():
        last[ended[after]] -= 1
    return last


def _code(name: str) -> Callable[[str], str]:
    def spell(text: str) -> str:
        word = text.upper().removesuffix(".0").rstrip(".").zfill(3 * (name == "zip3"))
        return next(
            (code for start, code in CODES.get(name, {}).items() if word.startswith(start)), word
        )

    return spell


def _listings(cells: Cells, issued: pl.Series, first_rate: Array) -> pl.DataFrame:
    stand_in = pl.Series(first_rate / 1000).replace(0, None)
    score = cells.number("credit_score").fill_null(cells.number("later_score"))
    listings = pl.DataFrame(
        [cells.number(name).cast(pl.Float32) for name in NUMBERS]
        + [cells.words(name, _code(name)) for name in CATEGORIES]
    ).with_columns(
        loan_id=cells.ids("id"),
        issued=issued,
        amount=cells.number("amount"),
        annual_rate=(cells.number("rate").fill_null(stand_in) / 100).round(8),
        term_months=cells.each("term", term_in_months, pl.Int16),
        credit_score=score.cast(pl.Float32),
        score_band=pl.Series([*SCORE_BANDS.values(), "780 up", None], dtype=pl.Categorical).gather(
            np.where(score.is_null(), len(SCORE_BANDS) + 1, np.digitize(score, list(SCORE_BANDS)))
        ),
    )
    names = {
        "issued": "first_payment",
        "amount": "amount",
        "annual_rate": "rate",
        "term_months": "term",
    }
    check_loan_terms(cells, listings, names)
    cells.refuse(listings["amount"] > MAX_DOLLARS, "amount", "No mortgage is that large.")
    return listings


def _outcomes(facts: pl.DataFrame, default: str, now: int) -> pl.DataFrame:
    """The label follows the chosen meaning of default. The money is the same under each."""
    ending, last = pl.col("ending"), pl.col("last")
    credit_event = ending == "defaulted"
    foreclosed = pl.when(pl.col("foreclosure").is_not_null()).then(
        pl.max_horizontal(last, "foreclosure")
    )
    status, month = ending, pl.when(ending != "open").then(last).otherwise(None)
    if default == "foreclosure":
        other = credit_event & foreclosed.is_null()
        status = pl.when(other).then(pl.lit("removed", STATUS)).otherwise(ending)
        month = pl.coalesce(foreclosed, month)
    elif default == "late":
        reached = pl.col("first_late") >= 0
        status = pl.when(reached).then(pl.lit("defaulted", STATUS)).otherwise(ending)
        month = pl.when(reached).then("first_late").otherwise(month)
    return facts.select(
        "performance_count",
        "funded",
        "late",
        "net_loss",
        status=status,
        known=month_start(month + 1),
        seen=month_start(pl.when(ending == "open").then(last).otherwise(now) + 1),
        stopped=pl.when(credit_event).then(last),
        closed=pl.when(credit_event).then("month").when(ending != "open").then(last),
        rebuilt=False,
        fee_share=pl.lit(None, pl.Float64),
        foreclosed=month_start(foreclosed + 1),
    )
