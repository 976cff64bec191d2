"""How much likelier than others a loan is to default, or to prepay, in any month.

Each fit is a Poisson regression whose offset is the log of the loan's cumulative hazard, so a
loan is one row however long it lived. A few hundred defaults allow only so much, and most of what
is here keeps variance down: priors, known directions, and an average of two unlike models.
"""

from dataclasses import dataclass, replace

import numpy as np

from backtest.features.cleaning import Cleaning
from backtest.models import curves, linear
from backtest.models.classifiers import tree_settings
from backtest.models.protocol import Params
from backtest.models.risk import Score, linear_strength
from backtest.months import Array
from backtest.tape.core import Terms

# Prior standard deviations of weights: the lender's own ranking is trusted, and the rest must
# earn their place. Each is then re-estimated from the data.
LENDER_SPREAD, NUMBER_SPREAD, CATEGORY_SPREAD = 0.5, 0.08, 0.15
SPREAD_PRIOR_WEIGHTS = 4
COHORT_MONTHS = 6


@dataclass(frozen=True)
class Columns:
    """A sample's features. The design ends with a row for each cohort of issue months.

    Cohorts absorb the drift between vintages, which columns that trend would otherwise be
    credited with. They are left out of the score.
    """

    cleaning: Cleaning
    terms: Terms
    matrix: Array
    design: Array

    @classmethod
    def of(cls, cleaning: Cleaning, terms: Terms, matrix: Array, issue_months: Array) -> "Columns":
        cohort = issue_months // COHORT_MONTHS
        design = np.vstack([cleaning.design(matrix), cohort == np.unique(cohort)[:, None]])
        return cls(cleaning, terms, matrix, design)

    @property
    def width(self) -> int:
        return len(self.cleaning.owners)

    @property
    def lender(self) -> Array:
        """The design's row for the lender's ranking, if cleaning kept it."""
        names = np.array(self.cleaning.names, str)
        return np.flatnonzero(names[self.cleaning.owners] == self.terms.risk_rank)

    @property
    def directions(self) -> Array:
        return np.array([self.terms.directions.get(name, 0) for name in self.cleaning.names], int)


def of_prepayment(columns: Columns, lives: curves.Lives) -> Score:
    weights = _regression(columns, lives, 0 * columns.directions)
    return Score(0.0, tuple(weights[: columns.width].tolist()))


def of_default(
    columns: Columns, lives: curves.Lives, params: Params, seed: int
) -> tuple[Score, Array]:
    """The mean of a regression and of monotone trees grown from the lender's ranking.

    Also gives each column's strength: its share of each half, added up.
    """
    from backtest.models import boosting

    weights, width, lender = (
        _regression(columns, lives, columns.directions),
        columns.width,
        columns.lender,
    )
    cohorts = weights[width:] @ columns.design[width:]
    ranking, prior = columns.design[lender], linear.ridge(np.full(len(lender), LENDER_SPREAD**-2))
    offset = cohorts + _offset(lives, cohorts)
    slope = linear.fit(ranking, lives.event, offset, _weight(lives), linear.poisson, prior).mean[
        :-1
    ]
    raw = cohorts + slope @ ranking
    own = {"n_estimators": 100, "subsample": 0.7, **params}
    settings = tree_settings(lives.event.sum(), own, seed) | {
        "objective": "poisson",
        "poisson_max_delta_step": 1e-6,
        "monotone_constraints": columns.directions.tolist(),
    }
    label, start = lives.event.astype(np.float32), raw + _offset(lives, raw)
    boosted = boosting.boost(columns.matrix, label, start, settings, _weight(lives))

    weights = weights[:width]
    weights[lender] += slope
    trees = (replace(tree, values=tuple(v / 2 for v in tree.values)) for tree in boosted.trees)
    halves = linear_strength(columns.cleaning, weights, columns.design[:width]), boosted.gains
    strength = np.sum([half / max(half.sum(), 1e-12) for half in halves], axis=0)
    return Score(0.0, tuple((weights / 2).tolist()), tuple(trees)), strength


def _weight(lives: curves.Lives) -> Array:
    """Relative to a sampled default, so that priors weigh against the defaults really seen."""
    weight: Array = lives.weight / lives.weight.min()
    return weight


def _offset(lives: curves.Lives, raw: Array) -> Array:
    curve = curves.baseline(lives, np.exp(raw))
    offset: Array = np.log(curves.cumulative(curve, lives.term_months, lives.exposure))
    return offset


def _regression(columns: Columns, lives: curves.Lives, directions: Array) -> Array:
    """A weight for each row of the design, fitted in turn with the curve by age.

    Each category, the numbers together and the cohorts have a prior spread that is itself
    estimated (empirical Bayes), so a group that tells nothing is shrunk harder. A column with a
    known direction starts half a spread along it.
    """
    design, owners, width = columns.design, columns.cleaning.owners, columns.width
    numbers = np.array([column.commonest is None for column in columns.cleaning.columns], bool)
    group, centre = np.full(len(design), 2), np.zeros(len(design))
    group[:width], group[columns.lender] = np.where(numbers[owners], 0, owners + 3), 1
    first = np.array([NUMBER_SPREAD, LENDER_SPREAD, CATEGORY_SPREAD])[np.minimum(group, 2)] ** 2
    centre[:width] = directions[owners] * np.sqrt(first[:width]) / 2

    variance, weights = first, np.zeros(len(design))
    for steps in (3, 1, 1, 2):
        prior = replace(linear.ridge(1 / variance), mean=np.append(centre, 0))
        offset = _offset(lives, (weights.astype(np.float32) @ design).astype(np.float64))
        start = np.append(weights, 0)  # the curve has taken up the intercept
        belief = linear.fit(
            design, lives.event, offset, _weight(lives), linear.poisson, prior, start, steps
        )
        weights = belief.mean[:-1]
        learned = 1 - np.diag(np.linalg.inv(belief.precision))[:-1] / variance
        squares, counts = (np.bincount(group, x)[group] for x in ((weights - centre) ** 2, learned))
        variance = (squares + SPREAD_PRIOR_WEIGHTS * first) / (counts + SPREAD_PRIOR_WEIGHTS)
    return weights
