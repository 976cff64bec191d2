"""Parses chunks of delimited text on every core.

pyarrow does the parsing because it reports each row with the wrong number of fields. polars is a
little faster, but pads a short row without a word.
"""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from backtest.errors import DataError
from backtest.months import Array
from backtest.tables.base import MAX_FIELD_BYTES, NOTE, Kinds
from backtest.tables.cells import ROW
from backtest.workers import cores

BLOCK_CHUNKS, MOST_MISFITS = 16, 1000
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
    chunk: bytes
    table: Any
    misfits: list[Any]  # pyarrow's rows with another number of fields


@dataclass(frozen=True)
class _Piece:
    chunk: bytes
    table: Any
    first_row: int
    count: int  # of rows, with the misfits
    rows: Array  # the table's


@dataclass(frozen=True)
class Parser:
    source: str
    separator: str
    names: list[str]  # of every field
    kinds: Kinds  # of those to keep
    numbers_as_text: bool
    spaced: bool  # a space follows each separator

    def blocks(self, chunks: Iterator[bytes], first_row: int) -> Iterator["Block"]:
        """Chunks are small, to suit the processor's cache. Blocks are large, to be few."""
        pieces: list[_Piece] = []
        for parsed in self._in_order(chunks):
            for misfit in parsed.misfits:
                self._check(misfit, first_row + misfit.number - 1)
            if parsed.table is None:
                raise DataError(f"{self.source}, from row {first_row}: this is text, not a table.")
            full = len(pieces) == BLOCK_CHUNKS
            if full or (pieces and parsed.table.schema != pieces[0].table.schema):
                yield Block(self, pieces)
                pieces = []
            count = len(parsed.table) + len(parsed.misfits)
            rows = np.arange(first_row, first_row + count, dtype=np.uint32)
            rows = np.delete(rows, [misfit.number - 1 for misfit in parsed.misfits])
            pieces.append(_Piece(parsed.chunk, parsed.table, first_row, count, rows))
            first_row += count
        if pieces:
            yield Block(self, pieces)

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
        if len(misfit.text) > MAX_FIELD_BYTES:
            raise too_long(self.source)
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
            return self.arrow(chunk, as_text if self.numbers_as_text else typed)
        except pa.ArrowInvalid:  # a number with a sign or a fault, which Cells will read or name
            return self.arrow(chunk, as_text)

    def arrow(self, chunk: bytes, kinds: dict[str, Any]) -> _Parsed:
        misfits: list[Any] = []

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip" if len(misfits) <= MOST_MISFITS else "error"

        # Blank lines keep the row numbers right, but millions of them would fill the memory.
        lines = np.count_nonzero(np.frombuffer(chunk, np.uint8) <= ord("\r"))
        mostly_blank = lines * len(self.names) > 4 * len(chunk) + 10**6
        read = partial(
            pyarrow.csv.read_csv,
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                column_names=self.names, use_threads=False, block_size=len(chunk) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=bool(mostly_blank),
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
        try:
            return _Parsed(chunk, read(), misfits)
        except pa.ArrowInvalid:
            if len(misfits) <= MOST_MISFITS:
                raise
            return _Parsed(chunk, None, misfits)


@dataclass(frozen=True)
class Block:
    parser: Parser
    pieces: list[_Piece]

    def frame(self) -> pl.DataFrame:
        table = pa.concat_tables([piece.table for piece in self.pieces]).combine_chunks()
        rows = np.concatenate([piece.rows for piece in self.pieces])
        return pl.DataFrame(table).with_columns(pl.Series(ROW, rows))

    def details(self, rows: Array, names: Sequence[str]) -> pl.DataFrame:
        """Other columns of a few rows, as text. Only their lines are parsed again."""
        kinds, tables = dict.fromkeys(names, pa.string()), []
        for piece in self.pieces:
            own = rows[
                slice(*np.searchsorted(rows, [piece.first_row, piece.first_row + piece.count]))
            ]
            ends = np.flatnonzero(np.frombuffer(piece.chunk, np.uint8) == ord("\n")) + 1
            if len(own) and len(ends) == piece.count:
                lines = own - piece.first_row
                spans = zip(np.append(0, ends)[lines].tolist(), ends[lines].tolist(), strict=True)
                tables.append(
                    self.parser.arrow(b"".join(piece.chunk[a:b] for a, b in spans), kinds).table
                )
            elif len(own):  # rows are not lines here
                tables.append(
                    self.parser.arrow(piece.chunk, kinds).table.take(
                        np.searchsorted(piece.rows, own)
                    )
                )
        empty = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        return pl.DataFrame(pa.concat_tables(tables).combine_chunks()) if tables else empty
