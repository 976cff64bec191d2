"""Several strategies over the same months, with each distinct walk made once."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from backtest import memory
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
from backtest.results.summary.ledger import FrozenCounts
from backtest.study import fairness
from backtest.study.checking import check
from backtest.study.claiming import Destination, settings_text
from backtest.study.comparison import Comparison
from backtest.study.contenders import Contender, Sources, lineup_of
from backtest.study.entries import Seat, entries_of, why_idle
from backtest.study.finished import Finished
from backtest.study.forecasting import check_warm_up, forecast
from backtest.study.loading import DataSource, Overrides, filled, load_each, tape_for
from backtest.tape.core import Tape
from backtest.walk.forecasts import Forecasts

NAMES_SHOWN = 5

Walks = dict[WalkSpec, tuple[Tape, list[Config]]]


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


@dataclass(frozen=True)
class _Field:
    """Every strategy, ready to be priced over any months."""

    names: list[str]  # in the order given
    groups: list[_Group]
    runs: list[Finished]

    @property
    def spans(self) -> dict[str, tuple[date, date]]:
        """The first and last issue date that each could buy."""
        walked = {config.name: group.span for group in self.groups for config in group.configs}
        return walked | {run.config.name: run.span for run in self.runs}


def compare(
    configs: Sources,
    data: DataSource = None,
    out: str | Path | None = None,
    *,
    overrides: Overrides = None,
    holdout_from: date | str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    under: str | Path | None = None,
) -> Comparison:
    """Rank strategies, and say whether the winner can be told from luck.

    `configs` holds configs, run folders and Results, in a list or in a dict by name. A config with
    a `[sweep]` stands for every combination of its values. A finished run is priced from its
    frozen predictions and picks: `overrides` may change only its dates and its valuation, and
    `data` defaults to its files. With `holdout_from`, the ranking uses only what was known on that
    date, and later loans then test it. The other arguments are those of `run`.

    >>> compare({"mine": result, "old": "results/old", "rate": "highest-rate"}, "data/").table
    """
    lineup = lineup_of(configs, overrides)
    contenders, notes = fairness.on_one_date(lineup.contenders)
    split = _holdout_date(holdout_from)
    strategies = [each.config for each in contenders]
    names = [config.name for config in strategies]
    unwalked = [each.config for each in contenders if not each.result]
    loans = _named_files(contenders) if data is None else data
    destination = Destination(
        "comparison", out or lineup.out, under, lineup.sources, strategies, loans
    )
    with pools.start(jobs, scheduler) as workers:
        runs = [Finished.of(each.config, each.result, data) for each in contenders if each.result]
        walks = _by_walk_spec(unwalked, load_each(unwalked, loans, workers))
        notes += _check_fair(runs, walks, data, workers)
        _check_each(walks)
        with destination.held("comparison", *_identity(runs, walks), str(split)) as folder:
            field = _Field(names, _forecast(walks, destination, folder, workers), runs)
            walks.clear()  # the groups keep only the columns that their strategies read
            memory.release(sum(len(group.tape) for group in field.groups))
            comparison = _compared(field, split, lineup.sweep, notes)
            if folder:
                comparison.write_into(folder)
    return replace(comparison, folder=folder)


def _named_files(contenders: list[Contender]) -> DataSource:
    """The files for configs that name none: a finished run's. None leaves each to its own."""
    paths = {each.config.data.paths for each in contenders if not each.result}
    if len(paths) > 1:
        raise ConfigError(
            "The configs name different loan files. Compare them on one tape, with --data."
        )
    if paths != {()}:
        return None
    return next((each.config.data.paths for each in contenders if each.config.data.paths), None)


def _check_each(walks: Walks) -> None:
    for spec, (tape, sharing) in walks.items():
        check(tape, sharing)
        check_warm_up(tape, spec)


def _check_fair(
    runs: list[Finished], walks: Walks, data: DataSource, workers: pools.Workers
) -> list[str]:
    """Refuse finished runs that met other loans or terms. Configs that do so get a note."""
    configs = [config for _, sharing in walks.values() for config in sharing]
    if not runs:
        return fairness.terms_notes(configs)
    tapes = {run.config.name: run.tape for run in runs}
    tapes |= {sharing[0].name: tape for tape, sharing in walks.values()}
    if data is not None and not walks and all(run.result.workings for run in runs):
        tapes["`data`"] = tape_for(data, runs[0].config, workers)
    fairness.check_same_loans(tapes)
    configs = [*(run.config for run in runs), *configs]
    fairness.check_same_terms(configs)
    return fairness.terms_notes(configs)


def _identity(runs: list[Finished], walks: Walks) -> list[str]:
    """All that decides the strategies' figures, to name their folder by."""
    words = []
    for run in runs:
        words += [run.tape.fingerprint, run.identity, settings_text(run.config)]
    for spec, (tape, sharing) in walks.items():
        words += [tape.fingerprint, spec_digest(spec.identity()), *map(settings_text, sharing)]
    return words


def _holdout_date(given: date | str | None) -> date | None:
    try:
        return Config.load(Config(), {"data.as_of": given}).data.as_of
    except ConfigError:
        raise ConfigError(f"The holdout date is {given!r}. Write it as 2011-01-01.") from None


