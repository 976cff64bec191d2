"""A run's returns by listing column, and by the number of notes held."""

from dataclasses import replace

import polars as pl

from backtest.config import Config
from backtest.portfolio.pricing import Priced
from backtest.portfolio.sizing import sizing
from backtest.portfolio.slices import FEW_VALUES, Slices, sliced
from backtest.results.slice_tables import as_rows, slice_tables
from backtest.results.summary.research import Research
from backtest.tape.core import Tape

MOST_COLUMNS = 4  # every run pays for these; `Result.by` gives any other


def with_usual_columns(tape: Tape) -> Tape:
    """The tape with only the listing columns that a summary may slice by."""
    names = [name for name in _usual_names(tape) if name in tape.listings]
    return replace(tape, listings=tape.listings.select(names))


def _usual_names(tape: Tape) -> list[str]:
    """The columns that investors ask about, the most asked first."""
    layout = tape.layout
    risk = layout.risk_band or "annual_rate"
    names = [risk, "purpose", "p_default", layout.income, *layout.profile, "amount", "term_months"]
    return list(dict.fromkeys(filter(None, names)))


def summarise_research(config: Config, priced: Priced, tape: Tape) -> Research | None:
    """`tape` has the usual columns. None if nothing was bought."""
    if not len(priced.picks.rows):
        return None
    slicings = _usual_slicings(priced, tape)
    tables = slice_tables(priced, list(slicings.values()))
    by = {
        name: as_rows(slices.labels, table)
        for (name, slices), table in zip(slicings.items(), tables, strict=True)
    }
    return Research(by, sizing(priced.pool, config.selection.seed))


def _usual_slicings(priced: Priced, tape: Tape) -> dict[str, Slices]:
    """The first few of the usual columns, of those that vary on this tape."""
    layout = tape.layout
    columns = tape.listings.with_columns(priced.desk.forecasts.by_loan["p_default"])
    rows = pl.Series(priced.desk.every_loan.rows)
    slicings: dict[str, Slices] = {}
    for name in _usual_names(tape):
        if name in columns and len(slicings) < MOST_COLUMNS:
            slices = sliced(columns[name].gather(rows), layout.orders.get(name, ()), FEW_VALUES)
            if len(slices) > 1:
                slicings[name] = slices
    return slicings
