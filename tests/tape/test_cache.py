import os
import tempfile
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from backtest.errors import DataError
from backtest.publishers import cache
from backtest.publishers.lending_club.loans import LendingClub
from backtest.tables.narrowing import gathered, narrowed, widened
from backtest.tape.hashing import hash_rows, hash_texts
from tests import tapes

FEW = (
    *("id", "loan_amnt", "term", "int_rate", "sub_grade", "issue_d", "loan_status", "total_pymnt"),
    *("last_pymnt_d", "last_credit_pull_d", "recoveries", "open_acc", "revol_bal", "emp_title"),
)
NEWEST = date(2018, 12, 1)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKTEST_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that have been parsed."""
    names = []
    honest = LendingClub.part

    def counted(self, table):
        names.append(Path(table.name).name)
        return honest(self, table)

    monkeypatch.setattr(LendingClub, "part", counted)
    return names


@pytest.fixture(scope="module")
def few(rows):
    return rows.gather_every(20)


def assert_same(tape, other):
    for name in ("listings", "outcomes", "payments", "recoveries"):
        assert getattr(tape, name).schema == getattr(other, name).schema
        assert getattr(tape, name).equals(getattr(other, name))
    for name in ("fingerprint", "notes", "snapshot", "layout", "set_aside", "corrections"):
        assert getattr(tape, name) == getattr(other, name)


@settings(max_examples=3)
@given(seed=st.integers(0, 99), files=st.integers(1, 2), restates=st.booleans())
def test_adding_a_file_parses_only_that_and_gives_the_tape_of_a_cold_load(
    few, parsed, seed, files, restates
):
    history = tapes.downloaded_on(few, NEWEST).filter(tapes.day("issue_d") < NEWEST)
    history = history.select(FEW).sample(fraction=1, shuffle=True, seed=seed)
    still_open = history.filter(loan_status="Current")["id"].head(40 * restates).implode()
    month = few.filter((tapes.day("issue_d") >= NEWEST) | pl.col("id").is_in(still_open))
    # It has a column, a grade and sizes of number that the history lacks.
    month = month.select(*FEW, "dti").with_columns(sub_grade=pl.lit("H1"), open_acc=300.5)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKTEST_CACHE", f"{folder}/.warm")
        for at in range(files):
            history.gather_every(files, at).write_csv(f"{folder}/{at}.csv")
        backtest.load(folder)
        month.write_csv(f"{folder}/month.csv")
        parsed.clear()
        added = backtest.load(folder)
        assert parsed == ["month.csv"]
        patch.setenv("BACKTEST_CACHE", f"{folder}/.cold")
        assert_same(added, backtest.load(folder))
    newest = pl.concat([history, month], how="diagonal_relaxed").unique("id", keep="last")
    expected = newest.sort(tapes.day("issue_d"), pl.col("id").cast(str))
    assert added.listings["loan_id"].to_list() == expected["id"].cast(str).to_list()
    assert added.listings["open_acc"].to_list() == expected["open_acc"].to_list()
    assert added.listings["sub_grade"].to_list() == expected["sub_grade"].to_list()
    own = set(added.listings.columns) - {"loan_id", *added.layout.worked_out}
    assert np.array_equal(added.outcomes["digest"], hash_rows(added.listings, own))
    assert np.array_equal(added.outcomes["key"], hash_texts(added.listings["loan_id"]))


def test_a_file_is_cached_by_content_and_a_damaged_entry_is_rebuilt(few, parsed, tmp_path):
    few.select(FEW).write_csv(tmp_path / "loans.csv")
    first = backtest.load(tmp_path / "loans.csv")
    renamed = (tmp_path / "loans.csv").rename(tmp_path / "renamed.csv")
    with pytest.raises(DataError, match=r"renamed\.csv, row"):
        backtest.load([renamed, _clashing(few, tmp_path)])
    assert "renamed.csv" not in parsed
    for stored in cache.folder().glob("*/facts.*"):
        content = bytearray(stored.read_bytes())
        content[len(content) // 2] ^= 1
        stored.write_bytes(content)
    for _ in ("rebuilt", "cached"):
        assert_same(backtest.load(renamed), first)
        assert parsed.count("renamed.csv") == 1


def _clashing(few, folder):
    few.select(FEW).with_columns(pl.col("id").reverse()).write_csv(folder / "clashing.csv")
    return folder / "clashing.csv"


def test_a_file_is_read_again_though_its_size_and_date_were_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "STAMPED_FROM_BYTES", 0)
    monkeypatch.setattr(cache, "CLOCK_TICK_SECONDS", -1)
    file = tmp_path / "loans.csv"
    file.write_text("before")
    first = cache.origin_of(file)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "file_digest", None)
        assert cache.origin_of(file) == first
    was = file.stat()
    while file.stat().st_ctime_ns == was.st_ctime_ns:
        file.write_text("after!")
        os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert cache.origin_of(file).content != first.content


@dataclass
class Stored:
    writer: str


def test_of_two_runs_that_write_one_entry_the_first_to_finish_stays():
    place = cache.entry("shared")
    with cache.writing(place) as slow:
        cache.store(Stored("slow"), slow)
        assert cache.fetch(Stored, place) is None
        with cache.writing(place) as quick:
            cache.store(Stored("quick"), quick)
    assert cache.fetch(Stored, place) == Stored("quick")
    assert list(cache.folder().iterdir()) == [place]


def test_eviction_takes_the_least_recently_used_and_none_in_use(monkeypatch):
    now = time.time()
    days_ago = {"oldest": 3, "older": 2, "old": 1, "in use": 0, "also in use": 0}
    for name, days in days_ago.items():
        with cache.writing(cache.entry(name)):
            pass
        os.utime(cache.entry(name), (0, now - days * 86_400))
    (cache.folder() / "tape-notes").mkdir()
    os.utime(cache.folder() / "tape-notes", (0, 0))
    for room, left in ((3, ["old", "in use", "also in use"]), (1, ["in use", "also in use"])):
        monkeypatch.setattr(cache, "KEPT_BYTES", room * cache.LEAST_BYTES)
        cache.trim(now)
        assert [name for name in days_ago if cache.entry(name).exists()] == left
    assert (cache.folder() / "tape-notes").exists()


EDGES = [None, 0.0, -0.0, 1.0, -1.0, 0.5, 254.0, 255.0, 256.0, 65_534.0, 65_535.0, 65_536.0]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(EDGES), min_size=2, max_size=4))
def test_narrowing_and_gathering_keep_every_value(values):
    column = narrowed(pl.Series("x", values, pl.Float32).slice(1))
    backwards = widened(gathered(column, np.arange(len(column))[::-1]))
    assert backwards.dtype == pl.Float32
    assert repr(backwards.to_list()) == repr(values[:0:-1])
