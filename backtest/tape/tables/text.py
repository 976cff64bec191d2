"""Delimited text, plain or packed, parsed in blocks on every core."""

import csv
import gzip
import io
import re
import zipfile
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from backtest.errors import DataError
from backtest.tape.tables.base import (
    HEAD_ROWS,
    MAX_FIELD_BYTES,
    NOTE,
    Header,
    Kinds,
    Table,
    check_unpacking,
)
from backtest.tape.tables.cells import ROW
from backtest.workers import cores

BLOCK_BYTES = 16 << 20
ARROW_KINDS = {
    pl.Float32: pa.float32(),
    pl.Float64: pa.float64(),
    pl.Categorical: pa.dictionary(pa.int32(), pa.string()),
    pl.String: pa.string(),
}


@dataclass(frozen=True)
class _Parsed:
    frame: pl.DataFrame
    misfits: list[Any]  # pyarrow's rows with another number of fields


class TextTable(Table):
    def __init__(self, path: Path, member: str | None = None) -> None:
        self.path, self.member = path, member
        name = f"{path}:{member}" if member else str(path)
        with self._unpacked() as stream:
            start = stream.read(2 * MAX_FIELD_BYTES)
        whole = start if len(start) < 2 * MAX_FIELD_BYTES else start.rstrip(bytes(range(128, 256)))
        known = ["utf_8", "utf_16", "cp1252"]
        text = charset_normalizer.from_bytes(whole, threshold=9, cp_isolation=known).best()
        if text is None:
            raise DataError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252.")
        self.encoding = text.encoding
        self.lines = list(islice(io.StringIO(str(text), newline=None), HEAD_ROWS))
        if max(map(len, self.lines), default=0) > MAX_FIELD_BYTES:
            raise DataError(f"{name} has a line past the limit, {MAX_FIELD_BYTES:,} bytes.")
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_FIELD_BYTES))
        self.separator = max(",;\t|", key=lambda mark: sum(line.count(mark) for line in self.lines))
        # A line at a time, so that a stray quote in a title cannot swallow the header.
        super().__init__(name, [next(self._split([line]), []) for line in self.lines])
        cells = "\n".join(cell.strip(" %$") for row in self.head for cell in row)
        decimals = Counter(re.findall(r"^-?\d[\d., ]*([.,])(?:\d{1,2}|\d{4,})$", cells, re.M))
        self.decimal_comma = decimals[","] > decimals["."]

    def _split(self, lines: list[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.member:
                stream = stack.enter_context(zipfile.ZipFile(stream).open(self.member))
            elif self.path.suffix.lower() == ".gz":
                stream = stack.enter_context(gzip.open(stream))
            yield stream

    def _chunks(self, skip_lines: int) -> Iterator[bytes]:
        """The data as UTF-8, in pieces that end where a row ends."""
        with self._unpacked() as raw:
            stream: Any = raw
            if self.encoding != "utf_8":
                stream = pa.transcoding_input_stream(pa.input_stream(raw), self.encoding, "utf-8")
                stream = io.BufferedReader(stream)
            chunk, unpacked = _whole_rows(stream), 0
            above = re.match(
                rb"(?:\xef\xbb\xbf)?(?:[^\r\n]*(?:\r\n|\r|\n|\Z)){%d}" % skip_lines, chunk
            )
            chunk = chunk[above.end() if above else 0 :]
            while chunk:
                unpacked += len(chunk)
                check_unpacking(self.name, self.path.stat().st_size, unpacked)
                yield chunk
                chunk = _whole_rows(stream)

    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[pl.DataFrame]:
        named = max(at for at, name in enumerate(header.names) if name) + 1
        widths = Counter(len(row) for row in self._split(self.lines[header.first_row :]))
        width = next((width for width, _ in widths.most_common() if width >= named), named)
        names = [
            name if name in kinds else f"#{at}" for at, name in enumerate(header.names[:named])
        ]
        beyond = [f"#{at}" for at in range(named, width)] if header.spelled else []
        names += [f"#{at}" for at in range(named, width)]
        wanted = {**kinds, **dict.fromkeys(beyond, pl.String)}
        spaced = f"{self.separator} " in self.lines[max(header.first_row - 1, 0)] and header.spelled

        first_row = header.first_row + 1
        for parsed in _in_order(
            lambda chunk: self._parse(chunk, names, wanted, bool(spaced)),
            self._chunks(header.first_row),
        ):
            count = len(parsed.frame) + len(parsed.misfits)
            for misfit in parsed.misfits:
                self._check_misfit(misfit, first_row + misfit.number - 1, width)
            skipped = [misfit.number - 1 for misfit in parsed.misfits]
            rows = np.delete(np.arange(first_row, first_row + count, dtype=np.uint32), skipped)
            frame = parsed.frame.with_columns(pl.Series(ROW, rows))
            for name in beyond:
                if len(shifted := frame.filter(pl.col(name).str.strip_chars() != "")):
                    raise DataError(
                        f"{self.name}, row {shifted[ROW][0]}: there are more values than the "
                        "header has names, so the row is shifted against it. Export it again."
                    )
            yield frame.drop(beyond)
            first_row += count

    def _check_misfit(self, misfit: Any, row: int, width: int) -> None:
        first, *others = next(self._split([misfit.text]), None) or [""]
        if any(cell.strip() for cell in others) or not re.search(NOTE, first):
            raise DataError(
                f"{self.name}, row {row}: {misfit.actual_columns} fields where {width} are "
                "expected. The row is shifted against the header, or the file was cut short. "
                "Download or export it again."
            )

    def _parse(self, chunk: bytes, names: list[str], kinds: Kinds, spaced: bool) -> _Parsed:
        codes = np.frombuffer(chunk, np.uint8)
        ends = np.flatnonzero(codes == (10 if b"\n" in chunk[:MAX_FIELD_BYTES] else 13))
        if np.diff(ends, prepend=0, append=len(codes)).max() > MAX_FIELD_BYTES:
            raise DataError(f"{self.name} has a line past the limit, {MAX_FIELD_BYTES:,} bytes.")
        if re.search(rb'[,;\t|]"[^"\r\n]*\Z', chunk[-1000:]) and chunk.count(b'"') % 2:
            raise DataError(f"{self.name} was cut short inside its last row. Download it again.")
        if codes.max() > 127:
            chunk = chunk.decode(errors="replace").encode()
        if spaced:
            chunk = chunk.replace(f'{self.separator} "'.encode(), f'{self.separator}"'.encode())
        typed = {name: ARROW_KINDS[kind] for name, kind in kinds.items()}
        as_text = typed | {name: pa.string() for name, kind in kinds.items() if kind.is_numeric()}
        try:
            return self._arrow(chunk, names, as_text if self.decimal_comma else typed)
        except pa.ArrowInvalid:  # a number with a sign or a fault, which Cells will read or name
            return self._arrow(chunk, names, as_text)

    def _arrow(self, chunk: bytes, names: list[str], kinds: dict[str, Any]) -> _Parsed:
        misfits: list[Any] = []

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(chunk) + 1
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
        return _Parsed(pl.DataFrame(table), misfits)


def _whole_rows(stream: IO[bytes]) -> bytes:
    """A block, and then the rest of the row it ends in, which may span lines inside quotes."""
    pieces = [stream.read(BLOCK_BYTES), stream.readline(MAX_FIELD_BYTES + 1)]
    quotes = np.count_nonzero(np.frombuffer(pieces[0], np.uint8) == ord('"'))
    quotes, room = quotes + pieces[1].count(b'"'), MAX_FIELD_BYTES
    while quotes % 2 and room > 0 and pieces[-1]:
        pieces.append(stream.readline(MAX_FIELD_BYTES + 1))
        quotes, room = quotes + pieces[-1].count(b'"'), room - len(pieces[-1])
    return b"".join(pieces)


def _in_order(parse: Any, chunks: Iterator[bytes]) -> Iterator[_Parsed]:
    """Parse on every core, reading only a few chunks ahead."""
    with ThreadPoolExecutor(cores()) as pool:
        waiting: deque[Future[_Parsed]] = deque()
        for chunk in chunks:
            waiting.append(pool.submit(parse, chunk))
            if len(waiting) > cores():
                yield waiting.popleft().result()
        for future in waiting:
            yield future.result()
