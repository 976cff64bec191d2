"""The columns that `[data.sql]` works out from each row's own cells, for a mapping to name."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from backtest.config.data import Data, Statuses
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.features.sql import Value, evaluate_with
from backtest.features.sql.parsing import Instruction, parse
from backtest.months import Array
from backtest.tables import Table, dates
from backtest.tables.base import Details, Header, Kinds, plain
from backtest.tables.cells import MISSING, NO_LABEL, ROW, Cells
from backtest.tables.numbers import figures

MATCHING = ("=", "<>", "IN", "LIKE", "ILIKE")
CELLS_SAMPLED = 200
LARGEST_WHOLE = 2**53


@dataclass(frozen=True)
class _Formula:
    """One of `[data.sql]`."""

    key: str
    sql: str
    steps: list[Instruction]

    @property
    def sources(self) -> list[str]:
        """The file's columns that it reads, by their plain names."""
        names = (plain(step.text) for step in self.steps if step.action == "column")
        return list(dict.fromkeys(names))

    def matches_text(self, name: str) -> bool:
        """Whether it compares this column with text, as in `code = '01'`."""
        for at, step in enumerate(self.steps):
            if step.action in MATCHING:
                column, *others = self.steps[at - step.operands : at]
                is_text = (re.match(r"'(?!\d{4}-\d\d-\d\d')", each.text) for each in others)
                if column.action == "column" and plain(column.text) == name and all(is_text):
                    return True
        return False


def _formulas(data: Data) -> dict[str, _Formula]:
    formulas = {}
    for name, sql in (data.sql or {}).items():
        key = f"data.sql.{name}"
        try:
            steps = parse(sql)
        except (ConfigError, LookAheadError) as error:
            raise type(error)(f"{key} {error}") from None
        if any(
            step.text.upper().startswith(("CURRENT_", "NOW("))
            for step in steps
            if step.action != "column"
        ):
            raise ConfigError(
                f"{key} reads today's date, so no run could be repeated. Write it out."
            )
        formulas[plain(name)] = _Formula(key, sql, steps)
    return formulas


def with_sql(tables: Sequence[Table], data: Data) -> list[Table]:
    """The tables, each with those worked-out columns that its own columns allow.

    A formula that no table can serve is given to all, so that reading it names what is missing.
    One that converts a column in place goes wherever that column is, or it would be read as it was.
    """
    formulas = _formulas(data)
    if not formulas:
        return list(tables)
    sources = [name for formula in formulas.values() for name in formula.sources]
    headers = [table.header(sources) for table in tables]
    served = [
        {name for name, formula in formulas.items() if set(formula.sources) <= set(header.names)}
        for header in headers
    ]
    unserved = set(formulas).difference(*served)
    converted = {name for name, formula in formulas.items() if name in formula.sources}
    found: list[Table] = []
    for table, header, own in zip(tables, headers, served, strict=True):
        names = own | unserved | converted.intersection(header.names)
        given = {name: formula for name, formula in formulas.items() if name in names}
        found.append(_WithSql(table, header, given, data))
    return found


def known_later(
    data: Data, listed: Collection[str], contract: Collection[str], outcomes: tuple[str, ...]
) -> tuple[str, ...]:
    """The outcome columns and those that they are worked out from. No listing may read one."""
    formulas = _formulas(data)
    read = (source for name in outcomes if name in formulas for source in formulas[name].sources)
    later = tuple(dict.fromkeys([*outcomes, *(name for name in read if name not in contract)]))
    for name in listed:
        formula = formulas.get(name)
        if formula and (leaks := [source for source in formula.sources if source in later]):
            raise LookAheadError(
                f"{formula.key} makes part of a listing from '{leaks[0]}', which tells of the "
                "loan's outcome. Use only columns that were visible at listing."
            )
    return later


def statuses(data: Data, column: str | None) -> Statuses:
    """`data.statuses`. A status that is worked out may also use the meanings' own names."""
    if column not in _formulas(data):
        return data.statuses
    taken = {word.lower() for _, words in data.statuses for word in words}
    more = {name: (*words, name) for name, words in data.statuses if name not in taken}
    return data.statuses.model_copy(update=more)


