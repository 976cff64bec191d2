"""A pool's performing balance month by month, and its CPR, CDR and loss severity."""

from datetime import timedelta

import numpy as np
import polars as pl

from backtest.money.speeds import scheduled_balance
from backtest.months import Array, first_days
from backtest.portfolio.performance.holdings import Exit, Held, Holdings, Repaid, running_sums
from backtest.portfolio.spreading import spread

HALF_CENT = 0.005
OUTFLOWS = ("scheduled", "prepaid", "defaulted", "forgiven", "removed", "unseen")
AMOUNTS = ("opening", "bought", *OUTFLOWS, "closing", "settled", "settled_loss")


def _share(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    return pl.when(bottom > HALF_CENT).then(top / bottom)


def _yearly(monthly_rate: pl.Expr) -> pl.Expr:
    return 1 - (1 - monthly_rate) ** 12


# The standard formulas, of one month's amounts or of their sums over several. A loan that is
# removed or out of sight in a month could not be seen to prepay or default in it.
_AT_RISK = pl.col("opening") - pl.col("removed") - pl.col("unseen")
_SMM = _share(pl.col("prepaid"), _AT_RISK - pl.col("scheduled")).clip(0, 1)
_MDR = _share(pl.col("defaulted"), _AT_RISK).clip(0, 1)
RATES = {
    "smm": _SMM,
    "cpr": _yearly(_SMM),
    "mdr": _MDR,
    "cdr": _yearly(_MDR),
    "severity": _share(pl.col("settled_loss"), pl.col("settled")),
}


def speeds(holdings: Holdings) -> pl.DataFrame:
    """A row for each month from the first purchase, with `loans`, AMOUNTS and RATES."""
    width = holdings.book.width
    every = np.arange(len(holdings))
    flows = _outflows(holdings)
    flows["bought"] = holdings.by_month(every, holdings.bought, holdings.funded)
    flows["closing"] = np.cumsum(flows["bought"] - sum(flows[name] for name in OUTFLOWS))
    flows["opening"] = np.append(0, flows["closing"][:-1])
    flows["settled"], flows["settled_loss"] = _settled_defaults(holdings)
    joining = np.bincount(holdings.bought + 1, minlength=width)
    loans = np.cumsum(joining - np.bincount(holdings.left + 1, minlength=width))

    months = np.arange(holdings.bought.min(), min(holdings.left.max(), holdings.last_month) + 1)
    table = pl.DataFrame(
        {
            "month": first_days(months + holdings.book.origin),
            "loans": loans[months],
            **{name: flows[name][months] for name in AMOUNTS},
        }
    )
    is_whole = pl.Series((months < holdings.last_month) | _last_month_is_whole(holdings))
    rates = {name: pl.when(is_whole).then(rate) for name, rate in RATES.items()}
    return table.with_columns(**rates)


def in_cents(table: pl.DataFrame) -> pl.DataFrame:
    """The table with its amounts rounded to the cent, and no zero negative."""
    rounded = pl.col(AMOUNTS).round(2)
    return table.with_columns(pl.when(rounded != 0).then(rounded).otherwise(0))


def whole_life(table: pl.DataFrame) -> dict[str, float | None]:
    """The RATES of all the months that have rates, taken together."""
    measured = table.filter(pl.col("mdr").is_not_null())
    sums = pl.DataFrame({name: [measured[name].to_numpy().sum()] for name in AMOUNTS})
    return sums.select(**RATES).row(0, named=True)


def pooled(table: pl.DataFrame, period: pl.Expr) -> pl.DataFrame:
    """The RATES in each `period`, from the sums of its months that have rates."""
    measured = table.filter(pl.col("mdr").is_not_null())
    # Whole cents add up to the same in any order.
    sums = (pl.col(AMOUNTS) * 100).round().cast(pl.Int64).sum() / 100
    periods = measured.group_by(period.alias("period"), maintain_order=True)
    return periods.agg(sums, pl.col("loans").max()).with_columns(**RATES)


def _last_month_is_whole(holdings: Holdings) -> bool:
    """A file of totals is drawn in mid-month, and what it leaves undated is put in that month."""
    if holdings.book.as_of:
        return True
    snapshot = holdings.book.tape.snapshot
    is_mid_month = 1 not in (snapshot.day, (snapshot + timedelta(1)).day)
    return not (is_mid_month or holdings.rebuilt.any())


def _outflows(holdings: Holdings) -> dict[str, Array]:
    """Each of OUTFLOWS, in dollars by month."""

    def leaving(exit: Exit) -> Array:
        pick = np.flatnonzero(holdings.exit == exit)
        return holdings.by_month(pick, holdings.left[pick], holdings.leftover[pick])

    nothing = np.zeros((3, holdings.width))
    principal, prepaid, sold = sum((own for _, own in holdings.map(_repayments)), nothing)
    forgiven = holdings.forgiven
    written_off = holdings.by_month(forgiven.pick, forgiven.month, forgiven.cents)
    return {
        "scheduled": principal - prepaid - sold,
        "prepaid": prepaid,
        "defaulted": leaving(Exit.DEFAULTED),
        "forgiven": written_off + leaving(Exit.PAID),
        "removed": sold + leaving(Exit.REMOVED),
        "unseen": leaving(Exit.UNSEEN),
    }


def _repayments(held: Held, runs: Repaid) -> Array:
    """Dollars by month: all the principal in these runs, that prepaid, and that of sales."""
    dollars = runs.cents * held.per_cent[runs.pick]
    annual_rate = held.terms.annual_rate[runs.pick]
    (principal,) = spread(np.zeros_like(runs.pick), runs.month, runs.months, dollars, annual_rate)
    principal = np.pad(principal, (0, held.width - len(principal)))
    prepaid = _payoffs(held, runs)
    if not held.rebuilt.all():
        prepaid += _curtailments(held, runs)
    sales = runs.take((runs.months == 1) & _is_sale(held, runs))
    return np.array([principal, prepaid, held.by_month(sales.pick, sales.month, sales.cents)])


def _is_sale(held: Held, runs: Repaid) -> Array:
    """Which runs are what a removed loan was taken off the tape for."""
    sold_in = np.where(held.exit == Exit.REMOVED, held.left, held.width)
    is_sale: Array = runs.month >= sold_in[runs.pick]
    return is_sale


def _is_cleared(held: Held) -> Array:
    """Which loans were repaid in full. The books of some close only in a later month."""
    is_cleared: Array = (held.exit == Exit.PAID) | (
        (held.exit == Exit.UNSEEN) & (held.leftover <= 0)
    )
    return is_cleared


def _payoffs(held: Held, runs: Repaid) -> Array:
    """What loans prepaid by being paid off before the last month of their terms."""
    at = np.flatnonzero(runs.is_last & (runs.months == 1))
    pick = runs.pick[at]
    is_early = runs.month[at] - held.bought[pick] < held.terms.months_left[pick]
    at = at[is_early & _is_cleared(held)[pick]]
    prepaid = _beyond_due(held, runs.take(at), runs.cents[at])
    if held.by_age.any():  # such a payoff is shared by two months
        at = at[held.by_age[runs.pick[at]] & ~runs.is_first[at]]
        prepaid += _beyond_due(held, runs.take(at - 1), runs.cents[at - 1] + runs.cents[at])
    return prepaid


def _beyond_due(held: Held, runs: Repaid, owed: Array) -> Array:
    """Payments less the principal due in their months on what was `owed`, unless it is deferred."""
    months_held = runs.month - held.bought[runs.pick]
    terms = held.terms.take(runs.pick)
    terms = terms.after(months_held - 1, terms.annual_rate)
    deferred = held.deferred[runs.pick]
    due = np.maximum(owed - deferred, 0) * (1 - scheduled_balance(terms, 1))
    return held.by_month(runs.pick, runs.month, np.maximum(runs.cents - due, 0))


def _curtailments(held: Held, runs: Repaid) -> Array:
    """What loans with real records prepaid in part.

    A loan prepays when its balance falls to a lower share of its scheduled balance than it has
    ever been. So a late loan that catches up prepays nothing, and neither does one whose principal
    is forgiven or deferred.
    """
    is_payoff = runs.is_last & _is_cleared(held)[runs.pick]
    runs = runs.take(~(held.rebuilt[runs.pick] | is_payoff | _is_sale(held, runs)))
    is_first = runs.is_first
    funded = held.funded[runs.pick]
    month = runs.month + runs.months - 1
    months_held = month - held.bought[runs.pick]
    scheduled = funded * scheduled_balance(held.terms.take(runs.pick), months_held)
    balance = funded - running_sums(runs.cents, is_first)
    share = np.clip(balance / np.maximum(scheduled, 1), 0, 1)
    # Each loan is lowered beneath the one before it, so that one pass finds every running minimum.
    lowering = 2 * np.cumsum(is_first)
    lowest = np.minimum.accumulate(share - lowering) + lowering
    before = np.where(is_first, 1, np.roll(lowest, 1))
    return held.by_month(runs.pick, month, (before - lowest) * scheduled)


def _settled_defaults(holdings: Holdings) -> tuple[Array, Array]:
    """By month of default: the principal whose recoveries have had time to come, and its loss."""
    book = holdings.book
    pool = holdings.pool
    pick = np.flatnonzero((holdings.exit == Exit.DEFAULTED) & ~pool.is_open)
    closed = book.closed[pool.rows[pick]]
    was_sold = closed > holdings.left[pick]  # a mortgage's books close only with its sale
    waited = closed + book.tape.economics.recovery_delay_months <= holdings.seen_to[pick]
    pick = pick[was_sold | waited]
    recoveries = pool.each_recovery
    recovered = np.bincount(recoveries.pick, recoveries.dollars, len(holdings))[pick]
    month = holdings.left[pick]
    settled = holdings.by_month(pick, month, holdings.leftover[pick])
    return settled, settled - np.bincount(month, recovered, book.width)
