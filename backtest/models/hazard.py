"""Default and prepayment as competing monthly risks, learned from open loans too.

Each hazard is a curve by age times the loan's relative risk. An update keeps the relative risks,
and takes the curves and their level from the later history.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.models import curves, relative_risk
from backtest.models import params as allowed
from backtest.models.cleaned import CleanedModel
from backtest.models.contributions import Contributions
from backtest.models.protocol import Base, Forecast, Learner, Model, Params
from backtest.models.risk import Score, scores_of, shares
from backtest.models.training import DEFAULT, PREPAYMENT, ByClass, TrainingSet
from backtest.money.expected import Expected, expect
from backtest.money.terms import Terms
from backtest.months import Array, months_of
from backtest.tape.contracts import Contracts
from backtest.tape.economics import Economics
from backtest.tape.terms import terms_of

# A large training set is sampled down to these.
MOST_DEFAULTS = 60_000
LEAST_OTHERS = 60_000
AVERAGED_LOANS = 2_000  # up to this many training loans give the mean chance of default
WIDEST_LOG_RISK = 10
CELLS = 300_000  # loans times months at a time, so that the work stays in the processor's cache


@dataclass(frozen=True)
class Risk:
    """One of the two ways in which a loan can end before its term."""

    score: Score
    curve: list[list[float]]  # the monthly hazard by term and age band, at a score of 0

    def monthly(self, relative: Array, terms: Terms) -> Array:
        """The chance of the event in each month to come (a row) for each loan (a column)."""
        places = terms.age_months.astype(np.int32) * (curves.OLDEST_MONTHS + 1) + terms.term_months
        distinct, place_of_loan = np.unique(places, return_inverse=True)
        age, term_months = np.divmod(distinct, curves.OLDEST_MONTHS + 1)
        ages = age + np.arange(terms.months_left.max())[:, None]
        by_place = curves.monthly(np.array(self.curve), term_months, ages)
        return np.minimum(by_place.take(place_of_loan, axis=1) * relative, curves.MAX_HAZARD)


@dataclass(frozen=True)
class Hazards(CleanedModel):
    """The fitted hazard model. Ledgers store its field names."""

    default: Risk
    prepayment: Risk
    mean_p_default: float
    importance: dict[str, float]

    def relative_risks(self, matrix: Array) -> Array:
        """Each loan's multiple of the curves, in two rows: default, and prepayment."""
        scores = scores_of([self.default.score, self.prepayment.score], self.cleaning, matrix)
        return np.exp(np.clip(scores, -WIDEST_LOG_RISK, WIDEST_LOG_RISK))

    def expect(
        self, relative: Array, terms: Terms, economics: Economics, capped_months: Array | int = 0
    ) -> Expected:
        """The cash to expect for each dollar owed, from loans with these `relative_risks`."""
        default_risk, prepayment_risk = relative
        stop = self.default.monthly(default_risk, terms)
        prepay = self.prepayment.monthly(prepayment_risk, terms)
        return expect(terms, stop, prepay, economics, capped_months)

    def predict(self, listings: pl.DataFrame, economics: Economics) -> Forecast:
        """Each listing's chance of default, and the yearly return of its expected cash."""
        relative = self.relative_risks(self.cleaning.matrix(listings))
        risk_scale = Contracts(listings).risk_scale
        relative[0] *= risk_scale
        terms = terms_of(listings)
        capped = economics.capped_months(listings["issued"].to_numpy())
        shortest_first = np.argsort(terms.months_left, kind="stable")
        pieces = math.ceil(len(listings) * int(terms.months_left.max()) / CELLS)
        parts = []
        for own in np.array_split(shortest_first, pieces):
            expected = self.expect(relative[:, own], terms.take(own), economics, capped[own])
            parts.append(Forecast.of(expected, terms.take(own), economics))
        forecast = Forecast.joined(parts, shortest_first)
        return replace(forecast, p_default=np.minimum(forecast.p_default / risk_scale, 1))

    def contributions(self, listings: pl.DataFrame) -> Contributions:
        """Each feature's part in each listing's log multiple of the default curve."""
        scale = "log relative monthly risk of default"
        return Contributions.to([self.default.score], scale, self.cleaning, listings)


