"""Columns of a mapped file that only `purchase.price` reads, such as what a buyer paid.

They are read beside the tape and joined to it by id. So they are no features, and the tape's
fingerprint, its cache and its ledgers are the same with them and without.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from backtest.config.data import Data
from backtest.config.purchase import Purchase
from backtest.errors import ConfigError, DataError
from backtest.features.sql.conditions import columns_in
from backtest.portfolio.purchase import KEY, named_in
from backtest.publishers.reading import tables_of
from backtest.tables import Table
from backtest.tables.base import plain
from backtest.tables.cells import Cells
from backtest.tape.core import Tape

Source = str | Path | pl.DataFrame | Data


def with_price_columns(tape: Tape, data: Data, purchase: Purchase, source: Source | None) -> Tape:
    """`source` has the rows that `data` read the tape from, unless they are no longer at hand."""
    names = unread(tape, purchase)
    if not names:
        return tape
    reads = f"{KEY} reads '{names[0]}', which"
    if data.mapping is None or data.mapping.id is None:
        raise ConfigError(
            f"{reads} is not read from these files. If it was known at listing, add it to "
            "data.columns.features, and to features.exclude to keep it from the model."
        )
    if source is None:
        raise ConfigError(f"{reads} this tape was read without. Pass the config to load().")
    may_be_text = "'" in str(purchase.price)
    columns = [
        _column(tables_of(source), plain(data.mapping.id), name, may_be_text) for name in names
    ]
    unused = tuple(name for name in tape.layout.unused if name not in names)
    return _joined(replace(tape, layout=replace(tape.layout, unused=unused)), columns)


def carried_over(original: Tape, reread: Tape, purchase: Purchase) -> Tape:
    """A tape that was read again from changed rows, with the original's price columns."""
    names = unread(reread, purchase)
    return _joined(reread, [original.listings.select("loan_id", name) for name in names])


def unread(tape: Tape, purchase: Purchase) -> list[str]:
    """The columns that the price reads, and that the files have but the tape lacks."""
    if named_in(purchase).isdisjoint(tape.layout.unused):
        return []
    names = set()
    with suppress(ConfigError):  # faulty SQL is refused where it is evaluated
        names = set(map(plain, columns_in(str(purchase.price))))
    layout = tape.layout
    return sorted(names.intersection(layout.unused) - {*layout.known_later, *tape.listings.columns})


def _joined(tape: Tape, columns: Sequence[pl.DataFrame]) -> Tape:
    listings = tape.listings
    for column in columns:
        listings = listings.join(column, "loan_id", "left", maintain_order="left")
    return replace(tape, listings=listings)


def _column(tables: Sequence[Table], id_name: str, name: str, may_be_text: bool) -> pl.DataFrame:
    """Each `loan_id` with its one value. Tables without the column give none."""
    kinds = dict.fromkeys((id_name, name), pl.String)
    headers = [(table, table.header(kinds)) for table in tables]
    found = [table.read(each, kinds) for table, each in headers if set(kinds) <= set(each.names)]
    values = _parsed(found, name, may_be_text)
    ids = pl.concat(cells.ids(id_name) for cells in found)
    column = pl.DataFrame({"loan_id": ids, name: values}).drop_nulls().unique(maintain_order=True)
    differing = column.filter(pl.col("loan_id").is_duplicated())
    if len(differing):
        loan_id = differing["loan_id"][0]
        first, second = differing.filter(loan_id=loan_id)[name].head(2)
        raise DataError(
            f"{KEY} reads '{name}', but loan {loan_id!r} has rows with {first!r} and {second!r}. "
            "A price may read only what was fixed when the loan was on offer."
        )
    return column


def _parsed(found: Sequence[Cells], name: str, may_be_text: bool) -> pl.Series:
    try:
        return pl.concat(cells.number(name).cast(pl.Float64) for cells in found)
    except DataError:
        if not may_be_text:
            raise
        return pl.concat(cells.labels(name) for cells in found)
