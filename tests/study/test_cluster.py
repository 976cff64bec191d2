"""Against a real Dask scheduler on the loopback address, with worker processes."""

import os
import signal
import socket

import pytest
from distributed import Client, LocalCluster

import backtest
from backtest import workers
from backtest.results.ledger import Ledger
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
        patch.setattr("backtest.publishers.agencies.loans.stream", None)  # only in this process
        remote = backtest.load(folder, scheduler=cluster)
    assert tapes.contents(remote) == tapes.contents(backtest.load(folder))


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
