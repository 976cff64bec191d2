"""From each file's loans to one Tape: a loan counts once, in canonical order."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from backtest.disk import digest
from backtest.errors import DataError
from backtest.months import Array, month_of
from backtest.tables.cells import Cells, codes
from backtest.tape.core import OPEN, Tape, Terms
from backtest.tape.hashing import hash_rows, hash_texts, ids_from_content
from backtest.workers import replace_each

FIRST_COLUMNS = ("loan_id", "issued", "amount", "annual_rate", "term_months")
# This many loans within their term and none of them open is no accident.
MANY_YOUNG_LOANS = 20


def check_repeats(cells: Cells, name: str | None, listings: pl.DataFrame, status: Array) -> None:
    """A file may repeat a loan, but not give one id to different loans or outcomes."""
    ids = listings["loan_id"]
    if ids.hash().n_unique() < len(ids):
        facts = listings.select("loan_id", "issued", "amount", status=status)
        new_facts = facts.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        problem = "An earlier row has this id with another issue date, amount or status."
        cells.refuse(new_facts & ~ids.is_first_distinct(), name, problem)


def merge(parts: list[Tape], identity: tuple[str, ...] = ()) -> Tape:
    """Where files overlap, the newest snapshot of a loan wins. Empties `parts`, to free memory.

    `identity` names the columns that gave ids to loans without one.
    """
    if not sum(map(len, parts)):
        raise DataError("No loan in these files was both funded and observed.")
    snapshot = max(part.snapshot for part in parts)
    terms = _merged_terms([part.terms for part in parts])
    set_aside = sum((Counter(part.set_aside) for part in parts), Counter[str]())
    starts = np.cumsum([0, *map(len, parts)], dtype=np.uint32)
    outcomes = pl.concat([_mark_unfinished(part, parts) for part in parts])
    payments, recoveries = (
        pl.concat(
            [
                flows.with_columns(pl.col("loan") + start)
                for flows, start in zip(tables, starts, strict=False)
            ],
            how="vertical_relaxed",
        )
        for tables in ([part.payments for part in parts], [part.recoveries for part in parts])
    )
    listings = pl.concat([part.listings for part in parts], how="diagonal_relaxed")
    parts.clear()

    listings = _borrow_ids(listings, [name for name in identity if name in listings.columns])
    rows = _canonical_rows(listings, outcomes, payments)
    repeats = len(listings) - len(rows)
    new_row = np.full(len(listings), len(rows), np.uint32)
    new_row[rows] = np.arange(len(rows))
    listings = _take(listings, pl.Series(rows))
    seen, month = outcomes["seen"].max(), month_of(snapshot)
    outcomes = outcomes[
        rows
    ].with_columns(
        pl.col("known").clip(None, pl.lit(seen)),  # rule 9
        pl.col("closed", "stopped").clip(None, month).cast(pl.Int32),
        pl.col("performance_count").cast(pl.Int32),
        key=hash_texts(listings["loan_id"]),
        digest=hash_rows(listings, listings.columns[1:]),
    )

    def renumbered(flows: pl.DataFrame) -> pl.DataFrame:
        flows = flows.with_columns(loan=pl.Series(new_row).gather(flows["loan"]))
        return flows.filter(pl.col("loan") < len(rows)) if repeats else flows

    return Tape(
        listings=listings,
        outcomes=outcomes,
        payments=renumbered(payments),
        recoveries=renumbered(recoveries)
        .with_columns(pl.col("month").clip(None, month).cast(pl.Int32))
        .sort("loan", "month"),
        terms=terms,
        snapshot=snapshot,
        set_aside=dict(sorted(set_aside.items())),
        notes=(f"Rows that repeat a loan, which counts once: {repeats:,}.",) if repeats else (),
    )


def fingerprint(tape: Tape) -> str:
    """Names a tape by its content, whatever the files' names, order or packing."""
    facts = hash_rows(tape.outcomes, ("status", "known", "seen", "funded", "late"))
    # Sums that ignore the order of the payments, but not whose they are or when they came.
    place = pl.col("loan").cast(pl.Int64) * 4099 + pl.col("month") + 1
    sums = ((pl.col("cents") * place * pl.col("months")).sum(), pl.len())
    cash = (
        tape.payments.lazy().select(sums).collect().to_numpy(),
        tape.recoveries["cents"].to_numpy(),
    )
    arrays = (facts, *cash, tape.outcomes["key"].to_numpy(), tape.outcomes["digest"].to_numpy())
    return digest(" ".join(digest(array.tobytes()) for array in arrays).encode())


