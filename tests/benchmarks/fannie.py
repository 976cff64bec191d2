"""Loading Fannie Mae's performance rows, beside a chunked pandas reader."""

from pathlib import Path

import polars as pl

import backtest
from tests.benchmarks.harness import LOAD, WORK, fresh, python, row, synthetic

SIZES = (61_020, 610_200)  # about 3 and 30 million rows


def main():
    for loans in SIZES:
        legacy, single = synthetic(loans, "fannie-legacy"), synthetic(loans, "fannie")
        peer = python(
            Path(__file__).with_name("peer_fannie.py"), legacy, WORK / "peer-loans.parquet"
        )
        fresh("cache")
        ours, wide = python("-c", LOAD, legacy), python("-c", LOAD, single)
        rows = (
            pl.read_parquet(WORK / "peer-loans.parquet", columns=["performance_count"]).sum().item()
        )
        row(f"{rows:,}", peer, ours, f"{peer.seconds / ours.seconds:.1f}x", wide)
    theirs = pl.read_parquet(WORK / "peer-loans.parquet").with_columns(
        loan_id=pl.col("id").cast(str)
    )
    both = backtest.inspect(legacy).loans.join(theirs, "loan_id")
    assert len(both) == loans and (both["status"] == both["status_right"]).all()
    assert (both["net_loss"] - both["net_loss_right"]).abs().max() <= 0.011
