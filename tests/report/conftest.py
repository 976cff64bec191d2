import polars as pl
import pytest

import backtest
from tests import tapes

HOSTILE = "=cmd()</script><img src=x onerror=alert(1)><a href='x'>"


@pytest.fixture(scope="session")
def pages(rows, tmp_path_factory):
    folder, rows = (
        tmp_path_factory.mktemp("pages"),
        rows.with_columns(pl.col("grade").replace("A", HOSTILE)),
    )
    settings = tapes.QUICK | {"name": HOSTILE}
    backtest.run(
        "safe-high-yield",
        rows,
        folder / "run",
        overrides=settings | {"account.starting_cash": 2000},
    )
    sweep = {"selection.share": [0.1, 0.3], "selection.rank": ["int_rate", "dti"]}
    backtest.compare(
        ["highest-rate", backtest.Config.load("buy-all", {"sweep": sweep})],
        rows,
        folder / "many",
        overrides=settings,
        holdout_from="2016-01-01",
    )
    backtest.compare("buy-all", rows, folder / "sweep", overrides={"sweep": sweep})
    backtest.inspect(rows, out=folder / "inspect")
    return sorted(folder.glob("*/*.html"))
