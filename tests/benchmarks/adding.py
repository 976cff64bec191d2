"""A cold run, and the run into the same folder once the last month's file has been added."""

import subprocess
import sys

from tests.benchmarks.harness import LARGE, SMALL, WORK, command, fresh, row, synthetic

RESTATED_EVERY = 10  # of the open loans


def split(loans):
    """The history as one file and as a file a quarter, and two files for the last month.

    One of those also has some of the history's open loans again.
    """
    import polars as pl

    rows = pl.read_csv(synthetic(loans), skip_lines=1, infer_schema=False)
    rows = rows.filter(pl.col("loan_amnt").is_not_null()).sample(fraction=1, shuffle=True, seed=0)
    issued = pl.col("issue_d").str.to_date("%b-%Y")
    history = rows.filter(issued < issued.max())
    month = rows.filter(issued == issued.max())
    again = history.filter(loan_status="Current").gather_every(RESTATED_EVERY)
    quarters = history.group_by(issued.dt.truncate("1q").alias("quarter"))
    files = {"one/history": history, "month": month, "restating": pl.concat([month, again])}
    files |= {f"quarters/{start}": own for (start,), own in quarters}
    for name, own in files.items():
        path = WORK / f"adding-{loans}" / f"{name}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        own.write_csv(path, quote_style="always")


def run(out, *paths):
    data = [word for path in paths for word in ("--data", path)]
    return command("run", "safe-high-yield", *data, "--out", out)


def main(sizes=(SMALL, LARGE)):
    row("Loans", "History", "Added", "Cold run", "With the month added", "Share of a cold run")
    for loans in sizes:
        folder = fresh(f"adding-{loans}")
        # In a process of its own, because a child's peak memory starts at its parent's.
        subprocess.run([sys.executable, "-m", __name__, str(loans)], check=True)
        for history, added in (("one", "month"), ("quarters", "month"), ("one", "restating")):
            fresh("cache")
            cold = run(out := fresh("adding-out"), folder / history)
            later = run(out, folder / history, folder / f"{added}.csv")
            row(f"{loans:,}", history, added, cold, later, f"{later.seconds / cold.seconds:.0%}")
        fresh(folder.name)


if __name__ == "__main__":
    split(int(sys.argv[1]))
