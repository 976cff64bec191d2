"""The count of tries and the opening of the seal. None of it reads any loans."""

from datetime import date, datetime
from pathlib import Path
from typing import Literal

from backtest.config.search import Search
from backtest.results import search_log
from backtest.results.search_log import Opened, SearchLog
from backtest.study.workbench.values import Opening, Record
from backtest.tables.own import WORKBENCH

SAVED = "saved"  # within a run's folder


def home_of(folder: Path) -> Path:
    """The folder with a run's log. A run that a workbench saved shares that workbench's."""
    place = folder.resolve().parent
    if place.name == SAVED and (place.parent / WORKBENCH).is_file():
        return place.parent
    return folder


def record_of(folder: str | Path) -> Record:
    """How many strategies were tried on a run, and whether its seal was opened."""
    log = search_log.read_log(home_of(Path(folder).expanduser()))
    return Record(len(log.tried.keys), opening_in(log), log.sealed_from)


def seal_opened(folder: str | Path, how: Literal["reveal", "report"]) -> None:
    """Record that a run's sealed months are being shown, by a report or by another run's reveal."""
    with search_log.changing(home_of(Path(folder).expanduser())) as log:
        mark_opened(log, how)


def mark_opened(log: SearchLog, how: Literal["reveal", "report"]) -> None:
    """Only the first opening is kept."""
    now = datetime.now().astimezone().replace(microsecond=0)
    log.opened = log.opened or Opened(when=now, how=how, tries=len(log.tried.keys))


def opening_in(log: SearchLog) -> Opening | None:
    """The first opening, if there has been one."""
    return Opening(**dict(log.opened)) if log.opened else None


def search_so_far(log: SearchLog, sealed_from: date, earlier: Search | None) -> Search:
    """The log as a config carries it. `earlier` is the search that led to the run itself.

    To choose from a chart is to try each of its bars.
    """
    earlier = earlier or Search()
    others = earlier.tries - 1
    passed_over = sum(bars - 1 for bars in log.bars_chosen_from.values())
    revealed_after = earlier.revealed_after
    if revealed_after is None and log.opened:
        revealed_after = others + log.opened.tries
    return Search(
        sealed_from=sealed_from,
        tries=max(others + len(log.tried.keys), 1),
        independent_tries=round(earlier.chances - 1 + log.tried.independent_tries + passed_over, 1),
        revealed_after=revealed_after,
    )


def revealed_so_far(log: SearchLog) -> Search:
    """The same for the strategies that were priced on the sealed months."""
    tally = log.revealed
    return Search(
        tries=max(len(tally.keys), 1), independent_tries=round(tally.independent_tries, 1)
    )
