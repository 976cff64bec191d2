"""Ids for loans that have none. Equal listings are twins, or one loan in several downloads."""

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.tape.core import OPEN
from backtest.tape.hashing import hash_rows
from backtest.tape.part import Part

MADE = "~"  # starts an id that the file did not give
TELLING_COLUMNS = 10  # a publisher's identity tells borrowers apart if this much of it is there
LEAST_ISSUE_DATES = 3
MOST_ACCIDENTS = 0.01
MOST_CONTRADICTIONS = 0.1
LEAST_OVERLAP = 20
LEAST_COPIED_ENDINGS = 4
NO_IDS = (
    "There are no ids to tell whether those are the same loans. Give each loan an id, or give only "
    "the newest download."
)


def ids(loans: Part) -> pl.Series:
    """Each loan's id. Rows get the same made id only where they are surely the same loan."""
    given = loans.listings["loan_id"]
    if not given.has_nulls():
        return given
    identity = [name for name in loans.layout.identity if name in loans.listings.columns]
    names = identity or loans.listings.columns
    rows = loans.facts.select("source", "status", "paid").with_columns(
        given=given, listing=hash_rows(loans.listings, names)
    )
    twin = pl.col("paid").fill_null(0).rank("ordinal").over("listing")
    if rows["listing"].n_unique() < len(rows):
        telling = len(identity) >= TELLING_COLUMNS or _is_telling(loans, names, rows)
        if telling and _are_copies(rows, loans):
            twin = pl.lit(1)
            borrowed = pl.col("given").min().over("listing")
            rows = rows.with_columns(pl.col("given").fill_null(borrowed))
        else:
            _check_not_stacked(rows, loans)
            _check_no_overlap(rows)
    made = pl.format(MADE + "{}-{}", "listing", twin)
    return rows.select(loan_id=pl.col("given").fill_null(made)).to_series()


def _is_telling(loans: Part, names: list[str], rows: pl.DataFrame) -> bool:
    """If different loans shared listings by accident, those of different dates would too."""
    if loans.listings["issued"].n_unique() < LEAST_ISSUE_DATES:
        return False
    undated = [name for name in names if name not in ("issued", "annual_rate")]
    distinct = len(np.unique(hash_rows(loans.listings, undated)))
    return distinct >= (1 - MOST_ACCIDENTS) * rows["listing"].n_unique()


def _are_copies(rows: pl.DataFrame, loans: Part) -> bool:
    """Overlapping downloads repeat many loans, and a loan that has ended does not end otherwise."""
    ended = pl.col("status") != OPEN
    ending = loans.facts.select(pl.struct("status", "closed").hash()).to_series()
    twins = (
        rows.with_columns(ending=pl.when(ended).then(ending))
        .filter(pl.col("listing").is_duplicated())
        .group_by("listing")
        .agg(
            endings=pl.col("ending").drop_nulls().n_unique(),
            named=pl.col("given").count(),
            nameless=pl.col("given").null_count(),
        )
        .filter(pl.col("nameless") > 0)
    )
    common = len(twins) > max(1, MOST_ACCIDENTS * rows["given"].null_count())
    named_elsewhere = twins["named"].sum() > 0
    consistent = (twins["endings"] > 1).sum() <= MOST_CONTRADICTIONS * len(twins)
    return (common or named_elsewhere) and consistent


def _check_not_stacked(rows: pl.DataFrame, loans: Part) -> None:
    """Refuse rows whose earlier endings all come in twos or threes: one for each download."""
    ended_on = loans.facts["closed"].fill_null(loans.facts["last_payment"])
    endings = rows.with_columns(ended_on=ended_on).filter(pl.col("status") != OPEN)
    endings = endings.group_by("listing", "status", "paid", "ended_on").len()
    middle = pl.col("ended_on").filter(pl.col("len") > 1).to_physical().median()
    copies = endings.filter(pl.col("ended_on").to_physical() <= middle)["len"]
    for downloads in (2, 3):
        exactly = (copies == downloads).sum()
        in_multiples = (copies % downloads == 0).sum() >= (1 - MOST_CONTRADICTIONS) * len(copies)
        if in_multiples and exactly >= max(LEAST_COPIED_ENDINGS, len(copies) / 2):
            raise DataError(
                f"The loans that ended first each appear {downloads} times, with the same listing, "
                f"date and cash, as in overlapping downloads. {NO_IDS}"
            )


def _check_no_overlap(rows: pl.DataFrame) -> None:
    """Refuse a file that mostly repeats another, where listings are too plain to be sure of it."""
    files = rows.group_by("source").agg(loans=pl.len(), listings=pl.col("listing").n_unique())
    files = files.filter(pl.col("listings") >= (1 - MOST_CONTRADICTIONS) * pl.col("loans"))
    held = rows.join(files, "source").unique(["source", "listing"])
    pairs = held.filter(pl.col("given").is_null()).join(held, "listing", suffix="_other")
    overlaps = (
        pairs.filter(pl.col("source") != pl.col("source_other"))
        .group_by("source", "source_other")
        .agg(shared=pl.len(), smaller=pl.min_horizontal("listings", "listings_other").first())
        .filter(pl.col("shared") >= LEAST_OVERLAP, 2 * pl.col("shared") > pl.col("smaller"))
    )
    if len(overlaps):
        first, second, shared, _ = overlaps.sort("source", "source_other").row(0)
        raise DataError(f"{first} and {second} have {shared:,} listings in common. {NO_IDS}")