@dataclass(frozen=True)
class HazardLearner:
    """Relative risks fitted once for each base, and curves drawn again at each update."""

    spec: WalkSpec
    survival: ClassVar[bool] = True
    updates_cheaply: ClassVar[bool] = True
    stored_as: ClassVar[type[Model] | None] = Hazards

    def check(self, params: Params) -> None:
        """Refuse any parameter but those that shape trees."""
        allowed.check(params, allowed.TREES, "hazard")

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        """Fit the relative risks of default and of prepayment, then their curves."""
        params = allowed.given(params)
        seed = self.spec.model.seed
        cleaning = training.cleaning(self.spec.cleaning)
        keep = training.shares_to_keep(MOST_DEFAULTS, LEAST_OTHERS)
        sample = _exposed(training).sample(keep, seed)
        matrix = cleaning.matrix(sample.listings, sample.rows)
        issued = months_of(sample.listings["issued"].gather(sample.rows))

        regressors = relative_risk.Regressors.of(cleaning, training.layout, matrix, issued)
        until_default = _lives(sample, DEFAULT, keep)
        default, strength = relative_risk.of_default(regressors, until_default, params, seed)
        prepayment = relative_risk.of_prepayment(regressors, _lives(sample, PREPAYMENT, keep))
        without_curves = Hazards(
            cleaning=cleaning,
            default=Risk(default, curve=[]),
            prepayment=Risk(prepayment, curve=[]),
            mean_p_default=0.0,
            importance=shares(cleaning, strength),
        )
        scored = _ScoredLoans(without_curves, sample.rows, matrix)

        def update(later: TrainingSet) -> Hazards:
            now = _exposed(later).sample(keep, seed)
            return _with_curves(without_curves, now, scored.relative_risks(now), keep)

        return Base(update(training), update)


class _ScoredLoans:
    """Keeps the last sample's relative risks, so that an update scores only its new loans."""

    def __init__(self, model: Hazards, rows: Array, matrix: Array) -> None:
        self._model = model
        self._rows = rows
        self._relative = model.relative_risks(matrix)

    def relative_risks(self, sample: TrainingSet) -> Array:
        """The relative risks of a sample's loans, which are in canonical order."""
        place = np.minimum(np.searchsorted(self._rows, sample.rows), len(self._rows) - 1)
        is_new = self._rows[place] != sample.rows
        matrix = self._model.cleaning.matrix(sample.listings, sample.rows[is_new])
        relative = self._relative[:, place]
        relative[:, is_new] = self._model.relative_risks(matrix)
        self._rows = sample.rows
        self._relative = relative
        return relative


def _exposed(training: TrainingSet) -> TrainingSet:
    """The loans that have been at risk for a month or more."""
    return training if training.exposure.all() else training.take(training.exposure > 0)


def _lives(sample: TrainingSet, event: int, keep: ByClass) -> curves.Lives:
    """A sample watched for one event. Each loan also stands for those that were left out."""
    return sample.lives(event, weight=1 / keep.for_each(sample.defaulted))


def _with_curves(model: Hazards, sample: TrainingSet, relative: Array, keep: ByClass) -> Hazards:
    """Curves from the whole history, scaled to how the last year's events compared with them."""

    def with_curve(risk: Risk, event: int, relative_to_curve: Array) -> Risk:
        curve = curves.calibrated(_lives(sample, event, keep), relative_to_curve, sample.horizon)
        return replace(risk, curve=curve.tolist())

    default_risk, prepayment_risk = relative
    model = replace(
        model,
        default=with_curve(model.default, DEFAULT, default_risk),
        prepayment=with_curve(model.prepayment, PREPAYMENT, prepayment_risk),
    )
    return replace(model, mean_p_default=_mean_p_default(model, sample, relative, keep))


def _mean_p_default(model: Hazards, sample: TrainingSet, relative: Array, keep: ByClass) -> float:
    """The mean forecast for the training set, from evenly spaced loans of its sample."""
    spaced = slice(None, None, math.ceil(len(sample) / AVERAGED_LOANS))
    few = sample.take(spaced)
    expected = model.expect(relative[:, spaced], few.terms, few.economics)
    return float(np.average(expected.p_default, weights=1 / keep.for_each(few.defaulted)))


LEARNER: type[Learner] = HazardLearner
