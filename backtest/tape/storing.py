"""Where the columns of a tape's cash are kept: in memory up to a budget, and then in files.

A process reads only its own links to such files, in a folder that lasts as long as they are in use.
So the cache may evict an entry at any time.
"""

import mmap
import os
import shutil
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock
from xxhash import xxh3_128, xxh3_128_hexdigest

from backtest.errors import DataError
from backtest.months import Array

BYTES_IN_MEMORY = 160_000_000  # for each tape
HELD = "held-"
LOCK = "loan-backtest.lock"
LOCKED_WITHIN_SECONDS = 60  # of a folder being made
FILES_REMEMBERED = 1 << 16


class LostCashError(DataError):
    """A file of cash is gone, or is not as it was written."""


def cache_folder() -> Path:
    """Where tapes are cached: BACKTEST_CACHE, or else the user's cache folder."""
    return Path(os.environ.get("BACKTEST_CACHE") or platformdirs.user_cache_dir("loan-backtest"))


@dataclass(frozen=True)
class Contents:
    """What a file holds: whole columns one after another, the widest first."""

    rows: int
    types: dict[str, str]
    checksum: str


@dataclass(frozen=True, eq=False)
class InMemory:
    """Columns of equal length."""

    columns: dict[str, Array]

    def read(self, name: str, at: Array | slice) -> Array:
        """Some rows of a column."""
        column = self.columns[name]
        return column[at] if isinstance(at, slice) else column.take(at)

    def write(self, path: Path) -> Contents:
        """Make a new file of the columns."""
        widest_first = sorted(self.columns.items(), key=lambda each: -each[1].itemsize)
        checksum = xxh3_128()
        with path.open("xb") as file:
            for _, column in widest_first:
                content = np.ascontiguousarray(column).data
                checksum.update(content)
                file.write(content)
        types = {name: column.dtype.str for name, column in widest_first}
        return Contents(len(widest_first[0][1]), types, checksum.hexdigest())


@dataclass(frozen=True, eq=False)
class InFile:
    """Columns in a file, which is mapped only while some of it is copied out."""

    path: Path
    contents: Contents
    holder: object = field(default=None, repr=False)  # keeps the file's folder in being

    def __reduce__(self) -> tuple[type, tuple[Path, Contents]]:
        return InFile, (self.path, self.contents)

    def read(self, name: str, at: Array | slice) -> Array:
        """Some rows of a column, which are sure to be those that were written."""
        types = self.contents.types
        before = list(types.values())[: list(types).index(name)]
        offset = self.contents.rows * sum(np.dtype(each).itemsize for each in before)
        self.check()
        try:
            column = np.frombuffer(_mapped(self.path), types[name], self.contents.rows, offset)
            return column[at].copy() if isinstance(at, slice) else column.take(at)
        finally:
            self.check()

    def check(self) -> None:
        """Refuse a file that is gone or changed."""
        try:
            facts = self.path.stat()
            stamp = facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
            is_whole = _checksum(self.path, stamp) == self.contents.checksum
        except (OSError, ValueError):  # an empty file cannot be mapped
            is_whole = False
        if not is_whole:
            raise LostCashError(
                f"{self.path} held some of the loans' payments, and was removed or changed while "
                "they were in use. Load the loans again, or open the result again."
            )

    def write(self, path: Path) -> Contents:
        """Give the file another name, or copy it if that is on another disk."""
        try:
            os.link(self.path, path)
        except OSError:
            shutil.copyfile(self.path, path)
        return self.contents


Columns = InMemory | InFile


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@lru_cache(FILES_REMEMBERED)
def _checksum(path: Path, stamp: tuple[int, ...]) -> str:
    """A file is read through again only when its `stamp` changes."""
    return xxh3_128_hexdigest(_mapped(path))


class Store:
    """Takes one tape's cash a piece at a time, from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._room = BYTES_IN_MEMORY
        self._numbers = count()
        self._folder: Path | None = None

    def keep(self, piece: Columns) -> Columns:
        """The piece in memory if there is room, or else in a file. With no disk, it stays put."""
        if self._has_room_for(piece):
            return piece if isinstance(piece, InMemory) else _in_memory(piece)
        with suppress(OSError):
            path = self._new_path()
            try:
                return InFile(path, piece.write(path), self)
            except OSError:  # give back what a full disk took
                path.unlink()
        return piece

    def _has_room_for(self, piece: Columns) -> bool:
        if isinstance(piece, InMemory):
            size = sum(column.nbytes for column in piece.columns.values())
        else:
            size = piece.path.stat().st_size
        with self._lock:
            self._room -= size
            return self._room >= 0

    def _new_path(self) -> Path:
        with self._lock:
            if self._folder is None:
                self._folder = _new_folder()
                lock = FileLock(self._folder / LOCK, thread_local=False)
                weakref.finalize(self, _remove, self._folder, lock, os.getpid())
                with suppress(NotImplementedError):  # some network disks have no locks
                    lock.acquire()
            return self._folder / f"{next(self._numbers)}.runs"


def _in_memory(piece: InFile) -> InMemory:
    return InMemory({name: piece.read(name, slice(None)) for name in piece.contents.types})


def _new_folder() -> Path:
    """In the cache or, if that cannot be written, among the system's temporary files."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        return _folder_in(cache_folder().absolute(), HELD)
    except OSError:
        return _folder_in(Path(tempfile.gettempdir()), f"loan-backtest-{HELD}")


def _folder_in(parent: Path, prefix: str) -> Path:
    """A new folder, in place of any that killed runs left."""
    for lock in parent.glob(f"{prefix}*/{LOCK}"):
        with suppress(OSError, NotImplementedError):  # a Timeout is an OSError
            if time.time() - lock.parent.stat().st_mtime > LOCKED_WITHIN_SECONDS:
                with FileLock(lock, timeout=0):
                    shutil.rmtree(lock.parent)
    return Path(tempfile.mkdtemp(dir=parent, prefix=prefix))


def _remove(folder: Path, lock: FileLock, owner: int) -> None:
    if os.getpid() == owner:  # and not a process forked from it
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)
