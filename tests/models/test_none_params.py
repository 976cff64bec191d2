import pytest

import backtest
from tests.tapes import QUICK, synthetic

pytestmark = pytest.mark.usefixtures("bare_runs")


@pytest.mark.parametrize(
    ("kind", "name"), [("lightgbm", "subsample"), ("logistic", "C"), ("hazard", "n_estimators")]
)
def test_none_is_a_built_in_models_default(kind, name):
    settings = QUICK | {"model.kind": kind, "walk.step": "2y"}
    rows = synthetic(1500)
    usual = backtest.run("safe-high-yield", rows, overrides=settings)
    for none in ({f"model.params.{name}": None}, {f"tuning.grid.{name}": [None]}):
        found = backtest.run("safe-high-yield", rows, overrides=settings | none)
        assert found.predictions["p_default"].equals(usual.predictions["p_default"])
