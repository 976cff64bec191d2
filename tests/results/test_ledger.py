import errno
import json
import shutil
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

import backtest
from backtest import Result
from backtest.errors import LedgerError
from backtest.results import folder as stored
from backtest.results import ledger, roster
from tests import tapes

pytestmark = pytest.mark.usefixtures("bare_runs")

SETTINGS = tapes.QUICK | {"model.kind": "logistic", "walk.step": "1y"}
FORMAT_1 = Path(__file__).parent / "format-1"


def run(data, out, more=(), **options):
    return backtest.run("safe-high-yield", data, out, overrides=SETTINGS | dict(more), **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tape, tmp_path_factory):
    return run(tape, tmp_path_factory.mktemp("run"))


@pytest.fixture
def folder(finished, tmp_path):
    return Path(shutil.copytree(finished.folder, tmp_path / "copy"))


def test_another_selection_reuses_the_ledger_and_says_so(finished, folder, tape, monkeypatch):
    monkeypatch.setattr("backtest.walk.loop.Walk.run", None)
    before = contents(folder / "ledger")
    again = run(
        tape,
        folder,
        {"selection.share": 0.1, "account.starting_cash": 500, "walk.end": "2017-12-01"},
    )
    assert again.predictions.equals(finished.predictions.filter(pl.col("issued").dt.year() < 2018))
    assert "Reused the ledger" in repr(again) and contents(folder / "ledger") == before


def test_the_stored_config_repeats_the_run(finished, folder, tape):
    assert (
        backtest.run(folder / "config.toml", tape, folder).summary["portfolio"]
        == finished.summary["portfolio"]
    )


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (
            lambda rows, out: run(rows, out, {"walk.step": "6mo"}),
            "walk.step was 1y, and is now 6mo.*another --out",
        ),
        (
            lambda rows, out: run(tapes.synthetic(5000, seed=1), out),
            "unrelated.*of the ledger's 5,000 loans",
        ),
        (
            lambda rows, out: run(tapes.downloaded_on(rows, date(2018, 6, 1)), out),
            "snapshot.*is older",
        ),
        (lambda rows, out: run(rows, out, model=GaussianNB()), "model.kind"),
        (lambda rows, out: backtest.compare(["buy-all"], rows, out), "would be overwritten"),
    ],
)
def test_another_walk_is_refused_and_touches_nothing(attempt, message, rows, folder):
    before = contents(folder)
    with pytest.raises(LedgerError, match=message):
        attempt(rows, folder)
    assert contents(folder) == before


def test_someone_elses_files_are_not_overwritten(tape, tmp_path):
    (tmp_path / "config.toml").write_text("# mine")
    with pytest.raises(LedgerError, match="would be overwritten"):
        run(tape, tmp_path)


def test_a_second_writer_is_told(folder, tape):
    with stored.claimed(folder, "run"), pytest.raises(LedgerError, match="Another process"):
        run(tape, folder)


@pytest.mark.parametrize("place", [0, 0.37, 0.999])
def test_any_flipped_byte_or_lost_file_in_the_ledger_is_named_as_damage(place, folder, tape):
    for path, content in contents(folder / "ledger").items():
        flipped = bytearray(content)
        flipped[int(place * len(content))] ^= 1
        path.write_bytes(flipped) if place else path.unlink()
        with pytest.raises(LedgerError, match=f"damaged.*{path.name}"):
            run(tape, folder)
        path.write_bytes(content)


def test_damaged_derived_files_are_refused_on_reading_and_rebuilt_by_a_run(finished, folder, tape):
    for name in ("predictions.parquet", "summary.json"):
        (folder / name).write_bytes((folder / name).read_bytes().replace(b"0", b"2", 1))
        with pytest.raises(LedgerError, match=f"{name} is damaged"):
            Result.open(folder)
        run(tape, folder)
        assert Result.open(folder).predictions.equals(finished.predictions)


