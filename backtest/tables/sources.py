"""The bytes of a file or of a member of a zip archive, unpacked."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from backtest.errors import DataError
from backtest.tables.limits import MAX_WORKBOOK_BYTES, check_unpacking

SIGNATURE_BYTES = 8
PIECE_BYTES = 4 << 20


def _open_zstd(stream: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(pa.CompressedInputStream(stream, "zstd"))


UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


def stamp_of(file: Path) -> tuple[int, ...]:
    """What changes whenever a file does."""
    facts = file.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


@dataclass(frozen=True)
class Origin:
    """The file that a table is in. `content` names the table by its bytes, as they were stamped."""

    file: Path
    stamp: tuple[int, ...]
    content: str

    @property
    def size(self) -> int:
        """The file's bytes, as it was stamped."""
        return self.stamp[1]

    def check_unchanged(self) -> None:
        """Refuse a file that is no longer the one that `content` names."""
        if stamp_of(self.file) != self.stamp:
            raise DataError(f"{self.file} changed while it was read. Let it finish, and run again.")


@dataclass(frozen=True)
class Source:
    """A file, or one `member` of the zip archive at `path`."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        """What messages call it."""
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    @property
    def is_plain(self) -> bool:
        """Whether the file on disk is the content itself, with no packing."""
        with self.opened() as (stream, file):
            return stream is file

    @contextmanager
    def opened(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The content, and the file that it is read from."""
        with ExitStack() as stack:
            file = stack.enter_context(self.path.open("rb"))
            stream: Any = file
            if self.member:
                stream = stack.enter_context(zipfile.ZipFile(file).open(self.member))
            start = stream.peek(SIGNATURE_BYTES)
            for signature, unpack in UNPACKERS.items():
                if start.startswith(signature):
                    stream = stack.enter_context(unpack(stream))
            yield stream, file

    def content(self) -> bytes:
        """All of it at once, for formats that cannot be read as a stream."""
        content = bytearray()
        with self.opened() as (stream, _):
            while more := stream.read(PIECE_BYTES):
                content += more
                packed = self.path.stat().st_size
                check_unpacking(self.name, packed, len(content), MAX_WORKBOOK_BYTES)
        return bytes(content)
