"""The strategies of a comparison, each priced beside its yardsticks."""

from dataclasses import dataclass
from functools import cache

from backtest import workers as pools
from backtest.config import Config
from backtest.portfolio import measures, yardsticks
from backtest.portfolio.desk import Desk
from backtest.portfolio.estimating import estimate
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import price_at
from backtest.portfolio.record import in_words
from backtest.portfolio.selection import Rule
from backtest.portfolio.uncertainty import Estimate
from backtest.results.comparison_outlook import Outlook
from backtest.results.comparison_summary import AccountEnd, Entry
from backtest.results.portfolio_summary import cashflows
from backtest.study.claiming import place_of_strategy


@dataclass(frozen=True)
class Seat:
    """A strategy, and the desk that it buys at."""

    config: Config
    desk: Desk
    ledger_name: str | None
    rule: Rule | None = None  # picks in place of the selection


def entries_of(seats: list[Seat]) -> list[Entry]:
    """Each strategy priced, beside its desk's yardsticks, over the months that any desk has."""
    desks = dict.fromkeys(seat.desk for seat in seats)
    months = sorted({month for desk in desks for month in desk.month_names})
    buy_all = {desk: desk.buy_all_estimate for desk in desks}

    @cache  # strategies that buy as many loans from each batch share their no-model rule
    def highest_rate(desk: Desk, counts: tuple[int, ...], share: float | None) -> Estimate | None:
        picks = yardsticks.highest_rates(desk, counts, share)
        return estimate(Pool.by_issue_month(desk.book, picks))

    def entry(seat: Seat) -> Entry:
        desk = seat.desk
        priced = price_at(desk, seat.config.strategy, seat.rule)
        counts = yardsticks.counts_by_batch(desk, priced.picks)
        return Entry(
            name=seat.config.name,
            folder=place_of_strategy(seat.config.name),
            ledger=seat.ledger_name,
            measures=measures.brief(priced.pool),
            account=AccountEnd.of(priced.statement) if priced.statement else None,
            estimate=priced.estimate,
            buy_all=buy_all[desk],
            highest_rate=highest_rate(desk, counts, seat.config.selection.share),
            cashflows=cashflows(priced.pool, priced.statement),
            months=months,
            profit=desk.profit_by_month(priced.pool, months),
            outlook=Outlook.of(seat.config, priced.pool),
        )

    def entry_alone(seat: Seat) -> Entry:
        with pools.alone():
            return entry(seat)

    fill_the_cores = len(seats) >= pools.cores() and not seats[0].desk.tape.cash.cluster
    return pools.in_threads(entry_alone if fill_the_cores else entry, seats)


def why_idle(seat: Seat) -> str:
    """What stopped a strategy that bought nothing."""
    record = price_at(seat.desk, seat.config.strategy, seat.rule).record
    offered = f"of the {len(seat.desk.offer.rows):,} loans on offer"
    return f"{seat.config.name} bought nothing: {offered}, {in_words(record.stopped_by)}."
