"""Every command, and the Python call within it, on a small and a large tape."""

import sys
from datetime import date

import polars as pl

from backtest.publishers.lending_club.columns import FULL_WIDTH, KNOWN_LATER
from backtest.synthetic.lending_club import chunks
from tests import tapes
from tests.benchmarks.harness import (
    LARGE,
    LOAD,
    SEED,
    SMALL,
    WORK,
    command,
    fresh,
    python,
    row,
    settings,
    synthetic,
)

SWEEP = """
[selection]
filter = "predicted_default = 0"
rank = "annual_rate"
[sweep]
"selection.share" = [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5]
"selection.max_p_default" = [0.12, 0.14, 0.16, 0.18, 0.2, 0.22, 0.24, 0.26, 0.28, 0.3]
"""
SLICE = """
import sys, time, backtest
result = backtest.run("safe-high-yield", sys.argv[1], sys.argv[2])
started = time.perf_counter()
result.by(*sys.argv[3:])
print(time.perf_counter() - started, file=sys.stderr)
"""


def write_inputs(loans):
    """Two downloads a month apart, the last month's listings, and a tape in Prosper's layout."""
    months = {"november": date(2018, 11, 1), "december": date(2018, 12, 1)}
    for name, moment in months.items():
        with (WORK / f"{name}-{loans}.csv").open("wb") as file:
            for at, chunk in enumerate(chunks(loans, SEED)):
                rows = tapes.downloaded_on(chunk.select(FULL_WIDTH), moment)
                rows.write_csv(file, include_header=not at, quote_style="always")
    rows.tail(1000).drop(KNOWN_LATER).write_csv(WORK / f"listings-{loans}.csv")
    mapped = pl.concat(tapes.as_prosper(chunk) for chunk in chunks(loans, SEED, daily=True))
    mapped.write_csv(WORK / f"prosper-{loans}.csv")


def _last_pick(folder):
    return pl.scan_parquet(folder / "positions.parquet").select("loan_id").last().collect().item()


def measure(loans):
    path, daily, prosper = (
        synthetic(loans),
        synthetic(loans, daily=True),
        WORK / f"prosper-{loans}.csv",
    )
    mortgages = synthetic(loans * 27 // 100, "fannie-legacy")
    if (
        not prosper.exists()
    ):  # in a process of its own: a child's peak memory starts at its parent's
        python("-m", __name__, loans)
    (WORK / "sweep.toml").write_text(SWEEP)

    def run(config, *pairs, data=path, out="run", again=False):
        return command(
            "run",
            config,
            "--data",
            data,
            "--out",
            WORK / out if again else fresh(out),
            *settings(*pairs),
        )

    fresh("cache")
    yield "load, cold", python("-c", LOAD, path)
    yield "load, cached", python("-c", LOAD, path)
    yield "inspect", command("inspect", path, "--json")
    for config in ("buy-all", "highest-rate", "expected-return", "daily-walk", "safe-high-yield"):
        yield f"run {config}", run(config)
    yield "rerun, another selection", run("safe-high-yield", "selection.share=0.1", again=True)
    yield (
        "rerun, with an account",
        run("safe-high-yield", "account.starting_cash=1000000", again=True),
    )
    yield "explain a loan", command("explain", WORK / "run", _last_pick(WORK / "run"))
    yield "report", command("report", WORK / "run")
    print(f"report.html: {(WORK / 'run/report.html').stat().st_size / 1e6:.1f} MB")
    yield (
        "score 1,000 listings",
        command("score", WORK / "run", WORK / f"listings-{loans}.csv", "--out", WORK / "picks.csv"),
    )
    for by in (["purpose"], ["grade", "dti"]):
        yield (
            f"rerun, and slice by {' and '.join(by)}",
            python("-c", SLICE, path, WORK / "run", *by),
        )
    yield "tune 2 candidates yearly", run("safe-high-yield", "tuning.grid.num_leaves=[4, 12]")
    yield (
        "compare 100 rules",
        command("compare", WORK / "sweep.toml", "--data", path, "--out", fresh("sweep")),
    )
    yield "audit safe-high-yield", command("audit", "safe-high-yield", "--data", path)
    yield (
        "daily steps, tape dated to the day (cold)",
        run("safe-high-yield", "walk.step=1d", data=daily),
    )
    yield "run prosper (cold)", run("prosper", data=prosper)
    yield "run fannie-mae (cold)", run("fannie-mae", data=mortgages)
    run("safe-high-yield", data=WORK / f"november-{loans}.csv")
    yield (
        "extend by a month (cold)",
        run("safe-high-yield", data=WORK / f"december-{loans}.csv", again=True),
    )


def main():
    print(f"backtest --help: {min(command('--help').seconds for _ in range(3)):.2f} s")
    small = dict(measure(SMALL))
    for name, cost in measure(LARGE):
        row(name, small[name], cost)


if __name__ == "__main__":
    write_inputs(int(sys.argv[1]))
