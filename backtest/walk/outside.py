"""Scores made elsewhere, frozen in place of a learner's."""

import numpy as np
import polars as pl

from backtest.config.frames import GivenFrame
from backtest.config.specs import WalkSpec
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.models.timing import forecast_from
from backtest.tables import FrameTable, one_table
from backtest.tables.base import Table
from backtest.tables.cells import Cells
from backtest.tape.core import Tape
from backtest.tape.terms import TERM_COLUMNS
from backtest.walk.loop import DURATIONS, PREDICTIONS

MODEL_ID = "outside"
DEFAULT_CUTOFF = 0.5
EXAMPLES = 3
KINDS: dict[str, type[pl.DataType]] = {
    "loan_id": pl.String,
    "score": pl.Float64,
    "as_of": pl.String,
}
RETURN = "expected_return"  # an optional column


def check(spec: WalkSpec) -> None:
    """Refuse scores that are not at hand, or that lack the returns that the selection reads."""
    table = _table(spec)
    if spec.needs_given_returns and RETURN not in _read(table, spec, np.inf).columns:
        raise ConfigError(
            f"The selection reads {RETURN}, but a plain rank gives no probability or return. Add "
            f'that column to {table.name}, or use rank = "p_default ASC".'
        )


def outside_predictions(tape: Tape, spec: WalkSpec) -> pl.DataFrame:
    """The predictions for the tape's loans that are scored, each with its `row`."""
    model = spec.model
    table = _table(spec)
    loans = tape.listings.select(
        "loan_id", "issued", pl.selectors.by_name(TERM_COLUMNS, require_all=False)
    )
    highest_rate = loans["annual_rate"].to_numpy().max()
    scores = _read(table, spec, most_return=(1 + highest_rate / 12) ** 12)  # 100 points above it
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
    if RETURN in scores.columns:
        expected_return = pl.col(RETURN)
    elif model.score_kind == "probability":
        forecast = forecast_from(p_default, scores, tape.economics)
        expected_return = pl.lit(forecast.expected_return).fill_nan(None)
    return scores.with_columns(
        model_id=pl.lit(MODEL_ID),
        predicted_default=(p_default > cutoff).astype(np.int8),
        expected_return=expected_return,
        **dict.fromkeys(DURATIONS, pl.lit(None, pl.Float32)),
    ).select(*PREDICTIONS, "row")


def _table(spec: WalkSpec) -> Table:
    scores = spec.model.scores
    if not isinstance(scores, GivenFrame):
        return one_table(str(scores))
    if scores.cells is None:
        raise ConfigError(
            "This config is of a run whose scores came as a frame, which no config can hold. Pass "
            'the frame again in Python, as overrides={"model.scores": frame}.'
        )
    return FrameTable("the frame of scores", scores.cells.lazy())


def _read(table: Table, spec: WalkSpec, most_return: float) -> pl.DataFrame:
    """The `loan_id`, `p_default`, `as_of` and any expected return of each row with a score."""
    header = table.header(KINDS)
    table.require(header, KINDS)
    cells = table.read(header, KINDS | {RETURN: pl.Float64} if RETURN in header.names else KINDS)
    has_returns = RETURN in cells and cells[RETURN].count() > 0
    if has_returns:
        _check_returns(cells, most_return)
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
    scores = pl.DataFrame({"loan_id": ids, "p_default": score, "as_of": as_of})
    return scores.with_columns(cells[RETURN]) if has_returns else scores


def _check_returns(cells: Cells, most_return: float) -> None:
    given = cells[RETURN].is_not_null()
    scored = cells["score"].is_not_null()
    cells.refuse(given & ~scored, "score", f"A loan with an {RETURN} needs a score too.")
    cells.refuse(scored & ~given, RETURN, "Give one for every loan with a score, or for none.")
    cells.refuse(
        given & (cells[RETURN] > most_return),
        RETURN,
        "No loan pays that much. Write a yearly return as a fraction: 0.07 for 7%.",
    )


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
