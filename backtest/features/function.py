"""Features from a user's function of one issue date's listings and the past."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from backtest.config.frames import is_pandas
from backtest.errors import ConfigError, LookAheadError
from backtest.features.derived import as_feature, with_column
from backtest.features.identity import identity
from backtest.tape.core import History, Tape, as_text
from backtest.tape.rewriting import without_future

FeatureFunction = Callable[[pl.DataFrame, History], Any]
PLACES = (0.2, 0.55, 0.9)  # of the dates that are asked again, among the tape's loans
ROUNDING = 1e-5  # relative: a sum may come out a little differently each time
SHAPES = "Return a frame, a dict of columns or a named Series, with a row for each loan."


class FunctionError(ConfigError):
    """The feature function raised an error, or gave something that is not features."""


def with_function(
    tape: Tape, function: FeatureFunction | None, past: Tape | None = None, until: date = date.max
) -> Tape:
    """The tape with the function's columns as features, in place of any earlier function's.

    Each issue date's loans are a batch, which sees what was known by then of `past`, or else of
    the tape itself. Loans issued after `until` get empty cells. The fingerprint stays as it is.
    """
    tape = _without_function(tape)
    if function is None:
        return tape
    if not callable(function):
        raise ConfigError(f"`features` must be a function of (batch, past), not {function!r:.60}.")
    named = identity(function)  # first, as calling it may change what it closes over
    shown = _in_plain_text(tape)
    history = shown if past is None else _in_plain_text(_without_function(past))
    days = tape.listings["issued"].unique().sort()
    answers = {day: _answer(function, shown, history, day) for day in days if day <= until}
    columns = _stacked(answers)
    for column in columns:
        padded = column.extend_constant(None, len(tape) - len(column))
        tape = with_column(tape, as_feature(padded, f"The feature function's '{column.name}'"))
    layout = replace(tape.layout, function=named, computed=tuple(columns.columns))
    return replace(tape, layout=layout)


def check_blind(tape: Tape, function: FeatureFunction) -> None:
    """Refuse a function whose columns on this tape change when the future is taken away."""
    bare = _without_function(tape)
    for day in sorted({tape.listings["issued"][int(place * len(tape))] for place in PLACES}):
        rows = tape.rows_between(day, day)
        before = tape.listings.select(tape.layout.computed)[rows.start : rows.stop]
        if _differing(before, _answer(function, bare, bare, day)):
            raise FunctionError(
                f"The feature function gave two answers for the loans of {day}. It must not draw "
                "unseeded numbers, or remember earlier calls. If it joins tables, keep loan_id in "
                "its answer, as a join may reorder the rows."
            )
        try:
            found = _differing(before, _answer(function, bare, without_future(bare, day), day))
        except FunctionError as error:
            found = f"it fails ({error})"
        if found:
            raise LookAheadError(
                f"The feature function reads the future: with all after {day} removed, {found}. "
                "Use only the batch, and past.loans, past.listings, past.outcomes or past.payments."
            )


def _without_function(tape: Tape) -> Tape:
    computed = tape.layout.computed
    if not computed:
        return tape
    features = tuple(name for name in tape.layout.features if name not in computed)
    layout = replace(tape.layout, features=features, computed=(), function=None)
    return replace(tape, listings=tape.listings.drop(computed, strict=False), layout=layout)


def _in_plain_text(tape: Tape) -> Tape:
    """Converted once, so that each date's History only has to take its first rows."""
    return replace(tape, listings=as_text(tape.listings))


def _answer(function: FeatureFunction, tape: Tape, history: Tape, day: date) -> pl.DataFrame:
    """The function's new columns for one issue date's loans, in their order."""
    rows = tape.rows_between(day, day)
    batch = as_text(tape.listings[rows.start : rows.stop])
    past = history.before(day)
    try:
        answer = function(batch.clone(), past)
        answer = answer.collect() if isinstance(answer, pl.LazyFrame) else answer
    except Exception as error:
        hint = "" if history.issued_before(day) else " On that first date, the past is empty."
        raise FunctionError(
            f"The feature function failed on the loans of {day}: "
            f"{type(error).__name__}: {error}{hint}"
        ) from error
    try:
        return _new_columns(_in_order(_as_frame(answer, len(batch)), batch), batch)
    except (ValueError, TypeError, pl.exceptions.PolarsError) as error:
        raise FunctionError(
            f"The feature function's answer for the loans of {day} cannot be used: {error}"
        ) from None


