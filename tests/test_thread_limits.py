import subprocess
import sys
from pathlib import Path

# In a process of its own, so that scikit-learn's libraries are first loaded during the run.
SCRIPT = """
from threadpoolctl import threadpool_info
import backtest
from tests.tapes import QUICK, synthetic

settings = QUICK | {"model.kind": "sklearn.naive_bayes.GaussianNB", "walk.step": "2y"}
backtest.run("safe-high-yield", synthetic(1500), overrides=settings)
print(*sorted({library["num_threads"] for library in threadpool_info()}))
"""
UNTOUCHED = """
from threadpoolctl import threadpool_info
import sklearn.naive_bayes
print(*sorted({library["num_threads"] for library in threadpool_info()}))
"""


def limits_after(script):
    root = Path(__file__).parents[1]
    return subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)


def test_a_run_gives_back_the_limits_of_libraries_that_it_loads():
    assert limits_after(SCRIPT) == limits_after(UNTOUCHED)
