"""Several strategies over the same months, with each distinct ledger computed once."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from backtest import workers as pools
from backtest.config import Config
from backtest.errors import ConfigError, DataError
from backtest.portfolio import measures
from backtest.portfolio.pool import Pool
from backtest.results import folder as stored
from backtest.results import ledger_summary
from backtest.results.comparison_summary import Entry, ranking, with_holdout
from backtest.results.portfolio_summary import cashflows
from backtest.study import summarising
from backtest.study.claiming import edited_configs, files_read, holding
from backtest.study.loading import ConfigSource, DataSource, Overrides
from backtest.study.result import Comparison
from backtest.study.running import folder_name
from backtest.study.sharing import Runner, Shared

MAX_STRATEGIES = 500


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
    if data is None and len({config.data.paths for config in strategies}) > 1:
        raise ConfigError(
            "The configs name different loan files. Compare them on one tape, with --data."
        )
    names = [config.name for config in strategies]

    def checked(place: str | Path) -> Path:
        inputs = itertools.chain(files_read(strategies, data), edited_configs(Path(place), sources))
        stored.check_claim(Path(place), "comparison", inputs, list(map(_place_of, names)))
        return Path(place)

    folder = checked(place) if (place := out or given[0].out) else None
    with pools.start(jobs, scheduler) as workers:
        shared = Shared(data, workers)
        settings = [shared.setting(config) for config in strategies]
        if under and not folder:
            fingerprint = settings[0].plain.fingerprint
            folder = checked(under / folder_name("comparison", *names, fingerprint))
        with holding(folder, "comparison"):
            runners = [shared.runner(setting, folder) for setting in settings]
            comparison = _compared(runners, shared, split)
            comparison.summary["sweep"] = list(given[0].sweep) if len(given) == 1 else []
            if folder:
                comparison.save(folder)
    return replace(comparison, folder=folder)


def _place_of(strategy: str) -> str:
    return f"strategies/{folder_name(strategy, strategy)}"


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


def _compared(runners: list[Runner], shared: Shared, split: date | None) -> Comparison:
    spans = [runner.span for runner in runners]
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
    lead, dates = runners[0].setting, (first, last)
    seed, desk = lead.config.selection.seed, shared.desk(runners[0], dates, split)
    entries = _entries(runners, shared, dates, split)
    if not any(entry.facts["loans"] for entry in entries):
        raise DataError(
            "No strategy bought a loan, so there is nothing to rank. Check their selections."
        )
    summary = summarising.provenance(lead, desk) | ranking(entries, seed)
    if split:
        later = _entries(runners, shared, (split, last), None)
        summary = with_holdout(summary, later, seed) | {"holdout_from": str(split)}

    configs = {runner.setting.config.name: runner.setting.config for runner in runners}
    summary["ledger"] = ledger_summary.outdated({runner.ledger for runner in runners})
    summary["notes"] = summarising.data_notes(lead, desk)
    summary["notes"] += ledger_summary.outdated_notes(summary["ledger"])
    if shortened := [name for name, span in zip(configs, spans, strict=True) if span != dates]:
        names = ", ".join(shortened[:5]) + f" and {len(shortened) - 5} more" * bool(shortened[5:])
        summary["notes"].append(
            f"All are compared on loans issued from {first} to {last}, which shortens {names}."
        )
    summary["configs"] = {name: summarising.shareable(config) for name, config in configs.items()}
    for row in summary["strategies"]:
        row["folder"] = _place_of(row["name"])
    flows = {entry.name: entry.cashflows for entry in entries}
    return Comparison(json.loads(stored.as_json(summary)), configs, flows)


def _entries(
    runners: list[Runner], shared: Shared, dates: tuple[date, date], as_of: date | None
) -> list[Entry]:
    """Each strategy priced on the loans issued between `dates`, as they stood on `as_of`."""
    desks = [shared.desk(runner, dates, as_of) for runner in runners]
    months = sorted({month for desk in desks for month in desk.month_names})
    yardsticks = [shared.yardsticks(desk, months) for desk in desks]

    def entry(at: int) -> Entry:
        setting, desk, (buy_all, highest_rate) = runners[at].setting, desks[at], yardsticks[at]
        held = desk.hold(setting.config.selection)
        pool, statement = Pool.by_issue_month(desk.book, held.picks), held.statement
        facts = measures.brief(pool) | {"ledger": runners[at].ledger_name}
        if statement:
            facts |= {"account_irr": statement.irr, "ending_value": statement.ending_value}
        flows, monthly = desk.rows_of(pool.net, months), cashflows(pool, statement)
        return Entry(setting.config.name, facts, flows, buy_all, highest_rate, monthly, months)

    return pools.in_threads(entry, range(len(runners)))
