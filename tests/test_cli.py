import json
import subprocess
import sys

import polars as pl
import pytest

from backtest import cli


def test_the_demo_says_it_is_synthetic_and_runs_twice(command, monkeypatch, tmp_path):
    monkeypatch.setattr(cli, "DEMO_LOANS", 1200)
    for _ in range(2):
        status, printed, error = command("demo")
        assert (status, error) == (0, "") and "synthetic" in printed and "backtest run" in printed
    assert len(list(tmp_path.glob("results/demo-*/report.html"))) == 1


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
    code = "import sys, backtest.cli; print({'numpy', 'polars', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
