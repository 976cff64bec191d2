"""What every kind of table shares: finding the header, the limits, and reading in blocks."""

import csv
import lzma
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import polars as pl
import pyarrow as pa

from backtest.errors import DataError, did_you_mean
from backtest.months import Array
from backtest.tables.cells import Cells

MAX_COLUMNS = 2_000
MAX_FIELD_BYTES = 1_000_000
MAX_UNPACKED_BYTES = 200 * 10**9
MAX_WORKBOOK_BYTES = 10**9
MAX_PACKING_RATIO = 200
HEAD_ROWS = 200

# A title, a section heading or a total: words in the first cell, and nothing in the others.
NOTE = r"^[^0-9]*$|[A-Za-z].*\s.*[A-Za-z]"

Kinds = Mapping[str, type[pl.DataType]]
Details = Callable[[Array, Sequence[str]], pl.DataFrame]  # more columns of some of a block's ROWs


def plain(name: str) -> str:
    """A column name without letter case, spaces or punctuation: `Loan Amnt ` is `loan_amnt`."""
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def check_unpacking(name: str, packed: int, unpacked: int, most: int = MAX_UNPACKED_BYTES) -> None:
    if unpacked > min(most, max(MAX_PACKING_RATIO * packed, 10**7)):
        raise DataError(
            f"{name} unpacks past the limit: {most / 1e9:g} GB, or {MAX_PACKING_RATIO} times its "
            "size."
        )


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Turn a library's complaint about a file into ours."""
    damage = (EOFError, ValueError, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
    try:
        yield
    except (*damage, OSError, RuntimeError, pl.exceptions.PolarsError) as error:
        reason = str(error).splitlines()[0][:200] if str(error) else type(error).__name__
        raise DataError(
            f"{name} cannot be read; it may be damaged or cut short ({reason}). Get it again."
        ) from None


@dataclass(frozen=True)
class Header:
    """Where a table's data starts, and where each named column is."""

    first_row: int  # how many rows stand above the data
    names: list[str]
    spelled: dict[str, str] = field(default_factory=dict)  # as the file writes each name


class Table(ABC):
    name: str
    head: list[list[str]]  # the first rows, as text
    decimal_comma = False
    trimmed = False  # empty columns at its edges may be gone, as in a workbook

    def __init__(self, name: str, head: list[list[str]]) -> None:
        self.name, self.head = name, head
        if not any(cell.strip() for row in head for cell in row):
            raise DataError(f"{name} is empty. Download or export it again.")
        if max(map(len, head)) > MAX_COLUMNS:
            raise DataError(f"{name} has more columns than the limit, {MAX_COLUMNS:,}.")

    @abstractmethod
    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[pl.DataFrame, Details]]:
        """The named columns and ROW. A column is text wherever it is not of its kind."""

    def header(self, wanted: Collection[str] = (), renamed: Mapping[str, str] = {}) -> Header:
        """The first row that has the most of the wanted names; failing that, the most names."""
        known = {
            old.replace("_", ""): new
            for old, new in ({name: name for name in wanted} | dict(renamed)).items()
        }
        rows = [
            [known.get(name.replace("_", ""), name) for name in map(plain, row)]
            for row in self.head[:50]
        ]
        sought = set(wanted)
        best = max(
            rows, key=lambda row: (len(sought.intersection(row)), len(set(filter(None, row))))
        )
        at = rows.index(best)
        return Header(at + 1, best, dict(zip(best, map(str.strip, self.head[at]), strict=True)))

    def require(self, header: Header, names: Collection[str]) -> None:
        if missing := [name for name in names if name not in header.names]:
            hint = did_you_mean(missing[0], (header.spelled[name] for name in header.names))
            missing = [header.spelled.get(name, name) for name in missing]
            raise DataError(f"{self.name} has no column {', '.join(map(repr, missing))}.{hint}")

    def blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[Cells, Details]]:
        """The columns that the table has, without blank rows, notes and repeated headers."""
        present = {name: kind for name, kind in kinds.items() if name in header.names}
        if twice := [name for name in present if header.names.count(name) > 1]:
            raise DataError(f"{self.name} has two columns named '{twice[0]}'. Remove one.")
        with readable(self.name):
            for block, details in self._blocks(header, present):
                yield (
                    Cells(
                        self.name,
                        self._data_rows(block, header),
                        self.decimal_comma,
                        header.spelled,
                    ),
                    details,
                )

    def read(self, header: Header, kinds: Kinds) -> Cells:
        """All rows at once, with the numeric columns parsed."""
        numeric = {name: kind for name, kind in kinds.items() if kind.is_numeric()}
        blocks = []
        currencies: Mapping[str, str] = {}
        for cells, _ in self.blocks(header, kinds):
            parsed = replace(cells, currencies=currencies).with_numbers(numeric)
            currencies = parsed.currencies
            blocks.append(parsed.frame)
        if not sum(map(len, blocks)):
            raise DataError(f"{self.name} has a header but no rows.")
        del cells, parsed
        columns = pl.concat(blocks, rechunk=False).get_columns()
        blocks.clear()
        for at in range(len(columns)):  # one at a time, so that the table is never held twice
            columns[at] = columns[at].rechunk()
            if at % 8 == 7 or at == len(columns) - 1:
                pa.default_memory_pool().release_unused()
        return Cells(
            self.name, pl.DataFrame(columns), self.decimal_comma, header.spelled, currencies
        )

    def _data_rows(self, block: pl.DataFrame, header: Header) -> pl.DataFrame:
        columns = [block[name] for name in header.names if name in block.columns]
        texts = [column for column in columns if column.dtype == pl.String]
        if any((column.str.len_bytes() > MAX_FIELD_BYTES).any() for column in texts):
            raise DataError(f"{self.name} has a field past the limit, {MAX_FIELD_BYTES:,} bytes.")
        if any(column.dtype.is_numeric() and not column.has_nulls() for column in columns[1:]):
            return block
        first, *others = (
            pl.col(column.name).cast(pl.String).str.strip_chars() for column in columns
        )
        note = first.fill_null("").str.contains(NOTE) & pl.all_horizontal(
            True, *(other.fill_null("") == "" for other in others)
        )
        again = first.eq_missing(header.spelled.get(columns[0].name, "\0"))
        return block.filter(~(note | again))
