"""From cells as people type them to numbers, words and dates, or to an error with its row."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.tables import dates, numbers
from backtest.tables.narrowing import NARROW, widened

ROW = "#row"  # as a spreadsheet numbers it
MISSING = ("", "null", "na", "n/a", "nan", "#n/a", ".", "9999-12-31")
NO_LABEL = tuple(word for word in MISSING if word != "na")  # NA is a region, a grade and a country
SHOWN_CHARACTERS = 60


def codes(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column's distinct values as sorted text, and each row's place among them."""
    kind = column.dtype
    if isinstance(kind, pl.Enum):
        return kind.categories, column.to_physical()
    if not isinstance(kind, pl.Categorical):
        column = column.cast(pl.String)
        distinct = column.unique().drop_nulls().sort()
        return distinct, column.cast(pl.Enum(distinct)).to_physical()
    physical = column.to_physical()
    names = kind.categories.to_series()
    seen = np.zeros(len(names), np.bool_)
    seen[physical.drop_nulls().to_numpy()] = True
    present = np.flatnonzero(seen)
    texts = names.gather(present).to_list()
    order = sorted(range(len(texts)), key=texts.__getitem__)  # of few, far quicker than in polars
    place = np.zeros(len(names), np.uint32)
    place[present[order]] = np.arange(len(present))
    return pl.Series(names.name, sorted(texts), pl.String), pl.Series(place).gather(physical)


def _tidy_numbers(cells: pl.Series) -> pl.Series:
    """Null where a cell is more than a plain number or percentage."""
    if cells.dtype == pl.String:
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain
        return cells.str.strip_chars(" %").cast(pl.Float64, strict=False)
    distinct, index = codes(cells)
    return _tidy_numbers(distinct).alias(cells.name).gather(index)


def _trimmed(cells: pl.Series) -> pl.Series:
    """Without spaces at either end, and null if that leaves nothing."""
    trimmed = cells.str.strip_chars()
    empty = trimmed.str.len_bytes() == 0
    return trimmed.set(empty, None) if empty.any() else trimmed


def _tidy(cell: str) -> str:
    return " ".join(normalize("NFKC", cell).split())


def _label(word: str) -> str:
    """A word less what a trip through a spreadsheet or a float column does to it."""
    if word.lower() in ("true", "false"):
        return word.lower()
    return re.sub(r"^(\d+)\.0+$", r"\1", word)


