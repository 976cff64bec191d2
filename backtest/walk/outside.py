"""Scores made elsewhere, frozen in place of a learner's."""

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.errors import DataError, LookAheadError
from backtest.models.timing import forecast_from
from backtest.tables import one_table
from backtest.tables.base import Table
from backtest.tape.core import Tape
from backtest.walk.loop import PREDICTIONS

MODEL_ID = "outside"
DEFAULT_CUTOFF = 0.5
EXAMPLES = 3
KINDS: dict[str, type[pl.DataType]] = {
    "loan_id": pl.String,
    "score": pl.Float64,
    "as_of": pl.String,
}


def outside_predictions(tape: Tape, spec: WalkSpec) -> pl.DataFrame:
    """The predictions for the tape's loans that the file scores, each with its `row`."""
    model = spec.model
    table = one_table(str(model.scores))
    loans = tape.listings.select("loan_id", "issued", "annual_rate", "term_months")
    scores = _read(table, spec)
    scores = loans.with_row_index("row").join(scores, "loan_id", maintain_order="left")
    if scores.is_empty():
        raise DataError(
            f"No loan_id in {table.name} is on the tape, whose ids are like "
            f"{loans['loan_id'][0]!r}."
        )
    _refuse_look_ahead(scores, table.name)

    p_default = scores["p_default"].to_numpy()
    cutoff = DEFAULT_CUTOFF if model.cutoff is None else model.cutoff
    expected_return = pl.lit(None, pl.Float64)
    if model.score_kind == "probability":
        forecast = forecast_from(p_default, scores, tape.economics)
        expected_return = pl.lit(forecast.expected_return).fill_nan(None)
    return scores.with_columns(
        model_id=pl.lit(MODEL_ID),
        predicted_default=(p_default > cutoff).astype(np.int8),
        expected_return=expected_return,
    ).select(*PREDICTIONS, "row")


def _read(table: Table, spec: WalkSpec) -> pl.DataFrame:
    """The `loan_id`, `p_default` and `as_of` of each row that has a score."""
    header = table.header(KINDS)
    table.require(header, KINDS)
    cells = table.read(header, KINDS)
    cells = cells.filter(cells["score"].is_not_null())
    ids = cells.ids("loan_id")
    score = cells["score"]
    (as_of,) = cells.dates(["as_of"], spec.data.date_order)
    cells.refuse(as_of.is_null(), "as_of", "Every score needs the date on which it could be made.")
    cells.refuse(
        ~ids.is_first_distinct(), "loan_id", "An earlier row scores this loan. Give one score each."
    )
    if spec.model.score_kind == "probability":
        problem = 'A probability is from 0 to 1. For other scores set model.score_kind = "rank".'
        cells.refuse(~score.is_between(0, 1), "score", problem)
    return pl.DataFrame({"loan_id": ids, "p_default": score, "as_of": as_of})


def _refuse_look_ahead(scores: pl.DataFrame, file_name: str) -> None:
    late = scores.filter(pl.col("as_of") > pl.col("issued"))
    if late.is_empty():
        return
    example = pl.format("{} (scored {}, decided {})", "loan_id", "as_of", "issued")
    examples = late.head(EXAMPLES).select(example).to_series()
    raise LookAheadError(
        f"{len(late):,} scores in {file_name} are dated after their loan's decision date, "
        f"which is look-ahead: {', '.join(examples)}. A loan with only an issue "
        "month is decided on its first day."
    )
