"""Inputs, and timing whole processes."""

import compileall
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

WORK = Path(os.environ.get("BACKTEST_BENCHMARKS", "results/benchmarks")).absolute()
SMALL, LARGE = 226_000, 2_260_000
SEED = 7  # no setting was chosen on this seed, which also sets the risk coefficients
os.environ["BACKTEST_CACHE"] = str(WORK / "cache")
# An installed package is compiled, even where Python is told to write no bytecode.
compileall.compile_dir(Path(__file__).parents[2] / "backtest", quiet=1)

# The command, with a clock around the Python call that does its work.
COMMAND = """
import sys, time, backtest
from backtest import cli
if sys.argv[1] in backtest.__all__:
    def timed(*args, **options):
        call = backtest.__getattr__(sys.argv[1])  # imported no sooner than the command would
        started = time.perf_counter()
        result = call(*args, **options)
        print(time.perf_counter() - started, file=sys.stderr)
        return result
    setattr(backtest, sys.argv[1], timed)
cli.main()
"""
LOAD = """
import sys, time
from backtest import load
started = time.perf_counter()
load(sys.argv[1])
print(time.perf_counter() - started, file=sys.stderr)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    call_seconds: float | None

    def __str__(self):
        call = "" if self.call_seconds is None else f" ({self.call_seconds:.1f})"
        return f"{self.seconds:.1f} s{call}, {self.gigabytes:.2f} GB"


def python(*arguments):
    os.sync()
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    said = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments[2:]} failed: {said}")
    call = float(said.split()[-1]) if arguments[0] == "-c" and said else None
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9, call)


def command(*arguments):
    return python("-c", COMMAND, *arguments)


def settings(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]


def fresh(name):
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def synthetic(loans, format="lending-club", daily=False):
    path = WORK / (f"{format}-{loans}{'-daily' * daily}" + ".csv" * (format == "lending-club"))
    if not path.exists():
        command(
            "synth",
            "--loans",
            loans,
            "--format",
            format,
            "--seed",
            SEED,
            "--out",
            path,
            *["--daily"] * daily,
        )
    return path


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
