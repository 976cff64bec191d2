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
from backtest.portfolio.buyer import Buyer, Shortlist
from backtest.portfolio.picks import Limit, Picks
from backtest.portfolio.selection import Offer, passing, ranked
from backtest.portfolio.turns import Batch, Turn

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
    turn: Turn | None = None  # as it came in a run; or else the batch is a new portfolio's first,
    cash_cents: float = math.inf  # with this much cash

    @cached_property
    def picks(self) -> Picks:
        """What was bought of the batch."""
        return self._turn.picks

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
        if place >= self._turn.reach:
            return Reason(Limit.SHARE, f"{self._among_recent(place)}, but {self._bar}.")
        if self._turn.is_taken[place]:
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
    def _turn(self) -> Turn:
        return self.turn or Buyer(self.wanted).turn_at(self.batch, self.cash_cents)

    @cached_property
    def _money(self) -> tuple[Limit, str]:
        """Whichever of the budget and the cash is smaller, as a limit and in words."""
        if self._turn.cash_cents < self._turn.budget_cents:
            return Limit.CASH, "the account's cash"
        return Limit.BUDGET, Limit.BUDGET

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
    def _caps(self) -> list[tuple[str, pl.Series, Array]]:
        """Each cap's name, its column, and the listed loans that it had no room for."""
        tape = self.offer.forecast_tape
        caps = zip(self.selection.caps, self._turn.final.caps, strict=False)  # a rule has none
        return [
            (name, sql.column(name, Limit.CAPS, tape).cells, cap.stops(self._turn.is_taken))
            for name, cap in caps
        ]

    @cached_property
    def _limits(self) -> list[tuple[pl.Series | None, Array]]:
        """Each limit's column, if it has one, and the room that it left each listed loan."""
        tape = self.offer.forecast_tape
        found = []
        for limit, ceiling in zip(self.offer.limits, self._turn.final.limits, strict=True):
            cells = sql.column(limit.column, limit.key, tape).cells if limit.column else None
            found.append((cells, ceiling.left_for_each(self._turn.is_taken)))
        return found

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

    def _among_recent(self, place: int) -> str:
        standing = self.batch.standing
        assert standing
        return (
            f"Its batch is too small to rank alone. It is number {standing.ranks[place]:,} of the "
            f"{standing.qualifying:,} that qualify among the latest {standing.compared:,} on offer"
        )

    @property
    def _bar(self) -> str:
        allows = f"{Limit.SHARE} = {self.selection.share:g} allows the first {self._turn.bar:,}"
        return f"{allows}, given what was bought before"

    def _beyond_quota(self, row: int) -> Reason:
        limit, allows = self._quota()
        return Reason(limit, f"{self._standing(row)}, but {allows}.")

    def _taken(self, row: int) -> Reason:
        if self.by_rule:
            return Reason(Limit.RULE, "The Python rule chose it.")
        if self.batch.standing:
            return Reason(Limit.SHARE, f"{self._among_recent(self._places[row])}; {self._bar}.")
        limit, allows = self._quota()
        if limit is Limit.NONE:
            return Reason(limit, f"{self._standing(row)}, and no limit stopped it.")
        if self._qualifying[row] > self.batch.quota:
            allows += ", and loans ahead of it were passed over"
        return Reason(limit, f"{self._standing(row)}; {allows}.")

    def _passed_over(self, row: int, place: int) -> Reason:
        """What stood in a shortlisted loan's way, once the picks ahead of it were made."""
        taken = self._turn.final.taken
        ahead = taken[: np.searchsorted(taken, place)]
        if len(ahead) == self.batch.quota:
            return self._beyond_quota(row)
        cents = self.batch.cents[place]
        if not cents:
            return Reason(Limit.LOAN_SHARE, f"{Limit.LOAN_SHARE} leaves less than a cent to buy.")
        limit, name = self._money
        left = self._turn.money - self.batch.cents[ahead].sum()
        if cents > left:
            costs = f"It would cost {cents / 100:,.2f}"
            return Reason(limit, f"{costs}, and {max(left, 0) / 100:,.2f} was left of {name}.")
        for number, stopped in enumerate(self._turn.stopped_by_limits):
            if stopped[place]:
                return Reason(Limit.LIMITS, self._limited(row, place, number))
        return Reason(Limit.CAPS, self._capped(row, place) + self._why_few)

    def _limited(self, row: int, place: int, number: int) -> str:
        limit = self.offer.limits[number]
        cells, left = self._limits[number]
        covered = f"meet {' '.join((limit.where or '').split())}"
        if cells is not None:
            covered = f"have {limit.column} {shown(cells[row])}"
        return (
            f"{limit.key} allows {limit.share * 100:g}% of the principal held to {covered}. That "
            f"left room for {max(left[place], 0) / 100:,.2f}, and it would add "
            f"{self._turn.principal[place] / 100:,.2f}."
        )

    def _capped(self, row: int, place: int) -> str:
        turn = self._turn
        picks = len(turn.final.taken)
        if not picks and turn.earlier_picks is None:
            caps = ", ".join(f"{name} = {share:g}" for name, share in self.selection.caps.items())
            return f"Too few different loans could be bought to keep within {Limit.CAPS}: {caps}."
        for (name, cells, stopped), cap in zip(self._caps, turn.final.caps, strict=True):
            if not stopped[place]:
                continue
            setting = f"{Limit.CAPS}.{name} = {self.selection.caps[name]:g}"
            if turn.earlier_picks is not None:
                return (
                    f"{setting} has no room for more picks with {name} {shown(cells[row])}. The "
                    f"batch is tiny, so the {len(turn.earlier_picks):,} picks before it count too."
                )
            return (
                f"{setting} allows {cap.room[0]:,} of the {picks:,} picks to have {name} "
                f"{shown(cells[row])}. Loans ahead of it took those places."
            )
        return f"The batch was cut to {picks:,} picks, so that {Limit.CAPS} would hold."

    @cached_property
    def _why_few(self) -> str:
        """Caps are tighter in a batch that money kept small."""
        _, name = self._money
        afforded = len(self._turn.first_round().taken)
        if afforded >= len(self._turn.with_any_money().first_round().taken):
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
