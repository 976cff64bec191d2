"""A results folder: one writer at a time, atomic files, and checksums verified on reading."""

import csv
import io
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from backtest.disk import check_replaceable, digest, write_atomically
from backtest.errors import LedgerError
from backtest.results import performance_tables, recognising
from backtest.tables.own import (
    CHECKSUMS,
    COMPARISON,
    CONFIG,
    LEDGER_FOLDERS,
    LOCK,
    MANIFEST,
    PERFORMANCE,
    PICKS_FILES,
    PREDICTIONS,
    REPORT,
    SUMMARY,
    json_object,
)

FORMAT_VERSION = 1
FORMULA_SIGNS = ("=", "+", "-", "@")
TABLES = ("predictions", "steps", "positions", "cashflows")
SUMMARY_KEYS = ("format_version", "assumptions", "versions")
STRATEGY_FILES = ("cashflows.parquet", CONFIG)
PERFORMANCE_FILES = (PERFORMANCE, *PICKS_FILES.values())  # not every run has them
FILES = {
    "run": (
        *(f"{name}.parquet" for name in TABLES),
        *PERFORMANCE_FILES,
        CONFIG,
        REPORT,
        SUMMARY,
        CHECKSUMS,
    ),
    "comparison": (COMPARISON, REPORT, SUMMARY, CHECKSUMS),
}


def check_claim(
    folder: Path, kind: str, inputs: Iterable[Path] = (), strategies: Sequence[str] = ()
) -> None:
    """Refuse a folder where a run or a comparison would replace an input or a file of the user's.

    `strategies` names a comparison's subfolders. Once we have written a result beside its ledger,
    its files are ours even if damaged, so that a rerun can rebuild them.
    """
    names = [*FILES[kind], *(f"{place}/{name}" for place in strategies for name in STRATEGY_FILES)]
    has_ledger = any(map(_is_ledger, ledgers_in(folder, kind)))
    # A comparison of finished runs walks nothing, so it has no ledger.
    is_begun = has_ledger or (kind == "comparison" and _has_comparison(folder))
    has_result = is_begun and _has_result(folder)
    listed = json_object(folder / CHECKSUMS)

    def is_ours(path: Path) -> bool:
        if has_result and path.name in PERFORMANCE_FILES and path.name not in listed:
            return performance_tables.is_written_by_us(path)
        return has_result and path.name != LOCK

    check_replaceable(
        [folder / name for name in (*names, LOCK)],
        is_ours,
        f"part of a {kind}",
        inputs,
        LedgerError,
    )
    for other_kind, name in LEDGER_FOLDERS.items():
        place = folder / name
        if other_kind == kind:
            taken = not has_ledger and any(map(Path.is_file, [place, *place.rglob("[!.]*")]))
        else:
            taken = any(map(_is_ledger, ledgers_in(folder, other_kind)))
        if taken:
            raise LedgerError(f"{place} is not a {kind}'s ledger. Choose another --out.")


def ledgers_in(folder: Path, kind: str) -> list[Path]:
    """Where a run keeps its ledger, or a comparison each of its ledgers."""
    place = folder / LEDGER_FOLDERS[kind]
    return [place] if kind == "run" else sorted(place.glob("*/"))


def _is_ledger(place: Path) -> bool:
    """Either of two files shows it, since one may be damaged."""
    if recognising.is_json(place / MANIFEST, ("format_version", "segments", "checksum")):
        return True
    return recognising.is_parquet(place / "roster-0001.parquet", ("key", "digest", "origin"))


def _has_result(folder: Path) -> bool:
    """Whether we began to write a result here. The predictions are a run's first file."""
    return (
        recognising.is_json(folder / SUMMARY, SUMMARY_KEYS)
        or recognising.is_json(folder / CHECKSUMS, (SUMMARY, REPORT))
        or recognising.is_parquet(folder / PREDICTIONS, ("model_id", "p_default"))
        or _has_comparison(folder)
    )


