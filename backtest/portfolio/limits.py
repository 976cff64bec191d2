"""Limits on the whole portfolio: which loans each covers, and the room that it leaves a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from backtest.config.limits import PortfolioLimit
from backtest.errors import ConfigError
from backtest.features import sql
from backtest.months import Array
from backtest.portfolio.ceilings import Ceiling
from backtest.portfolio.groups import crossed
from backtest.portfolio.outstanding import Balances, Outstanding
from backtest.tape.core import Tape

STARTING_LOANS = 10  # a portfolio is starting until a limit's share of it is this many mean loans
ROUNDING_SLACK = 1e-12  # as a share of the portfolio, so that exactly half is within 0.5
MEETS = 1  # the group of the loans that meet a condition


@dataclass(frozen=True)
class Bound:
    """A limit, and the group that it puts each of the tape's loans in."""

    limit: PortfolioLimit
    groups: Array
    may_round_up: bool  # a lone condition never needs to: the other loans can be bought first

    def largest(self, held: Array) -> float:
        """The most that is held in any group that is limited."""
        return float(held.max() if self.limit.column else held[MEETS:].sum())

    def is_starting(self, outstanding: Outstanding) -> bool:
        """Whether the portfolio is still too small for whole loans to meet the limit."""
        is_small = self.limit.share * outstanding.total <= STARTING_LOANS * outstanding.mean_loan
        return self.may_round_up and is_small


@dataclass(frozen=True)
class Exposure:
    """What was held under one limit as a batch came, in the groups that the batch has."""

    limit: PortfolioLimit
    groups: Array  # of the batch's loans, as places in `held`
    held: Array
    is_limited: Array  # for each group
    total: float
    is_starting: bool

    @classmethod
    def of(cls, bound: Bound, held: Array, outstanding: Outstanding, rows: Array) -> "Exposure":
        """`held` is by the bound's groups, and `rows` are the batch's."""
        examples, groups = crossed(bound.groups[rows])
        found = bound.groups[rows[examples]]
        is_limited = (found == MEETS) | bool(bound.limit.column)
        starting = bound.is_starting(outstanding)
        return cls(bound.limit, groups, held[found], is_limited, outstanding.total, starting)

    def ceiling(self, principal: Array, planned: float, rounding_up: bool) -> Ceiling:
        """The room for the batch's loans, if `planned` cents of principal are bought in all."""
        rounds_up = rounding_up and self.is_starting
        share = self.limit.share + (-ROUNDING_SLACK if rounds_up else ROUNDING_SLACK)
        room = np.where(self.is_limited, share * (self.total + planned) - self.held, np.inf)
        return Ceiling(self.groups, principal, room, rounds_up)


@dataclass(frozen=True)
class Limits:
    """A strategy's limits on one tape."""

    bounds: list[Bound]
    balances: Balances
    price: Array | None  # for each of the tape's loans, as a share of principal; else par

    @classmethod
    def of(cls, limits: Sequence[PortfolioLimit], tape: Tape, price: Array | None) -> "Limits":
        """The tape has the forecasts beside its listings."""
        conditions = sum(limit.where is not None for limit in limits)
        bounds = [
            Bound(limit, _groups(limit, tape), bool(limit.column) or conditions > 1)
            for limit in limits
        ]
        return cls(bounds, Balances(tape), price)

    def principal(self, rows: Array, cents: Array) -> Array:
        """The principal that so much money buys of each of these loans."""
        return cents.astype(np.float64) if self.price is None else cents / self.price[rows]


def check_limits(limits: Sequence[PortfolioLimit], tape: Tape) -> None:
    """Refuse faulty SQL, and a limit that no portfolio of the tape's loans could keep."""
    for limit in limits:
        groups = _groups(limit, tape, check_values=True)
        if not limit.column or not groups.any():  # forecasts are still empty
            continue
        values = np.count_nonzero(np.bincount(groups))
        if values * limit.share < 1 - ROUNDING_SLACK:
            raise ConfigError(
                f"{limit.key}.share = {limit.share:g} cannot be kept: {limit.column} has only "
                f"{values:,} different value{'s' if values > 1 else ''} on this tape, so one must "
                f"take {1 / values:.1%} or more. Raise the share, or limit some loans with `where`."
            )


def met(condition: str, key: str, tape: Tape, check_values: bool = False) -> Array:
    """Which loans meet a SQL condition. One that has no value for it does not."""
    cells = sql.evaluate(condition, key, tape, check_values).cells
    if cells.dtype != pl.Boolean:
        raise ConfigError(f'{key} = "{condition}" must be true or false for each loan.')
    return cells.fill_null(False).to_numpy()


def numbered_values(column: str, key: str, tape: Tape) -> Array:
    """A number for each distinct value of a column, however it is spelled. Empty is 0."""
    value = sql.column(column, key, tape)
    distinct = value.cells.unique().drop_nulls()  # far fewer to spell out and to sort
    numbers = replace(value, cells=distinct, order=()).sortable.to_physical().rank("dense")
    numbered = value.cells.to_physical().replace_strict(
        distinct.to_physical(), numbers, default=0, return_dtype=numbers.dtype
    )
    return numbered.fill_null(0).to_numpy()


def _groups(limit: PortfolioLimit, tape: Tape, check_values: bool = False) -> Array:
    if limit.column:
        return numbered_values(limit.column, f"{limit.key}.column", tape)
    return met(limit.where or "", f"{limit.key}.where", tape, check_values).astype(np.uint8)
