"""Parsed tapes kept as Parquet, keyed by content. A damaged entry is parsed again."""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import date
from functools import cache
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from backtest.disk import digest, file_digest
from backtest.tape import partitions
from backtest.tape.core import Tape
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.storing import cache_folder
from backtest.workers import replace_each

TABLES = ("listings", "outcomes", "recoveries", "arrears")
KEPT_TAPES = 12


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


def entry(*keys: str) -> Path:
    """The folder for the tape that these keys and this code give. It may not exist yet."""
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
    """Store a tape if the disk allows, and forget those least recently used."""
    with suppress(OSError, pl.exceptions.PolarsError):
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent, prefix="tape-draft-") as draft:
            save(tape, Path(draft))
            shutil.rmtree(place, ignore_errors=True)
            Path(draft).rename(place)
        for old in sorted(place.parent.glob("tape-*"), key=os.path.getmtime)[:-KEPT_TAPES]:
            shutil.rmtree(old)
