"""What a run and a comparison both say of their data, dates, assumptions and settings."""

import platform
from importlib.metadata import version
from pathlib import Path

import polars as pl

from backtest.config import Config, reading
from backtest.config.scenarios import Valuation
from backtest.portfolio.desk import Desk
from backtest.results.folder import FORMAT_VERSION
from backtest.results.summary.provenance import (
    AssumedTerms,
    Period,
    Provenance,
    Settings,
    TapeFacts,
)
from backtest.tape.core import Tape
from backtest.walk.forecasts import Forecasts

LIBRARIES = (
    "loan-backtest",
    "polars",
    "numpy",
    "lightgbm",
    "scikit-learn",
    "pyarrow",
    "pyspellchecker",
)


def provenance(config: Config, desk: Desk) -> Provenance:
    """Where the result of a config at this desk came from."""
    tape = desk.tape
    first_issued, last_issued = desk.dates
    libraries = {name: version(name) for name in LIBRARIES}
    return Provenance(
        format_version=FORMAT_VERSION,
        data=TapeFacts(
            source=tape.layout.source,
            synthetic=tape.layout.synthetic,
            currency=tape.layout.currency,
            fingerprint=tape.fingerprint,
            loans=len(tape),
            snapshot=tape.snapshot,
            as_of=config.data.as_of,
            set_aside=tape.set_aside,
        ),
        period=Period(
            first_issued=first_issued,
            last_issued=last_issued,
            months=len(desk.months),
            offered_loans=len(desk.offer.rows),
        ),
        assumptions=_assumptions(config, tape, desk.book.method),
        versions={"python": platform.python_version(), **libraries},
    )


def _assumptions(config: Config, tape: Tape, valuation: str) -> AssumedTerms:
    return AssumedTerms(
        **config.costs.model_dump(),
        recorded_fees=tape.outcomes["fee_share"].count() > 0,
        default_delay_months=tape.economics.default_delay_months,
        publication_lag=tape.lag_months,
        write_downs=tape.economics.write_downs[1:],  # the first is of loans that are not late
        valuation=valuation,
        valuation_curves=config.valuation.curves_as_text,
        fee_capped_loans=tape.outcomes.get_column("fee_cap", default=pl.Series()).count(),
        rebuilt_loans=int(tape.outcomes["rebuilt"].sum()),
        corrections=list(tape.corrections),
    )


def shareable(config: Config) -> Settings:
    """The settings by dotted key, with files by name only: a report is sent to others."""
    table = config.model_dump(mode="json", exclude_none=True, exclude={"out", "sweep"})
    reading.change_paths(table, lambda _, path: Path(path).name)
    settings: Settings = reading.dotted(table)
    return {key: value for key, value in settings.items() if value != []}


def data_notes(config: Config, forecasts: Forecasts, desk: Desk) -> list[str]:
    """What a reader should know of the loans before trusting any figure."""
    tape = desk.tape
    notes = []
    if tape.layout.synthetic:
        notes.append("These loans are synthetic: the figures say nothing of real ones.")
    for reason, count in tape.set_aside.items():
        notes.append(f"Loans set aside as {reason}: {count:,}.")
    unfinished = int(tape.outcomes["unfinished"][forecasts.rows.start : forecasts.rows.stop].sum())
    if unfinished:
        notes.append(_unfinished_note(unfinished, kept=config.data.unfinished == "keep"))
    valuation = config.valuation
    if valuation.curves and desk.book.is_open.any():
        notes.append(_own_curves_note(valuation))
    if valuation.method == "projected" and desk.book.too_young and not valuation.gives_defaults:
        notes.append(
            "The tape is too young to give curves, or has too few defaults. So open loans are "
            "projected from an assumed default rate, which rises with their interest rate. Go by "
            "the interval, and expect worse than that in a recession."
        )
    if forecasts.learned and config.features.text and not tape.layout.description:
        notes.append("Text features are off: this tape has no descriptions.")
    return [*notes, *tape.notes]


def _own_curves_note(valuation: Valuation) -> str:
    note = (
        f"Open loans are valued by the config's own curves ({', '.join(valuation.curves)}), and "
        "late ones may still default at once. Every figure rests on those curves: an interval "
        "allows for defaults to drift from them, not for their being wrong."
    )
    if valuation.gives_defaults:
        note += " They give every grade the same defaults, which flatters picks with high rates."
    return note


def _unfinished_note(loans: int, kept: bool) -> str:
    fate = "are kept as asked, so every figure is biased" if kept else "are left out"
    return (
        "The file's open loans were removed, so its young vintages hold only loans that ended "
        f"early. {loans:,} loans still within their term, or the months that a charge-off "
        f"takes after it, {fate}."
    )
