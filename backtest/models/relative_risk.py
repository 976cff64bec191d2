"""How much likelier than others a loan is to default, or to prepay, in any month.

Each fit is a Poisson regression whose offset is the log of the loan's cumulative hazard, so a
loan is one row however long it lived. A few hundred defaults allow only so much, and most of what
is here keeps variance down: priors, known directions, and an average of two unlike models.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from backtest.features.cleaning import Cleaning
from backtest.models import curves, linear
from backtest.models.params import by_size, tree_settings
from backtest.models.protocol import Params
from backtest.models.risk import LENDER_SPREAD, Score, linear_strength
from backtest.models.tree_columns import worth_trees
from backtest.models.trees import Tree, moved
from backtest.months import Array
from backtest.tape.layout import Layout

# Prior standard deviations of weights: the lender's own ranking is trusted, and the rest must
# earn their place. Each is then re-estimated from the data.
NUMBER_SPREAD = 0.08
CATEGORY_SPREAD = 0.15  # of cohorts too
SPREAD_PRIOR_WEIGHTS = 4  # a prior spread counts as much as this many fitted weights
# The groups of weights that share a spread. Each category has its own, numbered after these.
NUMBERS, LENDER, COHORTS, FIRST_CATEGORY = range(4)
NEWTON_STEPS_BY_ROUND = (2, 2, 1, 2)
COHORT_MONTHS = 6
# On few defaults each tree is mostly chance, and twice as many average it away.
SMALL_STEPS = {"n_estimators": 100, "learning_rate": 0.05}
SMALL_STEPS_BELOW_DEFAULTS = 600
TREES_SHARE = (0.5, 0.8)  # of the score, with few defaults and with many
POISSON_DAMPING = 1e-6  # LightGBM's own would shrink every step, and it refuses zero
LEAST_TOTAL_STRENGTH = 1e-12


@dataclass(frozen=True)
class Regressors:
    """A sample's features. The design ends with a row for each cohort of issue months.

    Cohorts absorb the drift between vintages, which columns that trend would otherwise be
    credited with. They are left out of the score.
    """

    cleaning: Cleaning
    layout: Layout
    matrix: Array
    design: Array

    @classmethod
    def of(cls, cleaning: Cleaning, layout: Layout, matrix: Array, issue_months: Array) -> Self:
        """From the cleaning's matrix of a sample, and each of its loans' month of issue."""
        cohort = issue_months // COHORT_MONTHS
        cohorts = np.unique(cohort)
        design = cleaning.design(matrix, spare_rows=len(cohorts))
        design[-len(cohorts) :] = cohort == cohorts[:, None]
        return cls(cleaning, layout, matrix, design)

    @property
    def width(self) -> int:
        """How many rows of the design come before the cohorts."""
        return len(self.cleaning.owners)

    @property
    def lender(self) -> Array:
        """The design's row for the lender's ranking, if cleaning kept it."""
        place = self.cleaning.ordered_place(self.layout.risk_rank)
        return np.flatnonzero(np.isin(self.cleaning.owners, place))

    @property
    def directions(self) -> Array:
        """For each column: 1 if more of it is riskier, -1 if safer, and 0 if that is not known."""
        return np.array([self.layout.directions.get(name, 0) for name in self.cleaning.names], int)

    @property
    def groups(self) -> Array:
        """For each row of the design, the group of weights whose prior spread it shares."""
        owners = self.cleaning.owners
        is_number = np.array([not column.one_hot for column in self.cleaning.columns], bool)
        group = np.full(len(self.design), COHORTS)
        group[: self.width] = np.where(is_number[owners], NUMBERS, FIRST_CATEGORY + owners)
        group[self.lender] = LENDER
        return group


def of_prepayment(regressors: Regressors, lives: curves.Lives) -> Score:
    """The log relative risk of prepayment: a regression in which no direction is assumed."""
    weights = _regression(regressors, lives, np.zeros_like(regressors.directions))
    return Score(0.0, tuple(weights[: regressors.width].tolist()))


def of_default(
    regressors: Regressors, lives: curves.Lives, params: Params, seed: int
) -> tuple[Score, Array]:
    """The log relative risk of default, and each column's strength in it.

    It is a weighted mean of two fits: a regression, and monotone trees. With few defaults the
    trees grow from the lender's ranking, so that the two err differently. With more they start
    nearer to the regression, and count for more. A column's strength is its share of each fit.
    """
    width = regressors.width
    regression = _regression(regressors, lives, regressors.directions)
    cohorts = (regression[width:].astype(np.float32) @ regressors.design[width:]).astype(float)

    design = regressors.design[:width]
    by_lender = np.zeros(width)
    by_lender[regressors.lender] = _lender_slope(design[regressors.lender], cohorts, lives)
    beyond_lender = regression[:width] - by_lender
    kept = _worth_trees(regressors, lives, cohorts + by_lender.astype(np.float32) @ design)

    defaults = lives.event.sum()
    head_start = by_lender + by_size(defaults, 0, 1) * beyond_lender
    raw = cohorts + head_start.astype(np.float32) @ design
    trees, gains = _trees(regressors, kept, lives, raw, params, seed)

    share = by_size(defaults, *TREES_SHARE)
    weights = share * head_start + (1 - share) * regression[:width]
    score = Score(0.0, tuple(weights.tolist()), tuple(_times(tree, share) for tree in trees))
    of_weights = linear_strength(regressors.cleaning, weights, design)
    return score, _as_shares(of_weights) + _as_shares(gains)


def _worth_trees(regressors: Regressors, lives: curves.Lives, raw: Array) -> list[int]:
    """The columns that tell most beyond these log relative risks."""
    excess = _weight(lives) * (lives.event - np.exp(raw + _offset(lives, raw)))
    return worth_trees(regressors.cleaning, regressors.layout, regressors.matrix, excess)


def _trees(
    regressors: Regressors,
    kept: list[int],
    lives: curves.Lives,
    raw: Array,
    params: Params,
    seed: int,
) -> tuple[tuple[Tree, ...], Array]:
    """Monotone trees that improve on these log relative risks, and each column's gain in them."""
    from backtest.models import boosting

    label = lives.event.astype(np.float32)
    start = raw + _offset(lives, raw)
    weight = _weight(lives)
    defaults = lives.event.sum()
    own = {
        "n_estimators": round(by_size(defaults, 50, 25)),
        "subsample": by_size(defaults, 0.7, 1),
    }
    if defaults < SMALL_STEPS_BELOW_DEFAULTS:
        own |= SMALL_STEPS
    settings = tree_settings(defaults, {**own, **params}, seed) | {
        "objective": "poisson",
        "poisson_max_delta_step": POISSON_DAMPING,
        "monotone_constraints": regressors.directions[kept].tolist(),
    }
    boosted = boosting.Problem(regressors.matrix[kept], label, start, weight).boost(settings)
    gains = np.zeros(len(regressors.matrix))
    gains[kept] = boosted.gains
    return moved(boosted.trees, dict(enumerate(kept))), gains


