"""The workbench: many strategies priced on one stored run, behind a seal, and all counted."""

from backtest.study.workbench.bench import Workbench, workbench
from backtest.study.workbench.counting import is_sealed, record_of, report_opened
from backtest.study.workbench.idea import Idea

__all__ = ["Idea", "Workbench", "is_sealed", "record_of", "report_opened", "workbench"]
