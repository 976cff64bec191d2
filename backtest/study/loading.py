"""From what a caller passes as data and config to a Tape and a Config."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from backtest import workers as pools
from backtest.config import Config
from backtest.config.data import Data
from backtest.config.frames import as_frame
from backtest.config.learning import Costs, Features
from backtest.errors import ConfigError, DataError
from backtest.features import series
from backtest.features.function import check_blind, with_function
from backtest.features.identity import identity
from backtest.models.identity import declared
from backtest.publishers.reading import APPLIED_LATER, read_files, read_frame
from backtest.study import screening
from backtest.study.parts import NO_PARTS, Parts
from backtest.study.price_columns import with_price_columns
from backtest.tape.core import Tape

ConfigSource = str | Path | Mapping[str, Any] | Config
Overrides = Mapping[str, Any] | None
# A path, a list of paths, a polars or pandas frame, a Tape, or None for the config's paths.
DataSource = Any


def load(
    data: DataSource,
    config: ConfigSource = "buy-all",
    *,
    overrides: Overrides = None,
    jobs: int | None = None,
    scheduler: Any = None,
) -> Tape:
    """Read loan files, folders or globs, or a frame. A config gives a mapping or data options.

    >>> tape = load("data/LoanStats3a.csv.zip")
    >>> tape.before(date(2010, 1, 1)).outcomes
    """
    settings = Config.load(config, overrides)
    with pools.start(jobs, scheduler) as workers:
        tape = tape_for(data, settings, workers)
        screening.refuse(screening.declared_leaks(tape, settings.features.exclude))
    return tape


def load_for(
    config: Config, data: DataSource, workers: pools.Workers, parts: Parts = NO_PARTS
) -> Tape:
    """The load stage: a tape that can be priced, under the config's costs and with its series."""
    (tape,) = load_each([config], data, workers, parts)
    return tape


def load_each(
    configs: Sequence[Config], data: DataSource, workers: pools.Workers, parts: Parts = NO_PARTS
) -> list[Tape]:
    """As `load_for`, for several configs. Files are read once for each way of reading them."""
    read: dict[str, Tape] = {}
    for config in configs:
        check_rule(config, parts)
        check_function(config, parts)
        options = config.data.model_dump_json(exclude=APPLIED_LATER)
        if options not in read:
            read[options] = _as_read(data, config, workers).on(workers)
        read[options] = _for_pricing(read[options], data, config)
    ready: dict[tuple[Data, Costs, Features], Tape] = {}
    for config in configs:
        options = config.data.model_dump_json(exclude=APPLIED_LATER)
        key = (config.data, config.costs, config.features)
        if key not in ready:
            ready[key] = prepared(read[options], config, parts)
            if parts.features:
                check_blind(ready[key], parts.features)
    tapes = [ready[config.data, config.costs, config.features] for config in configs]
    return _noting_vouching(configs, tapes)


def _noting_vouching(configs: Sequence[Config], tapes: list[Tape]) -> list[Tape]:
    """Every tape tells of each overruled screen, as a comparison shows only one tape's notes."""
    notes = [
        note
        for each in zip(configs, tapes, strict=True)
        for note in screening.vouching_notes(*each)
    ]
    if not notes:
        return tapes
    noted = {
        tape: replace(tape, notes=tuple(dict.fromkeys([*notes, *tape.notes]))) for tape in tapes
    }
    return [noted[tape] for tape in tapes]


def check_rule(config: Config, parts: Parts) -> None:
    """Refuse a config that a run wrote, without a rule in place of the run's."""
    if config.rule and parts.rule is None:
        raise ConfigError(
            "This config was run with a Python rule, which cannot be stored. In Python, pass it "
            "again as `rule=`. To run the config's own selection, unset `rule` (--set rule=)."
        )


def check_function(config: Config, parts: Parts) -> None:
    """Refuse a config that a run wrote, without the feature function that the run had."""
    stored = config.features.function
    if stored is None:
        return
    way_out = "To run something else, remove features.function, and choose another results folder."
    if parts.features is None:
        raise ConfigError(
            f"This config was run with the feature function '{stored}', which cannot be stored. "
            f"In Python, pass it again as `features=`. {way_out}"
        )
    if (given := identity(parts.features)) != stored:
        raise ConfigError(
            f"This config was run with the feature function '{stored}', but this one is "
            f"'{given}': its code or the values that it uses differ. Pass the same one. {way_out}"
        )


def prepared(tape: Tape, config: Config, parts: Parts) -> Tape:
    """A tape as it was read, under the config's costs and with its series and function."""
    if not tape.layout.has_outcomes:
        problem = (
            "This is a file of loans on offer, with no outcomes. `backtest score` reads those."
        )
        raise DataError(" ".join([problem, *tape.notes]))
    if tape.layout.lacks:
        raise DataError(tape.layout.why_not_priced)
    tape = tape.assuming(config.costs, config.data.publication_lag)
    tape = series.with_series(tape, config.features)
    for each in tape.series:
        series.check_covers(each, tape)
    return with_function(tape, parts.features)


def filled(config: Config, tape: Tape, parts: Parts = NO_PARTS) -> Config:
    """The config with what it left to the tape, its selection or Python objects written out."""
    later = {name: getattr(config.data, name) for name in APPLIED_LATER - {"paths"}}
    costs = {name: getattr(tape.economics, name) for name in Costs.model_fields}
    from_tape = {
        "data": tape.read_with.model_copy(update=later),
        "costs": Costs(**costs),
        "rule": identity(parts.rule) if parts.rule else None,
        "features": config.features.model_copy(update={"function": tape.layout.function}),
    }
    return declared(config, parts.model).model_copy(update=from_tape)


def tape_for(data: DataSource, config: Config, workers: pools.Workers) -> Tape:
    """The tape as the config's [data] section reads it. A Tape must have been read that way."""
    return _for_pricing(_as_read(data, config, workers).on(workers), data, config)


def _for_pricing(tape: Tape, data: DataSource, config: Config) -> Tape:
    """The tape with any column of its files that only the price reads."""
    if not config.purchase.words:
        return tape
    frame = as_frame(data)
    source = tape.read_with if frame is None else frame
    at_hand = None if isinstance(data, Tape) else source
    return with_price_columns(tape, tape.read_with, config.purchase, at_hand)


def _as_read(data: DataSource, config: Config, workers: pools.Workers) -> Tape:
    if isinstance(data, Tape):
        asked = config.data.vouching_for(()).model_dump(
            exclude=APPLIED_LATER, exclude_defaults=True
        )
        had = data.read_with.vouching_for(()).model_dump(exclude_defaults=True)
        if other := [key for key, value in asked.items() if had.get(key) != value]:
            raise ConfigError(
                f"The tape was not read with this data.{other[0]}. Pass the config to load()."
            )
        vouched = tuple(dict.fromkeys([*data.read_with.vouched, *config.data.vouched]))
        if vouched == data.read_with.vouched:
            return data
        return replace(data, read_with=data.read_with.vouching_for(vouched))
    frame = as_frame(data)
    if frame is not None:
        return read_frame(frame, config.data.model_copy(update={"paths": ()}), workers)
    options = config.data if data is None else Config.load(config, {"data.paths": data}).data
    if not options.paths:
        raise DataError("No loan files were given. Pass --data, or set data.paths in the config.")
    return read_files(options, workers)
