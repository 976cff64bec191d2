"""A table in delimited text, plain or packed."""

import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import polars as pl

from backtest.errors import DataError
from backtest.tables import dialect
from backtest.tables.base import HEAD_ROWS, Details, Header, Kinds, Table, check_head
from backtest.tables.cells import ROW
from backtest.tables.chunks import chunks
from backtest.tables.limits import MAX_FIELD_BYTES, check_unpacking, readable, too_long
from backtest.tables.parsing import Parser
from backtest.tables.sources import Source

LOOK_AHEAD_BYTES = 128 << 20


class TextTable(Table):
    """Its dialect is judged on its first lines, and its rows are read in blocks.

    The file is opened when anything but its name is first asked for, as a cached one need never be.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.name = source.name

    @cached_property
    def _top(self) -> "_Top":
        with readable(self.name):
            return _top_of(self.source)

    @property
    def head(self) -> list[list[str]]:  # type: ignore[override]
        """The first rows, as text."""
        return self._top.head

    @property
    def decimal_comma(self) -> bool:  # type: ignore[override]
        """Whether numbers are written as 1234,5."""
        return self._top.mark.comma

    @property
    def mark_in_doubt(self) -> bool:  # type: ignore[override]
        """Whether the first rows leave that open."""
        return self._top.mark.in_doubt

    def _blocks(self, header: Header, kinds: Kinds) -> Iterator[tuple[pl.DataFrame, Details]]:
        named = max(at for at, name in enumerate(header.names) if name) + 1
        names = self._field_names(header, named)
        beyond = names[named:] if header.spelled else []  # past the header: they must be empty
        from_header = self._top.lines[header.first_row - 1 :] if header.spelled else []
        parser = Parser(
            self.name,
            self._top.separator,
            names,
            {**kinds, **dict.fromkeys(beyond, pl.String)},
            numbers_as_text=self.decimal_comma or self.mark_in_doubt,
            spaced=any(f"{self._top.separator} " in line for line in from_header[:1]),
            bare_na_is_missing=dialect.quotes_only_text(from_header, self._top.separator),
        )
        for block in parser.blocks(self._chunks_below(header), header.first_row + 1):
            frame = block.frame()
            for name in beyond:
                shifted = frame.filter(pl.col(name).str.strip_chars() != "")
                if len(shifted):
                    raise DataError(
                        f"{self.name}, row {shifted[ROW][0]}: there are more values than the "
                        "header has names, so the row is shifted against it. Export it again."
                    )
            yield frame.drop(beyond), block.details

    def _field_names(self, header: Header, named: int) -> list[str]:
        """A distinct name for each field that most rows have."""
        widths = Counter(
            map(len, dialect.split(self._top.lines[header.first_row :], self._top.separator))
        )
        width = next((width for width, _ in widths.most_common() if width >= named), named)
        names = header.names[:named] + [""] * (width - named)
        return [
            name if name and names.count(name) == 1 else f"#{at}" for at, name in enumerate(names)
        ]

    def _chunks_below(self, header: Header) -> Iterator[bytes]:
        pieces = chunks(self.source)
        first = next(pieces)
        lines_above = header.first_row + self._top.lines_joined if header.first_row else 0
        above = re.match(rb"(\xef\xbb\xbf)?([^\r\n]*(\r\n|\r|\n|\Z)){%d}" % lines_above, first)
        if rest := first[above.end() if above else 0 :]:
            yield rest
        yield from pieces


@dataclass(frozen=True)
class _Top:
    """What a text table's first lines show."""

    separator: str
    lines: list[str]
    lines_joined: int  # to the first, where the header's names have line breaks
    head: list[list[str]]
    mark: dialect.DecimalMark


def _top_of(source: Source) -> _Top:
    _check_packing(source)
    lines = _first_lines(source)
    separator = dialect.separator_of(lines)
    top = dialect.lines_in_header(lines, separator)
    lines = [" ".join(line.rstrip("\n") for line in lines[:top]) + "\n", *lines[top:]]
    # A line at a time, so that a stray quote in a title cannot swallow the header.
    head = [dialect.split([line], separator)[0] for line in lines]
    check_head(source.name, head)
    if dialect.has_unheaded_row_names(lines, separator):
        next(row for row in head if row).insert(0, "")
    mark = dialect.decimal_mark((cell for row in head for cell in row), separator)
    return _Top(separator, lines, top - 1, head, mark)


def _check_packing(source: Source) -> None:
    """A gzip file states no size, so look ahead before parsing."""
    with source.opened() as (stream, file):
        if isinstance(stream, gzip.GzipFile):
            unpacked = stream.seek(LOOK_AHEAD_BYTES)
            check_unpacking(source.name, file.tell(), unpacked)


def _first_lines(source: Source) -> list[str]:
    with closing(chunks(source)) as pieces:
        text = io.TextIOWrapper(io.BytesIO(next(pieces, b"")), "utf-8-sig")
    lines = list(islice(text, HEAD_ROWS))
    if max(map(len, lines), default=0) > MAX_FIELD_BYTES:
        raise too_long(source.name)
    return lines
