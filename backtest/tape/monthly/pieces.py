"""Blocks of monthly rows, put aside until all of each loan's rows are known."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.monthly.rows import R, Rows
from backtest.tape.storing import Columns, InMemory, Store

LOAN = "loan"


@dataclass(frozen=True)
class Extent:
    """What is known of a piece without reading it."""

    rows: int
    last_line: int
    last_month: int
    dense: tuple[str, ...]  # the names of its fields
    sparse: tuple[str, ...]


@dataclass(frozen=True)
class Piece:
    """Some rows of one file. Only their sparse fields are sure to be in memory."""

    extent: Extent
    columns: Columns  # the dense fields, and each row's LOAN
    sparse: dict[str, pl.DataFrame]

    @classmethod
    def of(cls, rows: Rows, loan: Array) -> Self:
        """Rows, of which there must be some, and the number of each one's loan."""
        extent = Extent(
            rows=len(rows),
            last_line=int(rows.line.max()),
            last_month=int(rows.month.max()),
            dense=tuple(rows.dense),
            sparse=tuple(rows.sparse),
        )
        return cls(extent, InMemory({**rows.dense, LOAN: loan}), rows.sparse)

    def kept_in(self, store: Store | None) -> Self:
        """The same rows, on disk if the store has no room for them."""
        return replace(self, columns=store.keep(self.columns)) if store else self

    def loans(self, span: slice = slice(None)) -> Array:
        """Each row's loan."""
        return self.columns.read(LOAN, span)

    def column(self, name: str, span: slice = slice(None)) -> Array:
        """A dense field."""
        return self.columns.read(name, span)

    def rows(self, kind: type[R], span: slice) -> R:
        """The rows from `span.start` up to `span.stop`."""
        dense = {name: self.column(name, span) for name in self.extent.dense}
        sparse: dict[str, Any] = {name: within(frame, span) for name, frame in self.sparse.items()}
        return kind(**dense, **sparse)


def within(sparse: pl.DataFrame, span: slice) -> pl.DataFrame:
    """A span's part of a frame of some rows, with `at` counted from its first."""
    first, stop = np.searchsorted(sparse["at"].to_numpy(), [span.start, span.stop])
    own = sparse[first:stop]
    return own.with_columns(pl.col("at") - span.start) if span.start and len(own) else own
