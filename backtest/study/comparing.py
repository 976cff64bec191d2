"""Several strategies over the same months, with each distinct ledger computed once."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.errors import ConfigError, DataError
from backtest.portfolio import measures
from backtest.portfolio.pool import Pool
from backtest.results import folder as stored
from backtest.results.comparison_summary import Entry, ranking, with_holdout
from backtest.results.ledger import Ledger
from backtest.results.portfolio_summary import cashflows
from backtest.study import summarising
from backtest.study.loading import ConfigSource, DataSource, Overrides, tape_for
from backtest.study.predicting import Frozen, predict
from backtest.study.pricing import Desk, book_for, check_pricing, rows_forecast
from backtest.study.result import Comparison
from backtest.study.running import folder_name, holding
from backtest.study.setting import Setting, filled
from backtest.tape.reading import APPLIED_LATER

MAX_STRATEGIES = 500
Made = TypeVar("Made")


def compare(
    configs: ConfigSource | Sequence[ConfigSource],
    data: DataSource = None,
    out: str | Path | None = None,
    *,
    overrides: Overrides = None,
    holdout_from: date | str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    under: Path | None = None,
) -> Comparison:
    """Rank strategies, and say whether the winner can be told from luck.

    A config with a `[sweep]` stands for every combination of its values. With `holdout_from`,
    the ranking uses only what was known on that date, and later loans then test it. The other
    arguments are those of `run`.

    >>> compare(["expected-return", "highest-rate"], "data/").table
    """
    sources = [configs] if isinstance(configs, str | Path | Config) else configs
    given = [Config.load(source, overrides) for source in sources]
    strategies, split = _expanded(given), _holdout_date(holdout_from)
    with pools.start(jobs, scheduler) as workers:
        work = _Work(data, workers)
        settings = [work.setting(config) for config in strategies]
        named = under and under / folder_name(
            "comparison", *(s.config.name for s in settings), settings[0].plain.fingerprint
        )
        folder = Path(place) if (place := out or given[0].out or named) else None
        with holding(folder, "comparison"):
            forecasts = [work.forecasts(setting, folder) for setting in settings]
            comparison = _compared(work, settings, forecasts, split, jobs)
            comparison.summary["sweep"] = list(given[0].sweep) if len(given) == 1 else []
            if folder:
                comparison.save(folder)
    return replace(comparison, folder=folder)


def _holdout_date(given: date | str | None) -> date | None:
    try:
        return Config.load(Config(), {"data.as_of": given}).data.as_of
    except ConfigError:
        raise ConfigError(f"The holdout date is {given!r}. Write it as 2011-01-01.") from None


def _expanded(given: list[Config]) -> list[Config]:
    count = sum(math.prod(map(len, config.sweep.values())) for config in given)
    if count > MAX_STRATEGIES:
        raise ConfigError(
            f"That is {count:,} strategies, past the limit of {MAX_STRATEGIES}. Narrow the sweep."
        )
    if not given or not all(values for config in given for values in config.sweep.values()):
        raise ConfigError(
            "There is nothing to compare: give a config, and values for each key of a sweep."
        )
    strategies, used = [], Counter[str]()
    for config in given:
        for values in itertools.product(*config.sweep.values()):
            point = dict(zip(config.sweep, values, strict=True))
            parts = [f"{key.rpartition('.')[2]}={value}" for key, value in point.items()]
            name = ", ".join(parts if parts and len(given) == 1 else [config.name, *parts])
            used[name] += 1
            name += f" ({used[name]})" if used[name] > 1 else ""
            strategies.append(Config.load(config, point | {"name": name, "sweep": {}}))
    return strategies


@dataclass
class _Work:
    """Whatever several strategies share is made once."""

    data: DataSource
    workers: pools.Workers
    made: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: tuple[Any, ...], make: Callable[[], Made]) -> Made:
        if (name := repr(key)) not in self.made:
            self.made[name] = make()
        return self.made[name]

    def setting(self, config: Config) -> Setting:
        options = config.data.model_dump(exclude=APPLIED_LATER - {"paths"})
        tape = self.once(("tape", options), lambda: tape_for(self.data, config, self.workers))
        full = filled(config, tape)
        walk = (
            full.data,
            full.features,
            full.cleaning,
            full.model,
            full.tuning,
            full.walk,
            full.costs,
        )
        setting = self.once(("setting", walk), lambda: Setting.of(config, tape)).priced_as(full)
        check_pricing(setting)
        return setting

    def forecasts(self, setting: Setting, folder: Path | None) -> pl.DataFrame:
        spec = setting.spec_digest
        ledger = self.once(("ledger", spec), lambda: Ledger(folder and folder / "ledgers" / spec))
        key = ("forecasts", spec, setting.plain.fingerprint, setting.scored)

        def make() -> pl.DataFrame:
            predict(setting, ledger, self.workers)
            return Frozen.of(ledger, setting.plain).forecasts

        return self.once(key, make)

    def desk(
        self,
        setting: Setting,
        forecasts: pl.DataFrame,
        dates: tuple[date, date],
        as_of: date | None,
    ) -> Desk:
        config, selection = setting.config, setting.config.selection
        valued = (config.data, config.costs, config.valuation, as_of)
        book = self.once(("book", valued), lambda: book_for(setting, as_of))
        market = (valued, dates, config.market, config.account, selection.weight, selection.seed)
        tape = id(setting.tape_to_select_from(whole=False).listings)
        rows = book.tape.rows_between(*dates)
        return self.once(
            ("desk", market, id(forecasts), tape), lambda: Desk.of(setting, forecasts, rows, book)
        )

    def entries(
        self,
        settings: list[Setting],
        forecasts: list[pl.DataFrame],
        dates: tuple[date, date],
        as_of: date | None,
        jobs: int | None,
    ) -> tuple[list[Entry], Desk]:
        desks = [self.desk(*each, dates, as_of) for each in zip(settings, forecasts, strict=True)]
        months = sorted({month for desk in desks for month in desk.month_names})
        yardsticks = [
            self.once(
                (
                    "yardsticks",
                    id(desk.book),
                    desk.config.market,
                    desk.config.account,
                    desk.config.selection.weight,
                    desk.config.selection.seed,
                    dates,
                ),
                lambda desk=desk: [
                    desk.by_month(picks, months) for picks in (desk.buy_all, desk.highest_rate)
                ],  # type: ignore[misc]
            )
            for desk in desks
        ]

        def entry(setting: Setting, desk: Desk, yardstick: list[Any]) -> Entry:
            held = desk.hold(setting.config.selection)
            pool = Pool.by_issue_month(desk.book, held.picks)
            facts = measures.brief(pool) | {
                "ledger": setting.spec_digest if setting.predicts else None
            }
            if held.statement:
                facts |= {
                    "account_irr": held.statement.irr,
                    "ending_value": held.statement.ending_value,
                }
            flows = desk.rows_of(pool.net, months)
            monthly, (buy_all, highest_rate) = cashflows(pool, held.statement), yardstick
            return Entry(setting.config.name, facts, flows, buy_all, highest_rate, monthly, months)

        with ThreadPoolExecutor(jobs or pools.cores()) as threads:
            return list(threads.map(entry, settings, desks, yardsticks)), desks[0]


def _compared(
    work: _Work,
    settings: list[Setting],
    forecasts: list[pl.DataFrame],
    split: date | None,
    jobs: int | None,
) -> Comparison:
    spans = [_span(*each) for each in zip(settings, forecasts, strict=True)]
    first, last = max(span[0] for span in spans), min(span[1] for span in spans)
    if first > last:
        raise DataError(
            "The strategies have no month in common. Check their warm-ups, walk.start and walk.end."
        )
    if split and not first < split <= last:
        raise DataError(
            f"The holdout date must be after {first} and no later than {last}, the loans' shared "
            "dates."
        )
    entries, desk = work.entries(settings, forecasts, (first, last), split, jobs)
    seed = settings[0].config.selection.seed
    summary = summarising.provenance(settings[0], desk) | ranking(entries, seed)
    if split:
        later, _ = work.entries(settings, forecasts, (split, last), None, jobs)
        summary = with_holdout(summary, later, seed) | {"holdout_from": str(split)}
    shortened = [
        s.config.name for s, span in zip(settings, spans, strict=True) if span != (first, last)
    ]
    summary["notes"] = summarising.data_notes(settings[0], desk)
    if shortened:
        names = ", ".join(shortened[:5]) + (
            f" and {len(shortened) - 5} more" if shortened[5:] else ""
        )
        summary["notes"].append(
            f"All are compared on loans issued from {first} to {last}, which shortens {names}."
        )
    configs = {setting.config.name: setting.config for setting in settings}
    summary["configs"] = {name: summarising.shareable(config) for name, config in configs.items()}
    for row in summary["strategies"]:
        row["folder"] = f"strategies/{folder_name(row['name'], row['name'])}"
    flows = {entry.name: entry.cashflows for entry in entries}
    return Comparison(json.loads(stored.as_json(summary)), configs, flows)


def _span(setting: Setting, forecasts: pl.DataFrame) -> tuple[date, date]:
    rows, issued = rows_forecast(setting, forecasts), setting.plain.listings["issued"]
    last = issued[rows.stop - 1]
    return issued[rows.start], min(last, setting.config.account.reinvest_until or last)
