import shutil
from dataclasses import replace
from datetime import date

import polars as pl
import pytest

import backtest
from backtest.errors import LedgerError
from backtest.features.series import with_series
from backtest.results.ledger import Ledger
from backtest.results.series import SeriesChanges
from backtest.results.spec import differences
from tests import tapes

pytestmark = pytest.mark.usefixtures("bare_runs")

MONTHS = pl.date_range(date(2005, 1, 1), date(2018, 12, 1), "1mo", eager=True)
RATES = pl.DataFrame({"month": MONTHS, "value": [4.0 + at % 30 / 10 for at in range(168)]})
OLD = RATES.head(144)


def settings(rates, path, delay_months=1):
    rates.write_csv(path)
    series = {"name": "jobless", "path": str(path), "delay_months": delay_months}
    return tapes.QUICK | {"model.kind": "logistic", "walk.step": "1y", "features.series": [series]}


@pytest.fixture(scope="module")
def first(tape, tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    early = settings(OLD, folder / "old.csv") | {"walk.end": "2016-12-01"}
    return backtest.run("safe-high-yield", tape, folder / "run", overrides=early)


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first.folder, tmp_path / "run")


def admitted(folder, tape, overrides):
    config = backtest.Config.load(backtest.Result.open(folder).config, overrides)
    ledger = Ledger(folder / "ledger")
    ledger.admit(config.walk_spec.identity(), with_series(tape, config.features))
    return ledger, config.walk_spec.identity()


def test_a_revised_series_extends_the_ledger_and_frozen_predictions_stay(first, folder, tape):
    revised = RATES.with_columns(pl.col("value") + (pl.col("month").dt.year() == 2014) * 0.3)
    overrides = settings(revised, folder.parent / "new.csv")
    later = backtest.run("safe-high-yield", tape, folder, overrides=overrides)
    assert len(later.predictions) > len(first.predictions)
    assert later.predictions.head(len(first.predictions)).equals(first.predictions)
    assert "24 values are new, and 12 old ones were revised" in " ".join(later.summary["notes"])
    again, spec = admitted(folder, tape, overrides)
    assert again.series_changes is None
    assert differences(again.manifest.spec, spec)  # so no new run takes its predictions over


@pytest.mark.parametrize(
    ("rates", "delay_months", "message"),
    [
        (OLD.head(-1), 1, "ends in an earlier month"),
        (RATES.tail(100), 1, "lacks 68 of the 144 values"),
        (RATES.with_columns(pl.col("value") / 100), 1, "another unit"),
        (RATES, 2, "other settings"),
    ],
)
def test_what_is_no_newer_download_is_refused(rates, delay_months, message, folder, tape):
    with pytest.raises(LedgerError, match=message):
        admitted(folder, tape, settings(rates, folder.parent / "new.csv", delay_months))


def test_a_ledger_of_the_first_release_takes_one_download_on_trust(folder, tape):
    ledger = Ledger(folder / "ledger")
    kept = ledger.manifest.checksums.items()
    no_values = {name: checksum for name, checksum in kept if not name.startswith("series-")}
    ledger._write_manifest(replace(ledger.manifest, checksums=no_values))

    ledger, _ = admitted(folder, tape, settings(RATES, folder.parent / "new.csv"))
    assert ledger.series_changes == SeriesChanges(added=None, revised=None)
    ledger.flush()
    with pytest.raises(LedgerError, match="lacks 24 of the 168 values"):
        admitted(folder, tape, settings(OLD, folder.parent / "old.csv"))


def test_earlier_picks_that_a_revision_changes_are_counted(tape, tmp_path):
    def run(rates):
        overrides = settings(rates, tmp_path / "rates.csv") | {"selection.filter": "jobless < 6"}
        overrides |= {"model.kind": "none", "walk.end": "2014-12-01"}
        return backtest.run("buy-all", tape, tmp_path / "run", overrides=overrides)

    before = run(OLD)
    after = run(OLD.with_columns(pl.col("value") + 0.25))
    lost = len(before.positions) - len(after.positions)
    assert after.summary["ledger"]["picks_changed"] == lost > 0
    assert f"{lost:,} earlier picks changed" in " ".join(after.summary["notes"])
