"""What the forecast stage returns: frozen predictions, lined up with a tape's loans."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import polars as pl

from backtest.config.strategy import FORECASTS
from backtest.tape.core import Tape
from backtest.walk import steps
from backtest.walk.loop import DURATIONS, PREDICTIONS, EpochRecord

BY_LOAN = (*FORECASTS, *DURATIONS)
NO_MODEL = "none"
OUTSIDE_SCORES = "outside scores"


@dataclass(frozen=True, kw_only=True, eq=False)
class Forecasts:
    """A walk's predictions. They hold no features, so the walk's memory is free again."""

    kind: str  # NO_MODEL, OUTSIDE_SCORES, or the kind of model that learned
    rows: range  # of the tape: the loans that may be bought
    warm_up_loans: int  # within the dates, but before the first model
    by_loan: pl.DataFrame  # BY_LOAN for each of the tape's loans, at par; null where it has none
    frozen: pl.DataFrame  # all the ledger's predictions, each with its `row` on the tape, if any
    dates: tuple[date, date]  # the first and the last issue date asked for
    planned: pl.DataFrame | None  # the plan's steps within those dates, if a model learned
    epochs: Sequence[EpochRecord]
    shuffled: pl.DataFrame | None = None  # like `by_loan`, from a model that saw the future

    @property
    def predicts(self) -> bool:
        """Whether only loans with a prediction may be bought."""
        return self.kind != NO_MODEL

    @property
    def learned(self) -> bool:
        """Whether a model was fitted, as opposed to none or to outside scores."""
        return self.kind not in (NO_MODEL, OUTSIDE_SCORES)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """Those within the dates, in canonical order. Loans since dropped keep theirs."""
        predictions = self.frozen.filter(pl.col("issued").is_between(*self.dates))
        if not predictions["row"].has_nulls():  # rows sort faster, and nearly always alike
            by_row = predictions.sort("row")
            if by_row["issued"].is_sorted():
                return by_row.drop("row")
        return predictions.sort("issued", "loan_id").drop("row")

    @property
    def steps(self) -> pl.DataFrame:
        """The content of `steps.parquet`."""
        return steps.table(self.planned, self.predictions, self.epochs)

    def epochs_between(self, first: date, last: date) -> list[EpochRecord]:
        """The epochs that scored the loans issued between these dates."""
        if self.planned is not None:
            first = self.planned.filter(pl.col("as_of") <= first)["as_of"][-1]
        return [
            epoch for epoch in self.epochs if epoch.start <= last and epoch.steps[-1].as_of >= first
        ]


def lined_up(frozen: pl.DataFrame, tape: Tape) -> pl.DataFrame:
    """BY_LOAN for each of the tape's loans, from predictions that have their `row` on it."""
    row = frozen["row"]
    # A restated issue date can put a loan before its prediction, which then cannot be used.
    usable = (frozen["as_of"] <= tape.listings["issued"].gather(row)).arg_true()
    place = pl.repeat(None, len(tape), dtype=pl.UInt32, eager=True)
    place = place.scatter(row.gather(usable), usable)
    return pl.DataFrame([frozen[name].rechunk().gather(place) for name in BY_LOAN])


def scored_span(tape: Tape, rows: range, by_loan: pl.DataFrame) -> range:
    """The rows from the first to the last of these issue dates on which a loan has a score."""
    scored = by_loan["p_default"][rows.start : rows.stop].is_not_null()
    issued = tape.listings["issued"][rows.start : rows.stop].filter(scored)
    return tape.rows_between(issued[0], issued[-1]) if len(issued) else range(0)


def no_forecasts(loans: int) -> pl.DataFrame:
    """BY_LOAN for this many loans, all null."""
    return pl.DataFrame(schema={name: PREDICTIONS[name] for name in BY_LOAN}).clear(loans)