@pytest.mark.parametrize(
    ("failure", "stops"),
    [
        (KeyboardInterrupt(), (0, 2, 5, 9, 19)),
        (OSError(errno.ENOSPC, "No space left on device"), (0, 1, 4, 13)),
    ],
)
def test_a_run_stopped_at_any_write_resumes_to_the_same_ledger(
    failure, stops, finished, tape, tmp_path, monkeypatch
):
    monkeypatch.setattr(ledger, "FLUSH_SECONDS", -1)
    replace, resumed = Path.replace, []
    for allowed in stops:
        writes = iter(range(allowed))

        def failing(path, target, writes=writes):
            if next(writes, None) is None:
                raise failure
            return replace(path, target)

        with monkeypatch.context() as patch, pytest.raises(type(failure)):
            patch.setattr(Path, "replace", failing)
            run(tape, tmp_path / str(allowed))
        result = run(tape, tmp_path / str(allowed))
        assert result.predictions.equals(finished.predictions)
        resumed.append(result.summary["ledger"]["reused_predictions"])
    assert resumed[0] == 0 and any(0 < count < len(finished.predictions) for count in resumed)


def test_extending_gives_the_ledger_of_a_single_run(finished, rows, tmp_path):
    first = run(tapes.downloaded_on(rows, date(2017, 5, 1)), tmp_path)
    extended = run(rows, tmp_path)
    assert extended.predictions.equals(finished.predictions)
    assert extended.summary["portfolio"] == finished.summary["portfolio"]
    record = extended.summary["ledger"]
    assert record["predictions_by_snapshot"] == {
        "2017-05-01": len(first.predictions),
        "2019-03-01": record["new_predictions"],
    }
    assert (record["restated_loans"], record["picks_changed"]) == (0, 0)


def test_restated_dropped_and_new_old_loans_change_no_frozen_prediction(rows, tmp_path):
    old = tapes.downloaded_on(rows, date(2017, 5, 1))
    newcomer, dropped = old["id"][-200], old["id"][-300]
    first = run(old.filter(pl.col("id") != newcomer), tmp_path)
    restated = rows.filter(pl.col("id") != dropped).with_columns(
        pl.col("annual_inc") + (pl.col("id") % 2 == 0) * 5000
    )
    extended = run(restated, tmp_path)
    assert extended.predictions.join(
        first.predictions, "loan_id", "semi", maintain_order="left"
    ).equals(first.predictions)
    fresh = run(restated, None).predictions.filter(loan_id=str(newcomer))
    assert extended.predictions.filter(loan_id=str(newcomer)).equals(fresh)
    record = extended.summary["ledger"]
    assert record["restated_loans"] == len(
        old.filter(pl.col("id") % 2 == 0, ~pl.col("id").is_in([newcomer, dropped]))
    )
    assert record["dropped_loans"] == 1


def test_a_folder_of_format_1_opens_reports_and_scores(command, tmp_path):
    folder = Path(shutil.copytree(FORMAT_1 / "run", tmp_path / "old"))
    result = Result.open(folder)
    assert (
        result.summary["format_version"] == 1
        and len(result.predictions) == result.steps["scored_loans"].sum() > 0
    )
    assert command("report", folder)[0] == 0
    scored = backtest.score(folder, FORMAT_1 / "listings.csv")
    assert "with verification_status missing" in scored.notes[0]
    # Its loan files are gone, so it cannot be refitted: one weak column's effect is lost.
    both = scored.table.join(result.predictions, "loan_id")
    assert len(both) == 5
    assert both["p_default"].to_list() == pytest.approx(both["p_default_right"].to_list(), rel=0.1)


def test_a_newer_format_is_refused(folder, tape):
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps(summary | {"format_version": 2}))
    for attempt in (lambda: Result.open(folder), lambda: run(tape, folder)):
        with pytest.raises(LedgerError, match="format version 2, newer"):
            attempt()


@given(st.lists(st.integers(-3, 60), max_size=40, unique=True), st.integers(0, 3))
def test_a_loans_row_is_found_wherever_it_has_moved_to(tape, numbers, shift):
    there = tape.listings.select("loan_id", "issued").with_row_index("row")
    loans = pl.concat([there.head(shift), there[[shift + at for at in numbers if at >= 0]]])
    gone = pl.DataFrame({"loan_id": [f"gone {at}" for at in numbers if at < 0]}, {"loan_id": str})
    loans = pl.concat([loans, gone.with_columns(issued=date(2030, 1, 1))], how="diagonal")
    assert roster.rows_of(loans.drop("row"), tape).to_list() == loans["row"].to_list()
