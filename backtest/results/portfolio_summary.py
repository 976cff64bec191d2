"""What a portfolio earned, as the tables and the parts of `summary.json` that say so."""

import numpy as np
import polars as pl

from backtest.months import Array, first_days
from backtest.portfolio import measures
from backtest.portfolio.book import Book
from backtest.portfolio.groups import Grouping, crossed
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import Priced
from backtest.portfolio.selection import Offer
from backtest.portfolio.statement import Statement
from backtest.portfolio.uncertainty import gap, interval_of
from backtest.results.summary.portfolio import (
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


def uncertainty(priced: Priced, tries: float = 1) -> Uncertainty:
    """How far the IRRs and the lift could be off. The lift is one of so many `tries`."""
    ours = priced.estimate
    buy_all = priced.desk.buy_all_estimate
    lift = gap(ours, buy_all)
    return Uncertainty(
        irr=interval_of(ours),
        buy_all_irr=interval_of(buy_all),
        lift=interval_of(lift, tries),
        p_value=lift.p_value(tries) if lift else None,
        final_irr=ours.final_interval() if ours else None,
        timing=lift.timing if lift and not lift.too_few else None,
    )


def by_issue_month(priced: Priced) -> ByIssueMonth:
    """What each issue month's picks cost and made."""
    desk = priced.desk
    return ByIssueMonth(
        months=desk.month_names,
        profit=desk.profit_by_month(priced.pool),
        buy_all_profit=desk.profit_by_month(desk.buy_all_pool),
        bought=_bought_by_month(desk.book, priced.picks, desk.months),
    )


def _bought_by_month(book: Book, picks: Picks, months: Array) -> dict[str, list[float]]:
    """Dollars put into each grade in each of these issue months."""
    width = book.issue_month_count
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
        values = statement.loans_values.round(2)
        after_the_day = 0, len(statement.cash) - len(values)
        columns["account_loans_value"] = np.pad(values, after_the_day, constant_values=np.nan)
        moved |= statement.deposited != 0
        moved[statement.valued_in] = True
    months = np.flatnonzero(moved)
    span = np.arange(months[0], months[-1] + 1) if len(months) else months
    in_span = {name: values[span] for name, values in columns.items()}
    return pl.DataFrame({"month": first_days(span + pool.book.origin), **in_span}).fill_nan(None)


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
