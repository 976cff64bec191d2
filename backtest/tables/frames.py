"""Tables that already have columns: frames from Python, Parquet, Feather and workbooks."""

import io
import zipfile
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from backtest.errors import DataError
from backtest.months import Array
from backtest.tables.base import HEAD_ROWS, Details, Header, Kinds, Table
from backtest.tables.cells import ROW
from backtest.tables.limits import MAX_COLUMNS, MAX_WORKBOOK_BYTES, check_unpacking
from backtest.tables.sources import Source

BLOCK_ROWS = 500_000


class FrameTable(Table):
    """A frame whose column names count as its first row, unless `named` is false."""

    def __init__(self, name: str, frame: pl.LazyFrame, named: bool = True) -> None:
        self.frame = frame
        self.schema = frame.collect_schema()
        self.name_rows = 1 if named else 0
        columns = self.schema.names()[: MAX_COLUMNS + 1]
        rows = frame.head(HEAD_ROWS).select(map(self._text, range(len(columns)))).collect()
        head = [list(row) for row in rows.fill_null("").rows()]
        super().__init__(name, [columns, *head] if named else head)

    def _text(self, at: int) -> pl.Expr:
        kind = self.schema.dtypes()[at]
        column = pl.nth(at)
        if kind.is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
            return column.is_null().cast(pl.String)
        return (column.fill_nan(None) if kind.is_float() else column).cast(pl.String)

    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[pl.DataFrame, Details]]:
        def column(name: str) -> pl.Expr:
            at = header.names.index(name)
            numeric = kinds[name].is_numeric() and self.schema.dtypes()[at].is_numeric()
            return (pl.nth(at).cast(kinds[name]) if numeric else self._text(at)).alias(name)

        def details(rows: Array, names: Sequence[str]) -> pl.DataFrame:
            at = rows.astype(np.int64) - 1 - self.name_rows
            first = int(at[0]) if len(at) else 0
            stop = int(at[-1]) + 1 if len(at) else 0
            texts = (self._text(header.names.index(name)).alias(name) for name in names)
            return self.frame.slice(first, stop - first).select(texts).collect()[at - first]

        data = self.frame.select(map(column, kinds)).with_row_index(ROW, offset=1 + self.name_rows)
        for block in data.filter(pl.col(ROW) > header.first_row).collect_batches(
            chunk_size=BLOCK_ROWS
        ):
            yield block, details


def parquet(source: Source) -> Table:
    """A Parquet file's table."""
    import pyarrow.parquet

    content = source.path if source.is_plain else io.BytesIO(source.content())
    footer = pyarrow.parquet.read_metadata(content)
    groups = map(footer.row_group, range(footer.num_row_groups))
    unpacked = max(footer.num_rows, sum(group.total_byte_size for group in groups))
    check_unpacking(source.name, source.path.stat().st_size, unpacked)
    return FrameTable(source.name, pl.scan_parquet(content, glob=False))


def feather(source: Source) -> Table:
    """A Feather (Arrow) file's table."""
    content = source.path if source.is_plain else source.content()
    packed = source.path.stat().st_size
    unpacked = 0
    with pa.ipc.open_file(content) as file:  # it states no size, so each batch is unpacked
        for batch in map(file.get_batch, range(file.num_record_batches)):
            unpacked += max(batch.nbytes, batch.num_rows)
            check_unpacking(source.name, packed, unpacked)
    return FrameTable(source.name, pl.scan_ipc(content, glob=False))


def sheets(source: Source) -> list[Table]:
    """Every sheet of a workbook that holds anything."""
    import fastexcel

    content = source.content()  # given a path, the library would go by its suffix
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacking(source.name, len(content), unpacked, MAX_WORKBOOK_BYTES)
    found: list[Table] = []
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            cells = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            top = cells.head(HEAD_ROWS).iter_rows()
            if any(cell and cell.strip() for row in top for cell in row):
                found.append(FrameTable(f"{source.name}:{name}", cells.lazy(), named=False))
                found[-1].trimmed = True
    except fastexcel.FastExcelError as error:
        raise DataError(
            f"{source.name} is not a workbook, or is locked, damaged or cut short: {error}"
        ) from None
    if not found:
        raise DataError(f"{source.name} is empty. Download or export it again.")
    return found
