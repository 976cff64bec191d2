"""What every kind of table shares: finding the header, and reading its rows in blocks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from backtest import memory
from backtest.errors import DataError, did_you_mean
from backtest.months import Array
from backtest.tables import notes
from backtest.tables.cells import Cells
from backtest.tables.limits import MAX_COLUMNS, MAX_FIELD_BYTES, readable, too_long
from backtest.tables.narrowing import narrowed
from backtest.tables.sources import Origin

HEAD_ROWS = 200
HEADER_WITHIN_ROWS = 50
NOT_A_WORD = re.compile(r"\W+")

Kinds = Mapping[str, type[pl.DataType]]
Details = Callable[[Array, Sequence[str]], pl.DataFrame]  # more columns of some of a block's ROWs


def plain(name: str) -> str:
    """A column name without letter case, spaces or punctuation: `Loan Amnt ` is `loan_amnt`."""
    return NOT_A_WORD.sub("_", name.lower()).strip("_")


def check_head(name: str, head: list[list[str]]) -> None:
    """Refuse a table whose first rows are empty, or too wide."""
    if not any(cell.strip() for row in head for cell in row):
        raise DataError(f"{name} is empty. Download or export it again.")
    if max(map(len, head)) > MAX_COLUMNS:
        raise DataError(f"{name} has more columns than the limit, {MAX_COLUMNS:,}.")


@dataclass(frozen=True)
class Header:
    """Where a table's data starts, and where each named column is."""

    first_row: int  # how many rows stand above the data
    names: list[str]
    spelled: dict[str, str] = field(default_factory=dict)  # as the file writes each name


class Table(ABC):
    """Rows under a header, which may have titles above it and totals below."""

    name: str
    head: list[list[str]]  # the first rows, as text
    decimal_comma = False
    mark_in_doubt = False  # it does not show what 1.234 or 1,234 means
    trimmed = False  # empty columns at its edges may be gone, as in a workbook
    origin: Origin | None = None  # None where what is read from it must not be cached

    def __init__(self, name: str, head: list[list[str]]) -> None:
        self.name = name
        self.head = head
        check_head(name, head)

    @abstractmethod
    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[pl.DataFrame, Details]]:
        """The named columns and ROW. A column is text wherever it is not of its kind."""

    def header(self, wanted: Collection[str] = (), renamed: Mapping[str, str] = {}) -> Header:
        """The first row that has the most of the wanted names; failing that, the most words."""
        known = {
            old.replace("_", ""): new
            for old, new in ({name: name for name in wanted} | dict(renamed)).items()
        }
        rows = [list(map(known.get, bare, names)) for names, bare in self._plain_rows]
        sought = set(wanted)

        def merit(row: list[str]) -> tuple[int, int]:
            words = {name for name in row if name[:1].isalpha()}
            return len(sought.intersection(row)), len(words)

        best = max(rows, key=merit)
        at = rows.index(best)
        return Header(at + 1, best, dict(zip(best, map(str.strip, self.head[at]), strict=True)))

    @cached_property
    def _plain_rows(self) -> list[tuple[list[str], list[str]]]:
        """Each row that could be the header, as plain names with and without their underscores."""
        rows = []
        for row in self.head[:HEADER_WITHIN_ROWS]:
            names = [cell if cell.isdigit() or not cell else plain(cell) for cell in row]
            rows.append((names, [name.replace("_", "") for name in names]))
        return rows

    def require(self, header: Header, names: Collection[str]) -> None:
        """Refuse a table that lacks any of these columns."""
        if missing := [name for name in names if name not in header.names]:
            hint = did_you_mean(missing[0], (header.spelled[name] for name in header.names))
            missing = [header.spelled.get(name, name) for name in missing]
            raise DataError(f"{self.name} has no column {', '.join(map(repr, missing))}.{hint}")

    def blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[Cells, Details]]:
        """The columns that the table has, without blank rows, notes and repeated headers."""
        present = {name: kind for name, kind in kinds.items() if name in header.names}
        if twice := [name for name in present if header.names.count(name) > 1]:
            raise DataError(f"{self.name} has two columns named '{twice[0]}'. Remove one.")
        self._check_titles(header)
        with readable(self.name):
            for block, details in self._blocks(header, present):
                yield self._cells(self._data_rows(block, header), header), details

    def read(self, header: Header, kinds: Kinds) -> Cells:
        """All rows at once, without totals, and with the numeric columns parsed."""
        blocks, currencies = self._parsed_blocks(header, kinds)
        if not sum(map(len, blocks)):
            raise DataError(f"{self.name} has a header but no rows.")
        rows = notes.without_bare_totals(pl.concat(blocks, how="vertical_relaxed", rechunk=False))
        memory.release(len(rows))
        return replace(self._cells(rows, header), currencies=currencies)

    def _parsed_blocks(
        self, header: Header, kinds: Kinds
    ) -> tuple[list[pl.DataFrame], Mapping[str, str]]:
        numeric = {name: kind for name, kind in kinds.items() if kind.is_numeric()}
        blocks = []
        currencies: Mapping[str, str] = {}
        first_row: notes.Row = {}
        for cells, _ in self.blocks(header, kinds):
            if not first_row and len(cells.frame):
                first_row = cells.frame.drop(numeric, strict=False).row(0, named=True)
            rows = notes.without_labelled_totals(cells.frame, first_row)
            rows = pl.DataFrame(list(map(narrowed, rows)))
            parsed = replace(cells, frame=rows, currencies=currencies).with_numbers(numeric)
            currencies = parsed.currencies
            blocks.append(parsed.frame)
        return blocks, currencies

    def _cells(self, rows: pl.DataFrame, header: Header) -> Cells:
        return Cells(
            self.name, rows, self.decimal_comma, header.spelled, mark_in_doubt=self.mark_in_doubt
        )

    def _check_titles(self, header: Header) -> None:
        """What stands above the header is left out, so it must not be data."""
        if not header.spelled:
            return
        below = self.head[header.first_row :][:HEADER_WITHIN_ROWS]
        for number, row in enumerate(self.head[: header.first_row - 1], start=1):
            if any(notes.are_alike(row, other) for other in below or [row]):
                raise DataError(
                    f"{self.name}, row {number}: this looks like data, but the header is below it, "
                    f"in row {header.first_row}. Put the header first, with one table in a file."
                )

    def _data_rows(self, block: pl.DataFrame, header: Header) -> pl.DataFrame:
        present = set(block.columns)
        names = [name for name in header.names if name in present]
        texts = [block[name] for name in names if block[name].dtype == pl.String]
        if any((column.str.len_bytes() > MAX_FIELD_BYTES).any() for column in texts):
            raise too_long(self.name)

        def is_header(row: notes.Row) -> bool:
            return all(plain(row[name]) == plain(header.spelled.get(name, "")) for name in names)

        return notes.without_notes(block, names, is_header)
