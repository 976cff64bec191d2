"""`model.inputs = "raw"`, and the libraries whose estimators a config may name."""

import sys
from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import backtest
from backtest import Config
from backtest.errors import ConfigError, FitError
from backtest.models import learner_for
from backtest.models.estimator import unfitted
from backtest.publishers.lending_club.columns import KNOWN_LATER
from tests import tapes

pytestmark = pytest.mark.usefixtures("bare_runs")

LATE = tapes.QUICK | {"walk.start": "2018-07-01"}
RAW = {"model.inputs": "raw"}


def run(data, more=(), **options):
    return backtest.run("safe-high-yield", data, overrides=LATE | dict(more), **options)


def frames_given(data, more=()):
    """The frame that was fitted on, and those that were scored."""
    frames = []

    class Watching(ClassifierMixin, BaseEstimator):
        def fit(self, frame, label):
            frames.append(frame)

        def predict_proba(self, frame):
            frames.append(frame)
            return np.full((len(frame), 2), 0.5)

    run(data, RAW | dict(more), model=Watching())
    return frames


def words_of(*columns, others=()):
    texts = ((TfidfVectorizer(), name) for name in columns)
    return make_pipeline(
        make_column_transformer(*texts, *others), LogisticRegression(solver="liblinear")
    )


def test_the_frame_has_features_and_text_but_no_outcome_id_or_excluded_column(tape):
    fitted, *_ = frames_given(tape, {"features.exclude": ["dti", "int_rate"]})
    assert {"desc", "title", "emp_title", "grade", "amount", "loan_to_income"} <= set(fitted)
    assert not {*KNOWN_LATER, "loan_id", "issued", "dti", "annual_rate", "int_rate"} & set(fitted)
    assert "" in set(fitted["desc"]) and not fitted["desc"].isna().any()
    assert "desc" not in frames_given(tape, {"features.exclude": "Desc"})[0]


def test_the_frame_shows_no_value_or_column_of_the_future(rows):
    later = tapes.day("issue_d") > date(2018, 7, 1)
    changed = rows.with_columns(
        purpose=pl.when(later).then(pl.lit("a new purpose")).otherwise("purpose"),
        tax_liens=pl.when(later).then(1),
    )
    fitted, *scored = frames_given(changed)
    assert "a new purpose" not in fitted["purpose"].cat.categories
    assert "tax_liens" not in fitted
    assert scored[-1].dtypes.equals(fitted.dtypes)
    assert set(scored[-1]["purpose"]) == {""}


@pytest.mark.parametrize("balanced", [False, True])
def test_tf_idf_finds_a_telling_word_among_missing_text(balanced, rows):
    draws = np.random.default_rng(0).random((2, len(rows)))
    bad = (rows["loan_status"] == "Charged Off").to_numpy()
    job = pl.Series(np.where(draws[0] < np.where(bad, 0.8, 0.1), "a juggler", "a clerk"))
    loans = rows.with_columns(desc=pl.when(pl.Series(draws[1] < 0.7)).then(job))
    model = words_of("desc", "emp_title", others=[("passthrough", ["int_rate"])])
    settings = {"model.balanced": balanced, "data.columns.vouched": ["desc"]}
    result = run(loans, RAW | settings, model=model)
    texts = loans.select("desc", loan_id=pl.col("id").cast(str))
    risk = dict(
        result.predictions.join(texts, "loan_id").group_by("desc").agg(pl.mean("p_default")).rows()
    )
    assert risk["a juggler"] > 2 * risk[None] > 4 * risk["a clerk"]


def test_a_column_that_the_frame_lacks_is_met_with_those_it_has(tape):
    with pytest.raises(FitError, match=r"a pandas frame of sub_grade, .* desc"):
        run(tape, RAW, model=words_of("total_pymnt"))


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("xgboost.XGBClassifier", RAW),
        ("xgboost.XGBRegressor", {"model.target": "return"}),
        ("lightgbm.LGBMClassifier", {}),
        ("lightgbm.LGBMRegressor", RAW | {"model.target": "return"}),
        ("catboost.CatBoostClassifier", RAW),
        ("catboost.CatBoostRegressor", {"model.target": "return"}),
    ],
)
def test_a_named_booster_repeats_quietly_and_writes_nothing(
    kind, more, tape, tmp_path, monkeypatch, capfd
):
    pytest.importorskip(kind.partition(".")[0])
    monkeypatch.chdir(tmp_path)
    params = {"n_estimators": 3, "max_depth": 3, "subsample": 0.5}
    chosen = {"model.kind": kind, "model.params": params, **more}
    first, again = (run(tape, chosen, jobs=jobs) for jobs in (1, 2))
    assert first.predictions.equals(again.predictions)
    assert first.summary["model"]["importance"]
    assert not list(tmp_path.iterdir()) and capfd.readouterr() == ("", "")


def test_an_estimator_alone_is_spared_the_free_text(tape):
    trees = {"model.kind": "sklearn.ensemble.HistGradientBoostingClassifier"}
    result = run(tape, RAW | trees | {"model.params.max_iter": 2})
    assert "free text" in result.summary["model"]["dropped"]["desc"]


def test_an_estimator_that_copies_its_lists_as_catboost_does_is_still_copied():
    class Copying(ClassifierMixin, BaseEstimator):
        def __init__(self, names):
            self.names = list(names)

        def fit(self, frame, label):
            raise AssertionError

    given = make_pipeline(Copying(["grade"]))
    copy = unfitted(Config().model, given, {})
    assert copy[0] is not given[0] and copy[0].names == ["grade"]


def test_a_booster_within_a_pipeline_gets_one_thread_and_the_seed():
    from lightgbm import LGBMClassifier

    given = make_pipeline(LGBMClassifier(n_jobs=8, num_threads=8))
    booster = unfitted(Config.load({"model.seed": 7}).model, given, {})[0]
    assert (booster.n_jobs, booster.get_params()["num_threads"], booster.random_state) == (1, 1, 7)
    assert given[0].n_jobs == 8


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        ("lightgbm.train", {}, "is not one of lightgbm.LGBMClassifier"),
        ("xgboost.dask.DaskXGBClassifier", {}, "is not one of"),
        ("os.system", {}, "choose lightgbm"),
        ("catboost.CatBoostClassifier", {}, "pip install catboost"),
        ("lightgbm.LGBMClassifier", {"forcedsplits_filename": "x"}, "may not set"),
        ("lightgbm.LGBMClassifier", {"num_machines": 2}, "may not set"),
        ("lightgbm.LGBMClassifier", {"objective": "binary output_model=x"}, "single word"),
        ("lightgbm.LGBMClassifier", {"alpha": ["1 output_model=x"]}, "single word"),
        ("xgboost.XGBClassifier", {"kwargs": {"nthread": 4}}, "may not set"),
        ("xgboost.XGBClassifier", {"max_dept": 2}, "Did you mean 'max_depth'"),
    ],
)
def test_a_config_can_name_no_other_code_file_or_host(kind, params, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(ConfigError, match=message):
        learner_for(Config.load({"model.kind": kind}).walk_spec).check(params)


def test_a_built_in_model_takes_no_raw_frame(tape):
    with pytest.raises(ConfigError, match="Pass a model object"):
        run(tape, RAW)
