"""Loading a mapped tape of ten million monthly rows, beside as many of Fannie Mae's."""

import resource

from tests.benchmarks.harness import SEED, WORK, fresh, python, row, synthetic

AUTO_LOANS = 340_000
MORTGAGES = 203_400
LOAD = """
import sys, time
from backtest import load
started = time.perf_counter()
load(*sys.argv[1:])
print(time.perf_counter() - started, file=sys.stderr)
"""


def lines(path, pattern):
    count = 0
    for file in [path] if path.is_file() else path.glob(pattern):
        with file.open("rb") as stream:
            count += sum(piece.count(b"\n") for piece in iter(lambda: stream.read(1 << 24), b""))
    return count


def servicing(name):
    path = WORK / name
    if not path.exists():
        write = "import sys, backtest; backtest.synth(sys.argv[1], {}, format='servicing', seed={})"
        python("-c", write.format(AUTO_LOANS, SEED), path)
    return path


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    row("Tape", "Rows", "Cold load", "Seconds for a million rows", "CPU seconds for a million")
    for name, path, pattern, config in (
        ("Mapped, one file", servicing(f"servicing-{AUTO_LOANS}.csv"), "*", "auto-loans"),
        ("Mapped, a file a month", servicing(f"servicing-{AUTO_LOANS}"), "*", "auto-loans"),
        ("Fannie Mae, single files", synthetic(MORTGAGES, "fannie"), "*", "buy-all"),
        ("Fannie Mae, pairs", synthetic(MORTGAGES, "fannie-legacy"), "*Performance*", "buy-all"),
    ):
        millions = lines(path, pattern) / 1e6
        fresh("cache")
        before = cpu_seconds()
        cost = python("-c", LOAD, path, config)
        each = (cost.call_seconds / millions, (cpu_seconds() - before) / millions)
        row(name, f"{millions:.1f} million", cost, *(f"{seconds:.2f}" for seconds in each))
