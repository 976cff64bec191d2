"""Against a real Dask scheduler on the loopback address, with worker processes."""

import os
import signal
import socket
from dataclasses import replace
from functools import partial

import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster, get_task_stream

import backtest
from backtest import workers
from backtest.errors import DataError
from backtest.results import summarising
from backtest.results.ledger import Ledger
from backtest.tape import partitions, storing
from backtest.tape.partitions import Runs
from backtest.tape.storing import InFile
from tests import tapes


@pytest.fixture(scope="module")
def cluster(cache_folder):
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**options, silence_logs=50) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def test_the_ledger_is_bit_identical_even_if_a_worker_is_killed(cluster, tape, monkeypatch):
    settings = tapes.QUICK | {
        "walk.refit": "always",
        "tuning": {"grid": {"num_leaves": [2, 4]}, "every": "5y"},
    }
    local = backtest.run("safe-high-yield", tape, overrides=settings)
    victims = list(cluster.run(os.getpid).values())[:1]
    freeze = Ledger.freeze

    def killing_one(work):
        for walked in work:
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
            yield walked

    monkeypatch.setattr(Ledger, "freeze", lambda ledger, work: freeze(ledger, killing_one(work)))
    remote = backtest.run(
        "safe-high-yield", tape, overrides=settings, scheduler=cluster.scheduler.address
    )
    assert not victims and tapes.decided_by(remote) == tapes.decided_by(local)


def test_quarters_are_read_on_the_workers(cluster, tmp_path, monkeypatch):
    folder = backtest.synth(tmp_path / "fannie", 100, format="fannie")
    with monkeypatch.context() as patch:
        patch.setenv("BACKTEST_CACHE", str(tmp_path / "cache"))
        # Only in this process.
        patch.setattr("backtest.publishers.agencies.streaming._Stream", None)
        remote = backtest.load(folder, scheduler=cluster)
    assert tapes.contents(remote) == tapes.contents(backtest.load(folder))


def figures(result):
    """Every number in a result's summary and tables."""
    tables = result.cashflows, result.positions, *vars(result.performance).values()
    return numbers_in([result.summary, *(table.rows() for table in tables)])


def numbers_in(value):
    if not isinstance(value, dict | list | tuple):
        return [value] if isinstance(value, int | float) else []
    values = value.values() if isinstance(value, dict) else value
    return [number for each in values for number in numbers_in(each)]


@pytest.fixture(scope="module")
def few_mortgages(tmp_path_factory):
    folder = backtest.synth(tmp_path_factory.mktemp("few"), 100, format="fannie")
    return backtest.load(folder)


def in_files(tape, monkeypatch):
    """The same tape, with its cash in four files."""
    monkeypatch.setattr(storing, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(partitions, "PARTITION_RUNS", len(tape.cash) // 4 + 1)
    return replace(tape, cash=tape.cash.rewritten(Runs.frame))


def test_threads_a_cluster_and_any_partitions_give_one_result(cluster, few_mortgages, monkeypatch):
    monkeypatch.setattr(summarising, "summarise_research", lambda *_: None)
    limit = {"name": "Large loans", "where": "amount > 200000", "share": 0.3}
    run = partial(
        backtest.run, "buy-all", overrides={"data.as_of": "2012-01-01", "limits": [limit]}
    )
    whole = run(few_mortgages)
    tape = in_files(few_mortgages, monkeypatch)
    local = run(tape)
    assert figures(local) == pytest.approx(figures(whole), rel=1e-7, abs=1e-7, nan_ok=True)

    with get_task_stream(cluster) as tasks:
        remote = run(tape, scheduler=cluster)
    assert {"changes", "conduct", "with_repaid"} <= {key_split(task["key"]) for task in tasks.data}
    assert figures(remote) == figures(local)
    assert remote.by("state").equals(local.by("state"))  # after the run let go of it


def test_a_worker_that_does_not_share_the_cache_says_so(cluster, few_mortgages, monkeypatch):
    tape = in_files(few_mortgages, monkeypatch)

    def as_on_another_disk(file):
        return InFile, (file.path.with_name("absent"), file.contents)

    monkeypatch.setattr(InFile, "__reduce__", as_on_another_disk)
    with pytest.raises(DataError, match="Set BACKTEST_CACHE to a folder that all workers"):
        backtest.run("buy-all", tape, scheduler=cluster)


def test_an_unreachable_scheduler_gives_a_clear_error(command, loans_file, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # bound but not listening
        status, _, error = command(
            "run",
            "buy-all",
            "--data",
            loans_file,
            "--scheduler",
            f"127.0.0.1:{ours.getsockname()[1]}",
        )
    assert status == 2 and "No Dask scheduler answers" in error
