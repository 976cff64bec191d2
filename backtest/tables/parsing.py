"""Parses chunks of delimited text on every core.

pyarrow does the parsing because it reports each row with the wrong number of fields. polars is a
little faster, but pads a short row without a word.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from backtest.errors import DataError
from backtest.months import Array
from backtest.tables import dialect, notes, quoting, splitting
from backtest.tables.base import Kinds
from backtest.tables.cells import ROW
from backtest.tables.chunks import count_lines
from backtest.tables.limits import MAX_FIELD_BYTES, too_long
from backtest.workers import cores, in_turn

BLOCK_CHUNKS = 16
CHUNKS_AHEAD_PER_CORE = 4
MOST_MISFITS = 1000
MOST_CELLS_PER_BYTE = 4
FEW_OF_THE_ROWS = 0.25  # with more, it is quicker to parse all than to pick them out
FEW_OF_THE_FIELDS = 0.3  # with more kept, pyarrow is quicker than `splitting`
FEW_CELLS = 1_000_000
ARROW_KINDS = {
    pl.Float32: pa.float32(),
    pl.Float64: pa.float64(),
    pl.Categorical: pa.dictionary(pa.int32(), pa.string()),
    pl.String: pa.string(),
}
CLOSE_THE_QUOTE = "Close or remove the quote, or download the file again."


@dataclass(frozen=True)
class _Parsed:
    chunk: bytes
    table: Any  # None if there are too many misfits
    misfits: list[Any]  # pyarrow's rows with another number of fields
    ends_in_quotes: bool
    swallower: int | None = None  # the table's first row that has other rows inside a field
    starts: Array | None = None  # of each row in the chunk, if they are known

    @property
    def count(self) -> int:
        return len(self.table) + len(self.misfits)

    def rows(self, first_row: int) -> Array:
        """The number in the file of each of the table's rows."""
        rows = np.arange(first_row, first_row + self.count, dtype=np.uint32)
        return np.delete(rows, [misfit.number - 1 for misfit in self.misfits])


@dataclass(frozen=True)
class _Piece:
    chunk: bytes
    table: Any
    first_row: int
    count: int  # of rows, with the misfits
    rows: Array  # the table's
    starts: Array | None