class _WithSql(Table):
    """A table with more columns at its right. One with a name of the table's own replaces that."""

    def __init__(
        self, table: Table, header: Header, formulas: dict[str, _Formula], data: Data
    ) -> None:
        head = list(table.head)
        added = [name for name in formulas if name not in header.names]
        head[header.first_row - 1] = [*head[header.first_row - 1], *added]
        super().__init__(table.name, head)
        self.trimmed = table.trimmed
        if table.origin:  # which formulas it gets depends on the other tables too
            self.origin = replace(table.origin, content=f"{table.origin.content} {list(formulas)}")
        self.table = table
        self.own_header = header
        self.formulas = formulas
        self.date_order = data.date_order

    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[pl.DataFrame, Details]]:
        return self.table._blocks(*self._own(header, kinds))

    def blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[Cells, Details]]:
        for cells, details in self.table.blocks(*self._own(header, kinds)):
            yield self._worked_out(cells, kinds), partial(self._details, header, cells, details)

    def _details(
        self, header: Header, block: Cells, details: Details, rows: Array, names: Sequence[str]
    ) -> pl.DataFrame:
        """Other columns of a few rows. One that is worked out keeps its type, if it is a number."""
        kinds = {name: pl.Float64 if name in self.formulas else pl.String for name in names}
        _, own = self._own(header, kinds)
        frame = details(rows, list(own)).with_columns(pl.Series(ROW, rows))
        return self._worked_out(replace(block, frame=frame), kinds).frame.select(names)

    def read(self, header: Header, kinds: Kinds) -> Cells:
        cells = self._worked_out(self.table.read(*self._own(header, kinds)), kinds)
        return cells.with_numbers({name: kind for name, kind in kinds.items() if kind.is_numeric()})

    def _own(self, header: Header, kinds: Kinds) -> tuple[Header, Kinds]:
        """What to read of the table itself. A formula's columns are read as they were written."""
        wanted = [formula for name, formula in self.formulas.items() if name in kinds]
        sources = [name for formula in wanted for name in formula.sources]
        self.table.require(self.own_header, sources)
        pairs = zip(self.own_header.names, header.names, strict=False)
        names = [own if own in sources else name for own, name in pairs]
        own_header = Header(header.first_row, names, self.own_header.spelled | header.spelled)
        own = {name: kind for name, kind in kinds.items() if name not in self.formulas}
        texts = {name: pl.String for name in sources if own.get(name) != pl.Float64}
        return own_header, own | texts

    def _worked_out(self, cells: Cells, kinds: Kinds) -> Cells:
        columns = []
        currencies = dict(cells.currencies)
        for name in filter(kinds.__contains__, self.formulas):
            formula = self.formulas[name]
            read = {each: self._typed(cells, each, formula) for each in formula.sources}
            values = _evaluated(formula, read, len(cells.frame))
            if not (kinds[name].is_numeric() and values.dtype.is_numeric()):
                values = values.cast(pl.String)
            columns.append(values.alias(name))
            numeric = [each for each in read if read[each].dtype.is_numeric()]
            if signs := list(filter(None, map(cells.currency, numeric))):
                currencies[name] = signs[0]
        return replace(cells, frame=cells.frame.with_columns(columns), currencies=currencies)

    def _typed(self, cells: Cells, name: str, formula: _Formula) -> pl.Series:
        """Numbers, dates or truth values if most of its cells are. An odd cell is then refused."""
        if cells[name].dtype.is_numeric():
            return cells[name]
        if formula.matches_text(name):
            return cells.each(name, str, pl.String, NO_LABEL)
        texts = cells[name].cast(pl.String).str.strip_chars()
        sample = texts.filter(~texts.str.to_lowercase().is_in(MISSING)).head(CELLS_SAMPLED)
        if sample.is_empty():
            return pl.repeat(None, len(texts), eager=True)
        if sample.str.to_lowercase().is_in(["true", "false"]).all():
            return cells.each(name, lambda text: text.lower() == "true", pl.Boolean)
        is_number = figures(sample).digits.str.contains(r"^[-+]?[\d., ']*\d([eE][-+]?\d+)?$")
        is_number &= ~sample.str.contains(r"^\d\d?\.\d\d?\.\d+$")
        if 2 * is_number.sum() > len(sample):
            return cells.number(name)
        if 2 * sum(map(_is_date, sample)) > len(sample):
            return cells.dates([name], self.date_order or self._order_in(cells))[0]
        return cells.each(name, str, pl.String)

    def _order_in(self, cells: Cells) -> str | None:
        """The order of day and month, which all of a row's dates share."""
        texts = [name for name, kind in cells.frame.schema.items() if kind == pl.String]
        firsts = {name: cells[name].drop_nulls().head(1) for name in texts}
        names = [
            name for name, first in firsts.items() if first.str.contains(r"\d[-/.]\d+[-/.]\d").any()
        ]
        return dates.order_of(cells.date_texts(names))


def _is_date(text: str) -> bool:
    try:
        dates.parse(text, None)
    except DataError:  # only its order is in doubt
        return True
    except ValueError:
        return False
    return True


def _evaluated(formula: _Formula, columns: dict[str, pl.Series], rows: int) -> pl.Series:
    """Text matches whatever its letter case, and whole numbers are written without a point."""

    def read(name: str) -> Value:
        column = _whole(columns[plain(name)])
        return Value(column, category=name if column.dtype == pl.String else "")

    values = evaluate_with(formula.sql, formula.key, read, rows).cells
    if values.dtype.is_nested():
        raise ConfigError(f"{formula.key} gives a list, where one value is needed.")
    return values.cast(pl.Date) if values.dtype == pl.Datetime else _whole(values)


def _whole(values: pl.Series) -> pl.Series:
    is_whole = (
        values.dtype.is_float() and ((values % 1 == 0) & (values.abs() < LARGEST_WHOLE)).all()
    )
    return values.cast(pl.Int64) if is_whole else values
