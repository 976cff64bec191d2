"""Default and prepayment as competing monthly risks, learned from open loans too.

Each hazard is a curve by age times the loan's relative risk. An update keeps the relative risks,
and takes the curves and their level from the later history.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.features.cleaning import Cleaning
from backtest.models import curves, relative_risk
from backtest.models import params as allowed
from backtest.models.protocol import Base, Forecast, Params
from backtest.models.risk import Score, shares
from backtest.models.training import DEFAULT, PREPAYMENT, TrainingSet
from backtest.money.expected import Expected, expect, yearly_return
from backtest.months import Array, months_of
from backtest.tape.core import Terms

MOST_DEFAULTS, LEAST_OTHERS = 60_000, 120_000
CELLS = 300_000


@dataclass(frozen=True)
class Risk:
    score: Score
    curve: list[list[float]]  # the monthly hazard by term and age band, at a score of 0

    def monthly(self, relative: Array, term_months: Array) -> Array:
        terms, which = np.unique(term_months, return_inverse=True)
        by_term = curves.monthly(np.array(self.curve), terms, np.arange(terms[-1])[:, None])
        hazards: Array = np.minimum(by_term.take(which, axis=1) * relative, curves.MAX_HAZARD)
        return hazards


@dataclass(frozen=True)
class Hazards:
    cleaning: Cleaning
    default: Risk
    prepayment: Risk
    mean_p_default: float
    importance: dict[str, float]

    def relative_risks(self, matrix: Array) -> Array:
        """Two rows: default, and prepayment."""
        risks = (self.default, self.prepayment)
        return np.exp(np.clip([risk.score.of(self.cleaning, matrix) for risk in risks], -10, 10))

    def expect(self, relative: Array, rate: Array, term: Array, terms: Terms) -> Expected:
        stop = self.default.monthly(relative[0], term)
        prepay = self.prepayment.monthly(relative[1], term)
        return expect(rate, term, stop, prepay, terms)

    def predict(self, listings: pl.DataFrame, terms: Terms) -> Forecast:
        relative = self.relative_risks(self.cleaning.matrix(listings))
        rate, term = listings["annual_rate"].to_numpy(), listings["term_months"].to_numpy()
        p_default, returns = np.empty(len(rate)), np.empty(len(rate))
        pieces = -(-len(rate) * int(term.max()) // CELLS)
        for own in np.array_split(np.argsort(term, kind="stable"), pieces):
            expected = self.expect(relative[:, own], rate[own], term[own], terms)
            p_default[own], returns[own] = (
                expected.p_default,
                yearly_return(expected, rate[own], terms),
            )
        return Forecast(p_default, returns)


@dataclass(frozen=True)
class HazardLearner:
    config: Config
    survival = True
    refit_below = 30_000

    def check(self, params: Params) -> None:
        allowed.check(params, allowed.TREES, "hazard")

    def prepare(self, training: TrainingSet, params: Params) -> Base:
        cleaning, seed = training.cleaning(self.config.cleaning), self.config.model.seed
        keep = training.shares_to_keep(MOST_DEFAULTS, LEAST_OTHERS)
        sample = _exposed(training).sample(keep, seed)
        matrix = cleaning.matrix(sample.listings, sample.rows)
        issued = months_of(sample.listings["issued"].gather(sample.rows))
        columns = relative_risk.Columns.of(cleaning, training.terms, matrix, issued)
        default, strength = relative_risk.of_default(
            columns, _lives(sample, DEFAULT, keep), allowed.given(params), seed
        )
        prepayment = relative_risk.of_prepayment(columns, _lives(sample, PREPAYMENT, keep))
        unlevelled = Hazards(
            cleaning, Risk(default, []), Risk(prepayment, []), 0, shares(cleaning, strength)
        )
        scored = sample.rows, unlevelled.relative_risks(matrix)

        def update(later: TrainingSet) -> Hazards:
            nonlocal scored
            now = _exposed(later).sample(keep, seed)
            at = np.minimum(np.searchsorted(scored[0], now.rows), len(scored[0]) - 1)
            relative, new = scored[1][:, at], scored[0][at] != now.rows
            relative[:, new] = unlevelled.relative_risks(
                cleaning.matrix(now.listings, now.rows[new])
            )
            scored = now.rows, relative
            return _levelled(unlevelled, now, relative, keep)

        return Base(update(training), update)


def _exposed(training: TrainingSet) -> TrainingSet:
    return training if training.exposure.all() else training.take(training.exposure > 0)


def _lives(sample: TrainingSet, kind: int, keep: tuple[float, float]) -> curves.Lives:
    weight = 1 / np.where(sample.defaulted, keep[1], keep[0])
    return curves.Lives(sample.term_months, sample.exposure, sample.event == kind, weight)


def _levelled(
    model: Hazards, sample: TrainingSet, relative: Array, keep: tuple[float, float]
) -> Hazards:
    """Curves from the whole history, scaled to how the last year's events compared with them."""
    risks = []
    for risk, kind, own in zip(
        (model.default, model.prepayment), (DEFAULT, PREPAYMENT), relative, strict=True
    ):
        lives = _lives(sample, kind, keep)
        risks.append(replace(risk, curve=curves.calibrated(lives, own, sample.horizon).tolist()))
    model = replace(model, default=risks[0], prepayment=risks[1])
    few = slice(None, None, -(-len(sample) // 5000))
    rate, term = (
        sample.listings[name].to_numpy()[sample.rows[few]]
        for name in ("annual_rate", "term_months")
    )
    p_default = model.expect(relative[:, few], rate, term, sample.terms).p_default
    return replace(model, mean_p_default=float(np.average(p_default, weights=lives.weight[few])))
