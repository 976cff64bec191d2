"""Default and prepayment as competing monthly risks, learned from open loans too.

Each hazard is a curve by age times a loan's relative risk. The risk is a Poisson regression with
the log of the loan's cumulative hazard as its offset, so a loan is one row however long it lived.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.features.cleaning import Cleaning
from backtest.models import curves, linear
from backtest.models import params as allowed
from backtest.models.classifiers import tree_settings
from backtest.models.protocol import Base, Forecast, Params
from backtest.models.risk import Score, linear_strength, shares
from backtest.models.training import DEFAULT, PREPAYMENT, TrainingSet
from backtest.models.trees import Tree
from backtest.money.expected import Expected, expect, yearly_return
from backtest.months import Array
from backtest.tape.core import Terms

MOST_DEFAULTS, LEAST_OTHERS = 60_000, 120_000
TREES_FROM_DEFAULTS = 5_000
CELLS = 300_000
# Prior standard deviations of weights: the lender's own ranking is trusted, and the rest must
# earn their place. Those of the other columns are then re-estimated from the data.
LENDER_SPREAD, NUMBER_SPREAD, CATEGORY_SPREAD = 0.5, 0.08, 0.15
SPREAD_PRIOR_WEIGHTS = 4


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
        design = cleaning.design(matrix)
        defaults, prepayments = (_lives(sample, kind, keep) for kind in (DEFAULT, PREPAYMENT))
        default, raw = _regression(cleaning, design, defaults, training.terms, signed=True)
        prepayment, _ = _regression(cleaning, design, prepayments, training.terms, signed=False)
        strength = linear_strength(cleaning, np.array(default.weights), design)
        directions = [training.terms.directions.get(name, 0) for name in cleaning.names]
        default = replace(default, trees=_trees(raw, matrix, defaults, directions, params, seed))
        unlevelled = Hazards(
            cleaning, Risk(default, []), Risk(prepayment, []), 0, shares(cleaning, strength)
        )
        scored = sample.rows, unlevelled.relative_risks(matrix)

        def update(later: TrainingSet) -> Hazards:
            """The same relative risks, with curves and their level from the later history."""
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


def _trees(
    raw: Array, matrix: Array, lives: curves.Lives, directions: list[int], params: Params, seed: int
) -> tuple[Tree, ...]:
    """Small trees for what the regression missed, bound to the known directions.

    With few defaults they add more noise than signal, so they fade in as defaults accumulate.
    """
    defaults = lives.event.sum()
    fade = min(np.log10(max(defaults / TREES_FROM_DEFAULTS, 1)), 1)
    if not fade and not params:
        return ()
    from backtest.models import boosting

    own = {"n_estimators": 40, "learning_rate": max(0.1 * fade, 0.02)}
    settings = tree_settings(defaults, own | dict(params), seed) | {
        "objective": "poisson",
        "poisson_max_delta_step": 1e-6,
        "monotone_constraints": directions,
    }
    start = raw + _offset(lives, np.exp(raw))
    label, weight = lives.event.astype(np.float32), lives.weight / lives.weight.min()
    return boosting.boost(matrix, label, start, settings, weight).trees


def _exposed(training: TrainingSet) -> TrainingSet:
    return training if training.exposure.all() else training.take(training.exposure > 0)


def _lives(sample: TrainingSet, kind: int, keep: tuple[float, float]) -> curves.Lives:
    weight = 1 / np.where(sample.defaulted, keep[1], keep[0])
    return curves.Lives(sample.term_months, sample.exposure, sample.event == kind, weight)


def _offset(lives: curves.Lives, relative: Array) -> Array:
    bands = curves.baseline(lives, relative)
    offset: Array = np.log(curves.cumulative(bands, lives.term_months, lives.exposure))
    return offset


def _regression(
    cleaning: Cleaning, design: Array, lives: curves.Lives, terms: Terms, signed: bool) -> tuple[Score, Array]:
    """A log relative risk, shrunk toward the lender's ranking, and its value for each loan.

    Each category, and the numbers together, share a prior spread that is itself estimated
    (empirical Bayes): a column that tells nothing is shrunk harder than one that tells much.
    """
    owners = cleaning.owners
    lender = np.array([name == terms.risk_rank for name in cleaning.names])[owners]
    category = np.array([column.commonest is not None for column in cleaning.columns])[owners]
    group = np.where(category, owners + 2, lender)
    first = np.select([category, lender], [CATEGORY_SPREAD, LENDER_SPREAD], NUMBER_SPREAD) ** 2
    # A column with a known direction starts half a spread along it.
    direction = np.array([terms.directions.get(name, 0) for name in cleaning.names])[owners]
    centre = np.append(direction * np.sqrt(first) / 2 * signed, 0)
    variance, raw, weights = first, np.zeros(len(lives.event)), np.zeros(len(owners) + 1)
    weight = lives.weight / lives.weight.min()
    for steps in (3, 1, 1, 2):
        weights[-1] = 0  # the baseline has taken up the level
        prior = replace(linear.ridge(1 / variance), mean=centre)
        offset = _offset(lives, np.exp(raw))
        belief = linear.fit(
            design, lives.event, offset, weight, linear.poisson, prior, weights, steps
        )
        weights = belief.mean.copy()
        raw = (weights[:-1].astype(np.float32) @ design).astype(np.float64)
        seen = (
            1 - np.diag(np.linalg.inv(belief.precision))[:-1] / variance
        )  # how well each is known
        squares, counts = np.bincount(group, (weights - centre)[:-1] ** 2), np.bincount(group, seen)
        variance = (squares[group] + SPREAD_PRIOR_WEIGHTS * first) / (
            counts[group] + SPREAD_PRIOR_WEIGHTS
        )
    return Score(0.0, tuple(weights[:-1].tolist())), raw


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
