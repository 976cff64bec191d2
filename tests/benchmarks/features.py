"""Every command, and the Python call within it, on a small and a large tape.

`python -m tests.benchmarks.features 226000 audit limits` measures only the rows with those words,
after a whole pass has left its runs behind.
"""

import sys
from datetime import date
from functools import partial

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
RERUNS = {
    "another selection": ["selection.share=0.1"],
    "an account": ["account.starting_cash=1000000"],
    "two limits": [
        'limits=[{name="long", where="term_months = 60", share=0.3}, '
        '{name="states", column="addr_state", share=0.1}]'
    ],
    "two scenarios": [
        'scenarios=[{name="shock", defaults=2.5, months=18}, {name="own", cdr=0.06, cpr=0.15}]'
    ],
    "financing": ["financing.advance_rate=0.75", "financing.rate=0.045"],
    "a price and a target IRR": ["purchase.price=1.02", "purchase.target_irr=0.06"],
}
# A call in Python, timed after some steps to prepare for it.
CALL = """
import sys, time, backtest, polars as pl
path, folder = sys.argv[1:]
{before}
started = time.perf_counter()
{call}
print(time.perf_counter() - started, file=sys.stderr)
"""
RERUN = 'result = backtest.run("safe-high-yield", path, folder)'
OPEN = "result = backtest.Result.open(folder)"
FUNCTION = """
def state_so_far(batch, past):
    rates = past.loans.group_by("addr_state").agg(state_rate=pl.col("defaulted").mean())
    return batch.join(rates, "addr_state", how="left")
"""
CALLS = {
    "rerun, and `by` purpose": (RERUN, 'result.by("purpose")'),
    "rerun, and `by` grade and dti": (RERUN, 'result.by("grade", "dti")'),
    "rerun, and `explain`": (RERUN, 'result.explain(result.positions["loan_id"][-1])'),
    "open, and `sizing`": (OPEN, "result.sizing()"),
    "`loan_results`": ("", "backtest.loan_results(backtest.load(path))"),
    "`run` with a feature function": (
        FUNCTION,
        'backtest.run("safe-high-yield", path, features=state_so_far, keep_loans=False)',
    ),
}
MORTGAGES_PER_100_LOANS = 27  # 30 million monthly rows beside the large tape
AUTO_LOANS_PER_100_LOANS = 15  # 10 million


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


def run(config, data, *pairs, out="run", again=False):
    folder = WORK / out if again else fresh(out)
    return command("run", config, "--data", data, "--out", folder, *settings(*pairs))


def cold(measure, *arguments, **options):
    fresh("cache")
    return measure(*arguments, **options)


def _first_runs(path):
    yield "load, cold", partial(cold, python, "-c", LOAD, path)
    yield "load, cached", partial(python, "-c", LOAD, path)
    yield "inspect", partial(command, "inspect", path, "--json")
    yield (
        "inspect, with pool performance",
        lambda: command("inspect", path, "--out", fresh("inspected")),
    )
    for config in ("buy-all", "highest-rate", "expected-return", "daily-walk", "safe-high-yield"):
        yield f"run {config}", partial(run, config, path, out=f"runs/{config}")
    yield (
        "learn returns",
        partial(run, "expected-return", path, "model.kind=lightgbm", "model.target=return"),
    )
    yield (
        "tune 2 candidates yearly",
        partial(run, "safe-high-yield", path, "tuning.grid.num_leaves=[4, 12]"),
    )


def _stored_runs(path, listings):
    out = "runs/safe-high-yield"
    folder = WORK / out
    score = partial(command, "score", folder, listings, "--out", WORK / "picks.csv")
    for name, pairs in RERUNS.items():
        yield (
            f"rerun with {name}",
            partial(run, "safe-high-yield", path, *pairs, out=out, again=True),
        )
    yield "score 1,000 listings, with bids", score  # the last rerun has a target
    for name, (before, call) in CALLS.items():
        yield name, partial(python, "-c", CALL.format(before=before, call=call), path, folder)
    yield "slice a stored run", partial(command, "slice", folder, "--by", "purpose", "--by", "dti")
    yield "explain a loan", lambda: command("explain", folder, _last_pick(folder))
    yield "report", partial(command, "report", folder)
    yield "list", partial(command, "list", WORK / "runs")
    finished = [WORK / "runs" / name for name in ("safe-high-yield", "expected-return")]
    yield "compare 2 finished runs", lambda: command("compare", *finished, "--out", fresh("sweep"))
    yield (
        "compare 100 rules",
        lambda: command("compare", WORK / "sweep.toml", "--data", path, "--out", fresh("sweep")),
    )
    yield "audit safe-high-yield", partial(command, "audit", "safe-high-yield", "--data", path)


def _other_tapes(loans):
    def on_synthetic(config, *made_by, pairs=(), **options):
        return cold(run, config, synthetic(*made_by, **options), *pairs)

    def extended():
        run("safe-high-yield", WORK / f"november-{loans}.csv")
        return cold(run, "safe-high-yield", WORK / f"december-{loans}.csv", again=True)

    mortgages = loans * MORTGAGES_PER_100_LOANS // 100
    auto_loans = loans * AUTO_LOANS_PER_100_LOANS // 100
    yield (
        "daily steps, tape dated to the day (cold)",
        partial(on_synthetic, "safe-high-yield", loans, daily=True, pairs=["walk.step=1d"]),
    )
    yield "run prosper (cold)", partial(cold, run, "prosper", WORK / f"prosper-{loans}.csv")
    yield "run fannie-mae (cold)", partial(on_synthetic, "fannie-mae", mortgages, "fannie-legacy")
    yield "run freddie-mac (cold)", partial(on_synthetic, "freddie-mac", mortgages, "freddie")
    yield (
        "run auto-loans, monthly and half seasoned (cold)",
        partial(on_synthetic, "auto-loans", auto_loans, "servicing"),
    )
    yield "extend by a newer download (cold)", extended


def measure(loans, words=()):
    """Each row's name and cost. Later rows use the runs that earlier ones stored."""
    path = synthetic(loans)
    if not (WORK / f"prosper-{loans}.csv").exists():
        # In a process of its own: a child's peak memory starts at its parent's.
        python("-c", f"from {__package__}.features import write_inputs; write_inputs({loans})")
    (WORK / "sweep.toml").write_text(SWEEP)
    listings = WORK / f"listings-{loans}.csv"
    for name, cost_of in (*_first_runs(path), *_stored_runs(path, listings), *_other_tapes(loans)):
        if not words or any(word in name for word in words):
            yield name, cost_of()


def main():
    print(f"backtest --help: {min(command('--help').seconds for _ in range(3)):.2f} s")
    small = dict(measure(SMALL))
    for name, cost in measure(LARGE):
        row(name, small[name], cost)


if __name__ == "__main__":
    for name, cost in measure(int(sys.argv[1]), sys.argv[2:]):
        row(name, cost)
