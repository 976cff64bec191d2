"""How late a pool's loans were at each month's end, and where they were a month later."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from backtest.months import Array, first_days
from backtest.portfolio.performance.holdings import (
    ByPick,
    Exit,
    Held,
    Holdings,
    Repaid,
    running_sums,
)

STATES = ("current", "30-59", "60-89", "90-119", "120+")  # days late
DESTINATIONS = (*STATES, "paid", "defaulted", "removed")  # in the order of Exit
NOT_SEEN = len(STATES) + Exit.UNSEEN  # in place of a state or a destination
BY_MOVE = (len(STATES), len(DESTINATIONS) + 1)
PIECE_LOANS = 2_000  # of those that have paid nothing


def lateness(holdings: Holdings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Delinquency by month and state, and roll rates. Only loans with real records count."""
    states = np.zeros((2, holdings.width, len(STATES)))
    moves = np.zeros((2, *BY_MOVE))
    for own_states, own_moves in _tallies(holdings):
        states += own_states
        moves += own_moves

    months = np.flatnonzero(states[0].any(axis=1))
    days = first_days(months + holdings.book.origin).alias("month")
    delinquency = _table(days, pl.Series("state", STATES), states[:, months], "share")
    origins = pl.Series("from", STATES)
    roll_rates = _table(origins, pl.Series("to", DESTINATIONS), moves[:, :, :-1], "rate")
    return delinquency, roll_rates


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


def _tallies(holdings: Holdings) -> Iterator[tuple[Array, Array]]:
    """`_tally` for a few loans at a time: those with payments, and then those with none."""
    if holdings.rebuilt.all():
        return
    tape = holdings.book.tape
    state = np.clip(tape.arrears["months_late"].to_numpy(), 0, len(STATES) - 1)
    arrears = ByPick.sorted(
        holdings.picks_of(tape.arrears["loan"].to_numpy()),
        tape.arrears["month"].to_numpy() - holdings.origin,
        np.where(tape.arrears["missing"].to_numpy(), NOT_SEEN, state),
    )
    # Loans of a mapped monthly tape are bought before their first row.
    tally = partial(_tally, bool(tape.read_with.history))
    waiting = ~holdings.rebuilt
    for places, found in holdings.map(tally, arrears):
        waiting[places] = False
        yield found
    unpaid = np.flatnonzero(waiting)
    no_runs = Repaid(*np.zeros((4, 0), np.intp))
    for start in range(0, len(unpaid), PIECE_LOANS):
        places = unpaid[start : start + PIECE_LOANS]
        yield tally(holdings.take(places), no_runs, arrears.take(places))


def _tally(starts_unseen: bool, held: Held, runs: Repaid, arrears: ByPick) -> tuple[Array, Array]:
    """Loans and their dollars at months' ends: by month and state, and by state and destination.

    `runs` has all the payments of these picks, and `arrears` each state that they entered.
    """
    picks = np.flatnonzero(~held.rebuilt)
    counts = np.where(held.rebuilt, 0, held.left - held.bought)
    starts = np.cumsum(counts) - counts
    firsts = starts[picks]
    size = int(counts.sum())
    is_first = np.zeros(size, bool)
    is_first[firsts] = True
    month = np.arange(size) + np.repeat(held.bought - starts, counts)

    def placed(values: ByPick | Repaid) -> tuple[Array, Array]:
        """The rows of those values whose months have one here, and the values."""
        months_held = np.maximum(values.month - held.bought[values.pick], 0)
        has_row = months_held < counts[values.pick]
        return (starts[values.pick] + months_held)[has_row], values.cents[has_row]

    fall = np.bincount(*placed(runs), size) + np.bincount(*placed(held.forgiven), size)
    cents = np.repeat(held.funded, counts) - running_sums(fall, is_first)
    dollars = np.maximum(cents, 0) * np.repeat(held.per_cent, counts)

    at, entered = placed(arrears)
    stated = np.zeros(size, np.int8)
    stated[at] = entered
    is_stated = is_first.copy()
    is_stated[at] = True
    changes = np.flatnonzero(is_stated)
    state = np.repeat(stated[changes], np.diff(changes, append=size))
    if starts_unseen:
        state[firsts] = NOT_SEEN

    destination = np.roll(state, -1)
    destination[firsts + counts[picks] - 1] = len(STATES) + held.exit[picks]
    destination[month >= held.last_month] = NOT_SEEN
    shape = (held.width, NOT_SEEN + 1, NOT_SEEN + 1)
    cell = month * shape[1] ** 2 + (state * shape[1] + destination)
    sums = [np.bincount(cell, weights, np.prod(shape)) for weights in (None, dollars)]
    seen = np.reshape(sums, (2, *shape))[:, :, : len(STATES)]
    seen[:, held.last_month + 1 :] = 0
    return seen.sum(axis=3), seen.sum(axis=1)
