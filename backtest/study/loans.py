"""Every loan's own result and monthly cash, as if the whole of it had been bought."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.errors import DataError
from backtest.features.derived import with_features_for
from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks
from backtest.portfolio.purchase import named_in
from backtest.results import loan_tables
from backtest.study.loading import ConfigSource, DataSource, Overrides, load_for
from backtest.study.seal import outside_seal
from backtest.tape.core import Tape


def loan_results(
    data: DataSource, config: ConfigSource = "buy-all", *, overrides: Overrides = None
) -> pl.DataFrame:
    """For each `loan_id`: `invested`, `status`, `received`, `valued`, `profit` and `irr`.

    `data` is a tape, or whatever `load` reads. The config gives the price, the costs, the valuation
    and `data.as_of`. These are outcomes: they must not be fed to a model or a rule.

    >>> tape.listings.join(loan_results(tape), "loan_id")
    """
    book = _book(data, Config.load(config, overrides))
    return loan_tables.loan_results(book, _whole(book, np.arange(len(book.tape))))


def monthly_cash(
    data: DataSource,
    loan_ids: str | int | Iterable[str | int],
    config: ConfigSource = "buy-all",
    *,
    overrides: Overrides = None,
) -> pl.DataFrame:
    """A row for each of these loans and each `month` with cash, as in a run's `cashflows`.

    >>> monthly_cash(tape, ["1077501", "1077430"])
    """
    book = _book(data, Config.load(config, overrides))
    is_one = isinstance(loan_ids, str) or not isinstance(loan_ids, Iterable)
    asked: Any = [loan_ids] if is_one else loan_ids
    return loan_tables.monthly_cash(book, _whole(book, _rows_of(book, asked)))


def check_issued_before(tape: Tape, as_of: date | None) -> None:
    """Refuse a date on which the tape was still empty."""
    if as_of and not tape.issued_before(as_of):
        raise DataError(f"No loan was issued before data.as_of, {as_of}.")


def _book(data: DataSource, config: Config) -> Book:
    with pools.start() as workers:
        tape = outside_seal(load_for(config, data, workers), config.sealed_from)
    check_issued_before(tape, config.data.as_of)
    if names := named_in(config.purchase):
        tape = with_features_for(names, tape, config.features)
    return Book.of(tape, config.data.as_of, config.valuation, config.purchase)


def _whole(book: Book, rows: Array) -> Picks:
    return Picks(rows, book.cost[rows] / 100)


def _rows_of(book: Book, loan_ids: Iterable[object]) -> Array:
    asked = pl.Series(map(str, loan_ids), dtype=pl.String)
    ids = book.tape.listings["loan_id"]
    rows = ids.is_in(asked.implode()).arg_true()
    unknown = asked.filter(~asked.is_in(ids.gather(rows).implode()))
    if len(unknown):
        dated = f" that was issued before data.as_of, {book.as_of}" if book.as_of else ""
        raise DataError(f"The tape has no loan {unknown[0]!r}{dated}. Ids are as in `loan_id`.")
    return rows.cast(pl.Int64).to_numpy()
