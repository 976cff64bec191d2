"""Why each loan of a batch was picked or passed over, read from the steps that make the picks."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from backtest.config.strategy import Selection
from backtest.features import sql
from backtest.features.sql.conditions import columns_in, conditions
from backtest.months import Array
from backtest.portfolio.picks import Batch, Limit, Picks, Shortlist
from backtest.portfolio.selection import Offer, passing, ranked

SIGNIFICANT_DIGITS = 6  # all that a float32 holds for certain
CHARACTERS_SHOWN = 40


@dataclass(frozen=True)
class Reason:
    """What took a loan or passed it over, and the same in a sentence."""

    limit: Limit
    text: str


NO_SCORE = Reason(Limit.NO_SCORE, "It has no score.")
SOLD_WHOLE = Reason(
    Limit.WHOLE_LOANS, "It went first to whole buyers, and market.whole_loans is false."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Decision:
    """One batch as a strategy met it."""

    offer: Offer
    selection: Selection
    wanted: Shortlist  # made from the offer by the selection, or by a Python rule
    number: int  # of the batch, in the offer and in the shortlist
    predicts: bool
    by_rule: bool
    cash_cents: float = math.inf

    @cached_property
    def picks(self) -> Picks:
        """What was bought of the batch."""
        return self.wanted.pick(self.batch, self.cash_cents)

    @property
    def rows(self) -> Array:
        """All the batch's loans, in the order that breaks ties."""
        return self.offer.shuffled(self.selection.seed)[self.number]

    @property
    def batch(self) -> Batch:
        """Those of them that were shortlisted."""
        return self.wanted.batches[self.number]

    def rank(self, row: int) -> int | None:
        """A loan's place in the selection's order, from 1, among all the loans of its batch."""
        return self._ranks.get(row)

    def reason(self, row: int) -> Reason:
        """The first limit that a loan met, or else what let it through."""
        failed = next((limit for limit, passes in self._tests.items() if not passes[row]), None)
        if failed:
            return self._failing(failed, row)
        place = self._places.get(row)
        if self.by_rule and place is None:
            return Reason(Limit.RULE, "The Python rule did not choose it.")
        if not self.by_rule and row not in self._ranks:
            text = f"It has no value to be ranked by: selection.rank is {self.selection.rank}."
            return Reason(Limit.RANK, text)
        if place is None:
            return self._beyond_quota(row)
        if self._is_taken[place]:
            return self._taken(row)
        return self._passed_over(row, place)

    @cached_property
    def _tests(self) -> dict[Limit, Array]:
        selection = Selection() if self.by_rule else self.selection
        return passing(self.offer, selection, self.predicts)

    @cached_property
    def _ranks(self) -> dict[int, int]:
        if self.by_rule:
            return {}
        return _numbered(ranked(self.offer, self.selection, self.rows), start=1)

    @cached_property
    def _qualifying(self) -> dict[int, int]:
        """As `_ranks`, among the loans that pass every test."""
        rows = np.array(list(self._ranks), np.int64)
        for passes in self._tests.values():
            rows = rows[passes[rows]]
        return _numbered(rows, start=1)

    @cached_property
    def _places(self) -> dict[int, int]:
        return _numbered(self.batch.rows, start=0)

    @cached_property
    def _rounds(self) -> list[Array]:
        return self.wanted.rounds(self.batch, self.cash_cents)

    @cached_property
    def _is_taken(self) -> Array:
        return np.isin(np.arange(len(self.batch.rows)), self._rounds[-1])

    @cached_property
    def _money(self) -> tuple[Limit, str, float]:
        """Whichever of the budget and the cash is smaller: as a limit, in words and in cents."""
        if self.cash_cents < self.wanted.budget_cents:
            return Limit.CASH, "the account's cash", self.cash_cents
        return Limit.BUDGET, Limit.BUDGET, self.wanted.budget_cents

    @cached_property
    def _conditions(self) -> list[tuple[str, Array, dict[str, pl.Series]]]:
        """Each of the filter's conditions, the loans that meet it, and the columns it reads."""
        tape = self.offer.forecast_tape
        found = []
        for text in conditions(self.selection.filter or ""):
            met = sql.evaluate(text, Limit.FILTER, tape).cells.cast(pl.Boolean).fill_null(False)
            read = {name: sql.column(name, Limit.FILTER, tape).cells for name in columns_in(text)}
            found.append((" ".join(text.split()), met.to_numpy(), read))
        return found

    @cached_property
    def _caps(self) -> list[tuple[str, pl.Series, Array, int]]:
        """Each cap's name, its column, the batch's values, and the most picks for one value."""
        tape = self.offer.forecast_tape
        limits = self.wanted.cap_limits(self.batch, len(self._rounds[-1]))
        return [
            (name, sql.column(name, Limit.CAPS, tape).cells, *limit)
            for name, limit in zip(self.selection.caps, limits, strict=False)  # a rule has none
        ]

    def _failing(self, limit: Limit, row: int) -> Reason:
        if limit is Limit.NO_SCORE:
            return NO_SCORE
        if limit is Limit.FILTER:
            unmet = [
                f"{text}{_values_of(read, row)}"
                for text, met, read in self._conditions
                if not met[row]
            ]
            return Reason(limit, f"It fails {limit}: {'; '.join(unmet)}.")
        name, side, bound = "p_default", "above", self.selection.max_p_default
        if limit is Limit.MIN_RETURN:
            name, side, bound = "expected_return", "below", self.selection.min_expected_return
        value = self.offer.forecasts[name][row]
        if value is None:
            return Reason(limit, f"It has no {name}, which {limit} needs.")
        return Reason(limit, f"Its {name}, {shown(value)}, is {side} {limit} = {bound}.")

    def _quota(self) -> tuple[Limit, str]:
        """The setting that gave the batch its quota, and what it allows, in words."""
        quota = self.batch.quota
        if self.selection.count == quota:
            return Limit.COUNT, f"{Limit.COUNT} allows {quota:,}"
        if self.selection.share is None:
            return Limit.NONE, ""
        allows = f"allows {quota:,} of the batch's {len(self.rows):,}"
        return Limit.SHARE, f"{Limit.SHARE} = {self.selection.share:g} {allows}"

    def _standing(self, row: int) -> str:
        return f"It is number {self._qualifying[row]:,} of {len(self._qualifying):,} that qualify"

    def _beyond_quota(self, row: int) -> Reason:
        limit, allows = self._quota()
        return Reason(limit, f"{self._standing(row)}, but {allows}.")

    def _taken(self, row: int) -> Reason:
        if self.by_rule:
            return Reason(Limit.RULE, "The Python rule chose it.")
        limit, allows = self._quota()
        if limit is Limit.NONE:
            return Reason(limit, f"{self._standing(row)}, and no limit stopped it.")
        if self._qualifying[row] > self.batch.quota:
            allows += ", and loans ahead of it were passed over"
        return Reason(limit, f"{self._standing(row)}; {allows}.")

    def _passed_over(self, row: int, place: int) -> Reason:
        """What stood in a shortlisted loan's way, once the picks ahead of it were made."""
        taken = self._rounds[-1]
        ahead = taken[: np.searchsorted(taken, place)]
        if len(ahead) == self.batch.quota:
            return self._beyond_quota(row)
        cents = self.batch.cents[place]
        if not cents:
            return Reason(Limit.LOAN_SHARE, f"{Limit.LOAN_SHARE} leaves less than a cent to buy.")
        limit, name, money = self._money
        left = money - self.batch.cents[ahead].sum()
        if cents > left:
            costs = f"It would cost {cents / 100:,.2f}"
            return Reason(limit, f"{costs}, and {max(left, 0) / 100:,.2f} was left of {name}.")
        return Reason(Limit.CAPS, self._capped(row, place, ahead) + self._why_few)

    def _capped(self, row: int, place: int, ahead: Array) -> str:
        picks = len(self._rounds[-1])
        if not picks:
            caps = ", ".join(f"{name} = {share:g}" for name, share in self.selection.caps.items())
            return f"Too few different loans could be bought to keep within {Limit.CAPS}: {caps}."
        for name, cells, values, most in self._caps:
            if np.count_nonzero(values[ahead] == values[place]) >= most:
                return (
                    f"{Limit.CAPS}.{name} = {self.selection.caps[name]:g} allows {most:,} of the "
                    f"{picks:,} picks to have {name} {shown(cells[row])}. Loans ahead of it took "
                    "those places."
                )
        return f"The batch was cut to {picks:,} picks, so that {Limit.CAPS} would hold."

    @cached_property
    def _why_few(self) -> str:
        """Caps are tighter in a batch that money kept small."""
        _, name, _ = self._money
        with_money = Shortlist([], self.wanted.caps).rounds(self.batch, math.inf)[0]
        afforded = len(self._rounds[0])
        if afforded >= len(with_money):
            return ""
        return f" Only {afforded:,} could be paid for from {name}."


def shown(value: Any) -> str:
    """A listing's value in a few characters."""
    if value is None:
        return "empty"
    if isinstance(value, float):
        return np.format_float_positional(value, SIGNIFICANT_DIGITS, fractional=False, trim="-")
    text = " ".join(str(value).split())
    return text if len(text) <= CHARACTERS_SHOWN else f"{text[:CHARACTERS_SHOWN]}..."


def _values_of(columns: dict[str, pl.Series], row: int) -> str:
    values = ", ".join(f"{name} is {shown(cells[row])}" for name, cells in columns.items())
    return f" ({values})" if values else ""


def _numbered(rows: Array, start: int) -> dict[int, int]:
    return {row: number for number, row in enumerate(rows.tolist(), start)}
