"""A run's returns by listing column, and by the number of notes held."""

from backtest.config import Config
from backtest.portfolio.pricing import Priced
from backtest.results.summary.research import Research
from backtest.tape.core import Tape


def summarise_research(config: Config, priced: Priced, tape: Tape) -> Research | None:
    """`tape` has every listing column."""
    return None
