"""A comparison's `summary.json`."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from backtest.portfolio.uncertainty import Interval
from backtest.results.summary.ledger import FrozenCounts
from backtest.results.summary.plain import ABSENT, Absent
from backtest.results.summary.provenance import Provenance, Settings

RankedBy = Literal["irr", "account_active_irr", "account_irr"]  # the last only in 0.1.0


@dataclass(frozen=True, kw_only=True)
class StrategyRow:
    """A row of `comparison.csv`. Lift is over buy-all; low and high bound a 95% interval."""

    name: str
    rank: int
    irr: float | None
    irr_low: float | None
    irr_high: float | None
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    loans: int
    invested: float
    roi: float | None
    loss_rate: float | None
    valued_share: float | None
    ledger: str | None  # its name under ledgers/, if the strategy predicts

    # Only for a strategy with an account.
    account_irr: float | Absent | None = ABSENT
    ending_value: float | None = None
    account_active_irr: float | Absent | None = ABSENT
    account_value: float | None = None

    # 0.1.0 recorded none of these. Joint intervals hold for all the strategies at once.
    net_loss: float | Absent | None = ABSENT
    joint_lift_low: float | Absent | None = ABSENT
    joint_lift_high: float | Absent | None = ABSENT

    # Only with [financing], and for the scenarios that the strategy's config names.
    equity_irr: float | Absent | None = ABSENT
    scenario_irrs: dict[str, float | None] | None = None
    scenario_equity_irrs: dict[str, float | None] | None = None

    # Only with a holdout, and the first two only where every strategy has an account.
    holdout_account_irr: float | Absent | None = ABSENT
    holdout_account_active_irr: float | Absent | None = ABSENT
    holdout_irr: float | Absent | None = ABSENT
    holdout_irr_high: float | Absent | None = ABSENT
    holdout_irr_low: float | Absent | None = ABSENT
    holdout_lift: float | Absent | None = ABSENT
    holdout_lift_high: float | Absent | None = ABSENT
    holdout_lift_low: float | Absent | None = ABSENT
    holdout_loans: int | None = None
    holdout_rank: int | None = None

    folder: str  # of its config and cash flows, within the comparison's


@dataclass(frozen=True)
class YardstickRate:
    """What a yardstick earned in the winner's market."""

    irr: float | None


@dataclass(frozen=True)
class BuyAllRate(YardstickRate):
    """The same for buy-all, with a 95% interval."""

    interval: Interval


@dataclass(frozen=True)
class Gap:
    """One IRR less another, and the chance that luck gives a gap as clear."""

    lift: float | None
    p_value: float | None


@dataclass(frozen=True)
class WinnerAgainst:
    """The winner's leads. Each p-value allows for the number of strategies tried."""

    buy_all: Gap
    highest_rate: Gap
    runner_up: Gap | None = None


@dataclass(frozen=True)
class ProfitCurves:
    """The best few strategies' whole-life profit on the loans of each issue month."""

    months: list[str]
    profit: dict[str, list[float]]  # by strategy


@dataclass(frozen=True)
class Holdout:
    """The winner against buy-all, on the loans issued after it was chosen."""

    months: int
    buy_all_irr: float | None
    lift: float | None
    p_value: float | None


@dataclass(frozen=True, kw_only=True)
class ComparisonSummary(Provenance):
    """All that a comparison's page, terminal text and table say."""

    strategies: list[StrategyRow]  # best first
    ranked_by: RankedBy
    buy_all: BuyAllRate
    highest_rate: YardstickRate
    winner_against: WinnerAgainst
    by_issue_month: ProfitCurves
    holdout: Holdout | None = None
    holdout_from: date | None = None
    ledger: FrozenCounts | None = None  # 0.1.0 recorded none
    notes: list[str]
    configs: dict[str, Settings]  # by strategy, in the order given
    sweep: list[str]  # the keys swept
