"""Tables that already have columns: frames from Python, Parquet files and workbooks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array
from backtest.tables.base import (
    HEAD_ROWS,
    MAX_COLUMNS,
    Details,
    Header,
    Kinds,
    Table,
    check_unpacking,
)
from backtest.tables.cells import ROW

BLOCK_ROWS = 500_000


class FrameTable(Table):
    """A frame whose column names count as its first row, unless `named` is false."""

    def __init__(self, name: str, frame: pl.LazyFrame, named: bool = True) -> None:
        self.frame, self.named, self.schema = frame, named, frame.collect_schema()
        columns = self.schema.names()[: MAX_COLUMNS + 1]
        rows = frame.head(HEAD_ROWS).select(map(self._text, range(len(columns)))).collect()
        super().__init__(name, [columns] * named + [list(row) for row in rows.fill_null("").rows()])

    def _text(self, at: int) -> pl.Expr:
        kind, column = self.schema.dtypes()[at], pl.nth(at)
        if kind.is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
            return column.is_null().cast(pl.String)
        return (column.fill_nan(None) if kind.is_float() else column).cast(pl.String)

    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[pl.DataFrame, Details]]:
        def column(name: str) -> pl.Expr:
            at = header.names.index(name)
            numeric = kinds[name].is_numeric() and self.schema.dtypes()[at].is_numeric()
            return (pl.nth(at).cast(kinds[name]) if numeric else self._text(at)).alias(name)

        def details(rows: Array, names: Sequence[str]) -> pl.DataFrame:
            at = rows.astype(np.int64) - 1 - self.named
            first, stop = (int(at[0]), int(at[-1]) + 1) if len(at) else (0, 0)
            texts = (self._text(header.names.index(name)).alias(name) for name in names)
            return self.frame.slice(first, stop - first).select(texts).collect()[at - first]

        data = self.frame.select(map(column, kinds)).with_row_index(ROW, offset=1 + self.named)
        for block in data.filter(pl.col(ROW) > header.first_row).collect_batches(
            chunk_size=BLOCK_ROWS
        ):
            yield block, details


class ParquetTable(FrameTable):
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        footer = pyarrow.parquet.read_metadata(path)
        groups = map(footer.row_group, range(footer.num_row_groups))
        unpacked = max(footer.num_rows, sum(group.total_byte_size for group in groups))
        check_unpacking(str(path), path.stat().st_size, unpacked)
        super().__init__(str(path), pl.scan_parquet(path, glob=False))


def sheets(path: Path) -> list[Table]:
    """A workbook's first sheet, and those that continue it under much the same header."""
    import fastexcel

    found: list[Table] = []
    try:
        book = fastexcel.read_excel(path)
        for name in book.sheet_names:
            cells = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            if len(cells) or not found:
                found.append(FrameTable(f"{path}:{name}", cells.lazy(), named=False))
                found[-1].trimmed = True
    except fastexcel.FastExcelError as error:
        raise DataError(f"{path} is not a workbook, or is damaged or cut short: {error}") from None
    first = set(found[0].header().names)
    return [
        sheet
        for sheet in found
        if 2 * len(first.intersection(sheet.header(first).names)) > len(first)
    ]
