"""One loan's rank, the rule or limit that took or passed it, and what moved its risk."""

import math
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.config.learning import LEARNERS
from backtest.config.strategy import Market
from backtest.errors import DataError
from backtest.features.derived import with_features
from backtest.models.contributions import Contribution
from backtest.models.explained import contributions_of
from backtest.models.protocol import Model
from backtest.portfolio.buyer import Buyer
from backtest.portfolio.picks import Limit, Picks
from backtest.portfolio.pricing import Priced
from backtest.portfolio.reasons import NO_SCORE, SOLD_WHOLE, Decision, Reason, shown
from backtest.portfolio.selection import Offer, Rule, on_offer
from backtest.study import forecasting
from backtest.study.workings import Workings
from backtest.tape.core import Tape
from backtest.walk import plan

FEATURES_SHOWN = 6
SAME_FORECAST = 1e-9  # as a share: another processor may round the last bits otherwise
NOT_BUILT_IN = "Only the built-in models' scores are split by feature."
OF_RISK_ONLY = "These explain p_default. The regressor forecasts expected_return on its own."
NOT_REPRODUCED = (
    "Its score is not split by feature, because the model that made it cannot be fitted again: "
    "the loan files, a series or the software have changed since the prediction was frozen."
)
NOT_RETRACED = Reason(
    Limit.UNKNOWN,
    "No reason can be given: its batch is picked otherwise when the strategy is asked again.",
)
RULE_OR_CASH = Reason(
    Limit.UNKNOWN,
    "The Python rule did not choose it, or cash or a limit stopped it. Pass it to learn which.",
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation:
    """Why a loan was picked or passed over. `base` and the contributions add up to `score`."""

    loan_id: str
    issued: date
    picked: bool
    invested: float
    limit: str  # what decided: a value of `Limit`, such as "selection.share" or "cash"
    reason: str
    rank: int | None = None  # from 1, among all the batch's loans
    ranked_by: str | None = None
    batch_size: int | None = None  # None if the loan was not on offer
    p_default: float | None = None  # as frozen
    expected_return: float | None = None
    model_id: str | None = None
    scale: str | None = None  # what the score measures
    score: float | None = None
    base: float | None = None  # the score of a typical training loan
    contributions: tuple[Contribution, ...] = ()  # the strongest first
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        outcome = f"picked, for {self.invested:,.2f}" if self.picked else "not picked"
        lines = [f"Loan {self.loan_id}, issued {self.issued}: {outcome}.", self.reason]
        if self.rank:
            lines.append(
                f"Rank {self.rank:,} of {self.batch_size:,} in its batch, by {self.ranked_by}."
            )
        elif self.batch_size:
            lines.append(f"It has no rank in its batch of {self.batch_size:,}.")
        forecasts = {"p_default": self.p_default, "expected_return": self.expected_return}
        made = [f"{name} {value:.4f}" for name, value in forecasts.items() if value is not None]
        if made:
            lines.append(f"Forecast: {', '.join(made)} (model {self.model_id}).")
        if self.score is not None:
            lines += ["", f"What moved its {self.scale}:", *self._table()]
        return "\n".join([*lines, *self.notes])

    def _table(self) -> list[str]:
        rows = [(self.base, "a typical training loan")]
        for each in self.contributions[:FEATURES_SHOWN]:
            values = f"{shown(each.value)} (typical: {shown(each.typical)})"
            rows.append((each.effect, f"{each.feature} is {values}"))
        if others := self.contributions[FEATURES_SHOWN:]:
            rows.append((sum(each.effect for each in others), f"{len(others)} more"))
        rows.append((self.score, "this loan"))
        return [f"  {effect:+z7.3f}  {label}" for effect, label in rows]


def explain(workings: Workings, config: Config, loan_id: str | int) -> Explanation:
    """Explain one loan of a run. `config` is the run's own, as `Result.config` has it."""
    tape = workings.tape
    row = _row_of(tape, loan_id)
    if workings not in _RETRACED or _RETRACED[workings].config != config:
        _RETRACED[workings] = _Retraced(replace(workings), config)
    retraced = _RETRACED[workings]
    picks = workings.priced.picks
    invested = picks.dollars[picks.rows == row]

    decision = retraced.decision_on(row)
    if decision is None:
        reason = _why_not_on_offer(workings, config, row)
    else:
        reason = _why_on_offer(workings, decision, row)
    explanation = Explanation(
        loan_id=tape.listings["loan_id"][row],
        issued=tape.listings["issued"][row],
        picked=bool(len(invested)),
        invested=float(invested.sum()),
        limit=reason.limit.value,
        reason=reason.text,
    )
    if decision:
        explanation = replace(explanation, rank=decision.rank(row), batch_size=len(decision.rows))
    if explanation.rank:
        ranked_by = config.selection.rank or "a seeded random order"
        explanation = replace(explanation, ranked_by=ranked_by)
    return _with_forecast(explanation, retraced, row)


class _Retraced:
    """A run's choices and models, made again as they are asked about."""

    def __init__(self, workings: Workings, config: Config) -> None:
        self.workings = workings
        self.config = config
        self._decisions: dict[int, Decision] = {}
        self._models: dict[str, Model | None] = {}

    def decision_on(self, row: int) -> Decision | None:
        """That of a loan's batch, or None if the loan was not on offer."""
        priced = self.workings.priced
        offer = priced.desk.offer
        if row not in offer.rows:
            return None
        number = int(np.searchsorted([batch[-1] for batch in offer.batches], row))
        if number not in self._decisions:
            wanted = self._buyer.wanted
            batch = wanted.batches[number]
            self._decisions[number] = Decision(
                offer=offer,
                selection=self.config.selection,
                wanted=wanted,
                number=number,
                predicts=priced.desk.forecasts.predicts,
                by_rule=priced.by_rule,
                turn=next((turn for turn in self._buyer.turns if turn.batch is batch), None),
            )
        return self._decisions[number]

    @cached_property
    def _buyer(self) -> Buyer:
        """One who has bought as the strategy did."""
        priced = self.workings.priced
        rule = None
        if priced.by_rule:
            rule = self.workings.parts.rule
            if rule is None or not _may_get_less(priced):
                rule = _choosing(priced.desk.offer, priced.picks)
        buyer = priced.desk.buyer(self.config.selection, rule)
        priced.desk.serve(buyer)
        return buyer

    def model_for(self, row: int) -> Model | None:
        """The model of a loan's step, fitted again by the walk. None if the step now has none."""
        tape = self.workings.tape
        epochs = plan.epochs(self._schedule, np.arange(len(tape)) == row)
        if not epochs:
            return None
        name = epochs[0].steps[0].model_id
        if name not in self._models:
            with pools.start() as workers:
                (walked,) = forecasting.walked(tape, self.config.walk_spec, epochs, workers, None)
            self._models[name] = walked.model
        return self._models[name]

    @cached_property
    def _schedule(self) -> pl.DataFrame:
        return forecasting.schedule_of(self.workings.tape, self.config.walk_spec, None)


# Each holds a copy of its key, so that it is freed with the result.
_RETRACED: WeakKeyDictionary[Workings, _Retraced] = WeakKeyDictionary()


def _may_get_less(priced: Priced) -> bool:
    """Whether a Python rule could have chosen loans that it did not get."""
    return bool(priced.statement or priced.desk.offer.limits)


def _choosing(offer: Offer, picks: Picks) -> Rule:
    """A rule that chooses these picks."""
    ids = set(offer.tape.listings["loan_id"].gather(picks.rows))
    return lambda batch, _: [loan_id for loan_id in batch["loan_id"] if loan_id in ids]


def _row_of(tape: Tape, loan_id: Any) -> int:
    ids = tape.listings["loan_id"]
    row = ids.index_of(str(loan_id).strip())
    if row is None:
        aside = ", ".join(f"{count:,} {why}" for why, count in tape.set_aside.items() if count)
        raise DataError(
            f"None of the run's {len(tape):,} loans has the id {str(loan_id)!r:.60}. Give a "
            f"loan_id from its positions or its loan files, such as '{ids[-1]}'."
            + (f" Loans that were set aside have none: {aside}." if aside else "")
        )
    return row


def _why_on_offer(workings: Workings, decision: Decision, row: int) -> Reason:
    """The decision's reason, if the decision is the one that the run made."""
    priced = workings.priced
    held = np.intersect1d(priced.picks.rows, decision.rows)
    if not np.array_equal(held, np.sort(decision.picks.rows)):
        return NOT_RETRACED
    reason = decision.reason(row)
    rule_is_needed = priced.by_rule and _may_get_less(priced) and not workings.parts.rule
    if rule_is_needed and reason.limit is Limit.RULE and row not in held:
        return RULE_OR_CASH
    return reason


def _why_not_on_offer(workings: Workings, config: Config, row: int) -> Reason:
    tape = workings.tape
    desk = workings.priced.desk
    walk = config.walk
    until = config.account.reinvest_until
    issued = tape.listings["issued"][row]
    if walk.start and issued < walk.start:
        return Reason(Limit.START, f"It was issued before {Limit.START}, {walk.start}.")
    if walk.end and issued > walk.end:
        return Reason(Limit.END, f"It was issued after {Limit.END}, {walk.end}.")
    if config.data.as_of and issued >= config.data.as_of:
        return Reason(Limit.AS_OF, f"It was not issued before {Limit.AS_OF}, {config.data.as_of}.")
    if row not in desk.forecasts.rows:
        if not desk.forecasts.learned:
            return NO_SCORE
        text = "It was issued in the warm-up, before there was enough history to fit a model."
        return Reason(Limit.WARM_UP, text)
    if until and issued > until:
        return Reason(Limit.REINVEST_UNTIL, f"It was issued after {Limit.REINVEST_UNTIL}, {until}.")
    if len(on_offer(tape, range(row, row + 1), Market(), desk.market.keeps_unfinished)):
        return SOLD_WHOLE
    text = (
        f"It was within its term in a file whose open loans were removed: see {Limit.UNFINISHED}."
    )
    return Reason(Limit.UNFINISHED, text)


def _with_forecast(explanation: Explanation, retraced: _Retraced, row: int) -> Explanation:
    """Add the frozen forecast and, if its model can be had again, each feature's part in it."""
    tape = retraced.workings.tape
    forecasts = retraced.workings.priced.desk.forecasts
    frozen = forecasts.by_loan.row(row, named=True)
    if frozen["p_default"] is None or row not in forecasts.rows:
        return explanation
    explanation = replace(
        explanation,
        p_default=frozen["p_default"],
        expected_return=retraced.workings.priced.desk.offer.forecasts["expected_return"][row],
        model_id=forecasts.frozen.filter(row=row)["model_id"][0],
    )
    if retraced.config.model.kind not in LEARNERS:
        return replace(explanation, notes=(NOT_BUILT_IN,))

    model = retraced.model_for(row)
    alone = replace(tape, listings=tape.listings.slice(row, 1))
    listing = with_features(alone, retraced.config.features).listings
    if model is None or not _forecasts_as(frozen, model, listing, tape):
        return replace(explanation, notes=(NOT_REPRODUCED,))
    parts = contributions_of(model, listing)
    if parts is None:
        return replace(explanation, notes=(NOT_BUILT_IN,))
    return replace(
        explanation,
        scale=parts.scale,
        score=float(parts.scores[0]),
        base=parts.base,
        contributions=parts.of(0),
        notes=(OF_RISK_ONLY,) if retraced.config.model.target == "return" else (),
    )


def _forecasts_as(frozen: dict[str, Any], model: Model, listing: pl.DataFrame, tape: Tape) -> bool:
    again = model.predict(listing, tape.economics)
    return math.isclose(again.p_default[0], frozen["p_default"], rel_tol=SAME_FORECAST)
