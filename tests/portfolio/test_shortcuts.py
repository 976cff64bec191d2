"""What is kept, counted or shared for speed gives what the plain way gives."""

import threading
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import backtest
from backtest.config.scenarios import Valuation
from backtest.portfolio import book as books
from backtest.portfolio.groups import crossed
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.synthetic.lending_club import chunks
from backtest.workers import in_threads, once

WIDE = st.sampled_from([-(2**40), -3, 0, 1, 900, 70_000, 2**31, 2**55])


@pytest.fixture(scope="module")
def tape():
    return backtest.load(pl.concat(chunks(1500, 0)))


@given(st.lists(st.tuples(WIDE, WIDE, st.integers(0, 3), WIDE), min_size=1, max_size=30))
def test_combinations_are_numbered_in_their_order_however_wide_their_values(rows):
    example, number = crossed(*np.array(rows).T)
    distinct = sorted(set(rows))
    assert [rows[at] for at in example] == distinct
    assert number.tolist() == [distinct.index(row) for row in rows]


@pytest.mark.parametrize("kept_cells", [0, books.KEPT_CELLS])
def test_a_pool_is_projected_as_the_sum_of_its_loans(tape, monkeypatch, kept_cells):
    monkeypatch.setattr(books, "KEPT_CELLS", kept_cells)
    monkeypatch.setattr(books, "CELLS", 10_000)
    book = books.Book.of(tape, date(2018, 1, 1), Valuation())
    rows = np.flatnonzero(book.is_open)[::2]
    pool = Pool(book, Picks(rows, book.cost[rows] / 100), rows % 3, 3)

    age = book.unseen[rows] - 1 - book.issued[rows]
    rate = book.standing.annual_rate[rows]
    each = book.projection.expect(rows, age, rate, np.zeros(len(rows)))
    payments = np.zeros((3, book.width))
    for row, paid in zip(rows, each.payments.T, strict=True):
        payments[row % 3, book.unseen[row] :][: len(paid)] += paid * book.owed[row] / 100
    assert pool.projected.payments == pytest.approx(payments)
    assert pool.projected.defaults == pytest.approx(np.bincount(rows % 3, each.p_default))


def test_threads_share_one_value_and_do_not_wait_for_another_instances(monkeypatch):
    monkeypatch.setattr("backtest.workers.cores", lambda: 4)
    both_at_work = threading.Barrier(2, timeout=10)
    calls = []

    class Slow:
        @once
        def value(self):
            calls.append(self)
            both_at_work.wait()
            return id(self)

    pair = [Slow(), Slow()]
    assert in_threads(lambda each: each.value, pair * 2) == [id(each) for each in pair * 2]
    assert len(calls) == 2
