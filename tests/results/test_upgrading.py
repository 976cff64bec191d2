"""Ledgers outlive releases, new settings and mistyped dates."""

import shutil
from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from pydantic import create_model

import backtest
from backtest import Config
from backtest.config.data import Columns, Data
from backtest.config.fields import Section
from backtest.config.learning import Features, Series
from backtest.config.specs import WalkSpec
from backtest.errors import DataError, LedgerError
from backtest.publishers.lending_club import columns as layout
from backtest.results import ledger, roster, spec
from backtest.study.result import rewrite_report
from tests import tapes
from tests.results.test_ledger import FORMAT_1, SETTINGS, run


def test_settings_added_at_their_defaults_change_no_spec(monkeypatch, tmp_path):
    (tmp_path / "series.csv").write_text("month,value")
    names = dict.fromkeys(("issued", "amount", "rate", "term", "status", "closed", "paid"), "x")

    def spec_of(model, column=(), series=(), data=()):
        columns = names | {"rate_unit": "percent"} | dict(column)
        one = {"name": "s", "path": tmp_path / "series.csv", "delay_months": 1} | dict(series)
        table = {"data": {"columns": columns} | dict(data), "features": {"series": [one]}}
        config = model.model_validate(table)
        sections = {name: getattr(config, name) for name in ("data", "features")}
        kinds = {name: (type(section), ...) for name, section in sections.items()}
        walk_spec = create_model("W", __base__=WalkSpec, **kinds)
        return walk_spec(**dict(Config().walk_spec) | sections).identity()

    old = spec_of(Config)
    old_digest = spec.spec_digest(old)

    columns = create_model("C", __base__=Columns, shape=(str, "level"))
    series = create_model("S", __base__=Series, scale=(float, 1.0))
    extra = create_model("E", __base__=Section, on=(bool, True), weights=(dict, {"a": 1}))
    data = create_model(
        "D",
        __base__=Data,
        columns=(columns | None, None),
        always=(extra, extra()),
        optional=(extra | None, None),
    )
    features = create_model("F", __base__=Features, series=(tuple[series, ...], ()))
    later = create_model("L", __base__=Config, data=(data, data()), features=(features, features()))
    monkeypatch.setattr(spec, "Config", later)

    assert spec_of(later) != old
    assert spec.spec_digest(spec_of(later)) == old_digest
    assert spec.differences(old, spec_of(later)) == ""
    for key, chosen in {
        "data.columns.shape": spec_of(later, column={"shape": "bullet"}),
        "features.series": spec_of(later, series={"scale": 2}),
        "data.always.on": spec_of(later, data={"always": {"on": False}}),
        "data.optional": spec_of(later, data={"optional": {}}),
    }.items():
        assert spec.spec_digest(chosen) != old_digest
        assert spec.differences(old, chosen).startswith(f"{key} was")


