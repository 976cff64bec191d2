"""One strategy, from the loan files to a stored result."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl

from backtest import memory
from backtest import workers as pools
from backtest.config import Config
from backtest.errors import ConfigError
from backtest.portfolio.pricing import Priced, price
from backtest.portfolio.selection import Rule, for_selecting
from backtest.results.ledger import Ledger
from backtest.results.loan_tables import positions
from backtest.results.portfolio_summary import cashflows
from backtest.results.research_summary import with_usual_columns
from backtest.results.summarising import summarise
from backtest.study.checking import check
from backtest.study.claiming import Destination
from backtest.study.drifting import drift_in_run
from backtest.study.forecasting import forecast
from backtest.study.loading import ConfigSource, DataSource, Overrides, filled, load_for
from backtest.study.parts import FeatureFunction, Parts
from backtest.study.result import Result
from backtest.study.seal import forecasts_of, outside_seal
from backtest.study.workings import Workings


def run(
    config: ConfigSource = "safe-high-yield",
    data: DataSource = None,
    out: str | Path | None = None,
    *,
    overrides: Overrides = None,
    model: Any = None,
    rule: Rule | None = None,
    features: FeatureFunction | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    under: str | Path | None = None,
    keep_loans: bool = True,
) -> Result:
    """Walk forward through a tape and price a strategy.

    `out` is the results folder, whose ledger is reused, resumed or extended. With none, here or
    in the config, the result goes to a folder `under` the given one, or else is not stored.
    `model` is a scikit-learn estimator to learn with. `features(batch, past)` adds columns to the
    listings. `rule(batch, past)` picks loans in place of the config's selection. `scheduler` is a
    Dask address or client. Without `keep_loans` the run takes less memory, and `by` and `explain`
    read the loans again.

    >>> run("expected-return", "data/", overrides={"walk.start": "2010-01-01"}).irr
    """
    settings = _one_strategy(config, overrides)
    parts = Parts(model, rule, features)
    destination = Destination("run", out or settings.out, under, [config], [settings], data)
    with pools.start(jobs, scheduler) as workers:
        whole = load_for(settings, data, workers, parts)
        tape = outside_seal(whole, settings.sealed_from)
        settings = filled(settings, tape, parts)
        selectable = check(tape, [settings], parts)
        with destination.held_for_run(settings, tape.fingerprint, parts) as folder:
            ledger = Ledger(folder and folder / "ledger")
            forecasts = forecast(whole, settings.walk_spec, ledger, workers, model)
            forecasts = forecasts_of(tape, forecasts)
            del whole  # only the ledger may know of sealed loans
            memory.release(len(tape))
            if rule:
                selectable = for_selecting(tape, settings.features, [settings.strategy], rule)
            with ThreadPoolExecutor(1) as aside:
                drifting = aside.submit(drift_in_run, tape, settings, forecasts, model)
                if not keep_loans:
                    tape = with_usual_columns(tape)
                priced = price(selectable, forecasts, settings.strategy, rule)
                drift = drifting.result()
                tables = aside.submit(_tables, priced)
                summary, performance = summarise(settings, priced, ledger, tape, drift)
            memory.release(len(tape))
            workings = Workings(tape, priced, parts) if keep_loans else None
            result = Result(
                config=settings,
                typed_summary=summary,
                performance=performance,
                folder=folder,
                workings=workings,
                **tables.result(),
            )
            if folder:
                result.write_into(folder)
    return result


def _tables(priced: Priced) -> dict[str, pl.DataFrame]:
    forecasts = priced.desk.forecasts
    return {
        "predictions": forecasts.predictions.drop("snapshot"),
        "steps": forecasts.steps,
        "positions": positions(priced),
        "cashflows": cashflows(priced.pool, priced.statement),
    }


def _one_strategy(config: ConfigSource, overrides: Overrides) -> Config:
    settings = Config.load(config, overrides)
    if settings.sweep:
        raise ConfigError(f"{settings.name} has a [sweep]. Run it with `backtest compare`.")
    return settings