def _as_frame(answer: Any, loans: int) -> pl.DataFrame:
    if isinstance(answer, Mapping):
        return pl.DataFrame([_as_column(name, cells, loans) for name, cells in answer.items()])
    if getattr(answer, "ndim", None) == 1 or isinstance(answer, pl.Series):
        if not getattr(answer, "name", None):
            raise ValueError(f"it is a column with no name. {SHAPES}")
        answer = answer.to_frame()
    if is_pandas(answer):
        by_id = answer.index.name == "loan_id" and "loan_id" not in answer.columns
        answer = pl.from_pandas(_by_index(answer).rename(columns=str), include_index=by_id)
    if not isinstance(answer, pl.DataFrame):
        raise ValueError(f"it is {answer!r:.60}. {SHAPES}")
    return answer


def _as_column(name: Any, cells: Any, loans: int) -> pl.Series:
    if cells is None or np.isscalar(cells):
        cells = [cells] * loans
    if is_pandas(cells):
        cells = pl.from_pandas(_by_index(cells))
    if isinstance(cells, list | tuple):  # 0 and 0.5 may stand side by side
        return pl.Series(str(name), cells, strict=False)
    return pl.Series(cells).alias(str(name))


def _by_index(answer: Any) -> Any:
    """Sorted pandas rows keep their places in the batch as their index."""
    return answer.sort_index() if set(answer.index) == set(range(len(answer))) else answer


def _in_order(answer: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
    if len(answer) != len(batch):
        raise ValueError(
            f"it has {len(answer):,} rows for {len(batch):,} loans. Give a row for each loan: "
            'a join needs how="left".'
        )
    if "loan_id" not in answer.columns:
        return answer
    answer = answer.cast({"loan_id": pl.String})
    if not batch["loan_id"].is_in(answer["loan_id"].implode()).all():
        raise ValueError("its loan_id column does not hold each of the batch's loans.")
    return batch.select("loan_id").join(answer, "loan_id", maintain_order="left")


def _new_columns(answer: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
    """An answer may repeat the batch's own columns, as a join leaves them."""
    repeated = [name for name in answer.columns if name in batch]
    for name in repeated:
        if not answer[name].cast(batch[name].dtype, strict=False).equals(batch[name]):
            raise ValueError(
                f"its '{name}' differs from the listing's. Give a new column a new name, and keep "
                "loan_id if the rows are in another order."
            )
    if len(repeated) == answer.width:
        raise ValueError("it has no column that the listings lack. Give each feature a new name.")
    words = pl.selectors.categorical() | pl.selectors.enum()
    return answer.drop(repeated).with_columns(words.cast(pl.String))


def _stacked(answers: dict[date, pl.DataFrame]) -> pl.DataFrame:
    """All dates' answers, which must agree on their columns and on which of them are text."""
    first_day, first = next(iter(answers.items()))
    is_text: dict[str, bool] = {}
    frames = []
    for day, answer in answers.items():
        if set(answer.columns) != set(first.columns):
            raise FunctionError(
                f"The feature function gave the columns {first.columns} on {first_day}, but "
                f"{answer.columns} on {day}. Give the same ones on every date, if need be empty."
            )
        columns = [_comparable(answer[name]) for name in first.columns]
        for column in columns:
            text = column.dtype == pl.String
            if column.dtype != pl.Null and is_text.setdefault(column.name, text) != text:
                raise FunctionError(
                    f"The feature function's '{column.name}' changes between numbers and text on "
                    f"{day}. Give one kind on every date."
                )
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames, how="vertical_relaxed", rechunk=True)


def _comparable(column: pl.Series) -> pl.Series:
    """Text, 32-bit numbers, or no type at all where every cell is empty."""
    if column.dtype.is_object():
        raise FunctionError(f"The feature function's '{column.name}' must be numbers or text.")
    if column.dtype in (pl.String, pl.Enum):
        column = column.cast(pl.String)
    else:
        column = as_feature(column, f"The feature function's '{column.name}'")
    return column if column.count() else pl.Series(column.name, [None] * len(column))


def _differing(before: pl.DataFrame, after: pl.DataFrame) -> str | None:
    for column in before:
        if column.name not in after or not _alike(column, after[column.name]):
            return f"its '{column.name}' changes for that day's loans"
    return None


def _alike(one: pl.Series, other: pl.Series) -> bool:
    one = _comparable(one)
    other = _comparable(other)
    if one.dtype == other.dtype == pl.Float32:
        return np.allclose(one.to_numpy(), other.to_numpy(), rtol=ROUNDING, equal_nan=True)
    return one.to_list() == other.to_list()
