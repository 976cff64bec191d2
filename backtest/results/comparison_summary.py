"""Ranks strategies, and tests whether the winner's lead could be luck."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import polars as pl

from backtest.portfolio.measures import Brief
from backtest.portfolio.statement import Statement
from backtest.portfolio.tries import independent_tries
from backtest.portfolio.uncertainty import Estimate, gap, interval_of
from backtest.results.comparison_outlook import Outlook
from backtest.results.summary.comparison import (
    BuyAllRate,
    ComparisonSummary,
    Gap,
    Holdout,
    ProfitCurves,
    RankedBy,
    StrategyRow,
    WinnerAgainst,
    YardstickRate,
)
from backtest.results.summary.ledger import FrozenCounts
from backtest.results.summary.plain import ABSENT
from backtest.results.summary.provenance import Provenance, Settings

CURVES = 5  # the best strategies, whose profit is charted


@dataclass(frozen=True, kw_only=True)
class AccountEnd:
    """All that a comparison keeps of a strategy's account."""

    irr: float | None
    ending_value: float
    active_irr: float | None
    value: float

    @classmethod
    def of(cls, statement: Statement) -> "AccountEnd":
        """Without the statement's picks, which for hundreds of strategies would fill memory."""
        return cls(
            irr=statement.irr,
            ending_value=statement.ending_value,
            active_irr=statement.active_irr,
            value=statement.value,
        )


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A priced strategy, with its IRR and its yardsticks' where they have one."""

    name: str
    folder: str
    ledger: str | None
    measures: Brief
    account: AccountEnd | None
    estimate: Estimate | None
    buy_all: Estimate | None
    highest_rate: Estimate | None
    cashflows: pl.DataFrame
    months: list[str]
    profit: list[float]  # of the loans of each of those months
    outlook: Outlook = field(default_factory=Outlook)

    @property
    def lift(self) -> Estimate | None:
        """The strategy's IRR less buy-all's."""
        return gap(self.estimate, self.buy_all)


def summarise_comparison(
    provenance: Provenance,
    entries: Sequence[Entry],
    later: Sequence[Entry],
    *,
    holdout_from: date | None,
    ledger: FrozenCounts,
    notes: list[str],
    configs: dict[str, Settings],
    sweep: list[str],
) -> ComparisonSummary:
    """Rank the `entries`. With a holdout, `later` has the same strategies on the later loans."""
    contest = _Contest(entries)
    winner = contest.ranked[0]
    rows = contest.rows()
    holdout = None
    if holdout_from:
        rematch = _Contest(later)
        later_rows = {row.name: row for row in rematch.rows()}
        rows = [_with_holdout(row, later_rows[row.name], rematch.ranked_by) for row in rows]
        holdout = rematch.test_of_choice(winner.name)
    return ComparisonSummary(
        **vars(provenance),
        strategies=rows,
        ranked_by=contest.ranked_by,
        buy_all=contest.buy_all(),
        highest_rate=YardstickRate(_value(winner.highest_rate)),
        winner_against=contest.winner_against(),
        by_issue_month=ProfitCurves(
            months=winner.months,
            profit={entry.name: entry.profit for entry in contest.ranked[:CURVES]},
        ),
        holdout=holdout,
        holdout_from=holdout_from,
        ledger=ledger,
        notes=notes,
        configs=configs,
        sweep=sweep,
    )


class _Contest:
    """Strategies over the same months, best first."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        all_have_accounts = all(entry.account for entry in entries)
        self.ranked_by: RankedBy = "account_active_irr" if all_have_accounts else "irr"
        self.ranked = sorted(entries, key=self._merit, reverse=True)
        self._tries = independent_tries([entry.lift for entry in entries])

    def _merit(self, entry: Entry) -> float:
        rate = entry.measures.irr
        if entry.account and self.ranked_by != "irr":
            rate = entry.account.active_irr
        return -np.inf if rate is None else rate

    def rows(self) -> list[StrategyRow]:
        return [self._row(entry, rank) for rank, entry in enumerate(self.ranked, start=1)]

    def _row(self, entry: Entry, rank: int) -> StrategyRow:
        lift = entry.lift
        irr_low, irr_high = interval_of(entry.estimate) or (None, None)
        lift_low, lift_high = interval_of(lift) or (None, None)
        joint_low, joint_high = interval_of(lift, self._tries) or (None, None)
        account = entry.account
        return StrategyRow(
            name=entry.name,
            rank=rank,
            irr=entry.measures.irr,
            irr_low=irr_low,
            irr_high=irr_high,
            lift=_value(lift),
            lift_low=lift_low,
            lift_high=lift_high,
            loans=entry.measures.loans,
            invested=entry.measures.invested,
            roi=entry.measures.roi,
            loss_rate=entry.measures.loss_rate,
            valued_share=entry.measures.valued_share,
            ledger=entry.ledger,
            account_irr=account.irr if account else ABSENT,
            ending_value=account.ending_value if account else None,
            account_active_irr=account.active_irr if account else ABSENT,
            account_value=account.value if account else None,
            net_loss=entry.measures.net_loss,
            joint_lift_low=joint_low,
            joint_lift_high=joint_high,
            equity_irr=entry.outlook.equity_irr,
            scenario_irrs=entry.outlook.scenario_irrs or None,
            scenario_equity_irrs=entry.outlook.scenario_equity_irrs or None,
            folder=entry.folder,
        )

    def buy_all(self) -> BuyAllRate:
        buy_all = self.ranked[0].buy_all
        return BuyAllRate(_value(buy_all), interval_of(buy_all))

    def winner_against(self) -> WinnerAgainst:
        winner, *others = self.ranked
        over_runner_up = None
        if others:
            runner_up, *rest = others
            leads = [gap(each.estimate, runner_up.estimate) for each in (winner, *rest)]
            over_runner_up = _tested(leads[0], independent_tries(leads))
        over_rule = [gap(each.estimate, each.highest_rate) for each in self.ranked]
        return WinnerAgainst(
            buy_all=_tested(winner.lift, self._tries),
            highest_rate=_tested(over_rule[0], independent_tries(over_rule)),
            runner_up=over_runner_up,
        )

    def test_of_choice(self, name: str) -> Holdout:
        """One strategy against buy-all. It was chosen beforehand, so that is a single test."""
        chosen = next(entry for entry in self.ranked if entry.name == name)
        tested = _tested(chosen.lift, tries=1)
        return Holdout(len(chosen.months), _value(chosen.buy_all), tested.lift, tested.p_value)


def _tested(lead: Estimate | None, tries: float) -> Gap:
    return Gap(lead.value, lead.p_value(tries)) if lead else Gap(None, None)


def _value(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate else None


def _with_holdout(row: StrategyRow, later: StrategyRow, ranked_by: RankedBy) -> StrategyRow:
    return replace(
        row,
        holdout_account_irr=ABSENT if ranked_by == "irr" else later.account_irr,
        holdout_account_active_irr=ABSENT if ranked_by == "irr" else later.account_active_irr,
        holdout_irr=later.irr,
        holdout_irr_high=later.irr_high,
        holdout_irr_low=later.irr_low,
        holdout_lift=later.lift,
        holdout_lift_high=later.lift_high,
        holdout_lift_low=later.lift_low,
        holdout_loans=later.loans,
        holdout_rank=later.rank,
    )
