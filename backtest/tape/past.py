"""A tape's tables as they stood on an earlier date."""

from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from backtest.money.amortisation import accumulated
from backtest.money.terms import Repayment
from backtest.months import Array, month_of
from backtest.tape.partitions import Partitions, Runs

if TYPE_CHECKING:
    from backtest.tape.core import Tape


def outcomes_known_on(tape: "Tape", outcomes: pl.DataFrame, day: date) -> pl.DataFrame:
    """The first rows of a tape's outcomes, with those not yet known on a day shown as open."""
    issued = pl.lit(pl.Series(tape.issue_months[: len(outcomes)]))
    months = (month_of(day) - tape.lag_months - issued).clip(0)
    dated = [name for name in ("known", "foreclosed") if name in outcomes.columns]
    return outcomes.with_columns(
        *(pl.when(tape.published(outcomes[name]) <= day).then(name) for name in dated),
        performance_count=pl.min_horizontal("performance_count", months),
    ).with_columns(
        status=pl.when(pl.col("known").is_null())
        .then(pl.lit("open", outcomes["status"].dtype))
        .otherwise("status")
    )


def recorded_months_late(arrears: pl.DataFrame, loans: int) -> Array:
    """How late each loan was in the last of these rows."""
    latest = arrears.unique("loan", keep="last")
    months_late = np.zeros(loans, np.int8)
    months_late[latest["loan"].to_numpy()] = latest["months_late"].to_numpy()
    return months_late


def payments_missed(tape: "Tape", cash: Partitions, month: int) -> Array:
    """The months before `month` that each loan has let pass since the last of these payments."""
    rebuilt = tape.outcomes["rebuilt"].to_numpy()
    last_paid = tape.issue_months.copy()
    for rows, months in cash.map(_last_paid, rebuilt, tape.issue_months):
        last_paid[rows] = months
    before_due = tape.issue_months + tape.terms.months_left - 1
    is_bullet = tape.terms.repayment == Repayment.BULLET
    last_paid = np.where(is_bullet, np.maximum(last_paid, before_due), last_paid)

    missed: Array = month - 1 - last_paid
    missed[(missed == 1) & ~rebuilt] = 0  # real payments slip across a month's end
    if "paid_to" in tape.outcomes.columns:  # still current at the snapshot, so it missed nothing
        missed[tape.outcomes["paid_to"].is_not_null().to_numpy()] = 0
    return missed


def _last_paid(runs: Runs, rebuilt: Array, issued: Array) -> Array:
    # A rebuilt bullet has runs of nothing while it waits, which tell it from one that defaults.
    paid = (runs.cents != 0) | runs.each_run(rebuilt)
    last_paid = issued.copy()
    last_paid[runs.owner[paid]] = (runs.month + runs.months - 1)[paid]
    return last_paid


def cash_before(tape: "Tape", count: int, month: int) -> Partitions:
    """The runs of the first `count` loans, cut off before a month."""
    annual_rate = tape.listings["annual_rate"].to_numpy()
    return tape.cash.rewritten(partial(_cut_off, month, annual_rate), np.arange(count))


def _cut_off(month: int, annual_rate: Array, whole_runs: Runs) -> pl.DataFrame:
    runs = whole_runs.frame().filter(pl.col("month") < month)
    whole = runs["months"].to_numpy()
    months = np.minimum(whole, month - runs["month"].to_numpy())
    principal = runs["principal"].to_numpy().copy()
    cut = np.flatnonzero(months < whole)
    rate = annual_rate[runs["loan"].to_numpy()[cut]]
    share = accumulated(rate, months[cut]) / accumulated(rate, whole[cut])
    principal[cut] = np.rint(principal[cut] * share)
    return runs.with_columns(months=months, principal=principal)
