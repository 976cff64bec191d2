"""Listings, from each loan's first row or from a file of their own."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from backtest.errors import LookAheadError
from backtest.publishers.servicing.mapping import Mapping
from backtest.publishers.servicing.reader import LOAN, MONTH, Read
from backtest.tables import Table
from backtest.tables.cells import ROW, Cells
from backtest.tables.gathering import SOURCE, Gathered, with_source

MOST_CORRECTED = 0.01  # the share of loans on which a fixed field may change


def first_rows(read: Read, mapping: Mapping, tables: Sequence[Table]) -> tuple[Cells, int]:
    """A row of listing columns for each loan in order, and how many listed loans have no months.

    `tables` are the files of listings, if there are any.
    """
    id_name = str(mapping.listed.columns.id)
    own = _gathered(read.first_rows, mapping)
    own = replace(own, frame=own.frame.sort(LOAN).with_columns(read.groups.ids.alias(id_name)))
    if not tables:
        return own, 0
    kinds = mapping.listing_kinds
    listed = _gathered([table.read(mapping.header(table), kinds) for table in tables], mapping)
    listed = _once_each(listed, id_name)
    frame = own.frame.drop(ROW, SOURCE).join(listed.frame, id_name, "left", maintain_order="left")
    unlisted = frame[ROW].is_null().to_numpy()
    if unlisted.any():
        raise read.groups.error(
            int(unlisted.argmax()),
            f"is in no file of listings (loans like it: {unlisted.sum():,}). Give every file of "
            "listings, or correct the id.",
        )
    return replace(listed, frame=frame), len(listed.frame) - len(frame)


def _gathered(parts: Sequence[Cells], mapping: Mapping) -> Cells:
    frames = []
    currencies: dict[str, str] = {}
    for cells in parts:
        parsed = replace(cells, currencies=currencies | dict(cells.currencies))
        parsed = with_listed_numbers(parsed, mapping)
        currencies = dict(parsed.currencies)
        frames.append(with_source(parsed))
    frame = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
    return Gathered(parts[0].source, frame, spelled=parts[0].spelled, currencies=currencies)


def with_listed_numbers(cells: Cells, mapping: Mapping) -> Cells:
    """In an optional feature, a word such as NONE is a missing number."""
    numeric = {name: kind for name, kind in mapping.listed.kinds.items() if kind.is_numeric()}
    optional = (name for name in mapping.history.optional if name in numeric and name in cells)
    texts = (pl.col(name) for name in optional if cells[name].dtype == pl.String)
    frame = cells.frame.with_columns(pl.when(text.str.contains(r"\d")).then(text) for text in texts)
    return replace(cells, frame=frame).with_numbers(numeric)


def _once_each(listed: Cells, id_name: str) -> Cells:
    frame = listed.frame.with_columns(listed.ids(id_name))
    listed = replace(listed, frame=frame.unique(pl.exclude(ROW, SOURCE), maintain_order=True))
    listed.refuse(listed[id_name].is_null(), id_name, "Every loan needs an id.")
    listed.refuse(
        ~listed[id_name].is_first_distinct(),
        id_name,
        "An earlier listing has this id, and other values. Give each loan one listing or, if these "
        "are monthly rows, correct the columns in [data.history].",
    )
    return listed


def check_fields_are_fixed(read: Read, mapping: Mapping, date_order: str | None) -> None:
    """A field that changes from month to month may hold news of the first period too.

    So may one that is empty until something happens, such as a flag for arrears.
    This looks at later rows, so it can only refuse: a listing is always its first row's.
    """
    columns = mapping.listed.columns
    history = mapping.history
    names = {columns.issued, columns.term}
    if not history.buy_after_first_period:
        names |= set(mapping.listed.kinds)
    names -= {columns.id, columns.rate, columns.instalment, history.opening_balance}
    names -= set(history.known_at_purchase)
    names = names.intersection(read.watched[0].frame.columns)
    own = pl.selectors.by_name(ROW, LOAN, MONTH, *names, require_all=False)
    parts = [replace(cells, frame=cells.frame.select(own)) for cells in read.watched]
    cells = _gathered(parts, mapping)
    cells = replace(cells, frame=cells.frame.sort(LOAN, MONTH))
    loans = cells[LOAN].n_unique()
    for name in sorted(names):
        values = cells[name]
        if name == columns.issued:
            values = cells.dates([name], date_order)[0].dt.month_start()
        elif values.dtype == pl.String:
            values = cells.labels(name).cast(pl.String).str.to_lowercase()
        changes = _changes(cells.frame.select(LOAN, MONTH, value=values))
        changed = changes[LOAN].n_unique()
        if changed > MOST_CORRECTED * loans:
            at = changes["index"][0]
            raise LookAheadError(
                f"{cells[SOURCE][at]}, row {cells[ROW][at]}: {cells.spelled[name]} differs from "
                f"the loan's earlier rows, as it does on {changed / loans:.0%} of loans, so it is "
                f"not an origination field. {_advice(name, mapping)}"
            )


def _changes(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows whose `value` is new to their loan, with their `index`.

    A value that is emptied is no news. Nor is one that fills a column which no loan had before.
    """
    value = pl.col("value")
    in_use = pl.col(MONTH) >= pl.col(MONTH).filter(value.is_not_null()).min()
    rows = rows.with_row_index().filter(in_use)
    rows = rows.filter(value.is_not_null() | pl.col(LOAN).is_first_distinct())
    return rows.filter(pl.col(LOAN) == pl.col(LOAN).shift(), value.ne_missing(value.shift()))


def _advice(name: str, mapping: Mapping) -> str:
    columns = mapping.listed.columns
    for key in ("issued", "term", "amount"):
        if name == getattr(columns, key):
            return f"Map data.columns.{key} to the value at origination."
    return (
        "Its first row may already show how that period went. Remove it from [data.columns], or "
        "set data.history.buy_after_first_period = true. If it is sure to date from before its "
        "period, list it in data.history.known_at_purchase."
    )