def _by_walk_spec(strategies: list[Config], tapes: list[Tape]) -> Walks:
    walks: Walks = {}
    for given, tape in zip(strategies, tapes, strict=True):
        config = filled(given, tape)
        spec = config.walk_spec.model_copy(update={"shuffled_check": False})
        _, sharing = walks.setdefault(spec, (tape, []))
        sharing.append(config)
    return walks


def _forecast(
    walks: Walks, destination: Destination, folder: Path | None, workers: pools.Workers
) -> list[_Group]:
    """One forecast for each walk spec. Specs that differ only in their dates share a ledger."""
    ledgers: dict[str, Ledger] = {}
    groups = []
    for spec, (tape, configs) in walks.items():
        identity = spec.identity()
        name = spec_digest(identity)
        if name not in ledgers:
            place = None
            if folder:
                place = place_in_comparison(folder, name)
                destination.seed(folder, place, identity, tape.fingerprint)
            ledgers[name] = Ledger(place)
        ledger = ledgers[name]
        forecasts = forecast(tape, spec, ledger, workers)
        selectable = for_selecting(tape, spec.features, [each.strategy for each in configs])
        stored_as = ledger.folder.name if ledger.folder else name
        ledger_name = stored_as if forecasts.predicts else None
        groups.append(_Group(configs, selectable, forecasts, ledger, ledger_name))
    return groups


def _shared_dates(field: _Field, split: date | None) -> tuple[date, date]:
    firsts, lasts = zip(*field.spans.values(), strict=True)
    first = max(firsts)
    last = min(lasts)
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
    field: _Field, dates: tuple[date, date], as_of: date | None, last_start: date
) -> list[Seat]:
    """A seat for each name, at the loans issued between `dates` as they stood on `as_of`."""
    seats = {run.config.name: run.seat(dates, as_of, last_start) for run in field.runs}
    for group in field.groups:
        forecasts = replace(group.forecasts, rows=group.tape.rows_between(*dates))
        strategies = [config.strategy.seen_by(as_of) for config in group.configs]
        desks = desks_for(group.tape, forecasts, strategies)
        for config, desk in zip(group.configs, desks, strict=True):
            seats[config.name] = Seat(config, desk, group.ledger_name)
    return [seats[name] for name in field.names]


def _compared(field: _Field, split: date | None, sweep: list[str], notes: list[str]) -> Comparison:
    dates = _shared_dates(field, split)
    first, last = dates
    last_start = split or first
    seats = _seats(field, dates, split, last_start)
    entries = entries_of(seats)
    idle = [seat for seat, entry in zip(seats, entries, strict=True) if not entry.measures.loans]
    about_idle = [why_idle(seat) for seat in idle[:NAMES_SHOWN]]
    if len(idle) > NAMES_SHOWN:
        about_idle.append(f"{len(idle) - NAMES_SHOWN} more bought nothing either.")
    if len(idle) == len(seats):
        raise DataError(
            f"No strategy bought a loan, so there is nothing to rank. {' '.join(about_idle)}"
        )
    later = []
    if split:
        later = entries_of(_seats(field, (split, last), None, last_start))
    lead = seats[0]
    configs = {seat.config.name: seat.config for seat in seats}
    frozen = _frozen_counts(field)
    summary = summarise_comparison(
        provenance(lead.config, lead.desk),
        entries,
        later,
        holdout_from=split,
        ledger=frozen,
        notes=[
            *data_notes(lead.config, lead.desk.forecasts, lead.desk),
            *notes,
            *about_idle,
            *_limits_notes(seats),
            *(note for run in field.runs for note in run.notes(last_start)),
            *ledger_summary.outdated_notes(frozen),
            *_shortened_notes(field, dates),
        ],
        configs={name: shareable(config) for name, config in configs.items()},
        sweep=sweep,
    )
    return Comparison(summary, configs, {entry.name: entry.cashflows for entry in entries})


def _limits_notes(seats: list[Seat]) -> list[str]:
    """Buy-all is not quite every loan where there are limits."""
    if not any(seat.config.limits for seat in seats):
        return []
    return ["Each strategy's yardsticks, and so its lift, are under that strategy's own limits."]


def _frozen_counts(field: _Field) -> FrozenCounts:
    counts = [run.frozen_counts for run in field.runs]
    counts.append(ledger_summary.frozen_counts({group.ledger for group in field.groups}))
    return FrozenCounts(
        frozen_predictions=sum(each.frozen_predictions for each in counts),
        outdated_predictions=sum(each.outdated_predictions for each in counts),
    )


def _shortened_notes(field: _Field, dates: tuple[date, date]) -> list[str]:
    """A note on the strategies that could also have bought outside the shared dates."""
    spans = field.spans
    shortened = [name for name in field.names if spans[name] != dates]
    if not shortened:
        return []
    listed = ", ".join(shortened[:NAMES_SHOWN])
    if len(shortened) > NAMES_SHOWN:
        listed += f" and {len(shortened) - NAMES_SHOWN} more"
    first, last = dates
    return [f"All are compared on loans issued from {first} to {last}, which shortens {listed}."]
