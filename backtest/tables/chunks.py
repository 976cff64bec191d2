"""A text file as pieces of UTF-8 that end at line ends."""

import io
from collections.abc import Generator, Iterator
from functools import cache, partial
from typing import IO

import numpy as np
import pyarrow as pa

from backtest.errors import DataError
from backtest.tables import decoding
from backtest.tables.formats import UTF_16_MARKS
from backtest.tables.limits import MAX_FIELD_BYTES, check_unpacking, too_long
from backtest.tables.sources import Source

HEAD_BYTES = 2 * MAX_FIELD_BYTES
CHUNK_BYTES = 4 << 20
LARGEST_COUNTED_BYTES = 31 << 20
LONG_LINE_BYTES = 10_000


def chunks(source: Source) -> Generator[bytes, None, None]:
    """The whole text. Its encoding is judged on the first piece that is not ASCII."""
    encoding = None
    offset = 0
    for chunk in _undecoded(source):
        if np.frombuffer(chunk, np.int8).min() >= 0:  # `isascii`, letting go of the interpreter
            yield chunk
        else:
            encoding = encoding or decoding.encoding_of(chunk)
            try:
                decoded = decoding.as_utf8(chunk, encoding)
            except UnicodeDecodeError as error:
                raise _undecodable(source, offset + error.start, chunk[error.start]) from None
            yield decoded
        offset += len(chunk)


def count_lines(chunk: bytes) -> int:
    """Lines may end in LF, CRLF or CR, and the last in nothing."""
    values = np.frombuffer(chunk, np.uint8)
    ends = np.count_nonzero(values == ord("\n"))
    if b"\r" in chunk:
        returns = np.flatnonzero(values[:-1] == ord("\r"))
        ends += np.count_nonzero(values[returns + 1] != ord("\n"))
    unfinished = chunk and not chunk.endswith(b"\n")
    return int(ends) + (1 if unfinished else 0)


def _undecodable(source: Source, offset: int, byte: int) -> DataError:
    line = 0
    for chunk in _undecoded(source):
        line += count_lines(chunk[: offset + 1])
        offset -= len(chunk)
        if offset < 0:
            break
    return DataError(
        f"{source.name}, line {line}: the byte {byte:#04x} does not fit the file's encoding. The "
        "file mixes encodings, or is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
    )


@cache
def _keep_freed_memory() -> None:
    """glibc keeps free twice the largest block that it has seen freed, and gives back the rest.

    Chunks would be given back and faulted in again all the time. This block is never touched.
    """
    bytes(LARGEST_COUNTED_BYTES)


def _undecoded(source: Source) -> Iterator[bytes]:
    _keep_freed_memory()
    with source.opened() as (content, file):
        stream = _with_ascii_line_ends(content)
        rest = b""
        unpacked = 0
        read = partial(_whole_lines, stream) if stream is file else stream.read
        while more := read(CHUNK_BYTES if unpacked else HEAD_BYTES):
            unpacked += len(more)
            check_unpacking(source.name, file.tell(), unpacked)
            end = _likely_row_end(rest, more) if stream.peek(1) else len(more)
            if end == len(more) and not rest:
                yield more
            elif end:
                yield b"".join([rest, memoryview(more)[:end]])
                rest = more[end:]
            elif len(rest) + len(more) > HEAD_BYTES + MAX_FIELD_BYTES:
                raise too_long(source.name)
            else:
                rest += more


def _whole_lines(file: IO[bytes], size: int) -> bytes:
    """So many bytes, and the rest of their last line: most chunks then need no copying."""
    start = file.tell()
    file.seek(start + size)
    rest_of_line = file.readline(LONG_LINE_BYTES)
    file.seek(start)
    return file.read(size + len(rest_of_line))


def _with_ascii_line_ends(stream: IO[bytes]) -> io.BufferedReader:
    buffered: io.BufferedReader = stream  # type: ignore[assignment]
    if not buffered.peek(2).startswith(UTF_16_MARKS):
        return buffered
    utf8 = pa.transcoding_input_stream(pa.input_stream(stream), decoding.UTF_16, decoding.UTF_8)
    return io.BufferedReader(utf8)


def _likely_row_end(before: bytes, more: bytes) -> int:
    """The last line end in `more` with an even number of quotes before it. 0 if it has no line end.

    If quotes never pair up, the last line end will do. The parser checks that a row ends there.
    """
    mark = b"\n" if b"\n" in more else b"\r"
    quotes = before.count(b'"')
    if b'"' in more:
        quotes += int(np.count_nonzero(np.frombuffer(more, np.uint8) == ord('"')))
    last = more.rfind(mark, 0, None if mark == b"\n" else -1)  # a last CR may have its LF to come
    end = last
    stop = len(more)
    while end >= 0 and len(more) - end <= MAX_FIELD_BYTES:
        quotes -= more.count(b'"', end, stop)
        if quotes % 2 == 0:
            return end + 1
        stop = end
        end = more.rfind(mark, 0, stop)
    return last + 1
