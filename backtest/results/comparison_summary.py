"""Ranks strategies, and tests whether the winner's lead could be luck."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio.account import Statement
from backtest.portfolio.measures import Brief
from backtest.portfolio.uncertainty import Bootstrap
from backtest.results.portfolio_summary import profit_by_month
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

    @classmethod
    def of(cls, statement: Statement) -> "AccountEnd":
        """Without the statement's picks, which for hundreds of strategies would fill memory."""
        return cls(irr=statement.irr, ending_value=statement.ending_value)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A priced strategy. Its flows and its yardsticks' are net, with a row for each of `months`."""

    name: str
    folder: str
    ledger: str | None
    measures: Brief
    account: AccountEnd | None
    flows: Array
    buy_all: Array
    highest_rate: Array
    cashflows: pl.DataFrame
    months: list[str]


def summarise_comparison(
    provenance: Provenance,
    entries: Sequence[Entry],
    later: Sequence[Entry],
    *,
    holdout_from: date | None,
    seed: int,
    ledger: FrozenCounts,
    notes: list[str],
    configs: dict[str, Settings],
    sweep: list[str],
) -> ComparisonSummary:
    """Rank the `entries`. With a holdout, `later` has the same strategies on the later loans."""
    contest = _Contest(entries, seed)
    winner = contest.ranked[0]
    rows = contest.rows()
    holdout = None
    if holdout_from:
        rematch = _Contest(later, seed)
        later_rows = {row.name: row for row in rematch.rows()}
        rows = [_with_holdout(row, later_rows[row.name], rematch.ranked_by) for row in rows]
        holdout = rematch.test_of_choice(winner.name)
    return ComparisonSummary(
        **vars(provenance),
        strategies=rows,
        ranked_by=contest.ranked_by,
        buy_all=contest.buy_all(),
        highest_rate=YardstickRate(_pooled_irr(winner.highest_rate)),
        winner_against=contest.winner_against(),
        by_issue_month=ProfitCurves(
            months=winner.months,
            profit={entry.name: profit_by_month(entry.flows) for entry in contest.ranked[:CURVES]},
        ),
        holdout=holdout,
        holdout_from=holdout_from,
        ledger=ledger,
        notes=notes,
        configs=configs,
        sweep=sweep,
    )


class _Contest:
    """Strategies over the same months, best first, which all meet the same bootstrap draws."""

    def __init__(self, entries: Sequence[Entry], seed: int) -> None:
        all_have_accounts = all(entry.account for entry in entries)
        self.ranked_by: RankedBy = "account_irr" if all_have_accounts else "irr"
        self.ranked = sorted(entries, key=self._merit, reverse=True)
        self._bootstrap = Bootstrap(len(entries[0].months), seed)
        # Strategies in one market share one array of buy-all's flows, which is drawn only once.
        markets = {id(entry.buy_all): entry.buy_all for entry in entries}
        draws = {market: self._bootstrap.irrs(flows) for market, flows in markets.items()}
        self._buy_all_draws = {entry.name: draws[id(entry.buy_all)] for entry in entries}

    def _merit(self, entry: Entry) -> float:
        rate = entry.measures.irr
        if entry.account and self.ranked_by == "account_irr":
            rate = entry.account.irr
        return -np.inf if rate is None else rate

    def rows(self) -> list[StrategyRow]:
        return [self._row(entry, rank) for rank, entry in enumerate(self.ranked, start=1)]

    def _row(self, entry: Entry, rank: int) -> StrategyRow:
        draws = self._bootstrap.irrs(entry.flows)
        lift_draws = draws - self._buy_all_draws[entry.name]
        irr_low, irr_high = self._bootstrap.interval(draws) or (None, None)
        lift_low, lift_high = self._bootstrap.interval(lift_draws) or (None, None)
        return StrategyRow(
            name=entry.name,
            rank=rank,
            irr=entry.measures.irr,
            irr_low=irr_low,
            irr_high=irr_high,
            lift=_lift(entry.flows, entry.buy_all),
            lift_low=lift_low,
            lift_high=lift_high,
            loans=entry.measures.loans,
            invested=entry.measures.invested,
            roi=entry.measures.roi,
            loss_rate=entry.measures.loss_rate,
            valued_share=entry.measures.valued_share,
            ledger=entry.ledger,
            account_irr=entry.account.irr if entry.account else ABSENT,
            ending_value=entry.account.ending_value if entry.account else None,
            folder=entry.folder,
        )

    def buy_all(self) -> BuyAllRate:
        winner = self.ranked[0]
        interval = self._bootstrap.interval(self._buy_all_draws[winner.name])
        return BuyAllRate(_pooled_irr(winner.buy_all), interval)

    def winner_against(self) -> WinnerAgainst:
        over_runner_up = None
        if len(self.ranked) > 1:
            winner, runner_up, *rest = self.ranked
            over_runner_up = self._gap([(each.flows, runner_up.flows) for each in (winner, *rest)])
        return WinnerAgainst(
            buy_all=self._gap([(each.flows, each.buy_all) for each in self.ranked]),
            highest_rate=self._gap([(each.flows, each.highest_rate) for each in self.ranked]),
            runner_up=over_runner_up,
        )

    def test_of_choice(self, name: str) -> Holdout:
        """One strategy against buy-all. It was chosen beforehand, so that is a single test."""
        chosen = next(entry for entry in self.ranked if entry.name == name)
        gap = self._gap([(chosen.flows, chosen.buy_all)])
        return Holdout(len(chosen.months), self.buy_all().irr, gap.lift, gap.p_value)

    def _gap(self, pairs: list[tuple[Array, Array]]) -> Gap:
        """The first pair's gap, and its significance among all the pairs."""
        return Gap(_lift(*pairs[0]), self._bootstrap.p_value(pairs))


def _with_holdout(row: StrategyRow, later: StrategyRow, ranked_by: RankedBy) -> StrategyRow:
    return replace(
        row,
        holdout_account_irr=later.account_irr if ranked_by == "account_irr" else ABSENT,
        holdout_irr=later.irr,
        holdout_irr_high=later.irr_high,
        holdout_irr_low=later.irr_low,
        holdout_lift=later.lift,
        holdout_lift_high=later.lift_high,
        holdout_lift_low=later.lift_low,
        holdout_loans=later.loans,
        holdout_rank=later.rank,
    )


def _pooled_irr(flows: Array) -> float | None:
    return irr(flows.sum(axis=0))


def _lift(ours: Array, theirs: Array) -> float | None:
    our_irr, their_irr = _pooled_irr(ours), _pooled_irr(theirs)
    return None if our_irr is None or their_irr is None else our_irr - their_irr
