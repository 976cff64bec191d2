"""The results under one folder, which are all that the server may read, and their workbenches."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import TypeVar

from flask import current_app

from backtest.errors import BacktestError, DataError, LedgerError
from backtest.report import stored_list
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.run import RunSummary
from backtest.study.listing import ADVICE, RESULTS, Stored, results_in
from backtest.study.workbench import Workbench, record_of, seal_opened, workbench
from backtest.study.workbench.counting import SAVED
from backtest.study.workbench.values import Record
from backtest.tables.own import COMPARISON, CONFIG, LEDGER_FOLDERS, SUMMARY

ROOT = "."  # the name of the folder itself, when it is a run
ASKS_FOR_DATA = "as `data`"  # in the message of each error that other files would mend
OPEN_WORKBENCHES = 2  # each holds its loans in memory
FOLDERS_READ = (*LEDGER_FOLDERS.values(), "strategies")
READ_OR_WRITTEN = (*FOLDERS_READ, SAVED, COMPARISON, CONFIG, "*.json", "*.parquet", "*.lock")

Made = TypeVar("Made")


class NoSuchRunError(BacktestError):
    """An address names something that is not a result under the folder."""


class MovedFilesError(DataError):
    """A run's loan files are not where, or as, they were."""


@dataclass(frozen=True)
class Entry:
    """A stored result, under the name that addresses give it."""

    name: str
    stored: Stored

    @property
    def title(self) -> str:
        """Its folder."""
        return self.stored.folder.name if self.name == ROOT else self.name

    @property
    def is_explorable(self) -> bool:
        """Whether it is a finished run."""
        return isinstance(self.stored.summary, RunSummary)

    @property
    def is_comparable(self) -> bool:
        """A comparison would not allow for the tries behind a saved strategy."""
        return self.is_explorable and not any(key.startswith("search.") for key in self._settings)

    @property
    def strategy(self) -> str | None:
        """In words. A comparison's order would give its result away, so it is left out."""
        summary = self.stored.summary
        if isinstance(summary, ComparisonSummary):
            return f"Compares {stored_list.some(sorted(summary.configs), '; ')}"
        return self.stored.strategy

    @cached_property
    def record(self) -> Record | None:
        """A run's tries and its seal, if they can be read."""
        try:
            return record_of(self.stored.folder) if self.is_explorable else None
        except LedgerError:
            return None

    @property
    def sealed_from(self) -> date | None:
        """A run's first sealed day, unless it is yet to be set."""
        return self._priced_before or (self.record.sealed_from if self.record else None)

    @property
    def is_revealed(self) -> bool:
        """Whether its seal was opened, here or before its config was saved."""
        return bool(self.record and self.record.opened) or "search.revealed_after" in self._settings

    def unseals(self, run: "Entry") -> bool:
        """Whether this one's report would be the first look at that run's sealed months."""
        if not self.has_sealed_loans_of(run):
            return False
        if self._priced_before is None:
            return True
        return run.sealed_from is not None and run.sealed_from < self._priced_before

    def has_shown(self, run: "Entry") -> bool:
        """Whether this one's workbench, sealed from later, has priced that run's sealed months."""
        if not (self.record and self.record.tries and self.sealed_from and run.sealed_from):
            return False
        return run.sealed_from < self.sealed_from and self.has_sealed_loans_of(run)

    def has_sealed_loans_of(self, run: "Entry") -> bool:
        """Whether that run is on the same loans, and is still sealed."""
        if not (self.stored.summary and run.stored.summary and run.record) or run.is_revealed:
            return False
        if self.stored.summary.data.fingerprint == run.stored.summary.data.fingerprint:
            return True
        # The same files, read with other settings, have another fingerprint.
        files = self._settings.get("data.paths")
        return bool(files) and files == run._settings.get("data.paths")

    @property
    def _priced_before(self) -> date | None:
        """The seal that its own config carries."""
        day = self._settings.get("search.sealed_from")
        return date.fromisoformat(str(day)) if day else None

    @property
    def _settings(self) -> dict[str, object]:
        summary = self.stored.summary
        if isinstance(summary, ComparisonSummary):
            return next(iter(summary.configs.values()))
        return summary.config if summary else {}


