"""How late a pool's loans were at each month's end, and where they were a month later."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array, first_days
from backtest.portfolio.performance.holdings import NOT_HELD, Exit, Holdings, Repaid, running_sums

STATES = ("current", "30-59", "60-89", "90-119", "120+")  # days late
DESTINATIONS = (*STATES, "paid", "defaulted", "removed")  # in the order of Exit
NOT_SEEN = len(STATES) + Exit.UNSEEN  # in place of a state or a destination
PIECE_LOANS = 2_000  # of those that have paid nothing


@dataclass(frozen=True)
class _MonthEnds:
    """A row for each month's end at which a loan was seen in the performing balance."""

    month: Array
    dollars: Array
    state: Array
    destination: Array  # a place among DESTINATIONS, or NOT_SEEN


def lateness(holdings: Holdings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Delinquency by month and state, and roll rates. Only loans with real records count."""
    by_month = (holdings.book.width, len(STATES))
    by_move = (len(STATES), len(DESTINATIONS) + 1)
    states = np.zeros((2, *by_month))
    moves = np.zeros((2, *by_move))
    for ends in _month_ends(holdings):
        states += _counted((ends.month, ends.state), ends.dollars, by_month)
        moves += _counted((ends.state, ends.destination), ends.dollars, by_move)

    months = np.flatnonzero(states[0].any(axis=1))
    days = first_days(months + holdings.book.origin).alias("month")
    delinquency = _table(days, pl.Series("state", STATES), states[:, months], "share")
    origins = pl.Series("from", STATES)
    roll_rates = _table(origins, pl.Series("to", DESTINATIONS), moves[:, :, :-1], "rate")
    return delinquency, roll_rates


def _counted(cell: tuple[Array, Array], dollars: Array, shape: tuple[int, int]) -> Array:
    """The loans in each cell of a grid, and their dollars."""
    place = cell[0] * shape[1] + cell[1]
    sums = [np.bincount(place, weights, shape[0] * shape[1]) for weights in (None, dollars)]
    return np.reshape(sums, (2, *shape))


def _table(rows: pl.Series, columns: pl.Series, grids: Array, share_name: str) -> pl.DataFrame:
    """A grid laid out long, with each cell's share of its row's balance."""
    loans, balance = grids
    totals = balance.sum(axis=1, keepdims=True)
    shares = balance / np.where(totals > 0, totals, np.nan)
    cells = rows.to_frame().join(columns.to_frame(), how="cross", maintain_order="left_right")
    return cells.with_columns(
        pl.Series("loans", loans.ravel().astype(np.int64)),
        pl.Series("balance", balance.ravel().round(2)),
        pl.Series(share_name, shares.ravel(), nan_to_null=True),
    )


def _month_ends(holdings: Holdings) -> Iterator[_MonthEnds]:
    """A few loans at a time: those with payments, and then those with none."""
    arrears = holdings.book.tape.arrears
    state = pl.col("months_late").clip(0, len(STATES) - 1)
    arrears = arrears.select(
        pick=holdings.picks_of(arrears["loan"].to_numpy()),
        month=pl.col("month") - holdings.book.origin,
        state=pl.when("missing").then(NOT_SEEN).otherwise(state),
    )
    arrears = arrears.filter(pl.col("pick") != NOT_HELD)
    waiting = ~holdings.rebuilt
    for runs in holdings.repaid():
        runs = runs.take(~holdings.rebuilt[runs.pick])
        picks = runs.pick[runs.is_first]
        waiting[picks] = False
        yield _followed(holdings, picks, runs, arrears)
    unpaid = np.flatnonzero(waiting)
    no_runs = Repaid(*np.zeros((4, 0), np.intp))
    for start in range(0, len(unpaid), PIECE_LOANS):
        yield _followed(holdings, unpaid[start : start + PIECE_LOANS], no_runs, arrears)


def _followed(holdings: Holdings, picks: Array, runs: Repaid, arrears: pl.DataFrame) -> _MonthEnds:
    """These picks month by month. `runs` has all their payments."""
    counts = holdings.left[picks] - holdings.bought[picks]
    firsts = np.cumsum(counts) - counts
    size = int(counts.sum())
    is_first = np.zeros(size, bool)
    is_first[firsts] = True
    pick = np.repeat(picks, counts)
    month = np.arange(size) + np.repeat(holdings.bought[picks] - firsts, counts)
    first_of_pick = np.full(len(holdings), NOT_HELD)
    first_of_pick[picks] = firsts

    def places(pick: Array, month: Array) -> tuple[Array, Array]:
        """Which of these picks' months have a row here, and those rows."""
        own = np.flatnonzero(first_of_pick[pick] != NOT_HELD)
        own = own[month[own] < holdings.left[pick[own]]]
        held = np.maximum(month[own] - holdings.bought[pick[own]], 0)
        return own, first_of_pick[pick[own]] + held

    fall = np.zeros(size)
    for amounts in (runs, holdings.forgiven):
        own, at = places(amounts.pick, amounts.month)
        fall += np.bincount(at, amounts.cents[own], size)
    cents = holdings.funded[pick] - running_sums(fall, is_first)

    own, at = places(arrears["pick"].to_numpy(), arrears["month"].to_numpy())
    stated = np.zeros(size, np.intp)
    stated[at] = arrears["state"].to_numpy()[own]
    is_stated = is_first.copy()
    is_stated[at] = True
    state = stated[np.maximum.accumulate(np.arange(size) * is_stated)]
    if holdings.book.tape.read_with.history:  # such loans are bought before their first row
        state[firsts] = NOT_SEEN

    destination = np.roll(state, -1)
    destination[firsts + counts - 1] = len(STATES) + holdings.exit[picks]
    destination[month >= holdings.last_month] = NOT_SEEN
    seen = (month <= holdings.last_month) & (state != NOT_SEEN)
    dollars = np.maximum(cents, 0) * holdings.per_cent[pick]
    return _MonthEnds(month[seen], dollars[seen], state[seen], destination[seen])
