"""Columns beyond the allow-list, which a config declares to have been visible at listing."""

from dataclasses import replace

import polars as pl

from backtest.config.data import Columns
from backtest.config.strategy import FORECASTS
from backtest.errors import ConfigError, DataError, LookAheadError, did_you_mean
from backtest.publishers.lending_club import columns as published
from backtest.tables.base import Kinds, plain
from backtest.tables.cells import Cells
from backtest.tape.core import FIRST_COLUMNS, Tape
from backtest.tape.layout import Layout


def kinds(columns: Columns | None, layout: Layout, read: Kinds) -> dict[str, type[pl.DataType]]:
    """How to read each declared column that is not a feature anyway. `read` has the usual ones."""
    if columns is None:
        return {}
    declared: dict[str, type[pl.DataType]] = dict.fromkeys(columns.features, pl.Float32)
    declared |= dict.fromkeys(columns.categories, pl.String)
    taken = {*read, *FIRST_COLUMNS, *FORECASTS, *filter(None, [layout.whole_loan])}
    known = {name.replace("_", ""): name for name in (*published.FULL_WIDTH, *published.RENAMED)}
    found = {}
    for given, kind in declared.items():
        name = known.get(plain(given).replace("_", ""), plain(given))  # as a header is matched
        name = (published.RENAMED | published.OTHER_NAMES | layout.aliases).get(name, name)
        if name in published.KNOWN_LATER:
            raise LookAheadError(
                f"data.columns: '{given}' was known only after listing, so it cannot be a feature. "
                "Remove it."
            )
        if name in layout.features:
            continue
        if name in taken:
            raise ConfigError(
                f"data.columns: '{given}' is already read, or its name is taken. Remove it: "
                "features.sql can make a feature of any column that is read."
            )
        found[name] = kind
    return found


def listed(cells: Cells, extra: Kinds) -> list[pl.Series]:
    """The declared columns that this table has."""
    return [
        cells.labels(name) if kind == pl.String else cells[name]
        for name, kind in extra.items()
        if name in cells
    ]


def declaring(layout: Layout, extra: Kinds) -> Layout:
    """The layout with the declared columns among its features."""
    return replace(layout, features=(*layout.features, *extra), declared=tuple(extra))


def check_present(tape: Tape) -> None:
    """Refuse a declared column that none of the files has. Loans on offer need only the model's."""
    for name in tape.layout.declared:
        if tape.layout.has_outcomes and name not in tape.listings.columns:
            hint = did_you_mean(name, tape.layout.unused)
            raise DataError(f"data.columns declares '{name}', but no file has that column.{hint}")