def as_first_released(patch):
    """Store results as 0.1.0 did: with no revision, other fingerprints and other listing hashes."""
    as_now = roster.roster
    admit = ledger.Ledger.admit

    def admit_other(self, walk, tape):
        admit(self, walk, replace(tape, fingerprint="of 0.1.0"))

    patch.setattr(ledger, "REVISION", 0)
    patch.setattr(ledger.Ledger, "admit", admit_other)
    patch.setattr(roster, "roster", lambda tape: as_now(tape).with_columns(pl.col("digest") // 2))


def test_the_same_files_reuse_an_old_ledger_and_are_no_later_download(tape, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        as_first_released(patch)
        first = run(tape, tmp_path)
    again = run(tape, tmp_path)
    count = len(first.predictions)
    assert again.predictions.equals(first.predictions)
    assert again.summary["ledger"]["outdated_predictions"] == count
    notes = " ".join(again.summary["notes"])
    assert f"{count:,} of the {count:,} frozen" in notes and "new --out" in notes
    assert "restated" not in notes and "download" not in notes


def test_only_the_old_part_of_an_extended_ledger_is_outdated(rows, tape, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        as_first_released(patch)
        first = run(tapes.downloaded_on(rows, date(2017, 5, 1)), tmp_path)
    record = run(tape, tmp_path).summary["ledger"]
    assert record["outdated_predictions"] == len(first.predictions) < record["frozen_predictions"]
    assert (record["later_download"], record["restated_loans"]) == (True, 0)


def test_a_comparison_finds_its_ledger_under_an_old_name(tape, tmp_path, monkeypatch):
    def compare():
        return backtest.compare(["safe-high-yield"], tape, tmp_path, overrides=SETTINGS)

    with monkeypatch.context() as patch:
        as_first_released(patch)
        compare()
    (place,) = (tmp_path / "ledgers").iterdir()
    old = place.rename(place.with_name("0123456789ab"))
    monkeypatch.setattr("backtest.walk.loop.Walk.run", None)
    again = compare()
    assert list((tmp_path / "ledgers").iterdir()) == [old]
    assert again.table["ledger"].to_list() == [old.name]
    assert "made by 0.1.0" in " ".join(again.summary["notes"])


def test_the_report_of_an_old_run_says_that_it_is_old(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "run", tmp_path / "old")
    count = len(pl.read_parquet(folder / "ledger/segment-000001.parquet"))
    assert f"{count:,} of the {count:,} frozen" in rewrite_report(folder).read_text("utf-8")


def test_a_ledger_with_a_mistyped_snapshot_takes_the_corrected_file(rows, tape, tmp_path):
    mistyped = replace(tape, snapshot=date(2029, 3, 1), fingerprint="mistyped")
    first = run(mistyped, tmp_path)
    corrected = run(tape, tmp_path)
    assert corrected.predictions.equals(first.predictions)
    assert corrected.summary["ledger"]["later_download"] is False
    with pytest.raises(LedgerError, match=r"is older.*had ended are open"):
        run(tapes.downloaded_on(rows, date(2018, 6, 1)), tmp_path)


def loans(statuses, paid=100):
    keys = range(len(statuses))
    return pl.DataFrame({"key": keys, "digest": 0, "origin": 0, "status": statuses, "paid": paid})


@pytest.mark.parametrize(
    ("now", "days_later", "evidence"),
    [
        (loans([1] * 50 + [0] * 50), -30, None),
        (loans([1] * 48 + [0] * 51), -30, None),
        (loans([1] * 40 + [0] * 60), 0, "10 loans that had ended are open"),
        (loans([1] * 50 + [0] * 40), -30, "the newest 10 loans are gone"),
        (loans([1] * 70 + [0] * 20), -3000, None),
        (loans([1] * 50 + [0] * 50, paid=90), -30, "50 open loans have paid less"),
    ],
)
def test_an_older_download_is_known_by_its_loans(now, days_later, evidence):
    changes = roster.changes(loans([1] * 50 + [0] * 50), now, days_later, same_reader=True)
    assert roster.why_older(changes) == evidence


def test_a_model_with_a_retired_column_is_refitted_or_says_that_it_was_not(
    rows, tmp_path, monkeypatch, command
):
    rows.write_parquet(loans_file := tmp_path / "loans.parquet")
    offered = rows.filter(issue_d="Dec-2018").drop(layout.KNOWN_LATER)
    offered.write_csv(tmp_path / "offer.csv")
    late = {"walk.start": "2018-01-01"}
    fresh = run(loans_file, tmp_path / "fresh", late)

    # The old reader had one more column, here one that all but gives the outcome away.
    tape = backtest.load(loans_file)
    hint = pl.Series(tape.status == 2).replace_strict({True: "Verified", False: "Not Verified"})
    hint = hint.cast(pl.Enum(["Not Verified", "Verified"]))
    old_tape = replace(
        tape,
        listings=tape.listings.with_columns(verification_status=hint),
        layout=replace(tape.layout, features=(*tape.layout.features, "verification_status")),
        fingerprint="of 0.1.0",
    )
    with monkeypatch.context() as patch:
        as_first_released(patch)
        patch.setattr("backtest.study.checking.refuse", lambda leaks: None)  # it had no screen
        run(old_tape, tmp_path / "old", late)

    scored = backtest.score(tmp_path / "old", offered)
    assert scored.table.equals(backtest.score(fresh.folder, offered).table) and not scored.notes

    with pytest.raises(DataError, match="unrelated"):
        backtest.score(tmp_path / "old", offered, data=rows.slice(3000))
    loans_file.unlink()
    status, printed, _ = command("score", "old", "offer.csv", "--out", "picks.csv")
    assert status == 0 and "with verification_status missing" in printed
    assert pl.read_csv(tmp_path / "picks.csv")["p_default"].is_between(0, 1).all()
