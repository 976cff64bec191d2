import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

import backtest
from backtest.results import summarising
from backtest.study import screening
from tests import tapes

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=15,
    phases=[Phase.explicit, Phase.generate],  # shrinking whole runs takes minutes
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKTEST_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        patch.setenv("COLUMNS", "100")  # so that text wraps alike in every terminal
        yield folder


@pytest.fixture(scope="session")
def real():
    if not (folder := os.environ.get("BACKTEST_REAL_DATA")):
        pytest.skip("BACKTEST_REAL_DATA is not set, so there are no real files to check against")
    return Path(folder)


@pytest.fixture(scope="session")
def real_tape(real):
    return backtest.load(real / "lending-club/LoanStats3a.csv.zip")


@pytest.fixture(scope="session")
def rows():
    """A synthetic Lending Club download, as a frame."""
    return tapes.synthetic(5000)


@pytest.fixture(scope="session")
def tape(rows):
    return backtest.load(rows)


@pytest.fixture(scope="session")
def loans_file(tmp_path_factory):
    return backtest.synth(tmp_path_factory.mktemp("loans") / "LoanStats.csv", 5000)


@pytest.fixture(scope="session")
def mortgages(tmp_path_factory):
    return backtest.synth(tmp_path_factory.mktemp("fannie"), 1800, format="fannie-legacy")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH, so no page was opened in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def bare_runs(monkeypatch):
    """Runs without the leak screen, slices and scenarios, which are a third of a small run."""
    monkeypatch.setattr(screening, "_in_columns", lambda *_: [])
    monkeypatch.setattr(summarising, "summarise_research", lambda *_: None)
    monkeypatch.setattr(summarising, "summarise_scenarios", lambda *_: None)


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs `backtest ...` in this process, from an empty folder. Gives (status, stdout, stderr)."""
    from backtest import cli

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["backtest", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run
