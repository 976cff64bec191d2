"""From cells as people type them to numbers, words and dates, or to an error with its row."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.tables import dates

ROW = "#row"  # as a spreadsheet numbers it
MISSING = ("", "null", "na", "n/a", "nan", "#n/a", ".", "9999-12-31")


def codes(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column's distinct values as sorted text, and each row's place among them."""
    if isinstance(kind := column.dtype, pl.Enum):
        return kind.categories, column.to_physical()
    if not isinstance(kind, pl.Categorical):
        column = column.cast(pl.String)
        distinct = column.unique().drop_nulls().sort()
        return distinct, column.cast(pl.Enum(distinct)).to_physical()
    numbers = column.to_physical()
    names = kind.categories.to_series()
    seen = np.zeros(len(names), np.bool_)
    seen[numbers.drop_nulls().to_numpy()] = True
    present = np.flatnonzero(seen)
    present = present[names.gather(present).arg_sort().to_numpy()]
    place = np.zeros(len(names), np.uint32)
    place[present] = np.arange(len(present))
    return names.gather(present), pl.Series(place).gather(numbers)


def _label(word: str) -> str:
    return (
        word.lower() if word.lower() in ("true", "false") else re.sub(r"^(\d+)\.0+$", r"\1", word)
    )


@dataclass(frozen=True)
class Cells:
    """Rows of one table. A column that the table lacks reads as empty."""

    source: str
    frame: pl.DataFrame
    decimal_comma: bool = False
    spelled: Mapping[str, str] = field(default_factory=dict)  # the file's own column names

    def __contains__(self, name: str | None) -> bool:
        return name in self.frame.columns

    def __getitem__(self, name: str | None) -> pl.Series:
        if name is not None and name in self:
            return self.frame[name]
        return pl.repeat(None, len(self.frame), dtype=pl.String, eager=True).alias(name or "")

    def filter(self, keep: pl.Series) -> Self:
        return self if keep.all() else replace(self, frame=self.frame.filter(keep))

    def refuse(self, wrong: pl.Series, name: str | None, problem: str) -> None:
        """Stop at the first wrong row, if there is one."""
        if wrong.any():
            at, others = wrong.arg_true()[0], int(wrong.sum()) - 1
            value = self[name][at]
            found = "is empty" if value is None else f"is {str(value)[:60]!r}"
            more = f" (and {others:,} more rows)" if others else ""
            where, column = (
                f"{self.source}, row {self[ROW][at]}{more}",
                self.spelled.get(name or "", name),
            )
            raise DataError(f"{where}: {column} {found}. {problem}")

    def with_numbers(self, kinds: Mapping[str, type[pl.DataType]]) -> Self:
        parsed = [self.number(name).cast(kind) for name, kind in kinds.items() if name in self]
        return replace(self, frame=self.frame.with_columns(parsed))

    def number(self, name: str | None) -> pl.Series:
        """A number, with or without `%`, `$`, spaces and thousands separators."""
        cells = self[name]
        if cells.dtype in (pl.String, pl.Categorical):
            cells = cells.cast(pl.String)
            values = cells.str.strip_chars(" %$").cast(pl.Float64, strict=False)
            if self.decimal_comma or values.null_count() > cells.null_count():
                values = self._untidy_number(cells)
        else:
            values = cells
        if values.is_finite().all():
            return values
        self.refuse(values.is_infinite(), name, "That is not a usable number.")
        return values.fill_nan(None)

    def _untidy_number(self, cells: pl.Series) -> pl.Series:
        group, point = (".", ",") if self.decimal_comma else (",", ".")
        text = cells.str.normalize("NFKC").str.replace_all(r"[\s%$]", "")
        text = text.str.replace(r"^\((.+)\)$", "-$1").str.to_lowercase()
        grouped = text.str.contains(rf"^-?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{point}\d*)?$")
        digits = text.str.replace_all(group, "", literal=True).str.replace(point, ".", literal=True)
        values = digits.cast(pl.Float64, strict=False)
        wrong = values.is_null() | (text.str.contains(group, literal=True) & ~grouped)
        self.refuse(
            wrong & ~text.is_in(MISSING),
            cells.name,
            f"Expected a number such as 1234{point}5. Correct it, or see if the row is shifted.",
        )
        return values

    def total(self, names: Sequence[str]) -> pl.Series:
        """The sum of columns, where `-name` subtracts one and an empty cell is 0."""
        total = pl.zeros(len(self.frame), pl.Float64, eager=True)
        for name in names:
            values = self.number(name.removeprefix("-")).fill_null(0)
            total = total - values if name.startswith("-") else total + values
        return total

    def text(self, name: str | None) -> pl.Series:
        cells = self[name].str.strip_chars().replace("", None)
        ascii_only = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
        return cells if ascii_only else cells.str.normalize("NFC")

    def ids(self, name: str | None) -> pl.Series:
        """Ids as text, less the `.0` that a trip through a float column adds."""
        ids = self[name].str.strip_chars().replace("", None)
        return ids.str.replace(r"^(\d+)\.0+$", "$1") if ids.str.ends_with(".0").any() else ids

    def each(self, name: str | None, read: Callable[[str], Any], kind: Any) -> pl.Series:
        """Read each distinct cell once. `read` gets it tidied, and may raise ValueError."""
        cells = self[name]
        distinct, index = codes(cells)
        values = []
        for at, cell in enumerate(distinct):
            tidy = " ".join(normalize("NFKC", cell).split())
            try:
                values.append(None if tidy.lower() in MISSING else read(tidy))
            except ValueError as error:
                self.refuse(index == at, name, str(error))
        return pl.Series(cells.name, values, kind).gather(index)

    def words(self, name: str | None, spell: Callable[[str], str] = str) -> pl.Series:
        return self.each(name, spell, pl.Categorical)

    def labels(self, name: str | None) -> pl.Series:
        """Words with no set spelling. Each takes the letter case that it most often has."""
        words = self.words(name, _label)
        counts = (
            words.drop_nulls().cast(pl.String).alias("word").value_counts().sort("count", "word")
        )
        usual = {word.lower(): word for word in counts["word"]}
        return replace(self, frame=self.frame.with_columns(words)).words(
            name, lambda word: usual[word.lower()]
        )

    def dates(self, names: Sequence[str | None], order: str | None = None) -> list[pl.Series]:
        """Date columns, which share one order of day and month. A month reads as its first day."""
        if order is None:
            spellings = {name: self[name].unique().drop_nulls() for name in names}
            order = dates.order_of([text for column in spellings.values() for text in column])
        return [self.each(name, lambda text: dates.parse(text, order), pl.Date) for name in names]