@dataclass(frozen=True)
class Cells:
    """Rows of one table. A column that the table lacks reads as empty."""

    source: str
    frame: pl.DataFrame
    decimal_comma: bool = False
    spelled: Mapping[str, str] = field(default_factory=dict)  # the file's own column names
    currencies: Mapping[str, str] = field(default_factory=dict)  # of columns already parsed
    mark_in_doubt: bool = False  # the file does not show what 1.234 or 1,234 means

    def __contains__(self, name: str | None) -> bool:
        return name in self._names

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.frame.columns)

    def __getitem__(self, name: str | None) -> pl.Series:
        return widened(self.narrow(name))

    def narrow(self, name: str | None) -> pl.Series:
        """A column as it is held, which for Float32 may be `narrowed`: not for arithmetic."""
        if name is not None and name in self:
            return self.frame[name]
        return pl.repeat(None, len(self.frame), dtype=pl.String, eager=True).alias(name or "")

    def filter(self, keep: pl.Series) -> Self:
        """The rows to keep."""
        return self if keep.all() else replace(self, frame=self.frame.filter(keep))

    def refuse(
        self, wrong: pl.Series, name: str | None, problem: str, error: type[DataError] = DataError
    ) -> None:
        """Stop at the first wrong row, if there is one."""
        if not wrong.any():
            return
        at = wrong.arg_true()[0]
        others = int(wrong.sum()) - 1
        value = self[name][at]
        found = "is empty" if value is None else f"is {str(value)[:SHOWN_CHARACTERS]!r}"
        more = f" (and {others:,} more rows)" if others else ""
        column = self.spelled.get(name or "", name)
        raise error(f"{self.source}, row {self[ROW][at]}{more}: {column} {found}. {problem}")

    def with_numbers(self, kinds: Mapping[str, type[pl.DataType]]) -> Self:
        """The same rows with these columns parsed, and their currencies remembered."""
        parsed = []
        currencies = dict(self.currencies)
        for name in filter(self.__contains__, kinds):
            column = self.frame.get_column(name)
            if column.dtype in NARROW and kinds[name] == pl.Float32:
                continue
            if column.dtype == kinds[name] and math.isfinite(column.sum()):
                continue
            values, currency = self._amounts(name)
            parsed.append(values.cast(kinds[name]))
            if currency:
                currencies[name] = currency
        return replace(self, frame=self.frame.with_columns(parsed), currencies=currencies)

    def number(self, name: str | None) -> pl.Series:
        """A number, with or without `%`, a currency, spaces and thousands separators."""
        return self._amounts(name)[0]

    def currency(self, name: str | None) -> str | None:
        """The currency that a column's numbers carry, if any. EUR, GBP and USD give their signs."""
        return self._amounts(name)[1]

    def _amounts(self, name: str | None) -> tuple[pl.Series, str | None]:
        values = self[name]
        currency = self.currencies.get(name or "")
        if values.dtype in (pl.String, pl.Categorical):
            cells = values
            values = _tidy_numbers(cells)
            untidy = values.null_count() > cells.null_count()
            if untidy or self.decimal_comma or self.mark_in_doubt:
                figures = numbers.figures(cells.cast(pl.String))
                values = self._untidy_number(cells.name, figures.digits)
                currency = self._one_currency(cells.name, figures.currencies)
        if math.isfinite(values.sum()):
            return values, currency
        self.refuse(values.is_infinite(), name, "That is not a usable number.")
        return values.fill_nan(None), currency

    def _untidy_number(self, name: str, digits: pl.Series) -> pl.Series:
        if self.mark_in_doubt:
            self.refuse(
                digits.str.contains(numbers.EITHER_MARK),
                name,
                "In this file that could mark thousands or decimals. "
                "Save the file without thousands separators, and with two or four decimals.",
            )
        values = numbers.values(digits, self.decimal_comma)
        example = "1234,5, since the file has decimal commas" if self.decimal_comma else "1234.5"
        self.refuse(
            values.is_null() & ~digits.str.to_lowercase().is_in(MISSING),
            name,
            f"Expected a number such as {example}. Correct it, or see if the row is shifted.",
        )
        return values.alias(name)

    def _one_currency(self, name: str, found: pl.Series) -> str | None:
        usual: str | None = self.currencies.get(name) or found.drop_nulls().mode().min()  # type: ignore[assignment]
        if usual:
            problem = f"Other rows are in {usual}. Convert the column to one currency."
            self.refuse(found != usual, name, problem)
        return usual

    def total(self, names: Sequence[str]) -> pl.Series:
        """The sum of columns, where `-name` subtracts one and an empty cell is 0."""
        total = np.zeros(len(self.frame))
        for name in names:
            values = self.number(name.removeprefix("-")).to_numpy()
            add = np.subtract if name.startswith("-") else np.add
            add(total, values, out=total, where=~np.isnan(values))
        return pl.Series(total)

    def text(self, name: str | None) -> pl.Series:
        """Free text, trimmed, with each accented letter in one form."""
        cells = _trimmed(self[name])
        accented = cells.str.len_bytes() != cells.str.len_chars()
        if not accented.any():
            return cells
        few = cells.filter(accented)
        return cells if few.equals(few.str.normalize("NFC")) else cells.str.normalize("NFC")

    def ids(self, name: str | None) -> pl.Series:
        """Ids as text, less the `.0` that a trip through a float column adds."""
        ids = _trimmed(self[name])
        return ids.str.replace(r"^(\d+)\.0+$", "$1") if ids.str.ends_with(".0").any() else ids

    def each(
        self,
        name: str | None,
        read: Callable[[str], Any],
        kind: Any,
        missing: Collection[str] = MISSING,
    ) -> pl.Series:
        """Read each distinct cell once. `read` gets it tidied, and may raise ValueError."""
        cells = self[name]
        distinct, index = codes(cells)
        values = []
        for at, cell in enumerate(distinct):
            tidy = _tidy(cell)
            try:
                values.append(None if tidy.lower() in missing else read(tidy))
            except dates.DateOrderError as error:
                self.refuse(index == at, name, str(error), dates.DateOrderError)
            except ValueError as error:
                self.refuse(index == at, name, str(error))
        return pl.Series(cells.name, values, kind).gather(index)

    def words(self, name: str | None, spell: Callable[[str], str] = str) -> pl.Series:
        """Words from a known set, each as `spell` gives it. `NA` is missing."""
        return self.each(name, spell, pl.Categorical)

    def labels(self, name: str | None) -> pl.Series:
        """Words with no set spelling, each as its own row has it. `NA` is a word like any other."""
        return self.each(name, _label, pl.Categorical, NO_LABEL)

    def date_texts(self, names: Sequence[str | None]) -> list[str]:
        """The distinct cells of date columns, for `dates.order_of` to judge."""
        columns = (self[name].unique().drop_nulls() for name in names)
        return sorted({text for column in columns for text in column})

    def dates(self, names: Sequence[str | None], order: str | None = None) -> list[pl.Series]:
        """Date columns, which share one order of day and month. A month reads as its first day.

        Raises `dates.DateOrderError` if no order is given and the cells do not show one.
        """
        if order is None:
            texts = self.date_texts(names)
            if odd := dates.odd_ones(texts):
                for name in names:
                    wrong = self[name].cast(pl.String).is_in(odd)
                    self.refuse(wrong, name, dates.ODD_ORDER, dates.DateOrderError)
            order = dates.order_of(texts)
        return [self.each(name, lambda text: dates.parse(text, order), pl.Date) for name in names]
