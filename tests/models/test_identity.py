"""A model object is known by its class and parameters, in a ledger and in a stored config."""

import json
import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import backtest
from backtest.disk import digest
from backtest.errors import ConfigError, LedgerError
from backtest.models.describing import described
from backtest.results import ledger
from tests import tapes

pytestmark = pytest.mark.usefixtures("bare_runs")

SETTINGS = tapes.QUICK | {"walk.step": "1y"}
MODEL = """
import os, pathlib, signal, time
import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

fits = []

class Mortal(GaussianNB):
    def fit(self, features, label):
        fits.append(len(label))
        if str(len(fits)) == os.environ.get("KILL_AT_FIT"):
            while not pathlib.Path("run/ledger/segment-000002.json").exists():
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(features, label)

def first(features, names):
    return features[:, : len(names) + ("a" in {"a", "b", "c"})]

columns = FunctionTransformer(first, kw_args={"names": {"x", "y", "z"}})
model = make_pipeline(columns, FunctionTransformer(np.tanh), Mortal(var_smoothing=np.float64(0.1)))
"""
KILLED = """
import sys, backtest
from backtest.results import ledger
ledger.FLUSH_SECONDS = -1
backtest.run("expected-return", sys.argv[1], "run", overrides={settings}, model=model, jobs=1)
"""


def run(tape, out, more=(), **options):
    return backtest.run("expected-return", tape, out, overrides=SETTINGS | dict(more), **options)


def scaled(smoothing=0.1):
    return make_pipeline(StandardScaler(), GaussianNB(var_smoothing=smoothing))


def defined(source):
    names = {"__name__": "notebook"}
    exec(source, names)
    return names


@pytest.fixture(scope="module")
def finished(tape, tmp_path_factory):
    return run(tape, tmp_path_factory.mktemp("object"), model=scaled())


@pytest.fixture
def folder(finished, tmp_path):
    return Path(shutil.copytree(finished.folder, tmp_path / "copy"))


def test_a_description_names_what_was_chosen_as_scikit_learn_does():
    assert described(scaled(np.float64(0.5))) == {
        "class": "sklearn.pipeline.Pipeline",
        "steps": "[['standardscaler'], ['gaussiannb']]",
        "standardscaler": "sklearn.preprocessing.StandardScaler",
        "gaussiannb": "sklearn.naive_bayes.GaussianNB",
        "gaussiannb__var_smoothing": "0.5",
    }


def test_fitting_an_object_does_not_change_what_it_is():
    assert described(scaled().fit([[0], [1]], [0, 1])) == described(scaled())


@pytest.mark.parametrize(
    "make",
    [
        lambda n: GaussianNB(priors=np.r_[np.zeros(2000), n, np.zeros(2000)]),
        lambda n: LogisticRegression(random_state=np.random.RandomState(n)),
        lambda n: FunctionTransformer(lambda x: x * n),
        lambda n: FunctionTransformer(partial(np.round, decimals=n)),
        lambda n: FunctionTransformer([np.log1p, np.sqrt][n - 1]),
        lambda n: FunctionTransformer(defined(f"f = lambda x: x + {n}")["f"]),
        lambda n: FunctionTransformer(defined(f"N = {n}\nf = lambda x: x + N")["f"]),
        lambda n: defined(f"class Own:\n def fit(self, x, y): return {n}")["Own"](),
        lambda n: defined(f"def f(): return {n}\nclass Own:\n def fit(self): f()")["Own"](),
        lambda n: defined(f"C = ['a'] * {n}\nclass Own:\n def fit(self, x): x[C]")["Own"](),
        lambda n: defined(f"P = dict(C={n})\nclass Own:\n def fit(self): dict(**P)")["Own"](),
        lambda n: make_column_transformer((StandardScaler(), ["a"] * n)),
        lambda n: make_column_transformer(("passthrough", make_column_selector("a" * n))),
        lambda n: FrozenEstimator(GaussianNB().fit([[0], [n]], [0, 1])),
    ],
)
def test_objects_are_alike_only_if_all_within_them_is(make):
    assert described(make(1)) == described(make(1)) != described(make(2))


def test_an_estimators_counter_is_no_part_of_it():
    own = defined("class Own:\n fits = 0\n def fit(self): Own.fits += 1")["Own"]()
    before = described(own)
    own.fit()
    assert described(own) == before


def test_a_killed_run_resumes_in_another_process_to_the_same_ledger(loans_file, tmp_path):
    script = MODEL + KILLED.format(settings=SETTINGS)
    root = str(Path(backtest.__file__).parents[1])
    killed = subprocess.run(
        [sys.executable, "-c", script, loans_file],
        cwd=tmp_path,
        env=os.environ | {"KILL_AT_FIT": "3", "PYTHONPATH": root, "PYTHONHASHSEED": "random"},
        timeout=120,
    )
    assert killed.returncode == -signal.SIGKILL
    model = defined(MODEL)["model"]
    resumed = run(loans_file, tmp_path / "run", model=model)
    assert 0 < resumed.summary["ledger"]["reused_predictions"] < len(resumed.predictions)
    assert resumed.predictions.equals(run(loans_file, None, model=model).predictions)


def test_the_stored_config_reprices_with_the_same_object(finished, folder, tape):
    fewer = {"selection.share": 0.1}
    again = backtest.run(folder / "config.toml", tape, folder, overrides=fewer, model=scaled())
    assert again.summary["ledger"]["new_predictions"] == 0
    assert 0 < len(again.positions) < len(finished.positions)


def test_another_object_is_refused_with_what_differs(folder, tape):
    differs = r"gaussiannb__var_smoothing was 0\.1, and is now 0\.2"
    with pytest.raises(LedgerError, match=differs):
        run(tape, folder, model=scaled(0.2))
    with pytest.raises(ConfigError, match=differs):
        backtest.run(folder / "config.toml", tape, model=scaled(0.2))


def test_the_stored_config_does_not_run_without_its_object(folder, tape, tmp_path):
    assert 'kind = "object Pipeline"' in (folder / "config.toml").read_text()
    elsewhere = shutil.copy(folder / "config.toml", tmp_path)
    for out in (folder, tmp_path / "new"):
        with pytest.raises(ConfigError, match=r"model object \(Pipeline\).*model=\.\.\."):
            backtest.run(elsewhere, tape, out)
    other = backtest.run(elsewhere, tape, overrides={"model.kind": "logistic"})
    assert other.config.model.object is None


def test_a_folder_of_the_first_release_is_known_to_have_had_an_object(folder, tape):
    """It wrote the config's own kind, and recorded only the name of the object's class."""
    config = folder / "config.toml"
    config.write_text(backtest.Config.load("expected-return", SETTINGS).to_toml())
    checksums = json.loads((folder / "checksums.json").read_text())
    (folder / "checksums.json").write_text(
        json.dumps(checksums | {config.name: digest(config.read_bytes())})
    )
    with pytest.raises(ConfigError, match=r"model object \(Pipeline\)"):
        backtest.run(config, tape)

    old = ledger.Ledger(None)
    old.manifest = ledger.Manifest({"model.kind": "object Pipeline"})
    with pytest.raises(LedgerError, match="parameters were not recorded"):
        old.admit(ledger.Ledger(folder / "ledger").manifest.spec, tape)
