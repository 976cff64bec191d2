"""Deals all the files' rows into groups of whole loans, of which only a few are held at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array
from backtest.tape.monthly.histories import Histories, Sources
from backtest.tape.monthly.joining import in_order
from backtest.tape.monthly.pieces import Piece
from backtest.tape.monthly.rows import R, stacked
from backtest.tape.storing import Store
from backtest.workers import replace_each

GROUP_ROWS = 1_000_000


@dataclass(frozen=True)
class Shelved:
    """One file's rows. There must be some."""

    source: str
    pieces: list[Piece]
    numbers: Array | None = None  # each loan's among all files', if the pieces have their own

    @property
    def last_month(self) -> int:
        """The month that the file runs to."""
        return max(piece.extent.last_month for piece in self.pieces)


@dataclass(frozen=True)
class _Dealt:
    """A piece of a file, whose rows of each group stand together."""

    piece: Piece
    numbers: Array | None
    offset: np.unsignedinteger  # of the file's lines
    edges: Sequence[int] = ()  # each group's first row, and then the number of rows

    def loans(self, span: slice = slice(None)) -> Array:
        own = self.piece.loans(span)
        return own if self.numbers is None else self.numbers.take(own)


@dataclass(frozen=True)
class Groups(Generic[R]):
    """Loans in the order of their numbers, cut into groups of about GROUP_ROWS rows."""

    kind: type[R]
    ids: pl.Series
    firsts: Array  # each group's first loan, and then the number of loans
    sources: Sources
    _dealt: list[_Dealt]

    def __len__(self) -> int:
        return len(self.firsts) - 1

    def loans(self, group: int) -> slice:
        """The numbers of a group's loans."""
        return slice(int(self.firsts[group]), int(self.firsts[group + 1]))

    def history(self, group: int) -> Histories[R]:
        """Read a group's rows. Its loans are numbered from its first."""
        parts = []
        loans = []
        for each in self._dealt:
            span = slice(each.edges[group], each.edges[group + 1])
            if span.start < span.stop:
                rows = each.piece.rows(self.kind, span)
                parts.append(replace(rows, line=rows.line + each.offset))
                loans.append(each.loans(span))
        own = self.loans(group)
        loan = np.concatenate(loans)
        loan -= own.start
        return in_order(stacked(parts), loan, self.ids[own], self.sources)

    def error(self, loan: int, problem: str) -> DataError:
        """Name a loan's first row, and say what is wrong there."""
        group = int(np.searchsorted(self.firsts, loan, "right")) - 1
        history = self.history(group)
        return history.error(history.starts[loan - self.firsts[group]], problem)


def grouped(
    kind: type[R], files: Sequence[Shelved], ids: pl.Series, counts: Array, store: Store
) -> Groups[R]:
    """`counts` has the number of each loan's rows. The files are left without their pieces."""
    rows_before = np.cumsum(counts) - counts
    shares = np.linspace(0, counts.sum(), -(-counts.sum() // GROUP_ROWS) + 1)
    firsts = np.unique(np.searchsorted(rows_before, shares))
    groups = np.arange(len(firsts) - 1, dtype=np.min_scalar_type(len(firsts)))
    sources = Sources.of(
        [file.source for file in files],
        [max(piece.extent.last_line for piece in file.pieces) for file in files],
        [file.last_month for file in files],
    )
    pieces = [
        _Dealt(piece, file.numbers, offset)
        for file, offset in zip(files, sources.offsets, strict=True)
        for piece in file.pieces
    ]
    for file in files:
        file.pieces.clear()
    deal = partial(_dealt, kind, np.repeat(groups, np.diff(firsts)), store)
    return Groups(kind, ids, firsts, sources, replace_each(pieces, deal))


def _dealt(kind: type[R], group_of: Array, store: Store, each: _Dealt) -> _Dealt:
    """Files mostly keep their loans in order. A piece that does not is sorted, and stored anew."""
    group = group_of.take(each.loans())
    piece = each.piece
    if (group[1:] < group[:-1]).any():
        order = np.argsort(group, kind="stable")
        group = group[order]
        rows = stacked([piece.rows(kind, slice(0, len(order)))], order)
        piece = Piece.of(rows, piece.loans().take(order)).kept_in(store)
    edges = np.searchsorted(group, np.arange(group_of[-1] + 2, dtype=group.dtype))
    return replace(each, piece=piece, edges=edges.tolist())
