"""Which loans a walk scores, and the table of its steps."""

from collections.abc import Sequence

import polars as pl

from backtest.config.specs import WalkSpec
from backtest.errors import DataError
from backtest.tape.core import Tape
from backtest.walk.loop import EpochRecord


def dated_rows(tape: Tape, spec: WalkSpec) -> range:
    """The rows issued within the spec's dates."""
    rows = tape.rows_between(spec.walk.start, spec.last_day)
    if not rows:
        issued = tape.listings["issued"]
        raise DataError(
            f"No loan is within walk.start, walk.end and data.as_of: the tape's loans were "
            f"issued from {issued[0]} to {issued[-1]}."
        )
    return rows


def after_warm_up(dated: range, schedule: pl.DataFrame, spec: WalkSpec) -> range:
    """Those of the dated rows that a model was ready for."""
    steps = schedule.filter(pl.col("first_row") < dated.stop)
    fitted = steps.drop_nulls("fitted")
    if fitted.is_empty():
        last = steps.row(-1, named=True)
        sooner = ""
        if spec.model.labels_in_force == "seasoned":
            sooner = (
                ' Only loans past their term count: model.labels = "resolved" starts sooner, but '
                "overstates losses."
            )
        raise DataError(
            f"Too little history to train: by {last['as_of']}, the last step, there were "
            f"{last['train_loans']:,} loans to learn from, with {last['train_defaults']:,} "
            f"defaults. The warm-up needs {spec.model.min_loans:,} (model.min_loans) with "
            f"{spec.model.min_defaults:,} defaults (model.min_defaults). Add earlier files, or use "
            f"a strategy with no model.{sooner}"
        )
    return range(max(fitted["first_row"][0], dated.start), dated.stop)


def within_dates(schedule: pl.DataFrame, dated: range, spec: WalkSpec) -> pl.DataFrame:
    """The steps from the one that holds `walk.start` to the last dated loan's."""
    steps = schedule.filter(pl.col("first_row") < dated.stop)
    if spec.walk.start is None:
        return steps
    begun = int((steps["as_of"] <= spec.walk.start).sum())
    return steps.slice(max(begun - 1, 0))


def table(
    planned: pl.DataFrame | None, predictions: pl.DataFrame, epochs: Sequence[EpochRecord]
) -> pl.DataFrame:
    """`steps.parquet`: the planned steps, warm-up included, or else the predictions' own dates."""
    scored = predictions.group_by("as_of").agg(pl.col("model_id").first(), scored_loans=pl.len())
    records = [(step.as_of, step.cutoff, step.seconds) for epoch in epochs for step in epoch.steps]
    schema = {"as_of": pl.Date, "cutoff": pl.Float64, "seconds": pl.Float64}
    timed = pl.DataFrame(records, schema, orient="row").unique("as_of", keep="first")
    if planned is None:
        unknown = pl.lit(None, pl.Int64)
        planned = scored.with_columns(train_loans=unknown, train_defaults=unknown)
    steps = planned.select("as_of", "train_loans", "train_defaults", planned_id="model_id")
    steps = steps.join(scored, "as_of", "left").join(timed, "as_of", "left")
    return steps.sort("as_of").select(
        "as_of",
        "train_loans",
        "train_defaults",
        pl.col("scored_loans").fill_null(0).cast(pl.Int64),
        pl.coalesce("model_id", "planned_id"),
        "cutoff",
        pl.col("seconds").fill_null(0),
    )
