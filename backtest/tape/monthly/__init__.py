"""Files with a row for each loan and month, whoever published them.

A publisher subclasses `Rows` with its own columns, and turns each block of a file into one.
`streamed` makes a file of the blocks, `joined` puts each loan's months together and in order, and
`slices` hands them out a few whole loans at a time.
"""

from backtest.tape.monthly.histories import Histories, check_no_month_is_missing, spelled
from backtest.tape.monthly.joining import joined, sharing_loans
from backtest.tape.monthly.rows import Rows, Streamed, filled, id_runs, stacked, streamed
from backtest.tape.monthly.slices import Slice, carried, slices

__all__ = [
    "Histories",
    "Rows",
    "Slice",
    "Streamed",
    "carried",
    "check_no_month_is_missing",
    "filled",
    "id_runs",
    "joined",
    "sharing_loans",
    "slices",
    "spelled",
    "stacked",
    "streamed",
]
