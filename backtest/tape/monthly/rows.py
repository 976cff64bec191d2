"""Monthly rows held compactly: an array for what most rows have, and a frame for what few do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tables.cells import Cells


@dataclass(frozen=True)
class Rows:
    """Monthly rows. A publisher's subclass adds its own fields.

    A field is an array with a value for each row, or a frame of the few rows that have something
    to say, whose `at` is the row's place. It is None if the files lack it.
    """

    month: Array  # 16 bits
    line: Array  # the row's number in its file, plus that file's offset; 32 bits, unsigned

    # What a message calls each field, in the plural. Repeated rows must agree in these.
    WORDS: ClassVar[Mapping[str, str]] = {}

    def __len__(self) -> int:
        return len(self.month)

    @property
    def dense(self) -> dict[str, Array]:
        """The fields that have a value for each row."""
        return self._fields(np.ndarray)

    @property
    def sparse(self) -> dict[str, pl.DataFrame]:
        """The fields that only some rows have."""
        return self._fields(pl.DataFrame)

    def _fields(self, kind: type) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, kind)}


R = TypeVar("R", bound=Rows)


@dataclass(frozen=True)
class Streamed(Generic[R]):
    """One file's rows, in the file's order."""

    source: str
    rows: R
    runs: pl.DataFrame  # the loan id's `value`, and `len`, for each run of rows that share one


def id_runs(ids: pl.Series) -> pl.DataFrame:
    """A block's ids, as `Streamed.runs`."""
    return ids.rle().struct.unnest()


def stacked(parts: Sequence[R], order: Array | None = None) -> R:
    """The parts' rows, one part after another; or those at the places in `order`, once each."""
    if len(parts) == 1 and order is None:
        return parts[0]
    starts = np.cumsum([0, *map(len, parts[:-1])]).tolist()

    def column(name: str) -> Array:
        columns = [getattr(part, name) for part in parts]
        whole: Array = np.concatenate(columns) if len(parts) > 1 else columns[0]
        return whole if order is None else whole.take(order)

    dense: dict[str, Any] = {name: column(name) for name in parts[0].dense}
    sparse: dict[str, Any] = {
        name: pl.concat(
            getattr(part, name).with_columns(pl.col("at") + start)
            for part, start in zip(parts, starts, strict=True)
        )
        for name in parts[0].sparse
    }
    if order is not None and any(map(len, sparse.values())):
        new_place = np.full(sum(map(len, parts)), -1)
        new_place[order] = np.arange(len(order))
        for name, frame in sparse.items():
            moved = frame.with_columns(at=new_place[frame["at"].to_numpy()])
            sparse[name] = moved.filter(pl.col("at") >= 0).sort("at")
    return replace(parts[0], **dense, **sparse)


def filled(cells: Cells, names: Collection[str]) -> tuple[Cells, Array]:
    """The few rows with anything in these columns, and their places."""
    given = [pl.col(name).is_not_null() for name in names if name in cells and cells[name].count()]
    if not given:
        return replace(cells, frame=cells.frame.clear()), np.empty(0, np.int64)
    at = cells.frame.select(pl.any_horizontal(given).arg_true()).to_series().to_numpy()
    return replace(cells, frame=cells.frame[at]), at.astype(np.int64)
