"""Monthly rows are read in groups of loans, from disk and the cache, and no tape shows it."""

import random
import shutil
import threading
from contextlib import contextmanager
from itertools import pairwise

import pytest

import backtest
from backtest.errors import DataError
from backtest.publishers import helpers
from backtest.publishers.agencies import parsing as agencies
from backtest.tables import chunks, parsing
from backtest.tables.text import TextTable
from backtest.tape import storing
from backtest.tape.monthly import groups
from tests import tapes

ID, PERIOD = 1, 2


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKTEST_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Forty mortgages' rows in the single-file layout, by loan and month."""
    folder = backtest.synth(tmp_path_factory.mktemp("fannie") / "tape", 40, format="fannie")
    lines = (line for file in sorted(folder.iterdir()) for line in file.read_text().splitlines())
    return [line.split("|") for line in lines]


@pytest.fixture(scope="module")
def whole(rows, tmp_path_factory):
    return held(backtest.load(written(tmp_path_factory.mktemp("whole") / "all.csv", rows)))


@pytest.fixture
def in_small_groups(monkeypatch):
    """Several blocks to a file and several groups to a tape, with nothing kept in memory."""

    def shrink():
        monkeypatch.setattr(groups, "GROUP_ROWS", 500)
        monkeypatch.setattr(storing, "BYTES_IN_MEMORY", 0)
        monkeypatch.setattr(parsing, "BLOCK_CHUNKS", 1)
        monkeypatch.setattr(chunks, "HEAD_BYTES", 100_000)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 100_000)

    return shrink


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files whose rows have been parsed."""
    names = []
    blocks = TextTable._blocks

    def noted(table, *arguments):
        names.append(table.source.path.name)
        return blocks(table, *arguments)

    monkeypatch.setattr(TextTable, "_blocks", noted)
    return names


def written(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("|".join(row) + "\n" for row in rows))
    return path


def held(tape):
    return tapes.contents(tape), tape.arrears.rows(), tape.fingerprint, tape.corrections


@pytest.mark.parametrize("order", ["as written", "backwards", "shuffled"])
def test_one_large_file_gives_the_same_tape_in_any_order(
    rows, whole, in_small_groups, tmp_path, order
):
    shuffled = random.Random(0).sample(rows, len(rows))
    rows = {"as written": rows, "backwards": rows[::-1], "shuffled": shuffled}[order]
    in_small_groups()
    assert held(backtest.load(written(tmp_path / "all.csv", rows))) == whole


def test_a_missing_month_is_seen_though_no_one_group_shows_it(rows, monkeypatch, tmp_path):
    rows = [row for row in rows if row[PERIOD] != "062008"]
    at = next(
        at
        for at, (row, after) in enumerate(pairwise(rows))
        if (row[PERIOD], after[PERIOD]) == ("052008", "072008")
    )
    monkeypatch.setattr(groups, "GROUP_ROWS", 200)
    message = f"row {at + 1}: loan {rows[at][ID]} in 2008-05 has no next row until 2008-07"
    with pytest.raises(DataError, match=message):
        backtest.load(written(tmp_path / "all.csv", rows))


def test_only_a_new_or_damaged_quarter_is_parsed(rows, whole, parsed, tmp_path):
    folder = tmp_path / "loans"
    half = len(rows) // 2  # within a loan
    written(folder / "first.csv", rows[:half])
    backtest.load(folder)
    (folder / "first.csv").rename(folder / "renamed.csv")
    written(folder / "second.csv", rows[half:])
    assert held(backtest.load(folder)) == whole
    assert parsed == ["first.csv", "second.csv"]

    for entry in (tmp_path / "cache").glob("tape-*"):
        if (entry / "0.rows").exists():
            (entry / "0.rows").write_bytes((entry / "0.rows").read_bytes()[::-1])
        else:
            shutil.rmtree(entry)
    assert held(backtest.load(folder)) == whole
    assert sorted(parsed[2:]) == ["renamed.csv", "second.csv"]


@pytest.mark.parametrize("helper_works", [True, False])
def test_a_helper_process_takes_some_files_and_is_never_relied_on(
    rows, whole, parsed, monkeypatch, tmp_path, helper_works
):
    monkeypatch.setattr(agencies, "BYTES_FOR_A_HELPER", 1)
    monkeypatch.setattr(agencies, "cores", lambda: 2)
    if not helper_works:
        monkeypatch.setattr(helpers, "SERVE", "raise SystemExit")
    both_seated = threading.Barrier(2, timeout=60)
    taken = helpers.Seats.taken

    @contextmanager
    def taken_together(seats):
        with taken(seats) as seat:
            both_seated.wait()
            yield seat

    monkeypatch.setattr(helpers.Seats, "taken", taken_together)
    for at in range(2):
        written(tmp_path / "loans" / f"{at}.csv", rows[at::2])
    assert held(backtest.load(tmp_path / "loans", jobs=2)) == whole
    assert len(parsed) == (1 if helper_works else 2)


def test_a_mapped_tapes_new_month_is_parsed_alone(in_small_groups, parsed, tmp_path):
    long_file = backtest.synth(tmp_path / "long.csv", 80, format="servicing")
    expected = held(backtest.load(long_file, "auto-loans"))
    header, *lines = long_file.read_text().splitlines(keepends=True)
    period = header.split(",").index("reportingPeriodEndingDate")
    years = {}
    for line in lines:
        years.setdefault(line.split(",")[period][-4:], []).append(line)
    folder = tmp_path / "years"
    folder.mkdir()
    in_small_groups()
    *earlier, last = sorted(years)
    for year in earlier:
        (folder / f"{year}.csv").write_text(header + "".join(years[year]))
    backtest.load(folder, "auto-loans")
    parsed.clear()
    (folder / f"{last}.csv").write_text(header + "".join(reversed(years[last])))
    assert held(backtest.load(folder, "auto-loans")) == expected
    assert parsed == [f"{last}.csv"]


def test_decimal_commas_hold_in_listings_beside_a_worked_out_column(tmp_path):
    points = backtest.synth(tmp_path / "points.csv", 30, format="servicing")
    commas = tmp_path / "commas.csv"
    commas.write_text(points.read_text().replace(",", ";").replace(".", ","))
    with_sql = {"data.sql.late": "currentDelinquencyStatus + 0", "data.history.days_late": "late"}
    expected = backtest.load(points, "auto-loans", overrides=with_sql)
    assert held(backtest.load(commas, "auto-loans", overrides=with_sql)) == held(expected)
