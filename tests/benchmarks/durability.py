"""Kills a run at random moments, and checks that it ends with the ledger of an unbroken one."""

import random
import subprocess
import sys
from contextlib import suppress

import polars as pl

from tests.benchmarks.harness import COMMAND, command, fresh, row, settings, synthetic

KILLS = 50


def main():
    arguments = [
        "run",
        "safe-high-yield",
        "--data",
        synthetic(30_000),
        *settings("walk.start=2015-01-01"),
        "--out",
    ]
    seconds = command(*arguments, unbroken := fresh("unbroken")).seconds
    expected = pl.read_parquet(unbroken / "predictions.parquet")
    moments, kills, finished, same, out = random.Random(0), 0, 0, 0, fresh("killed")
    while kills < KILLS or out.exists():
        with suppress(subprocess.TimeoutExpired):
            patience = moments.uniform(0.2, 1) * seconds if kills < KILLS else None
            words = [sys.executable, "-c", COMMAND, *map(str, arguments), out]
            subprocess.run(words, timeout=patience, check=True, capture_output=True)
            finished, same = (
                finished + 1,
                same + pl.read_parquet(out / "predictions.parquet").equals(expected),
            )
            fresh("killed")
            continue
        kills += 1
    row(f"{kills} kills", f"{same} of {finished} finished runs have the unbroken run's predictions")
