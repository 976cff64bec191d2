"""Cash in partitions: in memory or in files, it gives the sums of the whole table, or an error."""

import gc
import os
import pickle
import shutil
import tempfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtest.errors import DataError
from backtest.tape import partitions, storing
from backtest.tape.partitions import PAYMENTS, Partitions
from backtest.tape.storing import InFile, InMemory, Store


def table(counts):
    """Loans, in the order given, that each pay so many times."""
    rows = [
        (loan, 500 + at, 1 + at % 3, 1000 * loan + at, loan - at, 0.5)
        for loan, count in counts.items()
        for at in range(count)
    ]
    return pl.DataFrame(rows, PAYMENTS, orient="row")


RUNS = table({4: 3, 0: 5, 7: 1, 2: 4})


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, tiny partitions, and no room in memory."""
    monkeypatch.setenv("BACKTEST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(storing, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(partitions, "PARTITION_RUNS", 4)
    return tmp_path / "cache"


@pytest.fixture
def saved(cache):
    entry = cache / "entry"
    entry.mkdir(parents=True)
    partitions.save(Partitions.of(RUNS), entry)
    return entry


def weighted_cents(runs, weight):
    return runs.each_loan(runs.cents * runs.months) * weight


@settings(max_examples=30, deadline=None)
@given(
    counts=st.dictionaries(st.integers(0, 12), st.integers(0, 6)),
    rows=st.lists(st.integers(0, 15)),
    size=st.integers(1, 20),
    room=st.integers(0, 400),
    head=st.integers(0, 15),
)
def test_any_loans_are_found_whatever_the_partitions_and_wherever_they_are(
    counts, rows, size, room, head
):
    runs = table(counts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(partitions, "PARTITION_RUNS", size)
        patch.setattr(storing, "BYTES_IN_MEMORY", room)
        cash = Partitions.of(runs, Store())
    assert cash.frame().equals(runs)
    found = np.zeros(len(rows))
    weights = np.arange(1, len(rows) + 1)
    for places, cents in cash.head(head).map(weighted_cents, weights, rows=np.array(rows, int)):
        found[places] += cents
    paid = [
        sum(run[2] * run[3] for run in runs.rows() if run[0] == row and row < head) for row in rows
    ]
    assert found.tolist() == (paid * weights).tolist()


def test_only_what_passes_the_budget_goes_to_disk_and_it_goes_with_its_last_user(
    cache, monkeypatch
):
    monkeypatch.setattr(storing, "BYTES_IN_MEMORY", 8 * 16)  # the first eight runs
    cash = Partitions.of(RUNS, Store())
    assert [type(part.source) for part in cash.parts] == [InMemory, InFile]
    renumbered = cash.renumbered(np.arange(10, 20))
    pickled = pickle.dumps(cash)
    del cash
    assert renumbered.frame().equals(RUNS.with_columns(pl.col("loan") + 10))
    del renumbered
    gc.collect()
    assert not list(cache.iterdir())
    assert pickle.loads(pickled).frame().equals(RUNS)


def test_cash_in_use_outlasts_its_entry_in_the_cache(saved):
    cash = partitions.restore(saved)
    shutil.rmtree(saved)
    assert all(isinstance(part.source, InFile) for part in cash.parts)
    assert cash.frame().equals(RUNS)
    assert partitions.restore(saved) is None


def test_the_first_loans_come_back_without_the_others(cache, tmp_path):
    partitions.save(Partitions.of(RUNS, Store()).head(3), tmp_path)
    assert partitions.restore(tmp_path).frame().equals(RUNS.filter(pl.col("loan") < 3))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, (0, 0))  # the clock may not have ticked since the file was last read


DAMAGE = [
    flip_a_bit,
    lambda path: os.truncate(path, 8),
    lambda path: os.truncate(path, 0),
    os.remove,
]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["cash-1.runs", "cash.loans", "cash.json"])
def test_a_damaged_entry_is_not_used(saved, name, damage):
    damage(saved / name)
    assert partitions.restore(saved) is None


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_file_damaged_while_in_use_is_an_error_and_never_a_sum(saved, damage):
    cash = partitions.restore(saved)
    cash.sums()
    damage(cash.parts[-1].source.path)
    with pytest.raises(DataError, match=r"removed or changed .* Load the loans again"):
        cash.sums()


@pytest.mark.parametrize(("temporary", "kept"), [("", InFile), ("cache", InMemory)])
def test_without_a_cache_cash_goes_to_temporary_files_or_else_stays_in_memory(
    cache, tmp_path, monkeypatch, temporary, kept
):
    cache.write_text("a file, where a folder is needed")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / temporary))
    cash = Partitions.of(RUNS, Store())
    assert {type(part.source) for part in cash.parts} == {kept}
    assert cash.frame().equals(RUNS)


def test_what_a_killed_run_left_is_cleared_and_what_a_live_one_holds_is_not(cache):
    live = Partitions.of(RUNS, Store())
    killed = cache / "held-killed"
    killed.mkdir()
    (killed / storing.LOCK).touch()
    (cache / "held-out").mkdir()  # not one of ours
    for folder in cache.iterdir():
        os.utime(folder, (0, 0))
    Partitions.of(RUNS, Store())
    assert not killed.exists() and (cache / "held-out").exists()
    assert live.frame().equals(RUNS)
