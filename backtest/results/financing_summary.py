"""A run's figures on debt."""

from backtest.config import Config
from backtest.months import first_day
from backtest.portfolio.financing import Equity, Facility
from backtest.portfolio.pricing import Priced
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.scenarios import course_of
from backtest.portfolio.yardsticks import Others
from backtest.results.summary.financing import BaseRate, FinancingSummary


def summarise_financing(config: Config, priced: Priced, others: Others) -> FinancingSummary | None:
    """None without debt, or without loans to borrow against."""
    terms = config.financing
    if terms is None or not len(priced.picks.rows):
        return None
    book = priced.desk.book
    facility = Facility.of(terms, book)

    def equity(runoffs: Runoffs) -> Equity:
        return facility.equity(runoffs.pool, course_of(runoffs))

    return FinancingSummary(
        **vars(equity(priced.runoffs)),
        buy_all=equity(priced.desk.buy_all_runoffs),
        yardsticks={key: equity(each) for key, each in others.items()},
        advance_rate=terms.advance_rate,
        rate=facility.spread if terms.rate is None else terms.rate,
        base_rate=_base_rate(facility, book.origin),
    )


def _base_rate(facility: Facility, origin: int) -> BaseRate | None:
    if facility.name is None or not len(facility.months):
        return None
    last_month = first_day(origin + int(facility.months[-1]))
    return BaseRate(name=facility.name, last_month=last_month, last_rate=float(facility.base[-1]))
