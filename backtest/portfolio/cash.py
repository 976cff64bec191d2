"""What loans paid, after the costs that a tape assumes. Pooled cash is a sum over partitions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from backtest.money.amortisation import mean_principal_delay
from backtest.months import Array
from backtest.tape.core import Tape
from backtest.tape.economics import FEE_CAP_MONTHS, Economics
from backtest.tape.partitions import Runs


@dataclass(frozen=True)
class Paid:
    """Runs of equal monthly payments, for some of the loans asked for. Amounts are cents."""

    owner: Array  # each run's loan, by its place among those asked for
    month: Array  # the first
    months: Array
    cents: Array
    fee: Array


@dataclass(frozen=True)
class Fees:
    """What decides each loan's fees."""

    costs: Economics
    share: Array | None
    cap: Array | None
    issued: Array

    def take(self, which: Array) -> "Fees":
        """Some of the loans."""
        share, cap = (None if each is None else each[which] for each in (self.share, self.cap))
        return replace(self, share=share, cap=cap, issued=self.issued[which])

    def on(self, runs: Runs) -> Array:
        """As the file records them, or else a share of each payment and of the balance."""
        cents = runs.cents
        if self.share is not None:
            return cents * runs.each_run(self.share)
        if self.cap is not None:
            first_year = runs.month - runs.each_run(self.issued) <= FEE_CAP_MONTHS
            cents = np.where(first_year, np.fmin(cents, runs.each_run(self.cap)), cents)
        fees = cents * self.costs.service_fee
        if self.costs.annual_fee:
            fees += runs.balance * np.float64(self.costs.annual_fee / 12)
        return fees


@dataclass(frozen=True)
class _FeesOfRows:
    """The fees of the loans in some rows, which are looked up only as a partition takes them."""

    fees: Fees
    rows: Array

    def take(self, places: Array) -> Fees:
        return self.fees.take(self.rows[places])


class Payments:
    """Finds any loans' payments, and the fees on them."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        share = _column(tape.outcomes, "fee_share")
        cap = _column(tape.outcomes, "fee_cap")
        self.fees = Fees(tape.economics, share, cap, tape.issue_months)

    def runs_of(self, rows: Array) -> Iterator[Paid]:
        """The payments of the loans in these rows, a partition at a time."""
        for places, runs in self._tape.cash.find(rows):
            fees = self.fees.take(runs.rows).on(runs)
            yield Paid(runs.each_run(places), runs.month, runs.months, runs.cents, fees)

    def changes(self, rows: Array, offset: Array, per_cent: Array, size: int) -> Array:
        """How these loans' payments, and their fees, change from one month to the next.

        Each loan's month counts in the cell `offset + month` of `size`, at `per_cent` a cent.
        """
        changes = np.zeros((2, size))
        by_loan = offset, per_cent, _FeesOfRows(self.fees, rows)
        for _, (first, own) in self._tape.cash.map(_changes, *by_loan, rows=rows):
            changes[:, first : first + own.shape[1]] += own
        return changes

    def principal_repaid(self) -> tuple[Array, Array]:
        """Each loan's principal repaid, and the same weighted by the loan's age in months."""
        tape = self._tape
        annual_rate = tape.listings["annual_rate"].to_numpy()
        repaid = np.zeros(len(tape))
        weighted = np.zeros(len(tape))
        for rows, found in tape.cash.map(_principal_repaid, tape.issue_months, annual_rate):
            repaid[rows], weighted[rows] = found
        return repaid, weighted


def _changes(runs: Runs, offset: Array, per_cent: Array, fees: Fees) -> tuple[int, Array]:
    """The first cell that the runs touch, and their changes from there on."""
    on = runs.each_run(offset)
    on += runs.month
    first = int(on.min())
    on -= first
    per_cent = runs.each_run(per_cent)
    amounts = runs.cents * per_cent, fees.on(runs) * per_cent
    if runs.months.max() == 1:  # as real payments are, and then each is summed only once
        flows = [np.bincount(on, dollars) for dollars in amounts]
        return first, np.diff(flows, prepend=0, append=0)
    off = on + runs.months
    size = int(off.max()) + 1
    changes = [np.bincount(on, each, size) - np.bincount(off, each, size) for each in amounts]
    return first, np.array(changes)


def _principal_repaid(runs: Runs, issued: Array, annual_rate: Array) -> tuple[Array, Array]:
    age = (runs.month - runs.each_run(issued)).astype(np.float64)
    long = np.flatnonzero(runs.months > 1)
    if len(long):
        age[long] += mean_principal_delay(annual_rate[runs.owner[long]], runs.months[long])
    principal = runs.principal.astype(np.float64)
    return runs.each_loan(principal), runs.each_loan(age * principal)


def _column(outcomes: pl.DataFrame, name: str) -> Array | None:
    given = name in outcomes.columns and outcomes[name].count()
    return outcomes[name].to_numpy() if given else None
