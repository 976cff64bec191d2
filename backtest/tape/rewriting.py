"""A tape with the same past and no future, or an invented one, for the look-ahead audit."""

from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl

from backtest.months import first_day, first_days, month_of
from backtest.tape.core import PAID, STATUS, Tape
from backtest.tape.partitions import PAYMENTS, Partitions, Runs
from backtest.workers import replace_each

LATER_NUMBERS_TIMES = 1.5
MOST_MONTHS_TO_END = 6
MOST_CENTS = 10**6


def without_future(tape: Tape, day: date) -> Tape:
    """The tape and its series as they stood on `day`, with the loans on offer that day."""
    series = tuple(each.known_on(day) for each in tape.series)
    return replace(tape.cut(day, offered=True), series=series)


def with_another_future(tape: Tape, day: date) -> Tape:
    """Change every outcome not known on `day`, invent later cash, and scramble later listings.

    If nothing else holds the tape, each column of its listings is freed as it is replaced.
    """
    rng = np.random.default_rng(day.toordinal())
    kept = tape.issued_before(day + timedelta(1))
    rows = np.append(np.arange(kept), kept + rng.permutation(len(tape) - kept))
    columns = tape.listings.get_columns()
    tape = _with_other_outcomes(tape, day, rng)
    tape = replace(tape, listings=pl.DataFrame())
    is_later = np.arange(len(rows)) >= kept
    scale = pl.Series(np.where(is_later, LATER_NUMBERS_TIMES, 1), dtype=pl.Float32)
    scrambled = partial(_scrambled, pl.Series(rows, dtype=pl.get_index_type()), scale)
    return replace(tape, listings=pl.DataFrame(replace_each(columns, scrambled)))


def _with_other_outcomes(tape: Tape, day: date, rng: np.random.Generator) -> Tape:
    past = tape.cut(day, offered=True)
    unknown = ~(tape.published(tape.outcomes["known"]) <= day).fill_null(False)
    # A loan whose file ends before the day has no future on this tape to change.
    changed = unknown & (tape.published(tape.outcomes["seen"]) > day)
    wait = rng.integers(1, MOST_MONTHS_TO_END + 1, len(tape))
    month = np.maximum(tape.issue_months, month_of(day)) + wait
    status = pl.Series(np.where(tape.status == PAID, "defaulted", "paid"), dtype=STATUS)
    outcomes = tape.outcomes.with_columns(
        status=pl.when(changed).then(status).otherwise("status"),
        known=pl.when(changed).then(first_days(month + 1)).otherwise("known"),
        closed=pl.when(changed).then(pl.Series(month, dtype=pl.Int32)).otherwise("closed"),
    )
    lumps = pl.DataFrame({"month": month, "cents": rng.integers(1, MOST_CENTS, len(tape))})
    lumps = lumps.with_row_index("loan").filter(changed)
    lumps = lumps.with_columns(months=1, principal=0, balance=0)
    lumps = lumps.select(PAYMENTS.names()).cast(PAYMENTS)
    return replace(
        tape,
        outcomes=outcomes,
        cash=_followed_by(past.cash, lumps),
        recoveries=past.recoveries,
        arrears=past.arrears,
        series=tuple(each.rewritten_after(day) for each in tape.series),
        snapshot=max(tape.snapshot, first_day(int(month.max()))),
    )


def _followed_by(cash: Partitions, lumps: pl.DataFrame) -> Partitions:
    """`lumps` has at most one run for each loan, and is in order."""
    loans = lumps["loan"].to_numpy()
    is_placed = np.zeros(len(lumps), bool)

    def followed(runs: Runs) -> pl.DataFrame:
        own = np.flatnonzero(np.isin(loans, runs.rows))
        is_placed[own] = True
        both = pl.concat([runs.frame(), lumps[own]], how="vertical_relaxed")
        return both.sort("loan", maintain_order=True)

    paying = cash.rewritten(followed)
    return Partitions.joined([paying, Partitions.of(lumps.filter(~is_placed))]).tidied()


def _scrambled(rows: pl.Series, scale: pl.Series, column: pl.Series) -> pl.Series:
    """Later loans swap their listings with those in `rows`, and their numbers grow by `scale`."""
    if column.name in ("loan_id", "issued"):
        return column
    swapped = column.gather(rows)
    return swapped * scale if column.dtype == pl.Float32 else swapped
