import json
import subprocess
import sys
import tomllib
from pathlib import Path

import polars as pl
import pytest

import backtest
from backtest import cli


def test_the_demo_says_it_is_synthetic_and_runs_twice(command, monkeypatch, tmp_path):
    monkeypatch.setattr(cli, "DEMO_LOANS", 1200)
    for _ in range(2):
        status, printed, error = command("demo")
        assert (status, error) == (0, "") and "synthetic" in printed and "backtest run" in printed
    (folder,) = tmp_path.glob("results/demo-*/")
    assert printed.endswith(f"backtest explore {folder.relative_to(tmp_path)}\n")
    assert backtest.workbench(folder).own.rank == "expected_return"


def test_the_help_describes_every_command_in_full(command):
    status, printed, _ = command("--help")
    assert status == 0 and "explore" in printed and "..." not in printed.split("Commands:")[1]


def test_a_run_writes_the_public_files(command, loans_file, tmp_path):
    assert (
        command(
            "run",
            "safe-high-yield",
            "--data",
            loans_file,
            "--out",
            "out",
            "--set",
            "walk.step=1y",
            "--jobs",
            1,
        )[0]
        == 0
    )
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["format_version"] == 1 and 0.5 < summary["model"]["auc"] < 0.75
    assert all(
        {"loans", "invested", "roi", "irr"} <= set(summary[part])
        for part in ("portfolio", "buy_all")
    )
    assert pl.read_parquet(tmp_path / "out/predictions.parquet").columns == [
        *(
            "loan_id",
            "issued",
            "as_of",
            "model_id",
            "p_default",
            "predicted_default",
            "expected_return",
            "duration_years",
            "convexity",
        )
    ]
    assert str(loans_file.parent) not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "buy-all", "--data", "missing.csv"], "There is no file"),
        (["run", "buy-all", "--data", "empty.csv"], "is empty"),
        (["run", "buy-all", "--data", "notes.csv"], "not a Lending Club"),
        (["inspect", "notes.csv"], "not a Lending Club"),
        (["run", "buy-all"], "No loan files"),
        (["run", "by-all"], "Did you mean 'buy-all'"),
        (["run", "notes.csv"], "not a TOML file"),
        (["run", "buy-all", "--set", "oops"], "key=value"),
        (["report", "."], "no finished result"),
        (["synth", "--loans", "5", "--out", "notes.csv"], "not a synthetic tape"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(arguments, message, command, tmp_path):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "notes.csv").write_text("Dear diary\n")
    status, printed, error = command(*arguments)
    assert (status, printed, error.count("\n")) == (2, "", 1) and message in error
    assert not (tmp_path / "results").exists()


def test_the_command_starts_without_numerical_libraries():
    slow = {"numpy", "polars", "pydantic", "flask"}
    code = f"import sys, backtest.cli; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_run_is_sliced_found_again_and_explained(command, loans_file, tmp_path):
    by = ["--by", "grade", "--by", "dti > 20", "--out", "slices.parquet"]
    status, printed, _ = command("slice", "highest-rate", "--data", loans_file, *by)
    assert status == 0 and "from mix" in printed
    (folder,) = (tmp_path / "results").iterdir()
    positions = pl.read_parquet(folder / "positions.parquet")
    assert pl.read_parquet(tmp_path / "slices.parquet")["loans"].sum() == len(positions)

    status, printed, _ = command("list")
    assert status == 0 and folder.name in printed
    status, printed, _ = command("explain", folder, positions["loan_id"][-1])
    assert status == 0 and "icked" in printed
    status, _, error = command("explain", folder, "no-such-loan")
    assert status == 2 and "no-such-loan" in error


def test_a_narrow_terminal_loses_no_figure(command, loans_file, monkeypatch):
    def tables(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        _, printed, _ = command("compare", "highest-rate", "buy-all", "--data", loans_file)
        return [line.split() for line in printed.splitlines() if "|" in line]

    assert tables(40) == tables(120) != []


def test_the_version_is_the_projects(command):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert command("--version") == (0, f"backtest {project['version']}\n", "")
