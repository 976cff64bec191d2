"""Which models can say what moved a loan's risk."""

import polars as pl

from backtest.models.contributions import Contributions, Explainable
from backtest.models.protocol import Model
from backtest.models.returns import ReturnModel


def contributions_of(model: Model, listings: pl.DataFrame) -> Contributions | None:
    """Each feature's part in the score behind `p_default`, or None if the model cannot say."""
    risk = model.risk if isinstance(model, ReturnModel) else model
    return risk.contributions(listings) if isinstance(risk, Explainable) else None
