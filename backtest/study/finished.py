"""A finished run as a strategy to price again over other months. Nothing is fitted or written."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from backtest.config import Config
from backtest.config.specs import Strategy
from backtest.disk import digest
from backtest.errors import ConfigError, LookAheadError
from backtest.portfolio.pricing import Priced, desks_for
from backtest.portfolio.selection import Rule
from backtest.results.summary.ledger import FrozenCounts
from backtest.results.summary.reading import is_from_first_release
from backtest.study import screening
from backtest.study.entries import Seat
from backtest.study.loading import DataSource
from backtest.study.result import Result
from backtest.tape.core import Tape
from backtest.walk.forecasts import OUTSIDE_SCORES, Forecasts


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A run's frozen forecasts and its picks."""

    config: Config  # under its name and its dates in the comparison
    result: Result
    priced: Priced
    reselects: bool  # whether its config's selection gives its picks
    rule: Rule | None  # its Python rule, if that is still at hand

    @classmethod
    def of(cls, config: Config, result: Result, data: DataSource) -> "Finished":
        """`data` stands in for the loan files of a run that was opened from its folder."""
        workings = result.reworked(data)
        if is_from_first_release(result.typed_summary):
            screen_first_release(config, workings.tape, workings.priced.desk.forecasts)
        return cls(
            config=config,
            result=result,
            priced=workings.priced,
            reselects=_reselects(workings.priced, result.config),
            rule=workings.parts.rule,
        )

    @property
    def tape(self) -> Tape:
        """Its loans, with the columns that its picking reads."""
        return self.priced.desk.tape

    @property
    def forecasts(self) -> Forecasts:
        """Its forecasts, without any from a model that saw the future."""
        return replace(self.priced.desk.forecasts, shuffled=None)

    @property
    def own_span(self) -> tuple[date, date]:
        """The first and last issue date that the run could buy."""
        issued = self.tape.listings["issued"]
        return issued[self.forecasts.rows[0]], issued[self.forecasts.rows[-1]]

    @property
    def span(self) -> tuple[date, date]:
        """The same, within the dates that the comparison asks for."""
        spec = self.config.walk_spec
        rows = self.tape.rows_between(spec.walk.start, spec.last_day)
        if not rows:
            return date.max, date.min
        issued = self.tape.listings["issued"]
        first, last = self.own_span
        return max(first, issued[rows[0]]), min(last, issued[rows[-1]])

    @property
    def identity(self) -> str:
        """Tells it from another run of the same config, as with another rule or model."""
        arrays = (np.sort(self.priced.picks.rows), self.forecasts.by_loan["p_default"].to_numpy())
        return " ".join(digest(array.tobytes()) for array in arrays)

    @property
    def frozen_counts(self) -> FrozenCounts:
        """Of the predictions that it uses. 0.1.0 kept no count, and all of its are outdated."""
        use = self.result.typed_summary.ledger
        if use.frozen_predictions is None or use.outdated_predictions is None:
            return FrozenCounts(len(self.result.predictions), len(self.result.predictions))
        return FrozenCounts(use.frozen_predictions, use.outdated_predictions)

    def loses_account(self, last_start: date) -> bool:
        """Whether its account would have to open later than it did, with only its picks to go by.

        They are what its cash then allowed, so a new account would leave most of its own idle.
        """
        return self._restarts_account(last_start) and not (self.reselects or self.rule)

    def _restarts_account(self, start: date) -> bool:
        return self.priced.statement is not None and start > self.own_span[0]

    def seat(self, dates: tuple[date, date], as_of: date | None, last_start: date) -> Seat:
        """Its seat at the loans issued between `dates`. No later seat starts after `last_start`."""
        strategy = self.config.strategy.seen_by(as_of)
        if self.loses_account(last_start):
            strategy = _without_cash_limit(strategy)
        forecasts = replace(self.forecasts, rows=self.tape.rows_between(*dates))
        (desk,) = desks_for(self.tape, forecasts, [strategy])
        if self.reselects:
            rule = None
        elif self.rule and self._restarts_account(dates[0]):
            rule = self.rule
        else:
            rule = self._replaying()
        return Seat(self.config, desk, None, rule)

    def _replaying(self) -> Rule:
        """A rule that picks what the run picked."""
        held = self.result.positions.select("issued", "loan_id")
        by_day = held.partition_by("issued", as_dict=True)
        return lambda batch, _: by_day.get((batch["issued"][0],), [])

    def notes(self, last_start: date) -> list[str]:
        """How it was priced, where that is not as its config would be."""
        name = self.config.name
        notes = []
        if self.priced.by_rule:
            notes.append(f"{name} picked with a Python rule, in place of its config's selection.")
        if self.loses_account(last_start):
            notes.append(
                f"{name} has only its stored picks, so its account cannot be opened afresh on "
                f"{last_start}. It is priced without one, and all are ranked by their notes' IRR."
            )
        if is_from_first_release(self.result.typed_summary):
            notes.append(
                f"{name} was stored by 0.1.0. It is priced by this release's rules, so its figures "
                "may differ from those in its folder."
            )
        return notes


def screen_first_release(config: Config, tape: Tape, forecasts: Forecasts) -> None:
    """Refuse a run of 0.1.0 that the leak screen would have stopped."""
    found = screening.declared_leaks(tape, config.features.exclude)
    if forecasts.kind == OUTSIDE_SCORES:
        found += screening.leaks_in_scores(tape, forecasts.by_loan, forecasts.rows)
    if found:
        raise LookAheadError(
            f"{config.name} was stored by 0.1.0, and fails the leak screen. {found[0].finding} "
            "Leave it out, or run its config again to see how to mend it."
        )


def _reselects(priced: Priced, config: Config) -> bool:
    if priced.by_rule:
        return False
    try:
        picks, _ = priced.desk.buy(config.selection)
    except ConfigError:  # it reads a column that a feature function made
        return False
    return np.array_equal(np.sort(picks.rows), np.sort(priced.picks.rows))


def _without_cash_limit(strategy: Strategy) -> Strategy:
    account = strategy.account.model_copy(update={"starting_cash": None, "monthly_deposit": 0})
    return strategy.model_copy(update={"account": account})
