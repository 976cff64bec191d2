"""The last steps for every publisher's tape: canonical order, hashes, and the survivor guard."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from backtest.disk import digest
from backtest.months import Array, month_of
from backtest.tables.narrowing import NARROW
from backtest.tape import survivors
from backtest.tape.core import Tape
from backtest.tape.hashing import hash_rows, hash_texts, scramble, sum_rows
from backtest.tape.layout import Layout
from backtest.tape.ordering import take
from backtest.tape.terms import REPAYMENT

ROLES = ("risk_band", "income", "credit_line", "description", "state", "whole_loan")
HEAD_START = ("given_key", "settled_sum")
SETTLED = (pl.Float32, pl.String, pl.Enum, *NARROW)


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
        listings=take(tape.listings, rows.to_numpy()),
        outcomes=outcomes,
        cash=tape.cash.renumbered(new_row.to_numpy()).tidied(),
        recoveries=recoveries.sort("loan", "month"),
        arrears=tape.arrears.with_columns(loan=new_row.gather(tape.arrears["loan"])).sort(
            "loan", "month"
        ),
    )


def sealed(tape: Tape) -> Tape:
    """A tape in canonical order, with all that is judged of it as a whole."""
    listings = tape.listings
    layout = tape.layout
    with ThreadPoolExecutor(1) as aside:  # ids are hashed in Python, which leaves a core free
        judging = aside.submit(survivors.judge, tape)
        hashes = _hashes(tape)
    verdict = judging.result()
    outcomes = tape.outcomes.drop(HEAD_START, strict=False)
    outcomes = outcomes.with_columns(unfinished=verdict.unfinished, **hashes)
    layout = _naming_only(listings.columns, layout)
    tape = replace(tape, outcomes=outcomes, layout=layout, notes=(*tape.notes, *verdict.notes))
    return replace(tape, fingerprint=_fingerprint(tape))


def head_start(listings: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """The part of each loan's hashes that no other row can change, to be cached with its file.

    `sealed` takes these columns from a tape's outcomes, if they are there.
    """
    ids = listings["loan_id"]
    key = pl.Series(hash_texts(ids.fill_null(""))).set(ids.is_null(), None)
    settled = [name for name in _hashed(listings, layout) if _is_settled(listings[name])]
    return pl.DataFrame([key, pl.Series(sum_rows(listings, settled))], HEAD_START)


def _is_settled(column: pl.Series) -> bool:
    """Whether a listing column stays as it was read. Whatever changes one drops the head start."""
    return column.dtype in SETTLED and column.name != REPAYMENT


def _hashed(listings: pl.DataFrame, layout: Layout) -> list[str]:
    return [name for name in listings.columns if name not in ("loan_id", *layout.worked_out)]


def _hashes(tape: Tape) -> dict[str, Array]:
    listings = tape.listings
    names = _hashed(listings, tape.layout)
    if not set(HEAD_START) <= set(tape.outcomes.columns):
        return {"key": hash_texts(listings["loan_id"]), "digest": hash_rows(listings, names)}
    key, settled = tape.outcomes.select(HEAD_START)
    others = sum_rows(listings, [name for name in names if not _is_settled(listings[name])])
    return {
        "key": hash_texts(listings["loan_id"]) if key.has_nulls() else key.to_numpy(),
        "digest": scramble(settled.to_numpy() + others),
    }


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
