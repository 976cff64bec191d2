"""Rows that share an id: which is the newest, and whether they really are one loan."""

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array
from backtest.tape.checks.misfits import LEAST_FOR_A_PATTERN
from backtest.tape.core import OPEN, STATUS
from backtest.tape.hashing import hash_rows
from backtest.tape.ordering import canonical_order
from backtest.tape.part import Part
from backtest.workers import in_threads

MOST_DAYS_MOVED = 92
MOST_RESTATED = 0.1  # of the repeated ids


def canonical_rows(loans: Part) -> Array:
    """The newest row of each loan, in order of issue date and then id."""
    keys = loans.listings[["issued", "loan_id"]]
    suspects = _with_equal_hashes(keys["loan_id"])
    if not len(suspects):
        return canonical_order(keys)
    kept = np.delete(np.arange(len(keys)), _superseded(loans, suspects))
    return kept[canonical_order(keys[kept])]


def _with_equal_hashes(ids: pl.Series) -> Array:
    """The rows whose id may be on another row too."""
    hashes = ids.hash()
    rising = np.sort(hashes.to_numpy())
    repeated = rising[1:][rising[1:] == rising[:-1]]
    if not len(repeated):
        return np.empty(0, np.intp)
    return hashes.is_in(pl.Series(repeated).implode()).arg_true().to_numpy()


def _superseded(loans: Part, places: Array) -> Array:
    """Those of these rows whose loan has a newer row."""
    listings = pl.DataFrame(in_threads(lambda column: column.gather(places), loans.listings))
    facts = loans.facts[places]
    rows = listings.select("issued", "loan_id", "amount", "annual_rate", "term_months")
    rows = rows.with_columns(
        *facts.select("latest", "status", "late"),
        place=places,
        cash=facts.select(pl.sum_horizontal("paid", "recovered")).to_series(),
        ended=facts["status"] != OPEN,
        content=hash_rows(listings, [name for name in listings.columns if name != "loan_id"]),
    )
    _check_same_loans(rows.filter(pl.col("loan_id").is_duplicated()), loans)
    rows = rows.sort("latest", "ended", "cash", "late", "status", "content", "place")
    return rows.filter(~pl.col("loan_id").is_last_distinct())["place"].to_numpy()


def _check_same_loans(rows: pl.DataFrame, loans: Part) -> None:
    """A later download restates a few loans a little. Files numbered alike differ throughout."""
    first, last = pl.col("issued").min(), pl.col("issued").max()
    only_months_differ = (first.dt.day() == 1) & (last.dt.truncate("1mo") == first)
    ids = rows.group_by("loan_id").agg(
        one=pl.col("place").min(),
        other=pl.col("place").max(),
        far=(last - first).dt.total_days() > MOST_DAYS_MOVED,
        moved=(last != first) & ~only_months_differ,
        resized=pl.struct("amount", "term_months").n_unique() > 1,
        repriced=pl.col("annual_rate").n_unique() > 1,
        ended_otherwise=pl.col("status").filter("ended").n_unique() > 1,
    )
    changed = ids["resized"] | ids["ended_otherwise"]
    restated = changed | ids["moved"] | ids["repriced"]
    allowed = MOST_RESTATED * len(ids)
    clashes = ids["far"] | (ids["moved"] & ids["resized"])
    if changed.sum() > allowed:
        clashes |= changed
    if restated.sum() > allowed and restated.sum() >= LEAST_FOR_A_PATTERN:
        clashes |= restated
    if clashes.any():
        loan, one, other = ids.filter(clashes).sort("one").select("loan_id", "one", "other").row(0)
        raise DataError(
            f"The id {loan} is on different loans ({clashes.sum():,} ids are): "
            f"{_described(loans, one)}, and {_described(loans, other)}. Give each loan an id of "
            "its own or, if a file was split in the middle of a loan's history, join its parts."
        )


def _described(loans: Part, at: int) -> str:
    listing = loans.listings.row(at, named=True)
    status = STATUS.categories[int(loans.facts["status"][at])]
    return (
        f"{loans.where(at)} has {listing['amount']:,.2f} lent on {listing['issued']} at "
        f"{listing['annual_rate']:.2%} over {listing['term_months']} months ({status})"
    )
