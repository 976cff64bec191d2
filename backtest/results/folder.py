"""A results folder: one writer at a time, atomic files, and checksums verified on reading."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from backtest.disk import digest, write_atomically
from backtest.errors import LedgerError

FORMAT_VERSION = 1
SUMMARY, CHECKSUMS, REPORT = "summary.json", "checksums.json", "report.html"
LEDGER_FOLDERS = {"run": "ledger", "comparison": "ledgers"}


@contextmanager
def claimed(folder: Path, kind: str) -> Iterator[None]:
    """Hold a folder for a run or a comparison, unless it holds something else or is in use."""
    if folder.is_file():
        raise LedgerError(f"{folder} is a file. Name a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
    ours = (folder / LEDGER_FOLDERS[kind]).is_dir()
    theirs = (
        SUMMARY,
        REPORT,
        "config.toml",
        "predictions.parquet",
        "positions.parquet",
        "comparison.csv",
    )
    found = [name for name in (*theirs, *LEDGER_FOLDERS.values()) if (folder / name).exists()]
    if found and not ours:
        raise LedgerError(
            f"{folder} holds {found[0]} but no {kind}'s ledger, and would be overwritten. "
            "Choose another --out."
        )
    try:
        lock = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise LedgerError(
            f"Another process is writing to {folder}. Wait, or choose another --out."
        ) from None
    with lock:
        with suppress(OSError, ValueError):
            check_version(json.loads((folder / SUMMARY).read_bytes()), folder)
        (folder / LEDGER_FOLDERS[kind]).mkdir(exist_ok=True)
        yield


def check_version(stored: Any, folder: Path) -> None:
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise LedgerError(
            f"{folder} has format version {version}, newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade loan-backtest."
        )


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write a result's files, then their checksums, and drop those that only its forerunner had."""
    old: dict[str, str] = {}
    with suppress(OSError, ValueError, TypeError):
        old = dict(json.loads((folder / CHECKSUMS).read_bytes()))
    for name, content in files.items():
        write_atomically(folder / name, content)
    write_atomically(
        folder / CHECKSUMS, as_json({name: digest(content) for name, content in files.items()})
    )
    for path in list(folder.glob("strategies/*/*")):
        if (name := path.relative_to(folder).as_posix()) in old and name not in files:
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()


def files_of(folder: Path) -> list[Path]:
    names = json.loads((folder / CHECKSUMS).read_bytes())
    return [folder / CHECKSUMS, *(folder / name for name in names), *folder.glob("ledger/*")]


def read_file(folder: Path, name: str) -> bytes:
    if not (folder / SUMMARY).is_file():
        raise LedgerError(f"{folder} holds no finished result. Make one with `backtest run`.")
    with suppress(OSError, ValueError, KeyError, TypeError):
        content = (folder / name).read_bytes()
        if name == SUMMARY:
            check_version(json.loads(content), folder)
        if digest(content) == json.loads((folder / CHECKSUMS).read_bytes())[name]:
            return content
    raise LedgerError(
        f"{folder / name} is damaged, edited or from an unfinished run. "
        "Run the same command again to rebuild it."
    )


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False, default=str).encode()


def as_parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4")
    return buffer.getvalue()


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        risky = isinstance(cell, str) and (
            cell.lstrip().startswith(tuple("=+-@")) or cell[:1] in ("\t", "\r")
        )
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in (header, *rows))
    return text.getvalue().encode()
