"""One file's loans, where each has a row with a status, a date or two and cash totals."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import polars as pl

from backtest.months import Array, first_days, months_of
from backtest.tables.cells import ROW, Cells
from backtest.tape.core import DEFAULTED, OPEN
from backtest.tape.dating import is_month
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.part import Part
from backtest.tape.terms import TERM_DAYS

LEAST_DOLLARS = 0.01
MAX_DOLLARS = 1e11
MAX_ANNUAL_RATE = 4
MAX_RATE_FOR_A_TERM_IN_DAYS = 20  # payday loans
RATE_DECIMALS = 8  # drops the float noise of turning percent into a fraction
PERCENT_DECIMALS = RATE_DECIMALS - 2
ROUNDING_DOLLARS = 1  # how far below zero a total less its recoveries may come
MAX_TERM_MONTHS = 600
LATEST_MONTHS_PAST_TERM = 120
CASH = ("funded", "instalment", "paid", "principal", "recovered", "recovery_fee", "service_fees")
DATES = ("last_payment", "closed", "dated")


@dataclass(frozen=True, kw_only=True)
class Totals:
    """One file's view of how each loan went. Cash is in dollars, and a null is unknown.

    Each series has the name of the file's column, for messages.
    """

    status: Array
    late: Array
    funded: pl.Series | None = None  # where it can differ from the amount listed
    instalment: pl.Series | None = None
    paid: pl.Series | None = None  # without recoveries
    principal: pl.Series | None = None  # repaid
    recovered: pl.Series | None = None
    recovery_fee: pl.Series | None = None
    service_fees: pl.Series | None = None
    last_payment: pl.Series | None = None
    closed: pl.Series | None = None
    dated: pl.Series | None = None  # a day on which the row was still true
    deferred: pl.Series | None = None  # whether the lender has let payments wait


def cents(dollars: pl.Series) -> Array:
    """Whole cents, with 0 for a missing amount."""
    return (dollars.fill_null(0) * 100).round().cast(pl.Int64).to_numpy()


def check_loan_terms(cells: Cells, listings: pl.DataFrame, columns: Mapping[str, str]) -> None:
    """Refuse a listing that no loan could have. `columns` gives the file's name for each term."""
    # A select would copy every column of a frame whose columns are in unequal pieces.
    terms = listings[[name for name in (*columns, TERM_DAYS) if name in listings.columns]].rechunk()
    most_rate = pl.lit(MAX_ANNUAL_RATE)
    if TERM_DAYS in listings.columns:
        in_months = pl.col(TERM_DAYS).is_null()
        most_rate = pl.when(in_months).then(most_rate).otherwise(MAX_RATE_FOR_A_TERM_IN_DAYS)
    for name, fits, expected in (
        ("issued", pl.col("issued").is_not_null(), "an issue date"),
        ("amount", pl.col("amount").is_between(LEAST_DOLLARS, MAX_DOLLARS), "an amount above zero"),
        (
            "annual_rate",
            pl.col("annual_rate").is_between(0, most_rate),
            "a yearly rate, in the stated unit",
        ),
        ("term_months", pl.col("term_months").is_between(1, MAX_TERM_MONTHS), "a term"),
    ):
        wrong = ~terms.select(fits.fill_null(False)).to_series()
        cells.refuse(
            wrong, columns[name], f"Every loan needs {expected}. Correct or remove the row."
        )


def term_in_months(text: str) -> int:
    """The months in '36', '36 months' or '3 years'. Anything else is a ValueError."""
    number, _, unit = text.lower().partition(" ")
    expected = "Expected a term such as '36' or '36 months'."
    try:
        months = float(number.replace(",", "."))
    except ValueError:
        raise ValueError(expected) from None
    if unit.startswith("y"):
        months *= 12
    if not (0 < months <= MAX_TERM_MONTHS and months.is_integer() and unit[:1] in ("", "m", "y")):
        raise ValueError(expected)
    return int(months)


def part_of(
    cells: Cells, listings: pl.DataFrame, totals: Totals, layout: Layout, economics: Economics
) -> Part:
    """The loans with a fact for each field of Totals, and cash in cents. Bad rows are refused."""
    given = {field.name: getattr(totals, field.name) for field in fields(totals)}
    given = {name: column for name, column in given.items() if isinstance(column, pl.Series)}
    names = {fact: column.name for fact, column in given.items()}
    kinds = dict.fromkeys(CASH, pl.Float64) | dict.fromkeys(DATES, pl.Date)
    facts = pl.DataFrame({"status": totals.status, "late": totals.late, "row": cells[ROW]})
    facts = facts.with_columns(
        *(pl.lit(given.get(name)).cast(kind).alias(name) for name, kind in kinds.items()),
        deferred=pl.lit(given.get("deferred")).cast(pl.Boolean).fill_null(False),
        source=pl.lit(cells.source, pl.Categorical),
    )
    _check_amounts(cells, facts, names)
    _check_dates(cells, listings, facts, names)
    if not layout.lacks:
        _check_endings_are_dated(cells, facts, names)
    facts = facts.with_columns((pl.col(CASH) * 100).round().cast(pl.Int64))
    facts = facts.with_columns(latest=pl.max_horizontal(pl.lit(listings["issued"]), *DATES))
    headings = {fact: cells.spelled.get(name, name) for fact, name in names.items()}
    return Part(
        listings=listings, facts=facts, layout=layout, economics=economics, headings=headings
    )


def _check_amounts(cells: Cells, facts: pl.DataFrame, names: Mapping[str, str]) -> None:
    for fact in CASH:
        too_large = facts[fact].abs() > MAX_DOLLARS
        cells.refuse(too_large, names.get(fact), "That is too large for a loan.")
    negative = facts["paid"] < -ROUNDING_DOLLARS
    cells.refuse(negative, names.get("paid"), "Less recoveries, that is below zero.")


def _check_dates(
    cells: Cells, listings: pl.DataFrame, facts: pl.DataFrame, names: Mapping[str, str]
) -> None:
    issued = listings["issued"]
    issue_month = months_of(issued)
    last_month = issue_month + listings["term_months"].to_numpy() + LATEST_MONTHS_PAST_TERM
    for fact in ("last_payment", "closed"):
        days = facts[fact]
        if not days.count():
            continue
        too_late = pl.Series(months_of(days) > last_month) & days.is_not_null()
        cells.refuse(too_late, names[fact], "That is over ten years past the loan's term.")
        earliest = first_days(issue_month).zip_with(is_month(days), issued)
        cells.refuse(days < earliest, names[fact], "That is before the loan was issued.")
    if facts["closed"].count():
        after = first_days(months_of(facts["last_payment"])) > facts["closed"]
        after &= facts["last_payment"].is_not_null()
        cells.refuse(after, names.get("last_payment"), "That is after the loan was closed.")


def _check_endings_are_dated(cells: Cells, facts: pl.DataFrame, names: Mapping[str, str]) -> None:
    """Only a default that never paid may have no date: it is dated from its issue."""
    undated = facts["last_payment"].is_null() & facts["closed"].is_null()
    needs_date = facts["status"] != OPEN
    if names.get("last_payment") in cells:
        needs_date &= facts["status"] != DEFAULTED
    cells.refuse(
        undated & needs_date,
        names.get("closed") or names.get("last_payment"),
        "A loan that has ended needs the date, or its outcome would be known too soon.",
    )
