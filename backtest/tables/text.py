"""Delimited text, plain or packed: its dialect, and its rows in chunks."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import charset_normalizer
import numpy as np
import polars as pl
import pyarrow as pa

from backtest.errors import DataError
from backtest.tables.base import (
    HEAD_ROWS,
    MAX_FIELD_BYTES,
    Details,
    Header,
    Kinds,
    Table,
    check_unpacking,
)
from backtest.tables.cells import ROW
from backtest.tables.parsing import Parser, too_long
from backtest.tables.sources import Source

HEAD_BYTES, CHUNK_BYTES = 2 * MAX_FIELD_BYTES, 4 << 20
LOOK_AHEAD_BYTES = 128 << 20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class TextTable(Table):
    def __init__(self, source: Source) -> None:
        self.source = source
        name = source.name
        with source.opened() as (stream, file):
            head = stream.read(HEAD_BYTES)
            if isinstance(stream, gzip.GzipFile):  # it states no size, so look ahead before parsing
                unpacked = stream.seek(LOOK_AHEAD_BYTES)
                check_unpacking(name, file.tell(), unpacked)
        if len(head) == HEAD_BYTES:  # it may end inside a character
            head = head.rstrip(bytes(range(128, 256)))
        text = charset_normalizer.from_bytes(head, threshold=9, cp_isolation=ENCODINGS).best()
        if text is None:
            raise DataError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252.")
        self.encoding = text.encoding
        self.lines = list(islice(io.StringIO(str(text), newline=None), HEAD_ROWS))
        if max(map(len, self.lines), default=0) > MAX_FIELD_BYTES:
            raise too_long(name)
        csv.field_size_limit(max(csv.field_size_limit(), HEAD_BYTES))
        self.separator = max(",;\t|", key=lambda mark: sum(line.count(mark) for line in self.lines))
        # A line at a time, so that a stray quote in a title cannot swallow the header.
        super().__init__(name, [next(self._split([line]), []) for line in self.lines])
        cells = "\n".join(cell.strip(" %$") for row in self.head for cell in row)
        commas, points = (
            len(
                re.findall(
                    rf"^-?(\d{{1,3}}([ {group}]\d{{3}})+|\d*)[{mark}](\d{{1,2}}|\d{{4,}})$",
                    cells,
                    re.M,
                )
            )
            for mark, group in (",.", ".,")
        )
        self.decimal_comma = commas > points
        unclear = re.search(r"^[1-9]\d{0,2}\.\d{3}$", cells, re.M)
        if unclear and self.separator == ";" and not commas + points:
            raise DataError(
                f"{name}: the point in {unclear[0]} could mark thousands or decimals. "
                "Save the file without thousands separators."
            )

    def _split(self, lines: list[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    def _chunks(self, skip_lines: int) -> Iterator[bytes]:
        """The data as UTF-8, in pieces that end where a row ends."""
        with self.source.opened() as (stream, file):
            if self.encoding != "utf_8":
                utf8 = pa.transcoding_input_stream(pa.input_stream(stream), self.encoding, "utf-8")
                stream = io.BufferedReader(utf8)
            head = stream.read(HEAD_BYTES)
            above = re.match(rb"(\xef\xbb\xbf)?([^\r\n]*(\r\n|\r|\n|\Z)){%d}" % skip_lines, head)
            rest, unpacked = head[above.end() if above else 0 :], 0
            while more := stream.read(CHUNK_BYTES):
                unpacked += len(more)
                check_unpacking(self.name, file.tell(), unpacked)
                if not (end := _last_row_end(rest, more)):
                    if len(rest) + len(more) > HEAD_BYTES + MAX_FIELD_BYTES:
                        raise too_long(self.name)
                    rest += more
                    continue
                yield b"".join([rest, memoryview(more)[:end]])
                rest = more[end:]
            if rest:
                yield rest

    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[pl.DataFrame, Details]]:
        named = max(at for at, name in enumerate(header.names) if name) + 1
        widths = Counter(len(row) for row in self._split(self.lines[header.first_row :]))
        width = next((width for width, _ in widths.most_common() if width >= named), named)
        names = [*header.names[:named], *[""] * (width - named)]
        names = [
            name if name and names.count(name) == 1 else f"#{at}" for at, name in enumerate(names)
        ]
        beyond = names[named:] if header.spelled else []  # past the header: they must be empty
        parser = Parser(
            self.name,
            self.separator,
            names,
            {**kinds, **dict.fromkeys(beyond, pl.String)},
            numbers_as_text=self.decimal_comma,
            spaced=bool(header.spelled)
            and f"{self.separator} " in self.lines[header.first_row - 1],
        )
        for block in parser.blocks(self._chunks(header.first_row), header.first_row + 1):
            frame = block.frame()
            for name in beyond:
                if len(shifted := frame.filter(pl.col(name).str.strip_chars() != "")):
                    raise DataError(
                        f"{self.name}, row {shifted[ROW][0]}: there are more values than the "
                        "header has names, so the row is shifted against it. Export it again."
                    )
            yield frame.drop(beyond), block.details


def _last_row_end(before: bytes, more: bytes) -> int:
    """Where the last whole row ends in `more`: at a line end outside quotes. 0 if none does.

    If quotes never pair up within a field's limit, one is a stray, and any line end will do.
    """
    mark = b"\n" if b"\n" in more else b"\r"
    quotes = before.count(b'"') + int(np.count_nonzero(np.frombuffer(more, np.uint8) == ord('"')))
    stop, last = len(more), more.rfind(mark, 0, -1)
    while (end := more.rfind(mark, 0, stop - 1 if stop == len(more) else stop)) >= 0:
        quotes, stop = quotes - more.count(b'"', end, stop), end
        if not quotes % 2:
            return end + 1
        if len(more) - end > MAX_FIELD_BYTES:
            return last + 1
    return 0
