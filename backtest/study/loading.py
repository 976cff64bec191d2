"""From what a caller passes as data and config to a Tape and a Config."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.errors import ConfigError, DataError
from backtest.publishers.reading import APPLIED_LATER, read_files, read_frame
from backtest.tape.core import Tape

ConfigSource = str | Path | Config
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
    with pools.start(jobs, scheduler) as workers:
        return tape_for(data, Config.load(config, overrides), workers)


def tape_for(data: DataSource, config: Config, workers: pools.Workers) -> Tape:
    if isinstance(data, Tape):
        asked = config.data.model_dump(exclude=APPLIED_LATER, exclude_defaults=True)
        had = data.read_with.model_dump(exclude_defaults=True)
        if other := [key for key, value in asked.items() if had.get(key) != value]:
            raise ConfigError(
                f"The tape was not read with this data.{other[0]}. Pass the config to load()."
            )
        return data
    if (frame := as_frame(data)) is not None:
        return read_frame(frame, config.data.model_copy(update={"paths": ()}), workers)
    options = config.data if data is None else Config.load(config, {"data.paths": data}).data
    if not options.paths:
        raise DataError("No loan files were given. Pass --data, or set data.paths in the config.")
    return read_files(options, workers)


def as_frame(data: DataSource) -> pl.DataFrame | None:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if type(data).__module__.partition(".")[0] != "pandas":
        return None
    # A column of Python objects may mix numbers and text, which Arrow refuses.
    mixed = {
        name: "string"
        for name, kind in data.dtypes.items()
        if kind == "object" or str(kind).startswith("period")
    }
    return pl.from_pandas(
        data.astype(mixed).rename(columns=str), include_index=bool(data.index.name)
    )
