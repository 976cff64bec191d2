"""Tables with a row for each loan, or for each loan and month. Amounts are dollars."""

import numpy as np
import polars as pl

from backtest.months import first_days
from backtest.portfolio.book import Book
from backtest.portfolio.notes import Notes, in_chunks
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import Priced
from backtest.tape.core import as_text

CASH_CELLS = 500_000  # of loans times months that are laid out at once


def positions(priced: Priced) -> pl.DataFrame:
    """A row for each pick, in the tape's order: its terms, its forecasts and its result."""
    picks = priced.picks.take(np.argsort(priced.picks.rows))
    forecasts = priced.desk.offer.forecasts[pl.Series(picks.rows)]
    book = priced.desk.book
    return _terms(book, picks).hstack(forecasts).hstack(_results(book, picks))


def loan_results(book: Book, picks: Picks) -> pl.DataFrame:
    """As `positions`, without forecasts and in the picks' own order."""
    return _terms(book, picks).hstack(_results(book, picks))


def _terms(book: Book, picks: Picks) -> pl.DataFrame:
    names = ["loan_id", "issued", "annual_rate", "term_months", book.tape.layout.risk_band]
    listed = book.tape.listings.select(list(dict.fromkeys(filter(None, names))))
    return as_text(listed[pl.Series(picks.rows)])


def _results(book: Book, picks: Picks) -> pl.DataFrame:
    # The status follows the money, whatever a model is told to take for a default.
    outcomes = book.tape.outcomes
    ending = outcomes.get_column("ending", default=outcomes["status"]).gather(picks.rows)
    status = pl.when(pl.Series(book.is_open[picks.rows])).then(pl.lit("open"))
    money = pl.concat(in_chunks(book, picks, _money), rechunk=True)
    return money.select(
        invested=picks.dollars,
        status=status.otherwise(ending.cast(pl.String)),
        received="received",
        valued="valued",
        profit=pl.col("received") + pl.col("valued") - pl.Series(picks.dollars),
        irr=pl.col("irr").fill_nan(None),
    )


def _money(notes: Notes, _: slice) -> pl.DataFrame:
    return pl.DataFrame({"received": notes.received, "valued": notes.valued, "irr": notes.irrs()})


def monthly_cash(book: Book, picks: Picks) -> pl.DataFrame:
    """The columns of `cashflows` for each loan, in the months in which any of them is not zero."""
    size = CASH_CELLS // book.width
    starts = range(0, max(len(picks.rows), 1), size)
    return pl.concat(_cash(book, picks.take(slice(start, start + size))) for start in starts)


def _cash(book: Book, picks: Picks) -> pl.DataFrame:
    count = len(picks.rows)
    pool = Pool(book, picks, np.arange(count), max(count, 1))
    names = ("invested", "payments", "fees", "recoveries", "valued", "net", "charged_off")
    flows = {name: pool.valued() if name == "valued" else getattr(pool, name) for name in names}
    pick, month = np.nonzero(np.any(list(flows.values()), axis=0))
    return pl.DataFrame(
        {
            "loan_id": book.tape.listings["loan_id"].gather(picks.rows[pick]),
            "month": first_days(month + book.origin),
            **{name: dollars[pick, month] for name, dollars in flows.items()},
        }
    )
