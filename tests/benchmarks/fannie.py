"""A cold load of Fannie Mae's single files, beside DuckDB building the per-loan table."""

from pathlib import Path

import polars as pl

import backtest
from tests.benchmarks.harness import LOAD, WORK, fresh, python, row, synthetic

SIZES = (20_340, 203_400)  # about 1 and 10 million rows
TURNS = 3
PEER = Path(__file__).with_name("peer_fannie.py")
THEIR_TABLE = WORK / "peer-loans.parquet"


def cold(folder):
    fresh("cache")
    return python("-c", LOAD, folder)


def median(costs):
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def check_tables_agree(folder, loans):
    theirs = pl.read_parquet(THEIR_TABLE).with_columns(loan_id=pl.col("id").cast(str))
    both = backtest.inspect(folder).loans.join(theirs, "loan_id")
    assert len(both) == loans
    assert (both["status"] == both["status_right"]).all()
    assert (both["balances"].list.len() == both["performance_count"]).all()
    assert (both["net_loss"] - both["net_loss_right"]).abs().max() <= 0.011


def main():
    row("Rows", "DuckDB", "Ours", "Speed")
    for loans in SIZES:
        folder = synthetic(loans, "fannie")
        turns = [(python(PEER, folder, THEIR_TABLE), cold(folder)) for _ in range(TURNS)]
        peer, ours = map(median, zip(*turns, strict=True))
        rows = pl.read_parquet(THEIR_TABLE, columns=["performance_count"]).sum().item()
        row(f"{rows:,}", peer, ours, f"{peer.seconds / ours.seconds:.2f}x")
        check_tables_agree(folder, loans)
