"""What the workbench answers with. Rates are fractions, and None where there is no figure."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

import polars as pl

from backtest.portfolio.uncertainty import Interval
from backtest.results.summary.research import SliceReturns
from backtest.study.explaining import Explanation
from backtest.study.workbench.idea import Idea

Kind = Literal["category", "number", "date", "text"]


@dataclass(frozen=True)
class Column:
    """A listing column, a feature or a forecast."""

    name: str
    kind: Kind
    is_forecast: bool


@dataclass(frozen=True)
class Bin:
    """One value, or the numbers from `low` to under `high`. An open end is None."""

    label: str
    loans: int
    condition: str | None  # selects just these loans; None if it would be too long
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Spread:
    """A column's values or its histogram, over the loans on offer."""

    column: Column
    bins: tuple[Bin, ...]
    missing: int


@dataclass(frozen=True)
class Verdict:
    """Whether a lift over buy-all, up or down, could be luck, given all that was tried."""

    tries: int
    p_value: float | None
    is_luck: bool | None  # None with too few months to tell
    text: str


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A strategy's figures, as a run's summary has them. `lift_interval` allows for the tries."""

    idea: Idea
    loans: int
    loans_a_month: float
    irr: float | None
    irr_interval: Interval
    buy_all_irr: float | None
    lift: float | None
    lift_interval: Interval
    net_loss: float | None
    projected_share: float | None
    account_irr: float | None  # if the run has an account; the other rates are the notes'
    first: date  # of the issue dates on offer
    last: date
    verdict: Verdict


@dataclass(frozen=True, kw_only=True)
class Bar(SliceReturns):
    """A slice's returns, with a condition as `Bin` has."""

    condition: str | None


@dataclass(frozen=True)
class PickPage:
    """Some rows of a strategy's `positions`. Pages count from 0."""

    rows: pl.DataFrame
    page: int
    pages: int
    total: int


@dataclass(frozen=True)
class Pick:
    """Why a loan was picked or not, its note's monthly cash if it was, and its listing."""

    explanation: Explanation
    cash: pl.DataFrame
    listing: dict[str, Any]
    result: dict[str, Any] | None  # its row of `positions`, if it was picked


@dataclass(frozen=True)
class Pin:
    """A strategy that is kept with the run."""

    name: str
    idea: Idea


@dataclass(frozen=True)
class Revealed:
    """A pin's figures on each side of the seal, or the problem that stood in the way."""

    pin: Pin
    open: Trial | None
    sealed: Trial | None
    problem: str | None


@dataclass(frozen=True)
class Opening:
    """When and how the sealed months were first seen, and after how many tries."""

    when: datetime
    how: Literal["reveal", "report"]
    tries: int


@dataclass(frozen=True)
class Record:
    """What has been done on a run. It has no `sealed_from` until it is first explored."""

    tries: int
    opened: Opening | None
    sealed_from: date | None


@dataclass(frozen=True)
class Seal:
    """The sealed months within the run's dates, and the tries so far."""

    start: date
    months: int
    loans: int
    tries: int
    opened: Opening | None
    is_revealed: bool  # here, or on the workbench that the run's config was saved from
    text: str
