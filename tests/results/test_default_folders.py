import json
import os
import shutil

import pytest

import backtest
from backtest import BacktestError, Result
from backtest.results.ledger import Ledger
from backtest.results.sharing import seed
from backtest.study.claiming import Destination
from backtest.study.listing import stored_runs
from backtest.study.loading import filled
from backtest.study.parts import Parts
from backtest.walk.loop import Walk
from tests import tapes
from tests.results.test_ledger import FORMAT_1, contents
from tests.results.test_overwriting import LOANS

pytestmark = pytest.mark.usefixtures("bare_runs")

QUICK = tapes.QUICK | {"model.kind": "logistic", "walk.start": "2016-01-01"}


def learn(tape, under, share):
    overrides = QUICK | {"selection.share": share}
    return backtest.run("expected-return", tape, overrides=overrides, under=under, jobs=1)


@pytest.fixture(scope="module")
def first(tape, tmp_path_factory):
    return learn(tape, tmp_path_factory.mktemp("results"), 0.1)


def test_another_selection_has_its_own_whole_folder_and_no_walk(first, tape, tmp_path, monkeypatch):
    monkeypatch.setattr(Walk, "run", None)
    neighbour = shutil.copytree(first.folder, tmp_path / first.folder.name)
    before = contents(neighbour)
    second = learn(tape, str(tmp_path), 0.3)
    compared = backtest.compare("expected-return", tape, overrides=QUICK, under=tmp_path)
    assert len({neighbour, second.folder, compared.folder}) == 3
    assert contents(neighbour) == before
    assert learn(tape, tmp_path, 0.1).folder == neighbour
    shutil.rmtree(neighbour)
    assert Result.open(second.folder).predictions.equals(first.predictions)


def test_an_interrupted_walk_is_shared_both_ways(first, tape, tmp_path, monkeypatch):
    walked = []
    honest = Walk.run

    def stopping_once(walk, epoch, params):
        if len(walked) == 1 and not any(tmp_path.glob("stopped")):
            raise KeyboardInterrupt
        walked.append(epoch.start)
        return honest(walk, epoch, params)

    monkeypatch.setattr(Walk, "run", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        learn(tape, tmp_path, 0.1)
    assert [each.state for each in stored_runs(tmp_path)] == ["unfinished"]
    (tmp_path / "stopped").touch()
    for share in (0.3, 0.1):
        assert learn(tape, tmp_path, share).predictions.equals(first.predictions)
    assert len(walked) == len(set(walked)) > 1


def test_a_neighbour_that_is_damaged_or_of_other_loans_is_not_copied(first, tape, tmp_path):
    def predictions_copied(name, fingerprint):
        place = tmp_path / name / "ledger"
        seed(place, tmp_path / "results", first.config.walk_spec.identity(), fingerprint)
        return len(Ledger(place).predictions)

    neighbour = shutil.copytree(first.folder, tmp_path / "results/neighbour")
    assert predictions_copied("same", tape.fingerprint) == len(first.predictions)
    assert predictions_copied("other", "another tape") == 0
    (neighbour / "ledger/segment-000001.parquet").write_text("damage")
    assert predictions_copied("damaged", tape.fingerprint) == 0


def test_each_distinct_strategy_and_comparison_has_one_folder(tmp_path):
    loans = backtest.load(LOANS)

    def first_few(count):
        return lambda batch, past: batch.head(count)

    def run(overrides=None, rule=None):
        config = filled(backtest.Config.load("buy-all", overrides), loans, Parts(rule=rule))
        destination = Destination("run", None, tmp_path, [], [config], loans)
        with destination.held_for_run(config, loans.fingerprint, Parts(rule=rule)) as folder:
            return folder

    def compare(overrides=None):
        return backtest.compare("buy-all", loans, overrides=overrides, under=tmp_path).folder

    settings = [{"selection.count": 1}, {"account.starting_cash": 50}, {"walk.end": "2015-06-01"}]
    folders = [run(), run(rule=first_few(1)), run(rule=first_few(2)), *map(run, settings)]
    folders += [compare(), compare(settings[0])]
    assert len(set(folders)) == len(folders)
    assert (run(rule=first_few(2)), compare()) == (folders[2], folders[-2])


def test_the_list_shows_each_folder_as_it_is_newest_first(first, tmp_path):
    names = ["whole", "edited", "newer", "no-ledger"]
    for age, name in enumerate(names, start=1):
        summary = shutil.copytree(first.folder, tmp_path / name) / "summary.json"
        if name == "edited":
            summary.write_text("[")
        if name == "newer":
            summary.write_text(json.dumps({"format_version": 99}))
        os.utime(summary, (0, 1e9 - age))
    shutil.rmtree(tmp_path / "no-ledger/ledger")
    os.utime(shutil.copytree(FORMAT_1 / "run", tmp_path / "old/run") / "summary.json", (0, 1e8))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/summary.json").write_text("{}")
    backtest.compare("buy-all", LOANS, tmp_path / "ranked")

    found = stored_runs(str(tmp_path))
    assert [(each.folder.name, each.kind, each.state) for each in found] == [
        ("ranked", "comparison", "finished"),
        ("whole", "run", "finished"),
        ("edited", "run", "damaged"),
        ("newer", "run", "newer format"),
        ("no-ledger", "run", "damaged"),
        ("run", "run", "finished"),
    ]
    assert found[1].irr == first.irr and f"{first.irr:.2%}" in repr(found[1])
    assert 'rank "expected_return", share 0.1' in found[1].strategy
    assert repr(found).count("Stored by 0.1.0") == 1


def test_an_empty_list_says_how_to_make_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "backtest demo" in repr(stored_runs())
    with pytest.raises(BacktestError, match="no folder"):
        stored_runs("mistyped")
