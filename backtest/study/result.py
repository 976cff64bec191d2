"""What `run` returns, and how it is stored and opened again."""

import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_type_hints

import polars as pl

from backtest.config import Config
from backtest.disk import check_replaceable, write_atomically
from backtest.errors import ConfigError, LedgerError
from backtest.portfolio.selection import Rule
from backtest.portfolio.sizing import Size, sizing
from backtest.report import pages
from backtest.report.blocks import Page
from backtest.results import folder as stored
from backtest.results import ledger_summary, performance_files
from backtest.results.folder import TABLES
from backtest.results.ledger import Ledger
from backtest.results.performance_tables import Performance
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.reading import is_from_first_release, read_summary
from backtest.results.summary.run import RunSummary
from backtest.study.explaining import Explanation, explain
from backtest.study.loading import DataSource, check_function
from backtest.study.parts import NO_PARTS, FeatureFunction, Parts
from backtest.study.reported import Reported
from backtest.study.reworking import StoredRun, rework
from backtest.study.slicing import check_columns, returns_by
from backtest.study.workings import Workings
from backtest.tables.own import CHECKSUMS, CONFIG, PERFORMANCE, PICKS_FILES, REPORT, json_object
from backtest.workers import thread_limits


@dataclass(frozen=True, repr=False, eq=False)
class Result(Reported):
    """One strategy's run. `summary` is the content of `summary.json`; tables are polars frames."""

    config: Config
    typed_summary: RunSummary
    predictions: pl.DataFrame
    steps: pl.DataFrame
    positions: pl.DataFrame
    cashflows: pl.DataFrame
    folder: Path | None = None
    workings: Workings | None = None  # None for a run that was opened, or kept no loans
    performance: Performance | None = None  # None for a run that was stored without it
    _rebuilt: list[Workings] = field(default_factory=list, init=False)  # the last one, if any

    @property
    def irr(self) -> float | None:
        """The headline: the account's IRR where there is one, else the portfolio's."""
        return self.typed_summary.headline_irr

    @property
    def roi(self) -> float | None:
        """All that the picks brought back over all that went into them, less 1."""
        return self.typed_summary.portfolio.roi

    def reworked(
        self,
        data: DataSource = None,
        *,
        model: Any = None,
        rule: Rule | None = None,
        features: FeatureFunction | None = None,
    ) -> Workings:
        """What the run worked from. An opened run reads its loan files again, and keeps them.

        `data` points to the files if they have moved. Nothing is fitted or written, and the picks
        are the stored ones, so they need none of the run's Python objects. `features` gives its
        function's columns back.
        """
        known = self.workings or next(iter(self._rebuilt), None)
        given = {"model": model, "rule": rule, "features": features}
        given = {name: part for name, part in given.items() if part is not None}
        parts: Parts = replace(known.parts if known else NO_PARTS, **given)
        reads_again = data is not None or rule is not None or features is not None
        if known and (self.workings or not reads_again):
            return replace(known, parts=parts) if given else known
        if self.folder is None:
            raise ConfigError(
                "This run kept no loans and was not stored. Run it with `keep_loans`."
            )
        run = StoredRun(
            folder=self.folder,
            config=self.config,
            summary=self.typed_summary,
            steps=self.steps,
        )
        loans = known.tape if known and data is None else data
        self._rebuilt[:] = [rework(run, self.positions, loans, parts)]
        return self._rebuilt[0]

    def by(
        self, *columns: str, data: DataSource = None, features: FeatureFunction | None = None
    ) -> pl.DataFrame:
        """The picks' returns in each slice of one or two columns, beside buy-all's.

        Each is a listing column, a feature, a forecast, `vintage` or a SQL expression. `mix` and
        `selection` add up to the lift over buy-all. `data` and `features` are as for `reworked`.

        >>> result.by("grade", "dti > 20")
        """
        check_columns(columns)
        workings = self.reworked(data, features=features)
        try:
            return returns_by(workings, self.config.features, columns)
        except ConfigError as error:
            if self.config.features.function is None or workings.parts.features:
                raise
            raise ConfigError(f"{error} For the function's columns, pass `features=`.") from None

    def sizing(self, *, data: DataSource = None) -> pl.DataFrame:
        """The spread of IRR, and the chance of a loss, for 25 to 2,000 notes drawn from the picks.

        Only a run that was stored without these figures needs its loan files, or `data`.
        """
        research = self.typed_summary.research
        if research:
            sizes = research.sizing
        else:
            pool = self.reworked(data).priced.pool
            with thread_limits.held():
                sizes = sizing(pool, self.config.selection.seed)
        return pl.DataFrame(sizes, get_type_hints(Size))

    def explain(
        self,
        loan_id: str | int,
        *,
        data: DataSource = None,
        rule: Rule | None = None,
        features: FeatureFunction | None = None,
    ) -> Explanation:
        """A loan's rank, the rule or limit that took or passed it, and what moved its risk.

        An opened run needs any `rule` or `features` that it had. `data` is as for `reworked`.
        """
        workings = self.reworked(data, rule=rule, features=features)
        if self.typed_summary.python_rule and workings.parts.rule is None:
            raise ConfigError(
                f"{self.folder} picked with a Python rule. Pass it to explain() as `rule`."
            )
        check_function(self.config, workings.parts)
        return explain(workings, self.config, loan_id)

    def _page(self) -> Page:
        return pages.run_page(self.typed_summary, self.cashflows, self.performance)

    def write_into(self, folder: Path) -> None:
        """Write the tables, the config, the report and the summary to a held folder."""
        with ThreadPoolExecutor(1) as aside:  # the page keeps Python busy, and the tables do not
            aside.submit(lambda: self._built_page)
            files = {f"{name}.parquet": stored.as_parquet(getattr(self, name)) for name in TABLES}
        if self.performance:
            files[PERFORMANCE] = performance_files.packed(self.performance)
            files |= performance_files.csv_files(self.performance, PICKS_FILES)
        files[CONFIG] = self.config.to_toml().encode()
        self._write(folder, files)

    @classmethod
    def open(cls, folder: str | Path) -> "Result":
        """A stored run, after checking its ledger and files against their checksums."""
        path = Path(folder).expanduser()
        summary, config = open_run(path)
        Ledger(path / "ledger")  # reading it verifies it
        tables = {
            name: pl.read_parquet(stored.read_file(path, f"{name}.parquet")) for name in TABLES
        }
        performance = _stored_performance(path)
        return cls(config, summary, folder=path, workings=None, performance=performance, **tables)


