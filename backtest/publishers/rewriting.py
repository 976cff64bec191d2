"""Raw rows with the same past and another future, so that the audit covers the readers too."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from functools import partial

import polars as pl

from backtest.months import first_day, month_of
from backtest.publishers.protocol import Publisher
from backtest.publishers.recognising import Recognised
from backtest.tables import Table
from backtest.tables.base import Details, Header, Kinds
from backtest.tables.cells import Cells

Edit = Callable[[Cells], Cells]


def without_later_rows(loans: Recognised, day: date) -> Recognised:
    """Rows dated after the day's month are gone, and other dates after it give only a month."""
    return _edited(loans, partial(_removed, loans.publisher, _future(day)))


def with_later_rows_respelled(loans: Recognised, day: date) -> Recognised:
    """Dates after the day's month are to the day, and rows dated so swap their letter case."""
    return _edited(loans, partial(_respelled, loans.publisher, _future(day)))


def _future(day: date) -> date:
    return first_day(month_of(day) + 1)


def _removed(publisher: Publisher, future: date, cells: Cells) -> Cells:
    columns = publisher.dates(cells)
    later = (columns[0] >= future).fill_null(False)
    return _redated(cells, columns, future, "%Y-%m").filter(~later)


def _respelled(publisher: Publisher, future: date, cells: Cells) -> Cells:
    columns = publisher.dates(cells)
    later = (columns[0] >= future).fill_null(False)
    swapped = []
    ids = getattr(publisher, "id_columns", ())  # respelled, one would be another loan's
    for name, kind in cells.frame.schema.items():
        if kind in (pl.String, pl.Categorical) and name not in ids:
            text = cells[name].cast(pl.String)
            upper = text.str.to_uppercase()
            other = text.str.to_lowercase().zip_with(text == upper, upper)
            swapped.append(other.zip_with(later, text).cast(kind))
    cells = replace(cells, frame=cells.frame.with_columns(swapped))
    return _redated(cells, columns, future, "%Y-%m-28")


def _redated(cells: Cells, columns: list[pl.Series], future: date, form: str) -> Cells:
    redated = []
    for days in columns:
        if days.name in cells:
            distinct = days.unique().drop_nulls()
            spelled = days.replace_strict(distinct, distinct.dt.strftime(form), default=None)
            as_it_was = cells[days.name].cast(pl.String)
            redated.append(spelled.cast(pl.String).zip_with(days >= future, as_it_was))
    return replace(cells, frame=cells.frame.with_columns(redated))


def _edited(loans: Recognised, edit: Edit) -> Recognised:
    return replace(loans, tables=[_Edited(table, edit) for table in loans.tables])


class _Edited(Table):
    """A table whose rows pass through an edit as they are read."""

    def __init__(self, table: Table, edit: Edit) -> None:
        super().__init__(table.name, table.head)
        self.trimmed = table.trimmed
        self.table = table
        self.edit = edit

    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[pl.DataFrame, Details]]:
        return self.table._blocks(header, kinds)

    def blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[Cells, Details]]:
        for cells, details in self.table.blocks(header, kinds):
            edited = self.edit(cells)
            if len(edited.frame):
                yield edited, details

    def read(self, header: Header, kinds: Kinds) -> Cells:
        return self.edit(self.table.read(header, kinds))
