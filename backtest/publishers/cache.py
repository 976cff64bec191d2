"""What was parsed, kept on disk and keyed by content. A damaged entry is parsed again.

An entry is a folder of files with a checksum. It appears whole or not at all, and never changes.
"""

import operator
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from datetime import date
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import polars as pl
from pydantic import TypeAdapter

from backtest.config.data import Data
from backtest.disk import digest, file_digest, file_digests
from backtest.tables import Table
from backtest.tables.sources import Origin, stamp_of
from backtest.tape import partitions
from backtest.tape.core import Tape
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.storing import cache_folder
from backtest.workers import in_threads, replace_each

# Data options that take effect after the files are read.
APPLIED_LATER = {"paths", "as_of", "publication_lag", "unfinished"}
TABLES = ("listings", "outcomes", "recoveries", "arrears")
KEPT_BYTES = 10 * 10**9
LEAST_BYTES = 10**7  # that an entry counts as, so that small ones do not pile up
IN_USE_SECONDS = 3600
OURS = re.compile(r"tape-([0-9a-f]{32}|draft-\w+)")
STAMPED_FROM_BYTES = 16 << 20
CLOCK_TICK_SECONDS = 3  # FAT keeps times to two seconds
LONG_FROM_ROWS = 200_000
COLUMNS_IN_A_FILE = 8
CHECKSUM = "checksum"
DISK_ERRORS = (OSError, pl.exceptions.PolarsError)

Value = TypeVar("Value")
Later = Callable[[Callable[[], None]], None]


@dataclass(frozen=True)
class _Facts:
    """All of a Tape but its tables."""

    layout: Layout
    economics: Economics
    snapshot: date
    set_aside: dict[str, int]
    notes: tuple[str, ...]
    corrections: tuple[str, ...]
    fingerprint: str
    lag_months: int


def folder() -> Path:
    """Where tapes are cached: BACKTEST_CACHE, or else the user's cache folder."""
    return cache_folder()


@cache
def _reader_version() -> str:
    """Any change to the package's code outdates what it cached."""
    here = Path(__file__).parents[1]
    return digest(b"".join(path.read_bytes() for path in sorted(here.rglob("*.py"))))


def settings_of(data: Data) -> str:
    """A key for the options that decide how files are read."""
    return data.vouching_for(()).model_dump_json(exclude={*APPLIED_LATER, "payments"})


def entry(*keys: str) -> Path:
    """The folder for what these keys and this code give. It may not exist yet."""
    return folder() / f"tape-{digest(' '.join([_reader_version(), *keys]).encode())}"


def _checksum(place: Path) -> str:
    names = ["facts.json", *(f"{table}.parquet" for table in TABLES)]
    return " ".join(file_digest(place / name) for name in names)


def save(tape: Tape, place: Path) -> None:
    """Write a tape into a folder that exists, with its checksum last."""
    for name in TABLES:
        table: pl.DataFrame = getattr(tape, name)
        table.write_parquet(place / f"{name}.parquet", compression="lz4", statistics=False)
    partitions.save(tape.cash, place)
    facts = _Facts(**{field.name: getattr(tape, field.name) for field in fields(_Facts)})
    (place / "facts.json").write_bytes(TypeAdapter(_Facts).dump_json(facts))
    (place / "checksum").write_bytes(_checksum(place).encode())


def restore(place: Path) -> Tape | None:
    """The tape saved here, marked as just used. None if it is missing or damaged."""
    try:
        if (place / "checksum").read_bytes() != _checksum(place).encode():
            return None
        facts = TypeAdapter(_Facts).validate_json((place / "facts.json").read_bytes())
        tables = {name: _read(place / f"{name}.parquet") for name in TABLES}
    except OSError:
        return None
    if (cash := partitions.restore(place)) is None:
        return None
    with suppress(OSError):
        place.touch()
    return Tape(**vars(facts), **tables, cash=cash)  # type: ignore[arg-type]


def _read(path: Path) -> pl.DataFrame:
    table = pl.read_parquet(path, glob=False)
    columns = [table.drop_in_place(name) for name in table.columns]
    return pl.DataFrame(replace_each(columns, pl.Series.rechunk))


def keep(tape: Tape, place: Path) -> None:
    """Store a tape if the disk allows."""
    with suppress(*DISK_ERRORS), _drafted(place, restore) as draft:
        save(tape, draft)


@contextmanager
def _drafted(place: Path, is_whole: Callable[[Path], object]) -> Iterator[Path]:
    """A folder that becomes the entry, unless another run has made a whole one meanwhile."""
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.parent, prefix="tape-draft-") as draft:
        yield Path(draft)
        if place.exists() and not is_whole(place):
            shutil.rmtree(place, ignore_errors=True)
        try:
            Path(draft).rename(place)
        except OSError:
            if not place.is_dir():
                raise


@contextmanager
def writing(place: Path) -> Iterator[Path]:
    """A folder to write an entry's files in. Raises OSError if the disk refuses."""
    with _drafted(place, intact) as draft:
        yield draft
        (draft / CHECKSUM).write_bytes(_checksum_of_all(draft, place))


