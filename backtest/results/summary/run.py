"""A run's `summary.json`."""

from dataclasses import dataclass

from backtest.portfolio.stress import Stressed
from backtest.results.summary.financing import FinancingSummary
from backtest.results.summary.ledger import LedgerUse
from backtest.results.summary.limits import LimitsSummary
from backtest.results.summary.model import ModelSummary, NoModel
from backtest.results.summary.performance import PerformanceSummary
from backtest.results.summary.portfolio import (
    AccountSummary,
    ByIssueMonth,
    PortfolioSummary,
    Uncertainty,
    Yardsticks,
)
from backtest.results.summary.provenance import Period, Provenance, Settings
from backtest.results.summary.purchase import PurchaseSummary
from backtest.results.summary.research import Research
from backtest.results.summary.scenarios import ScenariosSummary


@dataclass(frozen=True, kw_only=True)
class RunPeriod(Period):
    """The period, with the loans that the strategy could not judge."""

    warm_up_loans: int
    unscored_loans: int


@dataclass(frozen=True, kw_only=True)
class RunSummary(Provenance):
    """All that a run's page and terminal text say, but for its monthly cash."""

    period: RunPeriod
    name: str
    portfolio: PortfolioSummary
    buy_all: PortfolioSummary
    yardsticks: Yardsticks
    uncertainty: Uncertainty
    stress: Stressed
    by_issue_month: ByIssueMonth
    # By vintage, then month of age. 0.1.0 recorded only the first: before recoveries, at any age.
    loss_curves: dict[str, list[float]] | None = None
    net_loss_curves: dict[str, list[float]] | None = None
    research: Research | None = None
    purchase: PurchaseSummary | None = None
    scenarios: ScenariosSummary | None = None
    financing: FinancingSummary | None = None
    limits: LimitsSummary | None = None
    performance: PerformanceSummary | None = None
    account: AccountSummary | None = None
    model: ModelSummary | NoModel
    ledger: LedgerUse
    python_rule: bool
    config: Settings
    notes: list[str]

    @property
    def headline_irr(self) -> float | None:
        """The account's rate where there is one, else the notes'."""
        return self.account.headline_irr if self.account else self.portfolio.irr
