"""What a strategy is measured against, beside buy-all and the highest rates."""

import numpy as np
import polars as pl

from backtest.metrics import ratio
from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.groups import crossed
from backtest.portfolio.picks import Picks


def same_mix(book: Book, picks: Picks, offered: Array) -> Picks:
    """Random picks with the same money in each grade, term and month, without the noise.

    Spreading that money over every such loan on offer gives the average of all random draws.
    """
    cell = crossed(book.issued, book.grade.of_loan, book.term.of_loan)[1]
    cells = int(cell.max()) + 1
    money = np.bincount(cell[picks.rows], picks.dollars, cells)
    loans = np.bincount(cell[offered], minlength=cells)
    spread = Picks(offered, (money / np.maximum(loans, 1))[cell[offered]])
    return spread.take(spread.dollars > 0)


def mean_yield(book: Book, picks: Picks, series: pl.DataFrame) -> float | None:
    """A yield series in percent, weighted by each month's investment. None if it has gaps."""
    invested = np.bincount(book.issued[picks.rows], picks.dollars)
    months = np.flatnonzero(invested)
    percent = dict(series.select("month", "value").iter_rows())
    if not all(book.origin + month in percent for month in months):
        return None
    weighted = sum(invested[month] * percent[book.origin + month] for month in months)
    return ratio(weighted / 100, invested.sum())
