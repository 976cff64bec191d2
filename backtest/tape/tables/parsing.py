"""Parses chunks of delimited text on every core.

pyarrow does the parsing because it reports each row with the wrong number of fields. polars is a
little faster, but pads a short row without a word.
"""

import csv
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from backtest.errors import DataError
from backtest.months import Array
from backtest.tape.tables.base import MAX_FIELD_BYTES, NOTE, Kinds
from backtest.tape.tables.cells import ROW
from backtest.workers import cores

FRAME_BYTES = 48 << 20
ARROW_KINDS = {
    pl.Float32: pa.float32(),
    pl.Float64: pa.float64(),
    pl.Categorical: pa.dictionary(pa.int32(), pa.string()),
    pl.String: pa.string(),
}


def too_long(name: str) -> DataError:
    return DataError(f"{name} has a line or a field past the limit, {MAX_FIELD_BYTES:,} bytes.")


@dataclass(frozen=True)
class _Parsed:
    table: Any
    misfits: list[Any]  # pyarrow's rows with another number of fields


@dataclass(frozen=True)
class Parser:
    source: str
    separator: str
    names: list[str]  # of every field
    kinds: Kinds  # of those to keep
    numbers_as_text: bool
    spaced: bool  # a space follows each separator

    def frames(self, chunks: Iterator[bytes], first_row: int) -> Iterator[pl.DataFrame]:
        """Chunks are small, to suit the processor's cache. Frames are large, to be few."""
        tables: list[Any] = []
        rows: list[Array] = []
        size = 0
        for parsed in self._in_order(chunks):
            if tables and (size > FRAME_BYTES or parsed.table.schema != tables[0].schema):
                yield _frame(tables, rows)
                size = 0
            count, skipped = len(parsed.table) + len(parsed.misfits), []
            for misfit in parsed.misfits:
                self._check(misfit, first_row + misfit.number - 1)
                skipped.append(misfit.number - 1)
            rows.append(
                np.delete(np.arange(first_row, first_row + count, dtype=np.uint32), skipped)
            )
            tables.append(parsed.table)
            first_row, size = first_row + count, size + parsed.table.get_total_buffer_size()
        if tables:
            yield _frame(tables, rows)

    def _in_order(self, chunks: Iterator[bytes]) -> Iterator[_Parsed]:
        with ThreadPoolExecutor(cores()) as pool:
            waiting: deque[Future[_Parsed]] = deque()
            for chunk in chunks:
                waiting.append(pool.submit(self._parse, chunk))
                if len(waiting) > 4 * cores():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def _check(self, misfit: Any, row: int) -> None:
        """A title or a total may stand alone on its line. Any other misfit is damage."""
        first, *others = next(csv.reader([misfit.text], delimiter=self.separator), None) or [""]
        if any(cell.strip() for cell in others) or not re.search(NOTE, first):
            raise DataError(
                f"{self.source}, row {row}: {misfit.actual_columns} fields where {len(self.names)} "
                "are expected. The row is shifted against the header, or the file was cut short. "
                "Download or export it again."
            )

    def _parse(self, chunk: bytes) -> _Parsed:
        start = 0
        while len(chunk) - start > MAX_FIELD_BYTES:
            stop = start + MAX_FIELD_BYTES + 1
            if (end := max(chunk.rfind(mark, start, stop) for mark in (b"\n", b"\r"))) < 0:
                raise too_long(self.source)
            start = end + 1
        if re.search(rb'[,;\t|]"[^"\r\n]*\Z', chunk[-1000:]) and chunk.count(b'"') % 2:
            raise DataError(f"{self.source} was cut short inside its last row. Download it again.")
        if not chunk.isascii():
            chunk = chunk.decode(errors="replace").encode()
        if self.spaced:
            chunk = chunk.replace(f'{self.separator} "'.encode(), f'{self.separator}"'.encode())
        typed = {name: ARROW_KINDS[kind] for name, kind in self.kinds.items()}
        as_text = typed | {
            name: pa.string() for name, kind in self.kinds.items() if kind.is_numeric()
        }
        try:
            return self._arrow(chunk, as_text if self.numbers_as_text else typed)
        except pa.ArrowInvalid:  # a number with a sign or a fault, which Cells will read or name
            return self._arrow(chunk, as_text)

    def _arrow(self, chunk: bytes, kinds: dict[str, Any]) -> _Parsed:
        misfits: list[Any] = []

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                column_names=self.names, use_threads=False, block_size=len(chunk) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(kinds),
                column_types=kinds,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return _Parsed(table, misfits)


def _frame(tables: list[Any], rows: list[Array]) -> pl.DataFrame:
    """Empties both lists."""
    frame = pl.DataFrame(pa.concat_tables(tables).combine_chunks())
    frame = frame.with_columns(pl.Series(ROW, np.concatenate(rows)))
    tables.clear()
    rows.clear()
    return frame
