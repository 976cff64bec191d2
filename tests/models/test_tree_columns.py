"""Trees get the columns that tell, however they tell."""

import numpy as np

from backtest.features.cleaning import Cleaning, Column
from backtest.models import tree_columns
from backtest.tape.layout import Layout

LOANS = 20_000
NAMES = [f"column_{at}" for at in range(60)]


def kept(matrix, risk, monkeypatch):
    monkeypatch.setattr(tree_columns, "MOST_COLUMNS", 4)
    cleaning = Cleaning(tuple(Column(name, low=-3, high=3) for name in NAMES), {})
    layout = Layout(source="test", features=tuple(NAMES), risk_rank="column_7")
    defaulted = np.random.default_rng(1).random(LOANS) < risk
    return tree_columns.worth_trees(cleaning, layout, matrix, defaulted - risk.mean())


def noise():
    return np.random.default_rng(0).standard_normal((len(NAMES), LOANS), np.float32)


def test_a_slope_a_bend_and_a_gap_are_kept_beside_the_lenders_ranking(monkeypatch):
    matrix = noise()
    matrix[50, ::3] = np.nan
    risk = (
        0.1 + 0.05 * (matrix[20] > 0) + 0.05 * (abs(matrix[41]) > 1) + 0.05 * np.isnan(matrix[50])
    )
    assert kept(matrix, risk, monkeypatch) == [7, 20, 41, 50]


def test_columns_that_began_together_do_not_crowd_out_the_others(monkeypatch):
    matrix = noise()
    is_early = np.arange(LOANS) < LOANS / 3
    matrix[30:, is_early] = np.nan
    risk = 0.1 + 0.1 * is_early + 0.04 * (matrix[:3] > 0).sum(axis=0)
    assert kept(matrix, risk, monkeypatch) == [0, 1, 2, 7]
