"""Files with a row for each loan and month, whoever published them.

A publisher subclasses `Rows` with its own columns, and turns each block of a file into one. A
`Roll` numbers its loans, and it is put aside as a `Piece`. `grouped` deals the pieces into groups
of whole loans. A group's `Histories` are read when they are needed, and `slices` hands those out a
few loans at a time. An `Outline` serves the checks that need all the groups.

Rows that are all in memory need only `joined`.
"""

from backtest.tape.monthly.groups import Groups, Shelved, grouped
from backtest.tape.monthly.histories import Histories, spelled
from backtest.tape.monthly.joining import joined
from backtest.tape.monthly.outline import Outline, check_no_month_is_missing, stretches_of
from backtest.tape.monthly.pieces import Piece
from backtest.tape.monthly.roll import Roll
from backtest.tape.monthly.rows import Rows, Streamed, filled, id_runs
from backtest.tape.monthly.slices import Slice, carried, slices

__all__ = [
    "Groups",
    "Histories",
    "Outline",
    "Piece",
    "Roll",
    "Rows",
    "Shelved",
    "Slice",
    "Streamed",
    "carried",
    "check_no_month_is_missing",
    "filled",
    "grouped",
    "id_runs",
    "joined",
    "slices",
    "spelled",
    "stretches_of",
]
