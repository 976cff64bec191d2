"""What the strategies of a comparison have in common is made once: tapes, ledgers and books."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from backtest.config import WALK_SECTIONS, Config
from backtest.months import Array
from backtest.publishers.reading import APPLIED_LATER
from backtest.results.ledger import Ledger, place_in_comparison
from backtest.study.loading import DataSource, tape_for
from backtest.study.predicting import Frozen, predict
from backtest.study.pricing import Desk, book_for, check_pricing, rows_forecast
from backtest.study.setting import Setting, filled
from backtest.workers import Workers

Made = TypeVar("Made")


@dataclass(frozen=True)
class Runner:
    """A strategy with its forecasts."""

    setting: Setting
    forecasts: pl.DataFrame
    ledger: Ledger

    @property
    def ledger_name(self) -> str | None:
        """Its ledger's name under `ledgers/`, if it has predictions."""
        if not self.setting.predicts:
            return None
        return self.ledger.folder.name if self.ledger.folder else self.setting.spec_digest

    @property
    def span(self) -> tuple[date, date]:
        """The first and last issue date that it could buy."""
        rows = rows_forecast(self.setting, self.forecasts)
        first, last = self.setting.plain.listings["issued"].gather([rows.start, rows.stop - 1])
        return first, last


@dataclass
class Shared:
    data: DataSource
    workers: Workers
    _made: dict[str, Any] = field(default_factory=dict)

    def _once(self, key: tuple[Any, ...], make: Callable[[], Made]) -> Made:
        if (name := repr(key)) not in self._made:
            self._made[name] = make()
        return self._made[name]

    def setting(self, config: Config) -> Setting:
        options = config.data.model_dump(exclude=APPLIED_LATER - {"paths"})
        tape = self._once(("tape", options), lambda: tape_for(self.data, config, self.workers))
        full = filled(config, tape)
        walk = full.model_dump(include=WALK_SECTIONS)
        setting = self._once(("setting", walk), lambda: Setting.of(config, tape)).priced_as(full)
        check_pricing(setting)
        return setting

    def runner(self, setting: Setting, folder: Path | None) -> Runner:
        spec = setting.spec_digest
        ledger = self._once(
            ("ledger", spec), lambda: Ledger(folder and place_in_comparison(folder, spec))
        )

        def forecasts() -> pl.DataFrame:
            predict(setting, ledger, self.workers)
            return Frozen.of(ledger, setting.plain).forecasts

        key = "forecasts", spec, setting.plain.fingerprint, setting.scored
        return Runner(setting, self._once(key, forecasts), ledger)

    def desk(self, runner: Runner, dates: tuple[date, date], as_of: date | None) -> Desk:
        setting, config = runner.setting, runner.setting.config
        valued = config.data, config.costs, config.valuation, as_of
        book = self._once(("book", valued), lambda: book_for(setting, as_of))
        columns = id(setting.tape_to_select_from(whole=False)), id(runner.forecasts)
        return self._once(
            ("desk", valued, dates, _market(config), columns),
            lambda: Desk.of(setting, runner.forecasts, book.tape.rows_between(*dates), book),
        )

    def yardsticks(self, desk: Desk, months: list[str]) -> list[Array]:
        """The monthly flows of buy-all and of the highest rates."""
        return self._once(
            ("yardsticks", id(desk.book), desk.dates, _market(desk.config)),
            lambda: [desk.by_month(picks, months) for picks in (desk.buy_all, desk.highest_rate)],
        )


def _market(config: Config) -> tuple[Any, ...]:
    """The settings that bind the yardsticks too."""
    return config.market, config.account, config.selection.weight, config.selection.seed
