"""The Python objects that a caller may give beside a config."""

from dataclasses import dataclass
from typing import Any

from backtest.features.function import FeatureFunction
from backtest.portfolio.selection import Rule

__all__ = ["NO_PARTS", "FeatureFunction", "Parts"]


@dataclass(frozen=True)
class Parts:
    """None of them can be stored, so a caller gives them again to use a stored run."""

    model: Any = None
    rule: Rule | None = None
    features: FeatureFunction | None = None


NO_PARTS = Parts()
