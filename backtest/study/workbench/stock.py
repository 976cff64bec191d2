"""A stored run's loans and frozen forecasts, read once, and parted by the seal."""

from dataclasses import replace
from datetime import date
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.config.frames import as_frame
from backtest.errors import DataError
from backtest.results import search_log
from backtest.results.folder import read_file
from backtest.results.summary.reading import is_from_first_release
from backtest.study.finished import screen_first_release
from backtest.study.loading import DataSource
from backtest.study.parts import Parts
from backtest.study.price_columns import unread, with_price_columns
from backtest.study.result import open_run
from backtest.study.reworking import StoredRun, reopen
from backtest.study.seal import forecasts_of, outside_seal, usual_seal
from backtest.study.workbench.conditions import quoted
from backtest.study.workbench.counting import home_of
from backtest.study.workbench.desks import Desks
from backtest.study.workbench.idea import Idea, blaming
from backtest.tape.core import Tape

# What a run may have had that no strategy of the workbench has.
LEFT_OUT = {"out": None, "rule": None, "search": None, "report.shuffled_check": False}
STOCKS_KEPT = 2


class Stock:
    """`config` is the run's, without a seal. Only `desks` for the sealed side sees past it."""

    def __init__(self, folder: Path, data: DataSource, parts: Parts) -> None:
        self.summary, self.run = open_run(folder)
        self.home = home_of(folder)
        config = Config.load(self.run, LEFT_OUT)
        steps = pl.read_parquet(read_file(folder, "steps.parquet"))
        at_par = Config.load(config, {"purchase.price": None})
        stored = StoredRun(folder=folder, config=at_par, summary=self.summary, steps=steps)
        self._tape, self._forecasts = reopen(stored, data, parts)
        self._frame = as_frame(data)
        self.config = Config.load(config, {"data.paths": self._tape.read_with.paths})
        last_purchase = self._tape.rows_between(None, config.account.reinvest_until).stop
        rows = self._forecasts.rows
        self._rows = range(rows.start, min(rows.stop, last_purchase))
        self.sealed_from = self._lasting_seal()
        self._desks = lru_cache(STOCKS_KEPT)(self._new_desks)

    def _lasting_seal(self) -> date:
        """It is set once. Later downloads add to the sealed months, and never shrink them."""
        with search_log.changing(self.home) as log:
            day = log.sealed_from
            if day is None or self._tape.issued_before(day) <= self._rows.start:
                day = self.run.sealed_from or usual_seal(self._tape, self._rows)
                log.sealed_from = day
        return self.run.sealed_from or day

    @property
    def sealed_rows(self) -> range:
        """The sealed loans within the run's dates."""
        return range(self._tape.issued_before(self.sealed_from), self._rows.stop)

    @property
    def sealed_months(self) -> int:
        """How many issue months they have."""
        rows = self.sealed_rows
        return len(np.unique(self._tape.issue_months[rows.start : rows.stop]))

    def tape(self, config: Config) -> Tape:
        """The whole tape, with any column of its files that only this config's price reads."""
        tape = self._tape
        source = self._frame
        with blaming("price"):
            files = tape.read_with if tape.read_with.paths else None
            return with_price_columns(
                tape, tape.read_with, config.purchase, files if source is None else source
            )

    def desks(self, config: Config) -> Desks:
        """For the loans outside the config's seal: all of them, if it has none."""
        columns = " + ".join(map(quoted, unread(self._tape, config.purchase)))
        return self._desks(config.sealed_from, columns)

    def _new_desks(self, sealed_from: date | None, price_columns: str) -> Desks:
        reading = Config.load(self.config, {"purchase.price": price_columns or None})
        tape = outside_seal(self.tape(reading), sealed_from)
        forecasts = forecasts_of(tape, self._forecasts)
        if is_from_first_release(self.summary):
            screen_first_release(self.config, tape, forecasts)
        return Desks(tape, forecasts, self.config)

    def open_side(self, idea: Idea) -> Config:
        """An idea's config, behind the seal."""
        return Config.load(idea.applied_to(self.config), {"search.sealed_from": self.sealed_from})

    def sealed_side(self, idea: Idea) -> Config:
        """Its config for the sealed months alone, whatever its own dates."""
        return replace(idea, start=self.sealed_from, end=None).applied_to(self.config)

    def check_revealable(self) -> None:
        """Refuse to open a seal that has nothing behind it to price."""
        rows = self.sealed_rows
        if not rows:
            raise DataError(f"No loan within the run's dates was issued from {self.sealed_from}.")
        scored = self._forecasts.by_loan["p_default"][rows.start : rows.stop].count()
        if self._forecasts.predicts and not scored:
            raise DataError(
                "This run's ledger has no forecasts for the sealed months. Reveal on the run that "
                "its config was saved from."
            )
