"""The walk beside the hand-written loop: whole processes, an empty cache, and AUC within month."""

from pathlib import Path

import polars as pl

import backtest
from backtest.disk import file_digest
from backtest.metrics import auc_within_month
from tests.benchmarks.harness import (
    LARGE,
    SMALL,
    WORK,
    command,
    fresh,
    python,
    row,
    settings,
    synthetic,
)

RUNS = {
    "safe-high-yield": ("safe-high-yield",),
    "expected-return": ("expected-return",),
    "refitted every month": (
        "safe-high-yield",
        *settings("walk.refit=always"),
    ),
    "logistic regression": (
        "safe-high-yield",
        *settings("model.kind=logistic"),
    ),
}


def main():
    for loans in (SMALL, LARGE):  # in this order: a child's peak memory starts at its parent's
        print(f"{loans:,} loans")
        beside_the_peer(synthetic(loans))


def just_read(path):
    """Each process finds the file in the system's memory, so that none of them times the disk."""
    file_digest(path)
    return path


def beside_the_peer(path):
    scores = {"peer": WORK / "peer.parquet"}
    costs = {"peer": python(Path(__file__).with_name("peer.py"), just_read(path), scores["peer"])}
    for at, (name, arguments) in enumerate(RUNS.items()):
        fresh("cache")
        out = fresh(f"headline-{at}")
        costs[name] = command("run", *arguments, "--data", just_read(path), "--out", out)
        scores[name] = out / "predictions.parquet"

    tape = backtest.load(path)
    loans = tape.listings.select("loan_id", month=tape.issue_months, status=tape.outcomes["status"])
    loans = loans.filter(pl.col("status") != "open")
    for name, file in scores.items():  # judged on the loans that all of them scored
        loans = loans.join(
            pl.read_parquet(file).select("loan_id", pl.col("p_default").alias(name)),
            "loan_id",
            maintain_order="left",
        )
    bad = (loans["status"] == "defaulted").to_numpy()
    for name, cost in costs.items():
        auc = auc_within_month(loans["month"].to_numpy(), loans[name].to_numpy(), bad)
        speed = costs["peer"].seconds / cost.seconds
        row(name, f"{cost.seconds:.1f}", f"{speed:.1f}x", f"{cost.gigabytes:.2f}", f"{auc:.4f}")
