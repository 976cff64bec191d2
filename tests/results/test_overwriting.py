import shutil
from pathlib import Path

import polars as pl
import pytest

import backtest
from backtest import BacktestError, Result
from backtest.study.result import rewrite_report
from tests import tapes
from tests.results.test_ledger import FORMAT_1, contents

pytestmark = pytest.mark.usefixtures("bare_runs")

LOANS = tapes.frame(
    *(tapes.loan(n, "Jan-2015", last="Jan-2016", total=1279.44) for n in range(1, 5))
)
RUN_FILES = [
    *("predictions.parquet", "steps.parquet", "positions.parquet", "cashflows.parquet"),
    *("config.toml", "report.html", "summary.json", "checksums.json"),
]


def run(out, data=LOANS, config="buy-all", **options):
    return backtest.run(config, data, out, **options)


def compare(out, data=LOANS, configs=("buy-all",)):
    return backtest.compare(configs, data, out)


def inspect(out, data=LOANS):
    return backtest.inspect(data, out=out)


def score(out, listings=FORMAT_1 / "listings.csv"):
    return backtest.score(FORMAT_1 / "run", listings, out)


def refused(attempt, folder, message="would be overwritten"):
    before = contents(folder)
    with pytest.raises(BacktestError, match=message):
        attempt()
    return contents(folder) == before


@pytest.mark.parametrize(
    ("write", "name"),
    [
        *((run, name) for name in (*RUN_FILES, ".lock")),
        *((compare, name) for name in ("comparison.csv", "checksums.json")),
        *((inspect, name) for name in ("loans.parquet", "inspect.html")),
    ],
)
def test_a_users_file_is_refused_before_any_loan_is_read(write, name, tmp_path):
    for ledger in ("ledger", "ledgers"):
        (tmp_path / ledger).mkdir()
    (tmp_path / name).write_text("{}")
    unreadable = pl.DataFrame({"not": ["loans"]})
    assert refused(lambda: write(tmp_path, unreadable), tmp_path, f"{name} is not .*overwritten")


def test_a_users_ledger_folder_is_not_written_into(tmp_path):
    (tmp_path / "ledger").mkdir()
    (tmp_path / "ledger/accounts").write_text("mine")
    assert refused(lambda: run(tmp_path), tmp_path, "not a run's ledger")


def test_a_ledger_with_no_result_yet_vouches_for_no_other_file(tmp_path):
    run(tmp_path)
    for name in RUN_FILES:
        (tmp_path / name).unlink()
    LOANS.write_parquet(tmp_path / "cashflows.parquet")
    assert refused(lambda: run(tmp_path), tmp_path)


@pytest.mark.parametrize(("write", "name"), [(inspect, "loans"), (run, "steps")])
def test_an_input_is_never_replaced_however_it_is_named(write, name, tmp_path):
    out = tmp_path / "out"
    write(out)
    LOANS.write_parquet(out / f"{name}.parquet")
    (tmp_path / "link.parquet").symlink_to(out / f"{name}.parquet")
    for data in (out / f"{name}.parquet", [tmp_path / "link.*"], tmp_path / "link.parquet"):
        assert refused(lambda data=data: write(out, data), tmp_path, "is an input")


def test_a_runs_own_predictions_are_kept_when_they_are_its_outside_scores(tmp_path):
    run(tmp_path)
    scores = {"model.scores": tmp_path / "predictions.parquet"}
    assert refused(lambda: run(tmp_path, overrides=scores), tmp_path, "is an input")


def test_a_stored_config_that_was_edited_and_is_run_again_is_kept(tmp_path):
    run(tmp_path)
    config = tmp_path / "config.toml"
    run(tmp_path, config=config)
    config.write_text(f"# my notes\n{config.read_text()}")
    assert refused(lambda: run(tmp_path, config=config), tmp_path, "is an input")


def test_a_comparison_drops_an_old_strategys_files_but_not_an_edited_one(tmp_path):
    compare(tmp_path)
    (config,) = tmp_path.glob("strategies/*/config.toml")
    config.write_text(config.read_text().replace('"buy-all"', '"mine"'))
    compare(tmp_path, configs=[config])
    assert list(config.parent.iterdir()) == [config]


def test_a_rerun_rebuilds_damaged_files_even_the_checksums(tmp_path):
    roi = run(tmp_path).roi
    for names in (["checksums.json"], ["config.toml"], ["summary.json", "checksums.json"]):
        for name in names:
            (tmp_path / name).write_text("damage")
        run(tmp_path)
        assert Result.open(tmp_path).roi == roi


@pytest.mark.parametrize("write", [run, compare, inspect])
def test_a_command_stopped_at_any_write_can_be_run_again(write, tmp_path, monkeypatch):
    replace = Path.replace
    expected = {path.name for path in contents(write_to(write, tmp_path / "whole"))}
    for allowed in range(len(expected) - 1):
        writes = iter(range(allowed))

        def failing(path, target, writes=writes):
            if next(writes, None) is None:
                raise KeyboardInterrupt
            return replace(path, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", failing)
            write(tmp_path / str(allowed))
        again = write_to(write, tmp_path / str(allowed))
        assert {path.name for path in contents(again)} == expected


def write_to(write, out):
    write(out)
    return out


def test_an_inspection_is_replaced_until_the_user_saves_over_it(tmp_path):
    inspect(tmp_path)
    inspect(tmp_path, LOANS.head(2))
    loans = pl.read_parquet(tmp_path / "loans.parquet")
    assert len(loans) == 2
    loans.with_columns(mine=1).write_parquet(tmp_path / "loans.parquet")
    assert refused(lambda: inspect(tmp_path), tmp_path)


@pytest.mark.parametrize("name", ["picks.csv", "picks.parquet"])
def test_picks_replace_only_earlier_picks(name, tmp_path):
    out = tmp_path / name
    score(out)
    score(out)
    assert refused(lambda: score(out, listings=out), tmp_path, "is an input")
    out.write_bytes(out.read_bytes() + b"call the broker\r\n")
    assert refused(lambda: score(out), tmp_path)
    shutil.copy(FORMAT_1 / "listings.csv", out)
    assert refused(lambda: score(out), tmp_path)


def test_a_link_is_neither_replaced_nor_written_through(tmp_path):
    run(tmp_path)
    (tmp_path / "mine").write_text("mine")
    link = tmp_path / "report.html"
    link.unlink()
    link.symlink_to(tmp_path / "mine")
    for attempt in (
        lambda: run(tmp_path),
        lambda: rewrite_report(tmp_path),
        lambda: score(link),
        lambda: backtest.synth(link, 5),
    ):
        assert refused(attempt, tmp_path, "is a link") and link.is_symlink()


@pytest.mark.parametrize("name", ["synthetic_2004Q1.csv", "synthetic_notes_2020Q1.xlsx"])
def test_synth_replaces_its_own_quarters_and_no_others(name, tmp_path):
    for format in ("fannie", "fannie-legacy", "fannie-legacy"):
        backtest.synth(tmp_path, 2, format=format)
    assert len(contents(tmp_path)) == 4
    (tmp_path / name).write_text("mine")
    assert refused(lambda: backtest.synth(tmp_path, 2, format="fannie"), tmp_path)