def _stored_performance(folder: Path) -> Performance | None:
    if PERFORMANCE not in json_object(folder / CHECKSUMS):
        return None
    return performance_files.unpacked(stored.read_file(folder, PERFORMANCE))


def open_run(folder: Path) -> tuple[RunSummary, Config]:
    """A stored run's summary and config."""
    summary = read_summary(folder)
    if isinstance(summary, ComparisonSummary):
        raise LedgerError(
            f"{folder} holds a comparison. Run one of its strategies into a folder of its own."
        )
    settings = tomllib.loads(stored.read_file(folder, CONFIG).decode())
    return summary, Config.model_validate(settings)


def rewrite_report(folder: Path) -> Path:
    """Make `report.html` again from a run's or a comparison's stored results."""
    summary = read_summary(folder)
    kind = "run" if isinstance(summary, RunSummary) else "comparison"
    # The summary passed its checksum, so the report beside it is ours, damaged or not.
    check_replaceable([folder / REPORT], Path.is_file, "a report", refusal=LedgerError)
    ledgers = [Ledger(place) for place in stored.ledgers_in(folder, kind)]
    if isinstance(summary, RunSummary):
        flows = pl.read_parquet(stored.read_file(folder, "cashflows.parquet"))
        page = pages.run_page(summary, flows, _stored_performance(folder))
    else:
        page = pages.comparison_page(summary)
    if is_from_first_release(summary):
        outdated = ledger_summary.outdated_notes(ledger_summary.frozen_counts(ledgers))
        page = replace(page, notes=page.notes + outdated)
    write_atomically(folder / REPORT, pages.as_html(page))
    return folder / REPORT