def cents_paid(payments: pl.DataFrame, loans: int) -> Array:
    paid = np.zeros(loans, np.int64)
    for runs in payments.iter_slices(1_000_000):
        loan, cents, months = (runs[name].to_numpy() for name in ("loan", "cents", "months"))
        np.add.at(paid, loan, cents.astype(np.int64) * months)
    return paid


def _merged_terms(terms: list[Terms]) -> Terms:
    if len(sources := {each.source for each in terms}) > 1:
        raise DataError(
            f"The files mix {' and '.join(sorted(sources))} loans. Give one kind at a time."
        )
    if len({each.has_outcomes for each in terms}) > 1:
        raise DataError(
            "The files mix issued loans with loans on offer. Leave the listings file out."
        )
    unused = tuple(sorted({name for each in terms for name in each.unused}))
    return replace(terms[0], unused=unused, synthetic=any(each.synthetic for each in terms))


def _mark_unfinished(part: Tape, parts: list[Tape]) -> pl.DataFrame:
    """In a file whose open loans were removed, mark the loans that could still have been open."""
    left = part.listings["term_months"].to_numpy() + part.issue_months - month_of(part.snapshot)
    young = part.issue_months[left > 0]
    stripped = len(young) >= MANY_YOUNG_LOANS and not (part.status == OPEN).any()
    if stripped:  # unless they are in another file, as when an export is split by status
        others = (each for each in parts if month_of(each.snapshot) >= young.max())
        stripped = not any(
            np.isin(each.issue_months[each.status == OPEN], young).any() for each in others
        )
    # A loan that misses its last payments is open until it is charged off.
    could_be_open = left + part.terms.default_delay_months > 0
    return part.outcomes.with_columns(unfinished=stripped & could_be_open)


def _borrow_ids(listings: pl.DataFrame, identity: list[str]) -> pl.DataFrame:
    """A loan that has no id in one file takes the id that another file gives the same listing."""
    ids = listings["loan_id"]
    made = ids.str.starts_with("~")
    if not identity or made.all() or not made.any():
        return listings
    named = listings.filter(~made).unique("loan_id", keep="first").sort("loan_id")
    content = ids_from_content(named, identity, np.arange(len(named)))
    return listings.with_columns(ids.replace(content, named["loan_id"]))


def _canonical_rows(
    listings: pl.DataFrame, outcomes: pl.DataFrame, payments: pl.DataFrame
) -> Array:
    rows = listings.select("issued", "loan_id").with_row_index("row")
    if rows["loan_id"].hash().n_unique() < len(rows):
        _check_same_loans(rows)
        rows = rows.with_columns(
            outcomes.select("seen", ended=pl.col("known").is_not_null()),
            paid=cents_paid(payments, len(rows)),
            content=hash_rows(listings, [name for name in listings.columns if name != "loan_id"]),
        )
        rows = rows.sort("seen", "ended", "paid", "content").unique("loan_id", keep="last")
    return rows.sort("issued", "loan_id")["row"].to_numpy()


def _check_same_loans(rows: pl.DataFrame) -> None:
    """A later download may move an issue date a little. A wider gap means another loan."""
    spans = rows.group_by("loan_id").agg(first=pl.col("issued").min(), last=pl.col("issued").max())
    if len(clashes := spans.filter((pl.col("last") - pl.col("first")).dt.total_days() > 92)):
        loan, first, last = clashes.sort("loan_id").row(0)
        raise DataError(
            f"Loan {loan} is issued on {first} in one file and on {last} in another. Give each "
            "loan an id of its own or, if one file was split in the middle of a loan's history, "
            "join its parts."
        )


def _take(listings: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """Reorder the rows, and fix each category's values. Empties `listings`."""

    def take(column: pl.Series) -> pl.Series:
        if column.dtype != pl.Categorical:
            return column.rechunk().gather(rows)
        levels, index = codes(column)
        return levels.cast(pl.Enum(levels)).alias(column.name).gather(index.gather(rows))

    names = [*FIRST_COLUMNS, *sorted(set(listings.columns) - set(FIRST_COLUMNS))]
    return pl.DataFrame(replace_each([listings.drop_in_place(name) for name in names], take))
