"""What a comparison shows of a strategy's debt and scenarios."""

from dataclasses import dataclass, field
from typing import Self

from backtest.config import Config
from backtest.money.returns import irr
from backtest.portfolio.financing import Facility
from backtest.portfolio.pool import Pool
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.scenarios import course_of
from backtest.results.summary.plain import ABSENT, Absent


@dataclass(frozen=True)
class Outlook:
    """The fields of a `StrategyRow` that only some strategies have."""

    equity_irr: float | Absent | None = ABSENT
    scenario_irrs: dict[str, float | None] = field(default_factory=dict)
    scenario_equity_irrs: dict[str, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config, pool: Pool) -> Self:
        """Only the scenarios that the config names are priced, since a sweep may be long."""
        if not len(pool.rows):
            return cls()
        runoffs = Runoffs(pool)
        courses = {scenario.name: course_of(runoffs, scenario) for scenario in config.scenarios}
        irrs = {name: irr(course.net) for name, course in courses.items()}
        if config.financing is None:
            return cls(scenario_irrs=irrs)
        facility = Facility.of(config.financing, pool.book)
        equity_irrs = {name: facility.equity(pool, course).irr for name, course in courses.items()}
        return cls(facility.equity(pool, course_of(runoffs)).irr, irrs, equity_irrs)
