"""What a run worked from, which questions about its result need again."""

from dataclasses import dataclass

from backtest.portfolio.pricing import Priced
from backtest.study.parts import Parts
from backtest.tape.core import Tape


@dataclass(frozen=True, eq=False)
class Workings:
    """The loans, what the strategy bought of them, and the Python objects that it used."""

    tape: Tape  # as the load stage gave it, with every listing column
    priced: Priced
    parts: Parts
