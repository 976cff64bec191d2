"""The recipes and examples in the docs run as they are written."""

import re
import shutil
from pathlib import Path

import pytest

import backtest

DOCS = Path(__file__).parents[1] / "docs"


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


@pytest.fixture(autouse=True)
def beside_a_loan_file(loans_file, tmp_path, monkeypatch):
    shutil.copy(loans_file, tmp_path / "loans.csv")
    monkeypatch.chdir(tmp_path)


def follow(heading):
    section = (DOCS / "strategies.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    for code in blocks(section, "python"):
        exec(code, {})
    Path("recipe.toml").write_text(blocks(section, "toml")[0])
    return "recipe.toml"


def test_the_filter_recipe():
    result = backtest.run(follow("A filter strategy"), "loans.csv")
    assert set(result.positions["grade"]) == {"C", "D"} and result.predictions.is_empty()


def test_the_outside_scores_recipe():
    result = backtest.run(follow("Scores from a notebook"), "loans.csv")
    assert str(result.predictions["issued"].min()) == "2015-01-01"
    assert len(result.positions) == len(result.predictions) // 5


def test_the_account_recipe():
    account = backtest.run(follow("A $10,000 account"), "loans.csv").summary["account"]
    assert account["ending_value"] > account["put_in"] > 10_000


def test_the_limits_example():
    result = backtest.run(follow("Limits"), "loans.csv", overrides={"walk.start": "2017-01-01"})
    long_loans, states = result.summary["limits"]["each"]
    assert long_loans["highest_share"] <= 0.5 and states["last_share"] <= 0.1
    assert long_loans["batches_bound"] and states["batches_bound"]


def test_the_sweep_example():
    assert len(backtest.compare(follow("Comparing"), "loans.csv").table) == 4


def test_the_python_examples():
    names = {}
    exec("\n".join(blocks((DOCS / "python.md").read_text(), "python")), names)
    assert backtest.Result.open("results/mine").irr == names["result"].irr
