"""A run's figures on scenarios."""

from backtest.config import Config
from backtest.portfolio.pricing import Priced
from backtest.results.summary.scenarios import ScenariosSummary


def summarise_scenarios(config: Config, priced: Priced) -> ScenariosSummary | None:
    """None where there is nothing to say."""
    return None
