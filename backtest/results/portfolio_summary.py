"""What a portfolio earned, as the tables and the parts of `summary.json` that say so."""

from typing import Any

import numpy as np
import polars as pl

from backtest.months import Array, first_days
from backtest.portfolio import measures
from backtest.portfolio.account import Statement
from backtest.portfolio.book import Book
from backtest.portfolio.groups import crossed
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.selection import Offer


class Breakdown:
    """One pooling by vintage, grade and term, from which every subtotal is summed."""

    def __init__(self, book: Book, picks: Picks) -> None:
        groupings = {"vintage": book.vintage, "grade": book.grade, "term": book.term}
        groups = {name: grouping.of_loan[picks.rows] for name, grouping in groupings.items()}
        example, cell = crossed(*groups.values())
        self.pool = Pool(book, picks, cell, max(len(example), 1))
        self.measures = measures.Measures(self.pool)
        self.cells = {
            name: {
                label: cells
                for at, label in enumerate(grouping.labels)
                if len(cells := np.flatnonzero(groups[name][example] == at))
            }
            for name, grouping in groupings.items()
        }

    def summary(self) -> dict[str, Any]:
        tables = {
            f"by_{name}": [
                {"label": label, **self.measures.of(cells)} for label, cells in groups.items()
            ]
            for name, groups in self.cells.items()
        }
        rated = [row for row in tables["by_vintage"] if row["roi"] is not None]
        worst = min(rated, key=lambda row: -1 if row["irr"] is None else row["irr"], default=None)
        return {
            **self.measures.of(),
            "worst_vintage": worst and {key: worst[key] for key in ("label", "irr", "roi")},
            "by_valuation": self.measures.by_valuation(),
            **tables,
        }


def cashflows(pool: Pool, statement: Statement | None = None) -> pl.DataFrame:
    """Dollars by month. `net` is `payments - fees + recoveries + valued - invested`."""
    flows = {name: getattr(pool, name) for name in ("invested", "payments", "fees", "recoveries")}
    flows |= {"valued": pool.valued(), "net": pool.net, "charged_off": pool.charged_off}
    columns = {name: values.sum(axis=0) for name, values in flows.items()}
    moved = np.any(list(columns.values()), axis=0)
    if statement:
        names = {"account_deposits": statement.deposited, "account_received": statement.received}
        columns |= {
            name: cents / 100 for name, cents in (names | {"account_cash": statement.cash}).items()
        }
        moved |= statement.deposited != 0
    months = np.flatnonzero(moved)
    span = np.arange(months[0], months[-1] + 1) if len(months) else months
    return pl.DataFrame(
        {"month": first_days(span + pool.book.origin)}
        | {name: values[span] for name, values in columns.items()}
    )


def positions(offer: Offer, picks: Picks) -> pl.DataFrame:
    picks = picks.take(np.argsort(picks.rows))
    tape, rows = offer.tape, pl.Series(picks.rows)
    terms = (
        "loan_id",
        "issued",
        "annual_rate",
        "term_months",
        *filter(None, [tape.terms.risk_band]),
    )
    return pl.concat(
        [tape.listings.select(*dict.fromkeys(terms))[rows], offer.forecasts[rows]], how="horizontal"
    ).with_columns(pl.selectors.enum().cast(pl.String), invested=picks.dollars)


def account(book: Book, statement: Statement) -> dict[str, Any]:
    notes_irr = measures.headline(Pool(book, statement.picks))["irr"]
    put_in, rate = float(statement.deposited.sum() / 100), statement.irr
    return {
        "ending_value": statement.ending_value,
        "irr": rate,
        "put_in": put_in,
        "net_income": round(statement.ending_value - put_in, 2),
        "cash": float(statement.cash[-1] / 100),
        "loans": len(statement.picks.rows),
        "idle_cash_cost": None if rate is None or notes_irr is None else notes_irr - rate,
        "irr_paid_out": statement.irr_paid_out,
    }


def bought_by_month(book: Book, picks: Picks, months: Array) -> dict[str, list[float]]:
    """Dollars put into each grade in each of these issue months."""
    width, grades = int(book.issued[-1]) + 1, book.grade.labels
    cell = book.grade.of_loan[picks.rows] * width + book.issued[picks.rows]
    dollars = np.bincount(cell, picks.dollars, len(grades) * width).reshape(-1, width)[:, months]
    return {
        grade: row.round(2).tolist()
        for grade, row in zip(grades, dollars, strict=True)
        if row.any()
    }
