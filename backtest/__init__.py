"""A walk-forward backtester for loan investing.

>>> import backtest
>>> result = backtest.run("expected-return", "data/LoanStats3a.csv.zip")
>>> result.irr, result.summary["buy_all"]["irr"]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from backtest.config import Config
    from backtest.errors import BacktestError
    from backtest.study.auditing import Audit, audit
    from backtest.study.comparing import compare
    from backtest.study.comparison import Comparison
    from backtest.study.inspecting import Inspection, inspect
    from backtest.study.listing import stored_runs
    from backtest.study.loading import load
    from backtest.study.loans import loan_results, monthly_cash
    from backtest.study.result import Result
    from backtest.study.running import run
    from backtest.study.scoring import score
    from backtest.study.workbench import Idea, Workbench, workbench
    from backtest.synthetic import synth
    from backtest.tape.core import History, Tape

__all__ = [
    "Audit",
    "BacktestError",
    "Comparison",
    "Config",
    "History",
    "Idea",
    "Inspection",
    "Result",
    "Tape",
    "Workbench",
    "audit",
    "compare",
    "inspect",
    "load",
    "loan_results",
    "monthly_cash",
    "run",
    "score",
    "stored_runs",
    "synth",
    "workbench",
]

# Imported on first use, so that `backtest --help` loads no numerical library.
_MODULES = {
    "config": ("Config",),
    "errors": ("BacktestError",),
    "study.auditing": ("Audit", "audit"),
    "study.comparing": ("compare",),
    "study.comparison": ("Comparison",),
    "study.inspecting": ("Inspection", "inspect"),
    "study.listing": ("stored_runs",),
    "study.loading": ("load",),
    "study.loans": ("loan_results", "monthly_cash"),
    "study.result": ("Result",),
    "study.running": ("run",),
    "study.scoring": ("score",),
    "study.workbench": ("Idea", "Workbench", "workbench"),
    "tape.core": ("History", "Tape"),
    "synthetic": ("synth",),
}


def _import(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"backtest.{module}"), name)
    raise AttributeError(f"module 'backtest' has no attribute '{name}'")


if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name
    __getattr__ = _import


def __dir__() -> list[str]:
    return __all__