def intact(place: Path) -> bool:
    """Whether an entry is just as `writing` left it. If so, it is marked as in use."""
    with suppress(OSError):
        os.utime(place)
    try:
        return (place / CHECKSUM).read_bytes() == _checksum_of_all(place, place)
    except OSError:
        return False


def _checksum_of_all(files_in: Path, place: Path) -> bytes:
    files = sorted(file for file in files_in.iterdir() if file.name != CHECKSUM)
    digests = zip(files, file_digests(files), strict=True)
    return " ".join([place.name, *(f"{file.name} {each}" for file, each in digests)]).encode()


def store(value: Any, draft: Path) -> None:
    """Write a dataclass whose fields are frames, or values that JSON can hold."""
    for name, kind in get_type_hints(type(value)).items():
        if kind is pl.DataFrame:
            _write_frame(getattr(value, name), draft, name)
        else:
            (draft / f"{name}.json").write_bytes(_adapter(kind).dump_json(getattr(value, name)))


def fetch(kind: type[Value], place: Path) -> Value | None:
    """The dataclass that was stored in an entry. None if it is missing or damaged."""

    def field(name: str, kind: Any) -> Any:
        if kind is not pl.DataFrame:
            return _adapter(kind).validate_json((place / f"{name}.json").read_bytes())
        return _read_frame(place, name)

    if not intact(place):
        return None
    try:
        return kind(**{name: field(name, each) for name, each in get_type_hints(kind).items()})
    except DISK_ERRORS:
        return None


def _write_frame(frame: pl.DataFrame, draft: Path, name: str) -> None:
    """A long frame goes in files of a few columns each, so that every core can read some."""
    columns = frame.get_columns()
    width = COLUMNS_IN_A_FILE if len(frame) >= LONG_FROM_ROWS else len(columns) + 1
    for at in range(0, max(len(columns), 1), width):
        with (draft / f"{name}.{at:04}.arrow").open("wb") as file:
            pl.DataFrame(columns[at : at + width]).write_ipc_stream(file)


def _read_frame(place: Path, name: str) -> pl.DataFrame:
    def read(path: Path) -> pl.DataFrame:
        with path.open("rb") as file:
            return pl.read_ipc_stream(file)

    listed = (place / CHECKSUM).read_text().split()  # the folder itself may be going
    paths = [place / each for each in listed if each.startswith(f"{name}.")]
    if len(paths) == 1:
        return read(paths[0])
    return pl.DataFrame([column for frame in in_threads(read, paths) for column in frame])


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def remembered(
    kind: type[Value],
    read: Callable[[], Value],
    table: Table,
    *keys: str,
    later: Later | None = None,
) -> Value:
    """What `read` makes of a table, from the cache if the same content has been read before.

    `keys` are whatever else decides the value. The file may since have been renamed. `later`
    takes the chore of storing it, if the caller need not wait for that.
    """
    if table.origin is None:
        return read()
    place = _place_of(kind, table.origin, keys)
    value = fetch(kind, place)
    if value is None:
        value = read()
        table.origin.check_unchanged()
        (later or operator.call)(partial(_keep_value, value, place))
    return value


def has(kind: type, table: Table, *keys: str) -> bool:
    """Whether there is an entry for `remembered` to try."""
    try:
        return table.origin is not None and _place_of(kind, table.origin, keys).is_dir()
    except OSError:
        return False


def _place_of(kind: type, origin: Origin, keys: Sequence[str]) -> Path:
    return entry(kind.__qualname__, origin.content, *keys)


@dataclass(frozen=True)
class _Content:
    digest: str


def origin_of(file: Path) -> Origin:
    """A file with its digest. A large one is read for that only if its stamp is new to the cache.

    The stamp has the time of the last change, which no program can set back, apart from on
    Windows. A file that has only just changed could change again within that clock's tick.
    """
    stamp = stamp_of(file)
    facts = file.stat()
    is_at_rest = time.time() - facts.st_ctime > CLOCK_TICK_SECONDS
    if os.name != "posix" or facts.st_size < STAMPED_FROM_BYTES or not is_at_rest:
        return Origin(file, stamp, file_digest(file))
    place = entry("stamp", ascii(file.resolve()), str(stamp))
    if content := fetch(_Content, place):
        return Origin(file, stamp, content.digest)
    origin = Origin(file, stamp, file_digest(file))
    origin.check_unchanged()
    _keep_value(_Content(origin.content), place)
    return origin


def _keep_value(value: Any, place: Path) -> None:
    with suppress(*DISK_ERRORS), writing(place) as draft:
        store(value, draft)


def trim(started: float) -> None:
    """Forget the entries least recently used, down to KEPT_BYTES.

    Those used since shortly before a load `started` stay, however many: a run may be reading them.
    """
    entries = []
    for place in folder().glob("tape-*"):
        with suppress(OSError):
            if OURS.fullmatch(place.name):
                size = sum(file.stat().st_size for file in place.iterdir())
                entries.append((place.stat().st_mtime, max(size, LEAST_BYTES), place))
    room = KEPT_BYTES
    for used, size, place in sorted(entries, reverse=True):
        room -= size
        if room < 0 and used < started - IN_USE_SECONDS:
            shutil.rmtree(place, ignore_errors=True)
