"""A run's figures on scenarios."""

from backtest.config import Config
from backtest.config.scenarios import Scenario, with_recession
from backtest.metrics import ratio
from backtest.money.returns import irr
from backtest.months import first_day
from backtest.portfolio import scenarios
from backtest.portfolio.financing import Facility
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import Priced
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.shocks import Course
from backtest.portfolio.yardsticks import Others
from backtest.results.summary.scenarios import (
    ScenarioReturns,
    ScenariosSummary,
    ScenarioSummary,
    Shock,
)


def summarise_scenarios(config: Config, priced: Priced, others: Others) -> ScenariosSummary | None:
    """The recession and the config's scenarios, unless nothing was bought."""
    if not len(priced.picks.rows):
        return None
    facility = Facility.of(config.financing, priced.desk.book) if config.financing else None
    ours = priced.runoffs
    yardsticks = {"buy_all": priced.desk.buy_all_runoffs} | others
    found = {}
    for scenario in with_recession(config.scenarios):
        course = scenarios.course_of(ours, scenario)
        theirs = {
            key: _returns(each.pool, scenarios.course_of(each, scenario, course.start), facility)
            for key, each in yardsticks.items()
        }
        found[scenario.name] = ScenarioSummary(
            **vars(_returns(ours.pool, course, facility)),
            buy_all=theirs.pop("buy_all"),
            yardsticks=theirs,
            shock=_shock(ours, scenario, course),
            curves=scenario.curves_as_text,
        )
    return found


def _returns(pool: Pool, course: Course, facility: Facility | None) -> ScenarioReturns:
    """What a pool earns on a course."""
    principal = pool.principal.sum()
    return ScenarioReturns(
        irr=irr(course.net),
        roi=ratio(course.net.sum(), pool.dollars.sum()),
        net_loss=ratio(course.net_losses, principal),
        defaulted=ratio(course.stopped.sum(), principal),
        prepaid=ratio(course.prepaid.sum(), principal),
        financing=facility.equity(pool, course) if facility else None,
    )


def _shock(runoffs: Runoffs, scenario: Scenario, course: Course) -> Shock | None:
    if course.start is None:
        return None
    is_dated = scenario.start is not None or scenario.months is not None
    months = scenarios.months_hit(runoffs, scenario, course)
    return Shock(
        defaults=scenario.defaults,
        prepayments=scenario.prepayments,
        recoveries=scenario.recoveries,
        start=first_day(runoffs.book.origin + course.start) if is_dated else None,
        months=scenario.months,
        start_is_worst=scenarios.slides(scenario),
        months_hit=len(months),
        real_recessions=scenarios.real_recessions(runoffs, months),
    )
