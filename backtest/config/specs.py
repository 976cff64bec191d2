"""The two halves of a config: what decides the predictions, and what decides picks and money."""

import json
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self

from backtest.config import reading
from backtest.config.data import Data
from backtest.config.fields import Section
from backtest.config.financing import Financing
from backtest.config.learning import (
    OBJECT,
    CleaningSettings,
    Costs,
    Features,
    ModelSettings,
    Tuning,
    WalkSettings,
)
from backtest.config.limits import PortfolioLimit
from backtest.config.purchase import Purchase
from backtest.config.scenarios import Scenario, Stress, Valuation
from backtest.config.strategy import Account, Market, Report, Selection
from backtest.disk import file_digest
from backtest.errors import DataError

# Settings that say which loans are read or scored, but change no loan's prediction.
NOT_OF_THE_LEDGER: dict[str, Any] = {
    "data": {"paths", "as_of", "snapshot", "unfinished", "currency"},
    "model": {"vouched"},
    "walk": {"start", "end"},
    "shuffled_check": True,
    "needs_given_returns": True,
    "sealed_from": True,
}


class WalkSpec(Section):
    """What decides the predictions, and the dates to make them for. A hashable value."""

    data: Data
    features: Features
    cleaning: CleaningSettings
    model: ModelSettings
    tuning: Tuning
    walk: WalkSettings
    costs: Costs
    shuffled_check: bool
    needs_given_returns: bool = False  # the selection reads returns, which ranks cannot imply
    sealed_from: date | None = None

    @property
    def last_day(self) -> date | None:
        """The last issue date to score: `walk.end`, or the eve of `data.as_of` or of the seal."""
        eves = [day - timedelta(1) for day in (self.data.as_of, self.sealed_from) if day]
        return min(filter(None, [self.walk.end, *eves]), default=None)

    def identity(self, estimator: Any = None) -> dict[str, Any]:
        """The settings that a ledger belongs to, by dotted key. Files count by their content."""
        table = self.model_dump(mode="json", exclude=NOT_OF_THE_LEDGER, exclude_none=True)
        reading.change_paths(table, _by_content)
        # Columns are fitted in the order written, which a comparison of tables would miss.
        table["features"]["sql"] = list(table["features"]["sql"].items())
        settings: dict[str, Any] = json.loads(json.dumps(reading.dotted(table)))
        if estimator is not None:
            settings["model.kind"] = f"{OBJECT}{type(estimator).__name__}"
        return settings


class Strategy(Section):
    """What decides picks and money. A hashable value: changing it needs no new walk."""

    selection: Selection
    account: Account
    market: Market
    limits: tuple[PortfolioLimit, ...]
    purchase: Purchase
    financing: Financing | None
    valuation: Valuation
    stress: Stress
    scenarios: tuple[Scenario, ...]
    report: Report
    as_of: date | None
    keeps_unfinished: bool

    @property
    def words(self) -> set[str]:
        """Every word or quoted name that could be a column's."""
        limited = (word for limit in self.limits for word in limit.words)
        return {*self.selection.words, *self.purchase.words, *limited}

    @property
    def buying_all(self) -> Self:
        """Buy-all in the same market. Strategies with the same one share their yardsticks."""
        selection = Selection(weight=self.selection.weight, seed=self.selection.seed)
        plain = {"selection": selection, "stress": Stress(), "report": Report()}
        return self.model_copy(update=plain | {"financing": None, "scenarios": ()})

    def seen_by(self, day: date | None) -> Self:
        """The same strategy, valued no later than this day."""
        as_of = min(filter(None, [day, self.as_of]), default=None)
        return self.model_copy(update={"as_of": as_of})


def _by_content(key: str, path: str) -> str:
    if key == "data.payments":  # part of the tape, which a later download may extend
        return "given"
    if not Path(path).is_file():
        raise DataError(f"{key}: there is no file {path}.")
    return f"content {file_digest(Path(path))}"
