"""`fannie-mae` from files to report on up to 100 million monthly rows, here and on a cluster."""

import resource
import subprocess
import sys

from distributed import Client, LocalCluster

from tests.benchmarks.harness import WORK, command, fresh, row, synthetic

SIZES = (61_020, 203_400, 2_034_000)  # about 3, 10 and 100 million rows
WORKERS = 2
ROWS = "import sys, backtest; print(backtest.load(sys.argv[1]).outcomes['performance_count'].sum())"


def run(data, out, *options):
    return command(
        "run", "fannie-mae", "--data", data, "--out", fresh(f"scale/{out}/run"), *options
    )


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
    """The bytes of a run's summary and tables."""
    files = (WORK / "scale" / out / "run").iterdir()
    return {f.name: f.read_bytes() for f in files if f.suffix in (".parquet", ".csv", ".json")}


def main(sizes=SIZES):
    row("Rows", "Loans", "Cold", "Cached", "Cache", "Cold, on Dask", "A worker", "Same bytes")
    for loans in sizes:
        data = synthetic(loans, "fannie")
        fresh("scale")
        cache = fresh("cache")
        cold = run(data, "cold")
        cached = run(data, "cached")
        on_disk = sum(file.stat().st_size for file in cache.rglob("*"))
        rows = int(subprocess.check_output([sys.executable, "-c", ROWS, data]))
        fresh("cache")
        dask, worker = on_a_cluster(data)
        same = results("cold") == results("cached") == results("dask")
        disk = f"{on_disk / 1e9:.2f} GB"
        row(f"{rows:,}", f"{loans:,}", cold, cached, disk, dask, f"{worker:.2f} GB", same)
        assert same