class Shelf:
    """A folder of runs, or one run. `data` stands in for loan files that have moved."""

    def __init__(self, folder: Path, data: list[str] | None = None) -> None:
        self.folder = folder.expanduser()
        self._root = self.folder.resolve()
        self._data = data or None
        self._opening = threading.Lock()
        self._opened = lru_cache(OPEN_WORKBENCHES)(self._open)
        if not self.folder.is_dir() and self.folder != RESULTS:
            raise DataError(f"There is no folder {folder}. Name one that holds results.")

    @property
    def is_one_run(self) -> bool:
        """Whether the folder itself is a finished run."""
        return any(entry.name == ROOT and entry.is_explorable for entry in self.entries())

    def entries(self) -> list[Entry]:
        """Newest first."""
        found = results_in(self.folder, self._may_read)
        return [Entry(self.name_of(stored.folder), stored) for stored in found]

    def name_of(self, folder: Path) -> str:
        """What addresses call a result."""
        return folder.relative_to(self.folder).as_posix()

    def finished(self, name: str) -> Entry:
        """The result of that name, which must be whole."""
        folder = self._folder(name)
        found = results_in(folder, lambda inner: inner == folder)
        if not found:
            raise self._missing(name)
        if found[0].summary is None:
            raise LedgerError(f"{folder}: {ADVICE[found[0].state]}")
        return Entry(name, found[0])

    def unsealed_by(self, reports: Iterable[Entry]) -> list[Entry]:
        """The runs whose sealed months these results' reports would show."""
        runs = self.entries()
        return list(
            {run.name: run for each in reports for run in runs if each.unseals(run)}.values()
        )

    def share_reveal(self, name: str) -> None:
        """What one run has revealed is no longer sealed for the others on its loans."""
        revealed = self.finished(name)
        for run in filter(revealed.has_sealed_loans_of, self.entries()):
            with suppress(LedgerError):  # a read-only run, which cannot be explored either
                seal_opened(run.stored.folder, "reveal")

    def workbench(self, name: str) -> Workbench:
        """A run's workbench. It stays open until the run is made again, or others displace it."""
        summary = self._folder(name) / SUMMARY
        written = summary.stat().st_mtime_ns if summary.exists() else None
        with self._opening:
            return self._opened(name, written)

    def with_loans(self, make: Callable[[list[str] | None], Made]) -> Made:
        """What `make` gives from the runs' own loan files, or failing that from `data`."""
        try:
            return make(None)
        except DataError:
            if self._data is None:
                raise
        return make(self._data)

    def _open(self, name: str, written: int | None) -> Workbench:
        folder = self.finished(name).stored.folder
        try:
            return self.with_loans(lambda data: workbench(folder, data))
        except DataError as error:
            if ASKS_FOR_DATA in str(error):
                raise MovedFilesError(str(error)) from None
            raise

    def _folder(self, name: str) -> Path:
        relative = Path(name)
        folder = self.folder / relative
        is_plain = bool(name) and "\0" not in name and not relative.anchor
        if not is_plain or ".." in relative.parts or not self._may_read(folder):
            raise self._missing(name)
        return folder

    def _missing(self, name: str) -> NoSuchRunError:
        return NoSuchRunError(f"There is no run called '{name}' in {self.folder}.")

    def _may_read(self, folder: Path) -> bool:
        """Whether a folder lies within ours, and no link leads out from the files of its result."""
        if not os.path.isdir(folder) or not self._holds(folder):  # noqa: PTH112 (never raises)
            return False
        if not any(os.path.lexists(folder / name) for name in (SUMMARY, *FOLDERS_READ)):
            return True  # it is no result, though it may hold some
        own = (path for path in folder.glob("*") if any(map(path.match, READ_OR_WRITTEN)))
        within = (path for name in FOLDERS_READ for path in (folder / name).rglob("*"))
        return all(self._holds(path) for path in chain(own, within) if path.is_symlink())

    def _holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self._root)


def current() -> Shelf:
    """The shelf of the server that is answering."""
    return current_app.extensions["shelf"]
