"""The runs and comparisons stored under a folder, from their summaries alone."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from backtest.errors import DataError, LedgerError
from backtest.report import ranking, stored_list
from backtest.results import folder as stored
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.reading import is_from_first_release, read_summary
from backtest.results.summary.run import RunSummary
from backtest.tables.own import CHECKSUMS, LEDGER_FOLDERS, MANIFEST, REPORT, SUMMARY, json_object

RESULTS = Path("results")
DEPTH = 3  # of folders within folders that are searched

State = Literal["finished", "unfinished", "damaged", "newer format"]
ADVICE = {
    "unfinished": "Unfinished, or still running. The same command carries it on.",
    "damaged": "Damaged or edited. The same command rebuilds it, if its ledger is whole.",
    "newer format": "In a newer format than this release reads. Upgrade loan-backtest.",
}


@dataclass(frozen=True, kw_only=True)
class Stored:
    """One results folder. Only a finished one has a `summary`, and what comes from that."""

    folder: Path
    kind: Literal["run", "comparison"]
    state: State
    written: datetime  # in local time
    summary: RunSummary | ComparisonSummary | None = None

    @property
    def irr(self) -> float | None:
        """The headline: a run's IRR, or that of a comparison's winner."""
        summary = self.summary
        if isinstance(summary, ComparisonSummary):
            winner = summary.strategies[0]
            return winner.irr if summary.ranked_by == "irr" else ranking.account_rate(winner)
        return summary.headline_irr if summary else None

    @property
    def strategy(self) -> str | None:
        """What a run selects, or what a comparison ranks, in words."""
        return stored_list.strategy(self.summary) if self.summary else None

    @property
    def data(self) -> str | None:
        """Its loans, in words."""
        return stored_list.data(self.summary) if self.summary else None

    @property
    def is_from_first_release(self) -> bool:
        """Whether 0.1.0 stored it."""
        return self.summary is not None and is_from_first_release(self.summary)

    def __repr__(self) -> str:
        heading = f"{self.folder}  ({self.kind}, {self.written:%Y-%m-%d %H:%M})"
        if self.summary is None:
            return stored_list.entry(heading, [ADVICE[self.state]])
        lines = [self.strategy, self.data, stored_list.headline(self.summary, self.irr)]
        if self.is_from_first_release:
            lines.append("Stored by 0.1.0.")
        return stored_list.entry(heading, list(filter(None, lines)))


class StoredRuns(list[Stored]):
    """Results folders, newest first. It prints as `backtest list` does."""

    def __init__(self, folder: Path, found: list[Stored]) -> None:
        super().__init__(found)
        self.folder = folder

    def __repr__(self) -> str:
        if self:
            return "\n\n".join(map(repr, self))
        return (
            f"There are no runs in {self.folder}. Make one with `backtest demo`, or with\n"
            "`backtest run safe-high-yield --data PATH`."
        )


def stored_runs(folder: str | Path = RESULTS) -> StoredRuns:
    """The runs and comparisons in a folder and those within it, newest first.

    Each summary is checked against its checksum. Tables and ledgers are not read, so opening a
    result may still find damage there.

    >>> compare([each.folder for each in stored_runs() if each.kind == "run" and each.summary])
    """
    path = Path(folder).expanduser()
    if not path.is_dir() and path != RESULTS:
        raise DataError(f"There is no folder {path}. Name one that holds results.")
    return StoredRuns(path, results_in(path))


def results_in(folder: Path, may_read: Callable[[Path], bool] = lambda _: True) -> list[Stored]:
    """The same, newest first, without looking into any folder that `may_read` refuses."""
    return sorted(_within(folder, DEPTH, may_read), key=lambda each: each.written, reverse=True)


def _within(folder: Path, depth: int, may_read: Callable[[Path], bool]) -> Iterator[Stored]:
    with suppress(OSError):  # not ours to read, or deleted meanwhile
        if not may_read(folder):
            return
        if stored.is_result(folder):
            yield _stored(folder)
        if depth:
            for inner in sorted(folder.glob("[!.]*/")):
                yield from _within(inner, depth - 1, may_read)


def _stored(folder: Path) -> Stored:
    summary = None
    with suppress(LedgerError, ValueError):
        summary = read_summary(folder)
    state = _state(folder, summary)
    is_comparison = any((folder / name).is_dir() for name in ("strategies", "ledgers"))
    dated_by = folder / SUMMARY if (folder / SUMMARY).exists() else folder
    return Stored(
        folder=folder,
        kind="comparison" if is_comparison and not isinstance(summary, RunSummary) else "run",
        state=state,
        written=datetime.fromtimestamp(dated_by.stat().st_mtime).astimezone(),
        summary=summary if state == "finished" else None,
    )


def _state(folder: Path, summary: RunSummary | ComparisonSummary | None) -> State:
    if summary is not None:
        needed = [folder / name for name in json_object(folder / CHECKSUMS) if name != REPORT]
        if isinstance(summary, RunSummary):
            needed.append(folder / LEDGER_FOLDERS["run"] / MANIFEST)
        return "finished" if all(map(Path.is_file, needed)) else "damaged"
    try:
        stored.check_version(json_object(folder / SUMMARY), folder)
    except LedgerError:
        return "newer format"
    was_finished = (folder / SUMMARY).exists() or (folder / CHECKSUMS).exists()
    return "damaged" if was_finished else "unfinished"