def _has_comparison(folder: Path) -> bool:
    """Whether we began to write a comparison here. A strategy's flows are its first file."""
    strategy_flows = folder.glob("strategies/*/cashflows.parquet")
    return recognising.is_json(folder / CHECKSUMS, (SUMMARY, COMPARISON)) or any(
        recognising.is_parquet(path, ("month", "valued")) for path in strategy_flows
    )


def is_result(folder: Path) -> bool:
    """Whether a run or a comparison was begun in this folder, whatever has become of it."""
    ledgers = [place for kind in LEDGER_FOLDERS for place in ledgers_in(folder, kind)]
    is_claimed = (folder / LOCK).exists() and any(
        (folder / name).is_dir() for name in LEDGER_FOLDERS.values()
    )
    return (
        recognising.is_json(folder / CHECKSUMS, (SUMMARY, REPORT))
        or recognising.is_json(folder / SUMMARY, SUMMARY_KEYS)
        or is_claimed
        or any(map(_is_ledger, ledgers))
    )


def is_as_written(folder: Path, path: Path) -> bool:
    """Whether a file has the very content of one that the folder's result recorded."""
    return digest(path.read_bytes()) in json_object(folder / CHECKSUMS).values()


@contextmanager
def claimed(folder: Path, kind: str) -> Iterator[None]:
    """Hold a folder that has passed `check_claim`, unless it is in use.

    A new folder that nothing was written to is removed again.
    """
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK, timeout=0).acquire()
    except Timeout:
        raise LedgerError(
            f"Another process is writing to {folder}. Wait, or choose another --out."
        ) from None
    with lock:
        check_version(json_object(folder / SUMMARY), folder)
        (folder / LEDGER_FOLDERS[kind]).mkdir(exist_ok=True)
        try:
            yield
        finally:
            if is_new and not any(map(Path.is_file, folder.rglob("[!.]*"))):
                shutil.rmtree(folder, ignore_errors=True)


def check_version(stored: Any, folder: Path) -> None:
    """Refuse a summary or a manifest that a later release wrote in a newer format."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise LedgerError(
            f"{folder} has format version {version}, newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade loan-backtest."
        )


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write a result's files, then their checksums, and drop those that only its forerunner had."""
    old = json_object(folder / CHECKSUMS)
    for name, content in files.items():
        write_atomically(folder / name, content)
    checksums = {name: digest(content) for name, content in files.items()}
    write_atomically(folder / CHECKSUMS, as_json(checksums))
    for path in [
        *folder.glob("strategies/*/*"),
        *filter(Path.exists, map(folder.joinpath, PERFORMANCE_FILES)),
    ]:
        name = path.relative_to(folder).as_posix()
        if name in files or name not in old or path.is_symlink():
            continue
        if digest(path.read_bytes()) == old[name]:  # an edited one is the user's now
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()


def read_file(folder: Path, name: str) -> bytes:
    """The content of one of a finished result's files, if it passes its checksum."""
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
    """Strict JSON: a NaN is an error, and a date becomes text."""
    return json.dumps(value, indent=1, allow_nan=False, default=str).encode()


def as_parquet(frame: pl.DataFrame) -> bytes:
    """Compressed with LZ4, which is also how `recognising` knows the file for ours."""
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4")
    return buffer.getvalue()


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows)
    )
    return text.getvalue().encode()


def frame_as_csv(frame: pl.DataFrame) -> bytes:
    """As `as_csv`, for a long table with our own headings and few distinct words."""
    inert = [
        column.replace({word: _inert(word) for word in column.drop_nulls().unique()})
        for column in frame.select(pl.col(pl.String))
    ]
    return frame.with_columns(inert).write_csv(line_terminator="\r\n").encode()


def _inert(cell: str) -> str:
    is_risky = cell.lstrip().startswith(FORMULA_SIGNS) or cell[:1] in ("\t", "\r")
    return f"'{cell}" if is_risky else cell
