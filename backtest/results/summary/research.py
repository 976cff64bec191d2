"""The part of a run's summary that breaks its picks down."""

from dataclasses import dataclass

from backtest.portfolio.sizing import Size


@dataclass(frozen=True)
class GroupReturns:
    """What the notes of one group of loans earned, with its open loans valued."""

    label: str
    loans: int
    invested: float
    profit: float
    roi: float | None
    irr: float | None
    net_loss: float | None


@dataclass(frozen=True, kw_only=True)
class SliceReturns(GroupReturns):
    """The picks of one slice, beside buy-all's. A row of `Result.by`, with its label as text."""

    irr_low: float | None
    irr_high: float | None
    thin: bool
    buy_all_loans: int
    buy_all_invested: float
    buy_all_profit: float
    buy_all_roi: float | None
    buy_all_irr: float | None
    buy_all_net_loss: float | None
    mix: float | None
    selection: float | None


@dataclass(frozen=True)
class Research:
    """Returns by listing column, and by the number of notes held."""

    by: dict[str, list[SliceReturns]]  # by the column's name
    sizing: list[Size]
