"""The last steps for every publisher's tape: canonical order, hashes, and the survivor guard."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from backtest.disk import digest
from backtest.months import month_of
from backtest.tables.cells import codes
from backtest.tape import survivors
from backtest.tape.core import FIRST_COLUMNS, Tape
from backtest.tape.hashing import hash_rows, hash_texts
from backtest.tape.layout import Layout
from backtest.workers import replace_each

ROLES = ("risk_band", "income", "credit_line", "description", "state", "whole_loan")


def in_order(tape: Tape) -> Tape:
    """Loans by issue date and id, with nothing dated past the snapshot. Empties the listings."""
    rows = tape.listings.select(pl.arg_sort_by("issued", "loan_id")).to_series()
    new_row = rows.arg_sort()
    now = month_of(tape.snapshot)
    outcomes = tape.outcomes[rows].with_columns(
        pl.col("known").clip(None, pl.col("seen").max()),
        pl.col("closed", "stopped").clip(None, now).cast(pl.Int32),
        pl.col("performance_count").cast(pl.Int32),
    )
    recoveries = tape.recoveries.with_columns(
        pl.col("month").clip(None, now).cast(pl.Int32), loan=new_row.gather(tape.recoveries["loan"])
    )
    return replace(
        tape,
        listings=take(tape.listings, rows),
        outcomes=outcomes,
        cash=tape.cash.renumbered(new_row.to_numpy()).tidied(),
        recoveries=recoveries.sort("loan", "month"),
        arrears=tape.arrears.with_columns(loan=new_row.gather(tape.arrears["loan"])).sort(
            "loan", "month"
        ),
    )


def take(listings: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """These rows, with columns in order and each category's values fixed. Empties `listings`."""

    def taken(column: pl.Series) -> pl.Series:
        if column.dtype != pl.Categorical:
            return column.rechunk().gather(rows)
        levels, index = codes(column)
        return levels.cast(pl.Enum(levels)).alias(column.name).gather(index.gather(rows))

    names = [*FIRST_COLUMNS, *sorted(set(listings.columns) - set(FIRST_COLUMNS))]
    return pl.DataFrame(replace_each([listings.drop_in_place(name) for name in names], taken))


def sealed(tape: Tape) -> Tape:
    """A tape in canonical order, with all that is judged of it as a whole."""
    listings = tape.listings
    layout = tape.layout
    own = [name for name in listings.columns[1:] if name not in layout.worked_out]
    with ThreadPoolExecutor(1) as aside:  # ids are hashed in Python, which leaves a core free
        judging = aside.submit(survivors.judge, tape)
        key = hash_texts(listings["loan_id"])
    verdict = judging.result()
    digests = hash_rows(listings, own)
    outcomes = tape.outcomes.with_columns(unfinished=verdict.unfinished, key=key, digest=digests)
    layout = _naming_only(listings.columns, layout)
    tape = replace(tape, outcomes=outcomes, layout=layout, notes=(*tape.notes, *verdict.notes))
    return replace(tape, fingerprint=_fingerprint(tape))


def _naming_only(columns: list[str], layout: Layout) -> Layout:
    absent = [role for role in ROLES if getattr(layout, role) not in columns]
    return replace(
        layout,
        features=tuple(name for name in layout.features if name in columns),
        profile=tuple(name for name in layout.profile if name in columns),
        unused=tuple(name for name in layout.unused if name not in columns),
        risk_rank=layout.risk_rank if layout.risk_rank in columns else "annual_rate",
        **dict.fromkeys(absent),  # type: ignore[arg-type]
    )


def _fingerprint(tape: Tape) -> str:
    """Names a tape by all of its content, whatever the files' names, order or packing."""
    outcomes = tape.outcomes
    arrays = [
        hash_rows(outcomes, ("status", "known", "seen", "late", "fee_share")),
        outcomes.select("key", "digest").to_numpy(),
        outcomes["funded"].to_numpy(),
        tape.cash.sums(),
        tape.recoveries.select(pl.col("loan", "month", "cents", "fee").cast(pl.Int64)).to_numpy(),
    ]
    if tape.layout.records_lateness:
        arrays.append(tape.arrears.cast(pl.Int64).to_numpy())
    return digest(" ".join(digest(array.tobytes()) for array in arrays).encode())
