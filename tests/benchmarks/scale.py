"""`fannie-mae` from files to report on up to 100 million monthly rows, here and on a cluster."""

import resource

from distributed import Client, LocalCluster

from tests.benchmarks.harness import WORK, fresh, python, row, synthetic

SIZES = (61_020, 203_400, 2_034_000)  # about 3, 10 and 100 million rows
WORKERS = 2
TIMED = ("steps.parquet", "checksums.json")  # the steps record how long each fit took
# The command. It notes the monthly rows that it loaded, and how long that took.
COMMAND = """
import pathlib, sys, time
from backtest import cli
from backtest.study import running
rows_file = pathlib.Path(sys.argv.pop(1))
load_for = running.load_for
def timed(*args):
    started = time.perf_counter()
    tape = load_for(*args)
    rows_file.write_text(str(tape.outcomes["performance_count"].cast(int).sum()))
    print(time.perf_counter() - started, file=sys.stderr)
    return tape
running.load_for = timed
cli.main()
"""
ROWS = WORK / "scale-rows.txt"


def run(data, out, *options):
    """A cold run. Each has a parent folder of its own, or it would borrow the other's ledger."""
    fresh("cache")
    folder = fresh(f"scale-{out}") / "run"
    arguments = "run", "fannie-mae", "--data", data, "--out", folder, *options
    return python("-c", COMMAND, ROWS, *arguments)


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def on_a_cluster(data):
    """The run's cost, and the most memory that a worker took."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=WORKERS, **options, silence_logs=50) as cluster:
        cost = run(data, "dask", "--scheduler", cluster.scheduler_address)
        with Client(cluster) as client:
            return cost, max(client.run(peak_gigabytes).values())


def results(out):
    """The bytes of a run's summary, tables and report."""
    files = (WORK / f"scale-{out}" / "run").iterdir()
    return {f.name: f.read_bytes() for f in files if f.is_file() and f.name not in TIMED}


def main(sizes=SIZES):
    row("Rows", "Loans", "In threads (loading)", "Cache", "On Dask (loading)", "A worker")
    for loans in sizes:
        data = synthetic(loans, "fannie")
        local = run(data, "local")
        cached = sum(file.stat().st_size for file in (WORK / "cache").rglob("*")) / 1e9
        dask, worker = on_a_cluster(data)
        rows = int(ROWS.read_text())
        row(f"{rows:,}", f"{loans:,}", local, f"{cached:.2f} GB", dask, f"{worker:.2f} GB")
        ours, theirs = results("local"), results("dask")
        differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        assert "summary.json" in ours and not differing, differing
        print(f"All {len(ours)} files have the same bytes.")
