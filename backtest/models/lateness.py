"""What a tape's record of lateness says of defaults, months before they are charged off.

A spell is a run of months in which a loan is late. It ends in a cure, a payoff or a default. Roll
rates give the chance that a spell which is still running ends in default. A late loan that fell no
further behind last month is still paying, and may stay so for years, so it has rates of its own.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.core import DEFAULTED, NEVER, PAID, Tape, lateness
from backtest.tape.spans import begins_a_loan, ends_a_loan

MOST_MONTHS_LATE = 6  # loans later than this roll as one
# The months late in each state: current, falling behind, and then late but paying.
MONTHS_LATE = np.append(0, np.tile(np.arange(1, MOST_MONTHS_LATE + 1), 2))
STATES = len(MONTHS_LATE)  # as a destination, 0 is a cure or a payoff
TO_DEFAULT = STATES
NOWHERE = -1  # the destination of a loan that is not seen again
RECENT_MONTHS = 12
PRIOR_MOVES = 2  # from each state, that go as the write-downs imply
HISTORY_MOVES = 20  # recent roll rates lean on the whole history's as if it gave this many


@dataclass(frozen=True)
class LastSeen:
    """Each of a tape's loans, in the last of its rows before some month."""

    state: Array  # a place in MONTHS_LATE
    late_since: Array  # if it was late, the month at whose end it was first a month behind


class Spells:
    """A tape's `arrears`, read so that what it gives for a month never depends on later rows."""

    def __init__(self, tape: Tape) -> None:
        self._loans = len(tape)
        self._prior = tape.economics.implied_default_chances[lateness(MONTHS_LATE)]
        ended = tape.ending_months
        gone = np.where(tape.resolved, ended, np.minimum(tape.last_seen_months + 1, ended))
        changes = _changes_of_state(tape, gone)
        loan = changes["loan"].to_numpy()
        month = changes["month"].to_numpy()
        state = changes["state"].to_numpy()

        is_first = begins_a_loan(loan)
        is_last = ends_a_loan(loan)
        begins_spell = is_first | (np.roll(state, 1) == 0)
        first_row = np.maximum.accumulate(np.where(begins_spell, np.arange(len(loan)), 0))
        ending = np.select(
            [tape.status[loan] == DEFAULTED, tape.status[loan] == PAID], [TO_DEFAULT, 0], NOWHERE
        )

        late = state > 0
        self._loan = loan[late]
        self._month = month[late]
        self._state = state[late]
        self._since = (month + 1 - changes["months_late"].to_numpy())[first_row][late]
        self._replaced = np.where(is_last, NEVER, np.roll(month, -1))[late]
        self._origin = int(tape.issue_months[0])

        # Nothing is known of how a loan moved into, through or out of the months that it skipped.
        missing = changes["missing"].to_numpy()
        until = np.select([missing, is_last], [month, gone[loan]], np.roll(month, -1))
        unknown = missing | (np.roll(missing, -1) & ~is_last)
        destination = np.select([unknown, is_last], [NOWHERE, ending], np.roll(state, -1))
        self._moves_before = self._tally(until[late], destination[late])

    def _tally(self, until: Array, destination: Array) -> Array:
        """The moves from each state to each destination, in all the months before each month."""
        start = self._month - self._origin + 1
        stop = np.maximum(until - self._origin, start)
        months = int(stop.max(initial=0)) + 2
        staying = np.zeros((months, STATES))
        np.add.at(staying, (start, self._state), 1)
        np.add.at(staying, (stop, self._state), -1)
        moves = np.zeros((months, STATES, STATES + 1))
        states = np.arange(STATES)
        moves[:, states, states] = np.cumsum(staying, axis=0)
        seen = destination != NOWHERE
        np.add.at(moves, (stop[seen], self._state[seen], destination[seen]), 1)
        return np.cumsum(moves, axis=0) - moves

    def _moves(self, before: int) -> Array:
        at = np.clip(before - self._origin, 0, len(self._moves_before) - 1)
        moves: Array = self._moves_before[at]
        return moves

    def default_chances(self, before: int) -> Array:
        """By state: the chance of default before a cure, at the last year's roll rates."""
        prior = np.zeros((STATES, STATES + 1))
        prior[:, TO_DEFAULT] = self._prior
        prior[:, 0] = 1 - self._prior
        history = _shares(self._moves(before) + PRIOR_MOVES * prior)
        recent = self._moves(before) - self._moves(before - RECENT_MONTHS)
        rolls = _shares(recent + HISTORY_MOVES * history)[1:]
        still_late = rolls[:, 1:STATES]
        chances = np.linalg.solve(np.eye(STATES - 1) - still_late, rolls[:, TO_DEFAULT])
        return np.append(0, np.clip(chances, 0, 1))

    def last_seen(self, before: int) -> LastSeen:
        """How late each loan was before this month or, if it ended sooner, just before that."""
        latest = (self._month < before) & (self._replaced >= before)
        state = np.zeros(self._loans, np.int8)
        state[self._loan[latest]] = self._state[latest]
        late_since = np.zeros(self._loans, np.int32)
        late_since[self._loan[latest]] = self._since[latest]
        return LastSeen(state, late_since)


def _changes_of_state(tape: Tape, gone: Array) -> pl.DataFrame:
    """`arrears` with each row's `state`, and a row more where a loan stays as late as it was.

    `gone` is the first month in which each loan had ended or was out of sight.
    """
    # A label such as "six months late" ends a loan's life while its rows go on.
    arrears = tape.arrears
    ended = tape.ending_months[arrears["loan"].to_numpy()]
    arrears = arrears.filter(arrears["month"].to_numpy() < ended)
    loan = arrears["loan"].to_numpy()
    month = arrears["month"].to_numpy().astype(np.int32)
    months_late = arrears["months_late"].to_numpy()
    missing = arrears["missing"].to_numpy()

    is_first = begins_a_loan(loan)
    until = np.where(ends_a_loan(loan), gone[loan], np.roll(month, -1))
    stays = (months_late > 0) & ~missing & (until > month + 1)
    row = np.repeat(np.arange(len(loan)), 1 + stays)
    is_added = np.diff(row, prepend=-1) == 0
    no_later = ~is_first & (months_late <= np.roll(months_late, 1))
    is_paying = no_later[row] | is_added
    is_paying = np.where(missing[row], np.roll(is_paying, 1), is_paying) & (months_late[row] > 0)
    state = np.minimum(months_late[row], MOST_MONTHS_LATE) + MOST_MONTHS_LATE * is_paying
    return arrears[row].with_columns(month=month[row] + is_added, state=state.astype(np.int8))


def _shares(moves: Array) -> Array:
    shares: Array = moves / moves.sum(axis=1, keepdims=True)
    return shares