def _times(tree: Tree, factor: float) -> Tree:
    return replace(tree, values=tuple(value * factor for value in tree.values))


def _as_shares(strength: Array) -> Array:
    return strength / max(strength.sum(), LEAST_TOTAL_STRENGTH)


def _weight(lives: curves.Lives) -> Array:
    """Relative to a sampled default, so that priors weigh against the defaults really seen."""
    return lives.weight / lives.weight.min()


def _offset(lives: curves.Lives, raw: Array) -> Array:
    """The log of each loan's cumulative hazard, on the curve that fits these log relative risks."""
    curve = curves.baseline(lives, np.exp(raw))
    return np.log(lives.hazard_within(curve, lives.exposure))


def _lender_slope(ranking: Array, cohorts: Array, lives: curves.Lives) -> Array:
    """The weight of the lender's ranking when only the cohorts stand beside it."""
    prior = linear.ridge(np.full(len(ranking), LENDER_SPREAD**-2))
    offset = cohorts + _offset(lives, cohorts)
    return linear.fit(ranking, lives.event, offset, _weight(lives), linear.poisson, prior).slopes


def _regression(regressors: Regressors, lives: curves.Lives, directions: Array) -> Array:
    """A weight for each row of the design, fitted in turn with the curve by age.

    Each category, the numbers together and the cohorts have a prior spread that is itself
    estimated (empirical Bayes), so a group that tells nothing is shrunk harder. A column with a
    known direction starts half a spread along it.
    """
    design = regressors.design
    width = regressors.width
    group = regressors.groups
    spread = np.select(
        [group == NUMBERS, group == LENDER], [NUMBER_SPREAD, LENDER_SPREAD], CATEGORY_SPREAD
    )
    first_variance = spread**2
    centre = np.zeros(len(design))
    centre[:width] = directions[regressors.cleaning.owners] * spread[:width] / 2

    variance = first_variance
    weights = np.zeros(len(design))
    weight = _weight(lives)
    curvature = None  # that of the first round serves the others
    for steps in NEWTON_STEPS_BY_ROUND:
        prior = linear.ridge(1 / variance, slopes=centre)
        offset = _offset(lives, (weights.astype(np.float32) @ design).astype(np.float64))
        start = np.append(weights, 0)  # the curve has taken up the intercept
        belief = linear.fit(
            design, lives.event, offset, weight, linear.poisson, prior, start, steps, curvature
        )
        weights = belief.slopes
        curvature = belief.precision - prior.precision

        # How far the data, and not the prior, decided each weight: from 0 to 1.
        learned = 1 - np.diag(np.linalg.inv(belief.precision))[:-1] / variance
        squares = np.bincount(group, (weights - centre) ** 2)[group]
        counts = np.bincount(group, learned)[group]
        prior_squares = SPREAD_PRIOR_WEIGHTS * first_variance
        variance = (squares + prior_squares) / (counts + SPREAD_PRIOR_WEIGHTS)
    return weights
