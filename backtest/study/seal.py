"""The seal: the latest loans are taken out, and earlier ones keep their final outcomes."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import first_day
from backtest.tape import survivors
from backtest.tape.core import Tape
from backtest.walk.forecasts import Forecasts

SEALED_ONE_IN = 3  # of the issue months


def usual_seal(tape: Tape, rows: range) -> date:
    """The first day of the last third of these loans' issue months, rounded down."""
    months = np.unique(tape.issue_months[rows.start : rows.stop])
    sealed = len(months) // SEALED_ONE_IN
    return first_day(int(months[-sealed] if sealed else months[-1] + 1))


def outside_seal(tape: Tape, sealed_from: date | None) -> Tape:
    """The loans issued before a day, judged as a tape of their own.

    The fingerprint stays, since it names the files. Their counts of odd loans go.
    """
    if sealed_from is None:
        return tape
    count = tape.issued_before(sealed_from)
    if not count:
        raise DataError(f"No loan was issued before search.sealed_from, {sealed_from}.")
    earlier = pl.col("loan") < count
    tape = replace(
        tape,
        listings=tape.listings.head(count),
        outcomes=tape.outcomes.head(count),
        cash=tape.cash.head(count),
        recoveries=tape.recoveries.filter(earlier),
        arrears=tape.arrears.filter(earlier),
        set_aside={},
        corrections=(),
    )
    verdict = survivors.judge(tape)
    notes = [note for note in tape.notes if note != survivors.SUSPICION]
    outcomes = tape.outcomes.with_columns(unfinished=verdict.unfinished)
    return replace(tape, outcomes=outcomes, notes=(*notes, *verdict.notes))


def forecasts_of(tape: Tape, forecasts: Forecasts) -> Forecasts:
    """A whole tape's forecasts, for what is left of it outside a seal."""
    rows = range(forecasts.rows.start, min(forecasts.rows.stop, len(tape)))
    return replace(forecasts, rows=rows, by_loan=forecasts.by_loan.head(len(tape)))
