"""The workbench: many strategies priced on one stored run, behind a seal, and all counted."""

from backtest.study.workbench.bench import Workbench, workbench
from backtest.study.workbench.counting import record_of, seal_opened
from backtest.study.workbench.idea import Idea

__all__ = ["Idea", "Workbench", "record_of", "seal_opened", "workbench"]
