"""What was known of each mortgage when its agency acquired it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array, first_days, months_of
from backtest.publishers.agencies.agency import Agency
from backtest.publishers.agencies.files import File, ids_in, months_in
from backtest.publishers.agencies.performance import (
    MAX_DOLLARS,
    MAX_PERCENT,
    RATE_UNITS,
    listing_fields,
)
from backtest.tables.cells import Cells
from backtest.tables.gathering import Gathered, with_source
from backtest.tape.hashing import hash_rows
from backtest.tape.terms import AGE
from backtest.tape.totals import RATE_DECIMALS, check_loan_terms, term_in_months
from backtest.workers import in_threads

MONTH = "#month"  # of the row that a listing is in, where a file has both
MONTHS_TO_FIRST_PAYMENT = 2  # from origination, as a rule
BATCH_LOANS = 60_000
SCORE_BANDS = {620: "under 620", 660: "620-659", 700: "660-699", 740: "700-739", 780: "740-779"}


def listing_rows(agency: Agency, file: File) -> Cells:
    """The rows of a file that has one for each loan."""
    kinds = dict.fromkeys(("id", *listing_fields(agency, file)), pl.String)
    cells = file.table.read(file.header, kinds)
    cells.refuse(cells.ids("id").is_null(), "id", "Every row needs a loan id.")
    return cells


def listings_of(agency: Agency, cells: Cells, issued: pl.Series, first_rate: Array) -> pl.DataFrame:
    """A listing for each row. `first_rate`, in RATE_UNITS, stands in where the rate is empty."""
    stand_in = pl.Series(first_rate * (100 / RATE_UNITS)).replace(0, None)
    percent = cells.number("rate").fill_null(stand_in)
    score = _numbers(agency, cells, "credit_score").fill_null(cells.number("later_score"))
    listings = pl.DataFrame(
        [_numbers(agency, cells, name).cast(pl.Float32) for name in agency.numbers]
        + [_words(agency, cells, name) for name in agency.categories]
    ).with_columns(
        loan_id=ids_in(cells),
        issued=issued,
        amount=cells.number("amount"),
        annual_rate=(percent / 100).round(RATE_DECIMALS),
        term_months=cells.each("term", term_in_months, pl.Int16),
        credit_score=score.cast(pl.Float32),
        score_band=_score_bands(score),
    )
    names = {
        "issued": "first_payment",
        "amount": "amount",
        "annual_rate": "rate",
        "term_months": "term",
    }
    check_loan_terms(cells, listings, names)
    cells.refuse(listings["amount"] > MAX_DOLLARS, "amount", "No mortgage is that large.")
    cells.refuse(percent > MAX_PERCENT, "rate", "No mortgage has that rate.")
    return listings


def observed(agency: Agency, sources: list[Cells], loans: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The listings of the loans that have months, and the number of loans that have none.

    `loans` has each one's `loan_id`, `first_month` and `first_rate`. A listing comes with its row
    there, as `loan`, and the month it was `originated`. A loan in no source gets no listing.
    """
    sources = list(_batches(sources))
    named = pl.concat(map(ids_in, sources)).alias("loan_id").to_frame()
    named = named.join(loans.with_row_index("loan"), "loan_id", "left", maintain_order="left")
    starts = np.cumsum([0, *(len(cells.frame) for cells in sources)]).tolist()
    parts = in_threads(
        lambda at: _observed_in(agency, sources[at], named[starts[at] : starts[at + 1]]),
        range(len(sources)),
    )
    listings = _each_once(pl.concat(parts, how="vertical_relaxed"))
    never_observed = named.filter(pl.col("loan").is_null())["loan_id"].n_unique()
    return listings.sort("loan"), never_observed


def _batches(sources: list[Cells]) -> Iterator[Cells]:
    """The same rows, with files that are written alike put together, and large ones cut up."""

    def style(cells: Cells) -> tuple[pl.Schema, bool, bool]:
        return cells.frame.schema, cells.decimal_comma, cells.mark_in_doubt

    for (_, decimal_comma, in_doubt), alike in groupby(sources, style):
        rows = pl.concat(map(with_source, alike), rechunk=False)
        count = -(-len(rows) // BATCH_LOANS)
        for batch in rows.iter_slices(-(-len(rows) // count)):
            yield Gathered("", batch, decimal_comma, mark_in_doubt=in_doubt)


def _observed_in(agency: Agency, cells: Cells, loans: pl.DataFrame) -> pl.DataFrame:
    wanted = loans["loan"].is_not_null()
    if MONTH in cells:  # a single file restates these fields, so only the first month's count
        wanted &= loans["first_month"] == cells[MONTH]
    cells = replace(cells, frame=cells.frame.filter(wanted).rechunk())
    loans = loans.filter(wanted)
    first_month = loans["first_month"].to_numpy()
    origination = months_in(cells, "origination")
    first_payment = months_in(cells, "first_payment")
    made = origination.fill_null(first_payment.dt.offset_by(f"-{MONTHS_TO_FIRST_PAYMENT}mo"))
    first_due = first_payment.fill_null(origination.dt.offset_by(f"{MONTHS_TO_FIRST_PAYMENT}mo"))
    instalments_due = np.where(made.is_null(), 0, first_month - months_of(first_due) + 1)
    listings = listings_of(agency, cells, first_days(first_month), loans["first_rate"].to_numpy())
    return listings.with_columns(
        loans["loan"],
        pl.Series(AGE, np.maximum(instalments_due, 0), pl.Int16),
        originated=np.where(made.is_null(), first_month, months_of(made)),
    )


def _each_once(listings: pl.DataFrame) -> pl.DataFrame:
    """Downloads that overlap may restate a loan's details, but not its contract."""
    if listings["loan"].n_unique() == len(listings):
        return listings
    contracts = listings.unique(["loan", "amount", "annual_rate", "term_months"]).sort("loan")
    clashes = contracts.filter(pl.col("loan").is_duplicated())
    if len(clashes):
        first, second = (
            f"{row['amount']:,.2f} at {row['annual_rate']:.3%} for {row['term_months']} months"
            for row in clashes.head(2).iter_rows(named=True)
        )
        raise DataError(
            f"Loan {clashes['loan_id'][0]} is acquired twice, as {first} and as {second}. "
            "Remove the row that is wrong."
        )
    content = hash_rows(listings, [name for name in listings.columns if name != "loan"])
    return listings[np.argsort(content)].unique("loan", keep="first")


def _score_bands(score: pl.Series) -> pl.Series:
    bands = pl.Series([*SCORE_BANDS.values(), "780 up", None], dtype=pl.Categorical)
    band = np.digitize(score, list(SCORE_BANDS))
    return bands.gather(np.where(score.is_null(), len(bands) - 1, band))


def _numbers(agency: Agency, cells: Cells, name: str) -> pl.Series:
    numbers = cells.number(name)
    return numbers.replace(agency.missing[name], None) if name in agency.missing else numbers


def _words(agency: Agency, cells: Cells, name: str) -> pl.Series:
    def spell(text: str) -> str | None:
        word = text.upper().removesuffix(".0").rstrip(".")
        is_missing = name in agency.missing and word == str(agency.missing[name])
        return None if is_missing else agency.spell(name, word)

    return cells.each(name, spell, pl.Categorical)
