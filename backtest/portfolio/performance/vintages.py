"""How each vintage's losses built up with age."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array, first_day
from backtest.portfolio.performance.holdings import Exit, Holdings

CURVE_DECIMALS = 5
NO_LIMIT = np.iinfo(np.int32).max
LEAST_SHARE_IN_SIGHT = 0.9
BY_PURCHASE = "year of purchase"
VINTAGE_MONTHS = {"year": 12, "quarter": 3, "month": 1}


@dataclass(frozen=True)
class _Cohorts:
    """A row for each month in which loans were made and, in the grids, a column for each age."""

    months: Array
    entering: Array  # the principal bought
    ending: Array  # the same, at the first age after each loan closed or went out of sight
    cut_short: Array  # the part of that whose files end, with the loan open, before the tape does
    lost: Array
    has_open_loans: Array
    age_reached: Array  # by every loan, at the tape's end
    last_age: Array  # at which anything happened


def vintage_losses(holdings: Holdings) -> pl.DataFrame:
    """Cumulative net loss `by` each length of vintage, with a row for each `vintage` and `age`.

    A seasoned loan's vintage and age go by when it was made. A pool that has such loans also gets
    curves by the year of purchase, in which age is the months since then.
    """
    ages = holdings.terms.age_months.astype(np.intp)
    cohorts = _cohorts(holdings, ages)
    curves = [_curves(cohorts, by, length) for by, length in VINTAGE_MONTHS.items()]
    if ages.any():
        as_if_new = _cohorts(holdings, np.zeros_like(ages))
        curves.append(_curves(as_if_new, BY_PURCHASE, VINTAGE_MONTHS["year"]))
    return pl.concat(curves, rechunk=True)


def net_loss_curves(losses: pl.DataFrame) -> dict[str, list[float]]:
    """From that table: each year of purchase's curve, by the months since purchase."""
    by = BY_PURCHASE if BY_PURCHASE in losses["by"] else "year"
    return {
        vintage: curve["cumulative_net_loss"].to_numpy().round(CURVE_DECIMALS).tolist()
        for (vintage,), curve in losses.filter(by=by).group_by("vintage", maintain_order=True)
    }


def _losses(holdings: Holdings) -> tuple[Array, Array, Array]:
    """The pick, month and dollars of each closing, forgiveness and recovery."""
    pool = holdings.pool
    closed = np.flatnonzero(~pool.is_open)
    forgiven = holdings.forgiven
    recovered = pool.each_recovery
    pick = np.concatenate([closed, forgiven.pick])
    written_off = np.concatenate([holdings.leftover[closed], forgiven.cents]) * pool.per_cent[pick]
    return (
        np.concatenate([pick, recovered.pick]),
        np.concatenate([holdings.book.closed[pool.rows[closed]], forgiven.month, recovered.month]),
        np.concatenate([written_off, -recovered.dollars]),
    )


def _cohorts(holdings: Holdings, age_bought: Array) -> _Cohorts:
    made = holdings.bought - age_bought
    first = int(made.min())
    cohort = made - first
    count = int(cohort.max()) + 1
    pick, month, dollars = _losses(holdings)
    # A seasoned loan counts from the month after its purchase.
    age = np.maximum(month - made[pick], (age_bought + (age_bought > 0))[pick])
    pool = holdings.pool
    age_now = np.maximum(holdings.last_month - made, age_bought)
    last_seen = np.where(pool.is_open, holdings.seen_to, holdings.book.closed[pool.rows])
    age_ended = np.maximum(last_seen - made, age_bought) + 1
    width = int(max(age_now.max(), age.max(initial=0))) + 2

    def grid(cohort: Array, age: Array, dollars: Array) -> Array:
        return np.bincount(cohort * width + age, dollars, count * width).reshape(count, width)

    principal = holdings.funded * holdings.per_cent
    is_open = pool.is_open & (holdings.exit != Exit.REMOVED)
    cut = np.flatnonzero(is_open & (holdings.seen_to < holdings.last_month))
    age_reached = np.full(count, NO_LIMIT, np.intp)
    np.minimum.at(age_reached, cohort, age_now)
    last_age = np.zeros(count, np.intp)
    np.maximum.at(last_age, cohort, age_bought)
    np.maximum.at(last_age, cohort[pick], age)
    return _Cohorts(
        months=first + holdings.book.origin + np.arange(count),
        entering=grid(cohort, age_bought, principal),
        ending=grid(cohort, age_ended, principal),
        cut_short=grid(cohort[cut], age_ended[cut], principal[cut]),
        lost=grid(cohort[pick], age, dollars),
        has_open_loans=np.bincount(cohort, is_open, count) > 0,
        age_reached=age_reached,
        last_age=last_age,
    )


def _curves(cohorts: _Cohorts, by: str, length: int) -> pl.DataFrame:
    """Each age adds its net loss over the principal of the loans that had come into view.

    So a loan does not dilute the ages before its purchase. At the other end, a curve stops at the
    age of the vintage's youngest loan, unless all its loans have ended. Beyond that age only the
    older loans could lose anything, and it would seem to flatten.
    """
    firsts = np.flatnonzero(np.diff(cohorts.months // length, prepend=-NO_LIMIT))
    entering = np.add.reduceat(cohorts.entering, firsts)
    lost = np.add.reduceat(cohorts.lost, firsts)
    last_age = np.where(
        np.logical_or.reduceat(cohorts.has_open_loans, firsts),
        np.minimum.reduceat(cohorts.age_reached, firsts),
        np.maximum.reduceat(cohorts.last_age, firsts),
    )
    bought = np.cumsum(entering, axis=1)
    bought_before = np.pad(bought[:, :-1], ((0, 0), (1, 0)))
    in_sight = _share_in_sight(cohorts, firsts, bought_before)
    in_view = np.where(bought_before > 0, bought_before, bought) * in_sight
    in_view[in_sight < LEAST_SHARE_IN_SIGHT] = 0
    shares = np.cumsum(lost / np.where(in_view > 0, in_view, np.inf), axis=1)
    vintage, age = np.nonzero((in_view > 0) & (np.arange(lost.shape[1]) <= last_age[:, None]))
    labels = pl.Series([_label(month, length) for month in cohorts.months[firsts].tolist()])
    return pl.select(
        by=pl.lit(by),
        vintage=labels.gather(vintage),
        age=age,
        principal=in_view[vintage, age].round(2),
        net_loss=lost[vintage, age].round(2) + 0.0,
        cumulative_net_loss=shares[vintage, age],
    )


def _share_in_sight(cohorts: _Cohorts, firsts: Array, bought_before: Array) -> Array:
    """How much of each vintage is still seen at each age, where some loans' files end early.

    The open loans that remain then stand for those that went, as in a Kaplan-Meier estimate.
    """
    ending = np.add.reduceat(cohorts.ending, firsts)
    cut_short = np.add.reduceat(cohorts.cut_short, firsts)
    still_open = bought_before - np.cumsum(ending, axis=1)
    going = cut_short / np.where(cut_short > 0, still_open + cut_short, 1)
    return np.cumprod(1 - going, axis=1)


def _label(month: int, length: int) -> str:
    """Such as "2015", "2015 Q2" or "2015-04"."""
    day = first_day(month)
    return {12: f"{day:%Y}", 3: f"{day:%Y} Q{month % 12 // 3 + 1}", 1: f"{day:%Y-%m}"}[length]