@dataclass(frozen=True)
class Parser:
    """Reads one file's rows, and refuses any that is shifted or lost inside a quote."""

    source: str
    separator: str
    names: list[str]  # of every field
    kinds: Kinds  # of those to keep
    numbers_as_text: bool
    spaced: bool  # a space follows each separator
    bare_na_is_missing: bool

    def blocks(self, chunks: Iterator[bytes], first_row: int) -> Iterator["Block"]:
        """Chunks are small, to suit the processor's cache. Blocks are large, to be few."""
        pieces: list[_Piece] = []
        unfinished = b""
        open_row = None  # the row in which `unfinished` breaks off
        for ahead in self._in_order(chunks):
            # A chunk that was cut inside a quoted field is parsed again, with the rest of it.
            parsed = self._parse(unfinished + ahead.chunk) if unfinished else ahead
            self._check(parsed, first_row)
            unfinished = parsed.chunk if parsed.ends_in_quotes else b""
            if unfinished:
                last_row = first_row + parsed.count - 1
                if last_row == open_row and len(ahead.chunk) > MAX_FIELD_BYTES:
                    raise self._runs_on(last_row)
                open_row = last_row
                continue
            full = len(pieces) == BLOCK_CHUNKS
            if full or (pieces and parsed.table.schema != pieces[0].table.schema):
                yield Block(self, pieces)
                pieces = []
            rows = parsed.rows(first_row)
            pieces.append(
                _Piece(parsed.chunk, parsed.table, first_row, parsed.count, rows, parsed.starts)
            )
            first_row += parsed.count
        if unfinished:
            raise DataError(
                f"{self.source}, row {open_row}: a quote is opened and never "
                f"closed, or the file was cut short. {CLOSE_THE_QUOTE}"
            )
        if pieces:
            yield Block(self, pieces)

    def _in_order(self, chunks: Iterator[bytes]) -> Iterator[_Parsed]:
        if cores() == 1:
            yield from map(self._parse, chunks)
            return
        first = list(islice(chunks, 1))
        is_plain = all(b'"' not in chunk for chunk in first)
        chunks = chain(first, chunks)
        if self._may_split and is_plain:  # so quick that reading and using it fill the other cores
            yield from in_turn(self._parse, chunks, cores() // 2)
            return
        with ThreadPoolExecutor(cores()) as pool:
            waiting: deque[Future[_Parsed]] = deque()
            for chunk in chunks:
                waiting.append(pool.submit(self._parse, chunk))
                if len(waiting) > CHUNKS_AHEAD_PER_CORE * cores():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def _check(self, parsed: _Parsed, first_row: int) -> None:
        for misfit in parsed.misfits:
            row = first_row + misfit.number - 1
            is_unfinished = parsed.ends_in_quotes and misfit.number == parsed.count
            if len(misfit.text) > MAX_FIELD_BYTES:
                raise self._runs_on(row)
            if not is_unfinished:
                self._check_misfit(misfit, row)
        if parsed.table is None:
            raise DataError(f"{self.source}, from row {first_row}: this is text, not a table.")
        if parsed.swallower is not None:
            raise self._runs_on(parsed.rows(first_row)[parsed.swallower])

    def _check_misfit(self, misfit: Any, row: int) -> None:
        """A title or a total may stand on a shorter line. Any other misfit is damage."""
        if count_lines(misfit.text.encode()) > 1:
            if misfit.actual_columns > 1 or not all(map(notes.is_note, misfit.text.splitlines())):
                raise self._runs_on(row)
            return
        first, *others = dialect.split([misfit.text], self.separator)[0] or [""]
        alone = not any(cell.strip() for cell in others)
        if not ((alone and notes.is_note(first)) or notes.is_short_total(first, others)):
            raise DataError(
                f"{self.source}, row {row}: {misfit.actual_columns} fields where {len(self.names)} "
                "are expected. The row is shifted against the header, or the file was cut short. "
                "Download or export it again."
            )

    def _runs_on(self, row: int) -> DataError:
        return DataError(
            f"{self.source}, row {row}: a quote that opens here runs on over the rows below it, "
            f"or the row is shifted. {CLOSE_THE_QUOTE}"
        )

    def _parse(self, chunk: bytes) -> _Parsed:
        self._check_line_lengths(chunk)
        if self.spaced:
            chunk = chunk.replace(f'{self.separator} "'.encode(), f'{self.separator}"'.encode())
        typed = {name: ARROW_KINDS[kind] for name, kind in self.kinds.items()}
        as_text = typed | {
            name: pa.string() for name, kind in self.kinds.items() if kind.is_numeric()
        }
        if plain := self._split(chunk, as_text if self.numbers_as_text else typed):
            return plain
        lines = count_lines(chunk)
        try:
            parsed = self.arrow(chunk, as_text if self.numbers_as_text else typed, lines)
        except pa.ArrowInvalid:  # a number with a sign or a fault, which Cells will read or name
            parsed = self.arrow(chunk, as_text, lines)
        if parsed.table is None or parsed.count == lines:
            return parsed
        fields = parsed.table
        if parsed.misfits or parsed.count + quoting.line_feeds_in(fields) != lines:
            fields = self.arrow(chunk, dict.fromkeys(self.names, pa.string()), lines).table
        if parsed.ends_in_quotes:  # the last row is judged once it is whole
            fields = fields[:-1]
        swallower = quoting.first_swallower(fields, len(self.names), self.separator, self.spaced)
        return replace(parsed, swallower=swallower)

    @property
    def _may_split(self) -> bool:
        is_wide = len(self.kinds) <= FEW_OF_THE_FIELDS * len(self.names)
        return is_wide and not self.bare_na_is_missing

    def _split(self, chunk: bytes, kinds: dict[str, Any]) -> _Parsed | None:
        """The quick way to a few fields of many. None leaves anything unusual to pyarrow."""
        if not self._may_split:
            return None
        with suppress(pa.ArrowInvalid):
            if found := splitting.split(chunk, self.separator, self.names, kinds):
                table, starts = found
                return _Parsed(chunk, table, [], ends_in_quotes=False, starts=starts)
        return None

    def _check_line_lengths(self, chunk: bytes) -> None:
        start = 0
        while len(chunk) - start > MAX_FIELD_BYTES:
            stop = start + MAX_FIELD_BYTES + 1
            end = chunk.rfind(b"\n", start, stop)
            if end < 0:
                end = chunk.rfind(b"\r", start, stop)
            if end < 0:
                raise too_long(self.source)
            start = end + 1

    def arrow(self, chunk: bytes, kinds: dict[str, Any], lines: int) -> _Parsed:
        """Parse a chunk of so many lines, keeping the columns in `kinds`."""
        misfits: list[Any] = []

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip" if len(misfits) <= MOST_MISFITS else "error"

        # pyarrow closes an open quote at the end without a word. So one more line is added, too
        # wide to fit: it comes back as a misfit unless a quote has swallowed it.
        probe = "\x1f" + self.separator * len(self.names)
        line_end = b"" if chunk.endswith((b"\n", b"\r")) else b"\n"
        probed = b"".join([chunk, line_end, probe.encode()])
        # Blank lines keep the row numbers right, but millions of them would fill the memory.
        mostly_blank = lines * len(self.names) > MOST_CELLS_PER_BYTE * len(chunk) + FEW_CELLS
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(probed),
                pyarrow.csv.ReadOptions(
                    column_names=self.names, use_threads=False, block_size=len(probed) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=mostly_blank,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=list(kinds),
                    column_types=kinds,
                    null_values=["", "NA"] if self.bare_na_is_missing else [""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=not self.bare_na_is_missing,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            if len(misfits) <= MOST_MISFITS:
                raise
            return _Parsed(chunk, None, misfits, ends_in_quotes=False)
        if misfits and misfits[-1].text == probe:
            return _Parsed(chunk, table, misfits[:-1], ends_in_quotes=False)
        return _Parsed(chunk, table, misfits, ends_in_quotes=True)


@dataclass(frozen=True)
class Block:
    """Consecutive chunks, parsed to the same types."""

    parser: Parser
    pieces: list[_Piece]

    def frame(self) -> pl.DataFrame:
        """The kept columns, and ROW."""
        table = pa.concat_tables([piece.table for piece in self.pieces]).combine_chunks()
        rows = np.concatenate([piece.rows for piece in self.pieces])
        return pl.DataFrame(table).with_columns(pl.Series(ROW, rows))

    def details(self, rows: Array, names: Sequence[str]) -> pl.DataFrame:
        """Other columns of a few rows, as text. Only their lines are parsed again."""
        kinds = dict.fromkeys(names, pa.string())
        if not len(rows):
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        edges = np.searchsorted(rows, [piece.first_row for piece in self.pieces[1:]])
        wanted = zip(self.pieces, np.split(rows, edges), strict=True)
        chosen = [(piece, own, _lines_of(piece, own)) for piece, own in wanted if len(own)]
        tables = []
        for are_picked, alike in groupby(chosen, key=lambda each: bool(each[2])):
            if are_picked:
                _, owns, texts = zip(*alike, strict=True)
                tables.append(self.parser.arrow(b"".join(texts), kinds, sum(map(len, owns))).table)
            else:
                tables += [self._parse_again(piece, own, kinds) for piece, own, _ in alike]
        return pl.DataFrame(pa.concat_tables(tables).combine_chunks())

    def _parse_again(self, piece: _Piece, rows: Array, kinds: dict[str, Any]) -> Any:
        table = self.parser.arrow(piece.chunk, kinds, count_lines(piece.chunk)).table
        return table.take(np.searchsorted(piece.rows, rows))


def _lines_of(piece: _Piece, rows: Array) -> bytes:
    """The text of these rows. Empty where they are many, or cannot be picked out by line."""
    if len(rows) > FEW_OF_THE_ROWS * piece.count:
        return b""
    if piece.starts is None:
        ends = np.flatnonzero(np.frombuffer(piece.chunk, np.uint8) == ord("\n")) + 1
        edges = np.append(0, ends)
    else:
        edges = np.append(piece.starts, len(piece.chunk))
    if len(edges) - 1 != piece.count:
        return b""
    return splitting.picked(piece.chunk, edges, rows - piece.first_row)
