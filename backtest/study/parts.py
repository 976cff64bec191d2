"""The Python objects that a caller may give beside a config."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from backtest.portfolio.selection import Rule
from backtest.tape.core import History

FeatureFunction = Callable[[pl.DataFrame, History], Any]


@dataclass(frozen=True)
class Parts:
    """None of them can be stored, so a caller gives them again to use a stored run."""

    model: Any = None
    rule: Rule | None = None
    features: FeatureFunction | None = None


NO_PARTS = Parts()
