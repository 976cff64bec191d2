"""What a portfolio earned, as the tables and the parts of `summary.json` that say so."""

import numpy as np
import polars as pl

from backtest.months import Array, first_days
from backtest.portfolio import measures
from backtest.portfolio.account import Statement
from backtest.portfolio.book import Book
from backtest.portfolio.groups import Grouping, crossed
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import Priced
from backtest.portfolio.selection import Offer
from backtest.portfolio.uncertainty import Bootstrap
from backtest.results.summary.portfolio import (
    AccountReturns,
    AccountSummary,
    ByIssueMonth,
    GroupMeasures,
    PortfolioSummary,
    Uncertainty,
    WorstVintage,
)

TOTAL_LOSS = -1.0


class Breakdown:
    """One pooling by vintage, grade and term, from which every subtotal is summed."""

    def __init__(self, book: Book, picks: Picks) -> None:
        groupings = book.vintage, book.grade, book.term
        example, cell = crossed(*(grouping.of_loan[picks.rows] for grouping in groupings))
        self.pool = Pool(book, picks, cell, max(len(example), 1))
        self._totals = measures.GroupTotals(self.pool)
        self._example_rows = picks.rows[example]  # a loan of each of the pool's groups

    def summary(self) -> PortfolioSummary:
        """The measures of all the picks, and of each vintage, grade and term."""
        book = self.pool.book
        by_vintage = self._by(book.vintage)
        return PortfolioSummary(
            **vars(self._totals.measures()),
            worst_vintage=_worst(by_vintage),
            by_valuation=measures.by_valuation(self.pool),
            by_vintage=by_vintage,
            by_grade=self._by(book.grade),
            by_term=self._by(book.term),
        )

    def _by(self, grouping: Grouping) -> list[GroupMeasures]:
        group_of_cell = grouping.of_loan[self._example_rows]
        rows = []
        for number, label in enumerate(grouping.labels):
            cells = np.flatnonzero(group_of_cell == number)
            if len(cells):
                rows.append(GroupMeasures(label=label, **vars(self._totals.measures(cells))))
        return rows


def _worst(vintages: list[GroupMeasures]) -> WorstVintage | None:
    rated = [vintage for vintage in vintages if vintage.roi is not None]
    if not rated:
        return None
    worst = min(rated, key=lambda vintage: TOTAL_LOSS if vintage.irr is None else vintage.irr)
    return WorstVintage(worst.label, worst.irr, worst.roi)


def uncertainty(ours: Array, buy_all: Array, seed: int) -> Uncertainty:
    """How much could be luck. Both are net flows, with a row for each issue month."""
    bootstrap = Bootstrap(len(ours), seed)
    our_draws = bootstrap.irrs(ours)
    their_draws = bootstrap.irrs(buy_all)
    return Uncertainty(
        irr=bootstrap.interval(our_draws),
        buy_all_irr=bootstrap.interval(their_draws),
        lift=bootstrap.interval(our_draws - their_draws),
        p_value=bootstrap.p_value([(ours, buy_all)]),
    )


def account(priced: Priced) -> AccountSummary | None:
    """How the strategy's account ended, if it has one, beside buy-all's over the same time."""
    if priced.statement is None:
        return None
    desk = priced.desk
    ours = _account_returns(desk.book, priced.statement)
    buy_all = desk.lasting_as_long(desk.buy_all_account, priced.statement)
    return AccountSummary(**vars(ours), buy_all=_account_returns(desk.book, buy_all))


def _account_returns(book: Book, statement: Statement) -> AccountReturns:
    notes_irr = measures.headline(Pool(book, statement.picks)).irr
    account_irr = statement.irr
    put_in = float(statement.deposited.sum() / 100)
    idle_cash_cost = None
    if notes_irr is not None and account_irr is not None:
        idle_cash_cost = notes_irr - account_irr
    return AccountReturns(
        ending_value=statement.ending_value,
        irr=account_irr,
        put_in=put_in,
        net_income=round(statement.ending_value - put_in, 2),
        cash=float(statement.cash[-1] / 100),
        loans=len(statement.picks.rows),
        idle_cash_cost=idle_cash_cost,
        irr_paid_out=statement.irr_paid_out,
    )


def by_issue_month(priced: Priced, ours: Array, buy_all: Array) -> ByIssueMonth:
    """What each issue month's picks cost and made. The flows are as for `uncertainty`."""
    desk = priced.desk
    return ByIssueMonth(
        months=desk.month_names,
        profit=profit_by_month(ours),
        buy_all_profit=profit_by_month(buy_all),
        bought=_bought_by_month(desk.book, priced.picks, desk.months),
    )


def profit_by_month(flows: Array) -> list[float]:
    """The whole-life profit of each issue month, from net flows with a row for each."""
    return flows.sum(axis=1).round(2).tolist()


def _bought_by_month(book: Book, picks: Picks, months: Array) -> dict[str, list[float]]:
    """Dollars put into each grade in each of these issue months."""
    width = int(book.issued[-1]) + 1
    grades = book.grade.labels
    cell = book.grade.of_loan[picks.rows] * width + book.issued[picks.rows]
    dollars = np.bincount(cell, picks.dollars, len(grades) * width).reshape(-1, width)[:, months]
    return {
        grade: row.round(2).tolist()
        for grade, row in zip(grades, dollars, strict=True)
        if row.any()
    }


def cashflows(pool: Pool, statement: Statement | None = None) -> pl.DataFrame:
    """Dollars by month. `net` is `payments - fees + recoveries + valued - invested`."""
    flows = {
        "invested": pool.invested,
        "payments": pool.payments,
        "fees": pool.fees,
        "recoveries": pool.recoveries,
        "valued": pool.valued(),
        "net": pool.net,
        "charged_off": pool.charged_off,
    }
    columns = {name: by_group.sum(axis=0) for name, by_group in flows.items()}
    moved = np.any(list(columns.values()), axis=0)
    if statement:
        columns["account_deposits"] = statement.deposited / 100
        columns["account_received"] = statement.received / 100
        columns["account_cash"] = statement.cash / 100
        moved |= statement.deposited != 0
    months = np.flatnonzero(moved)
    span = np.arange(months[0], months[-1] + 1) if len(months) else months
    in_span = {name: values[span] for name, values in columns.items()}
    return pl.DataFrame({"month": first_days(span + pool.book.origin), **in_span})


def positions(offer: Offer, picks: Picks) -> pl.DataFrame:
    """A row for each pick, in the tape's order: its terms, its forecasts and what was invested."""
    picks = picks.take(np.argsort(picks.rows))
    rows = pl.Series(picks.rows)
    names = ["loan_id", "issued", "annual_rate", "term_months"]
    risk_band = offer.tape.layout.risk_band
    if risk_band and risk_band not in names:
        names.append(risk_band)
    listed = offer.tape.listings.select(names)[rows]
    table = pl.concat([listed, offer.forecasts[rows]], how="horizontal")
    return table.with_columns(pl.selectors.enum().cast(pl.String), invested=picks.dollars)
