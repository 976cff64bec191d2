"""What is in some loan files, before any model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.disk import check_replaceable, write_atomically
from backtest.features import series
from backtest.features.derived import with_features
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.report import pages, terminal
from backtest.report.blocks import Page
from backtest.results import recognising
from backtest.results.folder import as_parquet
from backtest.results.inspection_summary import summarise_tape
from backtest.results.performance_files import csv_files
from backtest.results.performance_summary import measure
from backtest.results.performance_tables import Performance, is_written_by_us
from backtest.results.summary.inspection import InspectionSummary
from backtest.results.summary.plain import as_plain
from backtest.study.claiming import files_read
from backtest.study.drifting import drift_on_tape
from backtest.study.loading import ConfigSource, DataSource, Overrides, tape_for
from backtest.study.loans import check_issued_before
from backtest.tables.own import INSPECTED_LOANS, INSPECTION_PAGE, TAPE_FILES
from backtest.tape.core import Tape, as_text, public_outcomes


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `inspect` found, and the tape that it looked at."""

    typed_summary: InspectionSummary
    tape: Tape
    performance: Performance  # of every loan, held whole

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `inspect --json` prints."""
        return as_plain(self.typed_summary)

    @property
    def loans(self) -> pl.DataFrame:
        """A row for each loan: its listing, its outcome and its cash totals in dollars."""
        tape = self.tape
        recovered = np.bincount(tape.recoveries["loan"], tape.recoveries["cents"], len(tape))
        return as_text(tape.listings).with_columns(
            *public_outcomes(tape, tape.outcomes),
            *tape.outcomes.select(pl.selectors.by_name("net_loss", require_all=False)),
            funded=tape.outcomes["funded"] / 100,
            total_paid=tape.cents_paid / 100,
            total_recovered=recovered / 100,
        )

    def _page(self) -> Page:
        return pages.inspection_page(self.typed_summary, self.performance)

    def __repr__(self) -> str:
        return terminal.as_text(self._page())


def inspect(
    data: DataSource,
    config: ConfigSource = "buy-all",
    out: str | Path | None = None,
    *,
    overrides: Overrides = None,
) -> Inspection:
    """Counts, default rates, returns, pool performance and columns.

    `out` gets `inspect.html`, `loans.parquet`, and a CSV file for each table of `performance`.

    >>> inspect("data/").summary["defaulted"]
    """
    settings = Config.load(config, overrides)
    out = Path(out).expanduser() if out else None
    if out:
        targets = [out / name for name in (INSPECTED_LOANS, INSPECTION_PAGE, *TAPE_FILES.values())]
        check_replaceable(targets, _is_ours, "an inspection", files_read([settings], data))
    with pools.start() as workers:
        tape = tape_for(data, settings, workers)
    tape = tape.assuming(settings.costs, settings.data.publication_lag)
    as_of = settings.data.as_of
    check_issued_before(tape, as_of)
    tape = series.with_series(tape, settings.features)
    drift = drift_on_tape(tape, settings)
    tape = with_features(tape, settings.features)
    book = None
    if tape.layout.has_outcomes and not tape.layout.lacks:
        book = Book.of(tape, as_of, settings.valuation, settings.purchase)
    if as_of:
        tape = tape.cut(as_of)
    with pools.thread_limits.held():
        tables, figures = measure(_whole_loans(book, settings) if book else None, drift)
        inspection = Inspection(summarise_tape(tape, settings, book, figures), tape, tables)
    if out:
        _write(inspection, out)
    return inspection


def _whole_loans(book: Book, config: Config) -> Pool:
    """Every loan, but for the young ones of a file whose open loans were removed."""
    held = book.funded > 0
    if not config.strategy.keeps_unfinished:
        held &= ~book.tape.outcomes["unfinished"].to_numpy()
    rows = np.flatnonzero(held)
    return Pool(book, Picks(rows, book.cost[rows] / 100))


def _write(inspection: Inspection, out: Path) -> None:
    write_atomically(out / INSPECTED_LOANS, as_parquet(inspection.loans))
    write_atomically(out / INSPECTION_PAGE, pages.as_html(inspection._page()))
    tables = csv_files(inspection.performance, TAPE_FILES)
    for name in TAPE_FILES.values():
        if name in tables:
            write_atomically(out / name, tables[name])
        else:  # it would be of an earlier tape
            (out / name).unlink(missing_ok=True)


def _is_ours(path: Path) -> bool:
    if path.name == INSPECTION_PAGE:
        return recognising.is_page(path)
    if path.name in TAPE_FILES.values():
        return is_written_by_us(path)
    return recognising.is_parquet(path, ("loan_id", "performance_count", "total_recovered"))
