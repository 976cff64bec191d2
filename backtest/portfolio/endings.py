"""Draws how open loans end, where a projection gives only the mean of their endings."""

import numpy as np

from backtest.months import Array
from backtest.portfolio.notes import Notes

LEAST = 1e-9  # a smaller balance or chance is rounding


def worth_of_endings(
    notes: Notes, kind: Array, log_rates: Array, rng: np.random.Generator
) -> Array:
    """For a dollar owed on a loan of each given kind: a drawn ending's worth at each rate.

    A loan stops paying in a month with the projection's chance. Until then it keeps to its
    schedule, and afterwards it brings the assumed recovery. A loan that never stops pays the mean
    of all such loans, early payoffs included. So the endings average to the projection.
    Their worth is taken in the first month that is projected.
    """
    economics = notes.book.tape.economics
    expected = notes.expected
    months = len(expected.payments)
    level, balance = _schedule(notes, months)
    level = level * (1 - economics.service_fee)
    stops = expected.abandoned / np.maximum(balance, LEAST)
    stops[balance < LEAST] = 0

    discount = np.exp(-np.outer(np.arange(months), log_rates))
    paid_until = np.cumsum(discount, axis=0) - discount
    of_all = (expected.payments - expected.fees).T @ discount
    of_defaults = level[:, None] * (stops.T @ paid_until)
    never_stops = np.maximum(1 - stops.sum(axis=0), LEAST)
    worth: Array = ((of_all - of_defaults) / never_stops[:, None])[kind]

    stops_in = (np.cumsum(stops, axis=0)[:, kind] <= rng.random(len(kind))).sum(axis=0)
    bad = stops_in < months
    month = stops_in[bad]
    worth[bad] = level[kind[bad], None] * paid_until[month]
    when = month, kind[bad], None
    recovered = notes.recovery.rate[when] * np.exp(-notes.recovery.wait[when] * log_rates)
    worth[bad] += balance[when] * recovered * discount[month]
    return worth


def _schedule(notes: Notes, months: int) -> tuple[Array, Array]:
    """For a dollar owed on each kind of loan: its instalment, and its balance as months begin."""
    book = notes.book
    rows, _ = notes.kinds
    schedule = list(book.terms_now(rows).schedule(months))
    owed = np.array([due.owed for due in schedule]).clip(0)
    deferred = book.deferred_share[rows]
    bearing = 1 - deferred
    return bearing * schedule[0].payment, deferred + bearing * owed
