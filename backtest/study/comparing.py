"""Several strategies over the same months, with each distinct walk made once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from backtest import workers as pools
from backtest.config import Config
from backtest.config.specs import WalkSpec
from backtest.errors import ConfigError, DataError
from backtest.portfolio.pricing import desks_for
from backtest.portfolio.selection import for_selecting
from backtest.results import ledger_summary
from backtest.results.comparison_summary import summarise_comparison
from backtest.results.ledger import Ledger, place_in_comparison
from backtest.results.provenance_summary import data_notes, provenance, shareable
from backtest.results.spec import spec_digest
from backtest.study.checking import check
from backtest.study.claiming import Destination
from backtest.study.comparison import Comparison
from backtest.study.entries import Seat, entries_of
from backtest.study.forecasting import check_warm_up, forecast
from backtest.study.loading import ConfigSource, DataSource, Overrides, filled, load_each
from backtest.study.sweeping import expanded
from backtest.tape.core import Tape
from backtest.walk.forecasts import Forecasts

NAMES_SHOWN = 5


@dataclass(frozen=True)
class _Group:
    """The strategies with one walk spec, and what they share."""

    configs: list[Config]
    tape: Tape
    forecasts: Forecasts
    ledger: Ledger
    ledger_name: str | None  # under `ledgers/`, if it has predictions

    @property
    def span(self) -> tuple[date, date]:
        """The first and last issue date that its strategies could buy."""
        issued = self.tape.listings["issued"]
        return issued[self.forecasts.rows[0]], issued[self.forecasts.rows[-1]]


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
    sources = [configs] if isinstance(configs, str | Path | Mapping | Config) else configs
    given = [Config.load(source, overrides) for source in sources]
    strategies = expanded(given)
    split = _holdout_date(holdout_from)
    if data is None and len({config.data.paths for config in strategies}) > 1:
        raise ConfigError(
            "The configs name different loan files. Compare them on one tape, with --data."
        )
    names = [config.name for config in strategies]
    destination = Destination("comparison", out or given[0].out, under, sources, strategies, data)
    with pools.start(jobs, scheduler) as workers:
        tapes = load_each(strategies, data, workers)
        walks = _by_walk_spec(strategies, tapes)
        for spec, (tape, sharing) in walks.items():
            check(tape, sharing)
            check_warm_up(tape, spec)
        with destination.held("comparison", *names, tapes[0].fingerprint) as folder:
            groups = _forecast(walks, folder, workers)
            sweep = list(given[0].sweep) if len(given) == 1 else []
            comparison = _compared(groups, names, split, sweep)
            if folder:
                comparison.save(folder)
    return replace(comparison, folder=folder)


def _holdout_date(given: date | str | None) -> date | None:
    try:
        return Config.load(Config(), {"data.as_of": given}).data.as_of
    except ConfigError:
        raise ConfigError(f"The holdout date is {given!r}. Write it as 2011-01-01.") from None


def _by_walk_spec(
    strategies: list[Config], tapes: list[Tape]
) -> dict[WalkSpec, tuple[Tape, list[Config]]]:
    walks: dict[WalkSpec, tuple[Tape, list[Config]]] = {}
    for given, tape in zip(strategies, tapes, strict=True):
        config = filled(given, tape)
        spec = config.walk_spec.model_copy(update={"shuffled_check": False})
        _, sharing = walks.setdefault(spec, (tape, []))
        sharing.append(config)
    return walks


def _forecast(
    walks: dict[WalkSpec, tuple[Tape, list[Config]]], folder: Path | None, workers: pools.Workers
) -> list[_Group]:
    """One forecast for each walk spec. Specs that differ only in their dates share a ledger."""
    ledgers: dict[str, Ledger] = {}
    groups = []
    for spec, (tape, configs) in walks.items():
        name = spec_digest(spec.identity())
        if name not in ledgers:
            ledgers[name] = Ledger(folder and place_in_comparison(folder, name))
        ledger = ledgers[name]
        forecasts = forecast(tape, spec, ledger, workers)
        selectable = for_selecting(tape, spec.features, [each.selection for each in configs])
        stored_as = ledger.folder.name if ledger.folder else name
        ledger_name = stored_as if forecasts.predicts else None
        groups.append(_Group(configs, selectable, forecasts, ledger, ledger_name))
    return groups


def _shared_dates(groups: list[_Group], split: date | None) -> tuple[date, date]:
    first = max(group.span[0] for group in groups)
    last = min(group.span[1] for group in groups)
    if first > last:
        raise DataError(
            "The strategies have no month in common. Check their warm-ups, walk.start and walk.end."
        )
    if split and not first < split <= last:
        raise DataError(
            f"The holdout date must be after {first} and no later than {last}, the loans' shared "
            "dates."
        )
    return first, last


def _seats(
    groups: list[_Group], names: list[str], dates: tuple[date, date], as_of: date | None
) -> list[Seat]:
    """A seat for each name, at the loans issued between `dates` as they stood on `as_of`."""
    seats = {}
    for group in groups:
        forecasts = replace(group.forecasts, rows=group.tape.rows_between(*dates))
        strategies = [config.strategy.seen_by(as_of) for config in group.configs]
        desks = desks_for(group.tape, forecasts, strategies)
        for config, desk in zip(group.configs, desks, strict=True):
            seats[config.name] = Seat(config, desk, group.ledger_name)
    return [seats[name] for name in names]


def _compared(
    groups: list[_Group], names: list[str], split: date | None, sweep: list[str]
) -> Comparison:
    dates = _shared_dates(groups, split)
    seats = _seats(groups, names, dates, split)
    entries = entries_of(seats)
    if not any(entry.measures.loans for entry in entries):
        raise DataError(
            "No strategy bought a loan, so there is nothing to rank. Check their selections."
        )
    later = []
    if split:
        _, last = dates
        later = entries_of(_seats(groups, names, (split, last), None))
    lead = seats[0]
    configs = {seat.config.name: seat.config for seat in seats}
    frozen = ledger_summary.frozen_counts({group.ledger for group in groups})
    summary = summarise_comparison(
        provenance(lead.config, lead.desk),
        entries,
        later,
        holdout_from=split,
        seed=lead.config.selection.seed,
        ledger=frozen,
        notes=[
            *data_notes(lead.config, groups[0].forecasts, lead.desk),
            *ledger_summary.outdated_notes(frozen),
            *_shortened_notes(groups, names, dates),
        ],
        configs={name: shareable(config) for name, config in configs.items()},
        sweep=sweep,
    )
    return Comparison(summary, configs, {entry.name: entry.cashflows for entry in entries})


def _shortened_notes(groups: list[_Group], names: list[str], dates: tuple[date, date]) -> list[str]:
    """A note on the strategies that could also have bought outside the shared dates."""
    spans = {config.name: group.span for group in groups for config in group.configs}
    shortened = [name for name in names if spans[name] != dates]
    if not shortened:
        return []
    listed = ", ".join(shortened[:NAMES_SHOWN])
    if len(shortened) > NAMES_SHOWN:
        listed += f" and {len(shortened) - NAMES_SHOWN} more"
    first, last = dates
    return [f"All are compared on loans issued from {first} to {last}, which shortens {listed}."]
