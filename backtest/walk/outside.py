"""Scores made elsewhere, frozen in place of a learner's."""

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.errors import DataError, LookAheadError
from backtest.models.timing import forecast_from
from backtest.tables import one_table
from backtest.tape.core import Tape
from backtest.walk.loop import PREDICTIONS

MODEL_ID = "outside"
KINDS: dict[str, type[pl.DataType]] = {
    "loan_id": pl.String,
    "score": pl.Float64,
    "as_of": pl.String,
}


def outside_predictions(tape: Tape, config: Config) -> pl.DataFrame:
    """The predictions for the tape's loans that the file scores, each with its `row`."""
    model, table = config.model, one_table(str(config.model.scores))
    table.require(header := table.header(KINDS), KINDS)
    cells = table.read(header, KINDS)
    cells = cells.filter(cells["score"].is_not_null())
    ids, score, (as_of,) = (
        cells.ids("loan_id"),
        cells["score"],
        cells.dates(["as_of"], config.data.date_order),
    )
    cells.refuse(as_of.is_null(), "as_of", "Every score needs the date on which it could be made.")
    cells.refuse(
        ~ids.is_first_distinct(), "loan_id", "An earlier row scores this loan. Give one score each."
    )
    probabilities = model.score_kind == "probability"
    if probabilities:
        problem = 'A probability is from 0 to 1. For other scores set model.score_kind = "rank".'
        cells.refuse(~score.is_between(0, 1), "score", problem)
    loans = tape.listings.select("loan_id", "issued", "annual_rate", "term_months").with_row_index(
        "row"
    )
    scores = pl.DataFrame({"loan_id": ids, "p_default": score, "as_of": as_of})
    scores = loans.join(scores, "loan_id", maintain_order="left")
    if scores.is_empty():
        raise DataError(
            f"No loan_id in {table.name} is on the tape, whose ids are like "
            f"{loans['loan_id'][0]!r}."
        )
    if len(late := scores.filter(pl.col("as_of") > pl.col("issued"))):
        examples = late.head(3).select(
            pl.format("{} (scored {}, decided {})", "loan_id", "as_of", "issued")
        )
        raise LookAheadError(
            f"{len(late):,} scores in {table.name} are dated after their loan's decision date, "
            f"which is look-ahead: {', '.join(examples.to_series())}. A loan with only an issue "
            "month is decided on its first day."
        )
    p = scores["p_default"].to_numpy()
    returns = forecast_from(p, scores, tape.terms).expected_return if probabilities else np.nan
    return scores.with_columns(
        model_id=pl.lit(MODEL_ID),
        predicted_default=(p > (0.5 if model.cutoff is None else model.cutoff)).astype(np.int8),
        expected_return=pl.lit(returns).fill_nan(None),
    ).select(*PREDICTIONS, "row")
