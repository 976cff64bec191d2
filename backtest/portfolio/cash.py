"""A tape's payments, in partitions of whole loans. Pooled cash is a sum over the partitions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from backtest.money.amortisation import mean_principal_delay
from backtest.months import Array
from backtest.tape.core import Tape
from backtest.tape.economics import FEE_CAP_MONTHS
from backtest.tape.spans import begins_a_loan

PARTITION_LOANS = 40_000
NO_PARTITION = np.iinfo(np.uint16).max  # of a loan that has paid nothing


@dataclass(frozen=True)
class Runs:
    """Runs of equal monthly payments, for some of the loans asked for. Amounts are cents."""

    owner: Array  # each run's loan, by its place among those asked for
    month: Array  # the first
    months: Array
    cents: Array
    fee: Array


@dataclass(frozen=True)
class Repaid:
    """The principal in such runs."""

    owner: Array
    loan: Array
    month: Array
    months: Array
    principal: Array  # in the whole run


@dataclass(frozen=True)
class Partition:
    """The columns of `Tape.payments` for some whole loans."""

    loan: Array
    month: Array
    months: Array
    cents: Array
    principal: Array
    balance: Array

    @classmethod
    def of(cls, runs: pl.DataFrame) -> "Partition":
        return cls(**{column.name: column.to_numpy() for column in runs})


class Payments:
    """Finds any loans' payments, and the fees on them."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._fee_share = _column(tape.outcomes, "fee_share")
        self._fee_cap = _column(tape.outcomes, "fee_cap")
        by_loan = tape.payments["loan"].rle().struct.unnest()
        loans = by_loan["value"].to_numpy()
        counts = by_loan["len"].to_numpy().astype(np.int64)
        starts = np.cumsum(counts) - counts
        edges = [*starts[::PARTITION_LOANS].tolist(), len(tape.payments)]
        self.partitions = [Partition.of(tape.payments[a:b]) for a, b in pairwise(edges)]

        partition = np.arange(len(loans)) // PARTITION_LOANS
        self._partition_of = np.full(len(tape), NO_PARTITION, np.uint16)
        self._partition_of[loans] = partition
        self._first_run = np.zeros(len(tape), np.int32)
        self._first_run[loans] = starts - np.array(edges)[partition]
        self._run_count = np.zeros(len(tape), np.int32)
        self._run_count[loans] = counts

    def runs_of(self, rows: Array) -> Iterator[Runs]:
        """The payments of the loans in these rows, a partition at a time."""
        for runs, owner, at in self._find(rows):
            yield Runs(owner, runs.month[at], runs.months[at], runs.cents[at], self._fees(runs, at))

    def repaid_by(self, rows: Array) -> Iterator[Repaid]:
        """The principal that those payments repaid."""
        for runs, owner, at in self._find(rows):
            yield Repaid(owner, rows[owner], runs.month[at], runs.months[at], runs.principal[at])

    def _find(self, rows: Array) -> Iterator[tuple[Partition, Array, Array]]:
        """Each partition with runs of these loans: their owners, and their places in it."""
        partition_of = self._partition_of[rows]
        order = np.argsort(partition_of, kind="stable")
        edges = np.searchsorted(partition_of[order], np.arange(len(self.partitions) + 1))
        for partition, (start, stop) in zip(self.partitions, pairwise(edges), strict=True):
            if start < stop:
                places = order[start:stop]
                counts = self._run_count[rows[places]]
                before = np.cumsum(counts) - counts
                first = np.repeat(self._first_run[rows[places]] - before, counts)
                yield partition, np.repeat(places, counts), first + np.arange(counts.sum())

    def principal_repaid(self) -> tuple[Array, Array]:
        """Each loan's principal repaid, and the same weighted by the loan's age in months."""
        tape = self._tape
        annual_rate = tape.listings["annual_rate"].to_numpy()
        repaid = np.zeros(len(tape))
        weighted = np.zeros(len(tape))
        for runs in self.partitions:
            age = (runs.month - tape.issue_months[runs.loan]).astype(np.float64)
            long = runs.months > 1
            age[long] += mean_principal_delay(annual_rate[runs.loan[long]], runs.months[long])
            firsts = np.flatnonzero(begins_a_loan(runs.loan))
            principal = runs.principal.astype(np.float64)
            repaid[runs.loan[firsts]] = np.add.reduceat(principal, firsts)
            weighted[runs.loan[firsts]] = np.add.reduceat(age * principal, firsts)
        return repaid, weighted

    def _fees(self, partition: Partition, at: Array) -> Array:
        """As the file records them, or else a share of each payment and of the balance."""
        costs = self._tape.economics
        cents = partition.cents[at]
        loan = partition.loan[at]
        if self._fee_share is not None:
            return cents * self._fee_share[loan]
        if self._fee_cap is not None:
            first_year = partition.month[at] - self._tape.issue_months[loan] <= FEE_CAP_MONTHS
            cents = np.where(first_year, np.fmin(cents, self._fee_cap[loan]), cents)
        fees = cents * costs.service_fee
        if costs.annual_fee:
            fees += partition.balance[at].astype(np.float64) * (costs.annual_fee / 12)
        return fees


def _column(outcomes: pl.DataFrame, name: str) -> Array | None:
    given = name in outcomes.columns and outcomes[name].count()
    return outcomes[name].to_numpy() if given else None
