from dataclasses import replace
from datetime import date

import lightgbm
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

import backtest
from backtest import Config
from backtest.errors import ConfigError, FitError
from backtest.metrics import Ranking
from backtest.models import boosting, learner_for, linear, tuning
from backtest.models.labels import Labels
from backtest.models.trees import Forest
from tests import tapes

pytestmark = pytest.mark.usefixtures("bare_runs")

LATE = tapes.QUICK | {"walk.start": "2018-01-01"}


def test_our_tree_scores_are_lightgbms():
    rng = np.random.default_rng(0)
    matrix, new = rng.normal(size=(2, 6, 3000)).astype(np.float32)
    label = (matrix[0] * matrix[1] + matrix[2] + rng.normal(size=3000) > 0).astype(np.float32)
    matrix[2:4, label + rng.random(3000) > 1.6], new[:, ::3] = np.nan, np.nan
    params = {"objective": "binary", "num_leaves": 40, "min_child_samples": 5, "n_estimators": 15}
    ours = boosting.Problem(matrix, label, np.zeros(3000)).boost(params).trees
    theirs = lightgbm.train(
        params | boosting.PINNED, lightgbm.Dataset(matrix.T, label, params=boosting.PINNED)
    )
    for rows in (matrix, new):
        assert Forest(ours).score(rows) == pytest.approx(
            theirs.predict(rows.T, raw_score=True), abs=1e-7
        )
    assert Forest(ours).score(new[:, 5:6])[0] == Forest(ours).score(new)[5]


def test_our_logistic_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(4, 5000)).astype(np.float32)
    label, weight = design[0] - design[1] + rng.logistic(size=5000) > 1, rng.uniform(0.5, 2, 5000)
    ours = linear.fit(
        design, label, np.zeros(5000), weight, linear.binomial, linear.ridge(np.full(4, 10))
    ).mean
    theirs = LogisticRegression(C=0.1, tol=1e-8).fit(design.T, label, weight)
    assert ours == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=1e-3)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=40))
def test_auc_and_ks_match_scikit_learn(loans):
    scores, bad = map(np.array, zip(*loans, (1, True), (2, False), strict=True))
    ranking = Ranking.of(scores, bad)
    false, true, _ = sklearn_metrics.roc_curve(bad, scores)
    assert (ranking.auc, ranking.ks) == pytest.approx(
        (sklearn_metrics.roc_auc_score(bad, scores), np.abs(true - false).max())
    )


def test_a_runs_metrics_match_scikit_learn(tape):
    result = backtest.run("safe-high-yield", tape, overrides=tapes.QUICK)
    loans = result.predictions.join(tape.before(date(2030, 1, 1)).outcomes, "loan_id")
    known, model = loans.filter(pl.col("status") != "open"), result.summary["model"]
    bad, counts = (
        known["status"] == "defaulted",
        ("true_negatives", "false_positives", "false_negatives", "true_positives"),
    )
    assert model["auc"] == pytest.approx(sklearn_metrics.roc_auc_score(bad, known["p_default"]))
    assert model["brier"] == pytest.approx(
        sklearn_metrics.brier_score_loss(bad, known["p_default"])
    )
    assert model["sensitivity"] == pytest.approx(
        sklearn_metrics.recall_score(bad, known["predicted_default"])
    )
    assert [model[name] for name in counts] == sklearn_metrics.confusion_matrix(
        bad, known["predicted_default"]
    ).ravel().tolist()
    assert model["open_loans"] == len(loans) - len(known)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("lightgbm", {}),
        ("logistic", {}),
        ("sklearn.linear_model.LogisticRegression", {"C": 0.01}),
        ("sklearn.linear_model.LogisticRegression", {"C": 0.01, "class_weight": "balanced"}),
        ("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 200}),
        ("sklearn.ensemble.RandomForestClassifier", {"n_estimators": 20}),
        ("sklearn.linear_model.LogisticRegression", {"C": 0.01, "class_weight": {"0": 1, "1": 9}}),
        ("sklearn.svm.LinearSVC", {"C": 0.01}),
    ],
)
def test_p_default_is_still_a_probability_with_balanced_classes(kind, params, tape):
    settings = LATE | {"model.kind": kind, "model.params": params, "model.balanced": True}
    result = backtest.run("safe-high-yield", tape, overrides=settings)
    rate = result.steps["train_defaults"].sum() / result.steps["train_loans"].sum()
    assert result.predictions["p_default"].mean() == pytest.approx(rate, abs=0.06)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.kind": "sklearn.utils.os.system"}, "not a scikit-learn classifier"),
        ({"model.kind": "sklearn.ensemble.RandomForestClasifier"}, "Did you mean"),
        ({"model.params": {"machines": "x"}}, "no parameter 'machines'"),
        ({"tuning.grid": {"num_leaves": [1]}}, "num_leaves = 1"),
    ],
)
def test_a_bad_model_is_refused(settings, message, tape):
    with pytest.raises(ConfigError, match=message):
        backtest.run("safe-high-yield", tape, overrides=LATE | settings)


class Brittle(ClassifierMixin, BaseEstimator):
    def fit(self, features, label):
        raise ArithmeticError("no convergence")

    def predict_proba(self, features):
        raise AssertionError


def test_a_failed_fit_names_its_date_and_freezes_nothing(tape, tmp_path):
    with pytest.raises(FitError, match=r"2018-07-01.*no convergence"):
        backtest.run(
            "safe-high-yield",
            tape,
            tmp_path,
            overrides=LATE | {"walk.start": "2018-07-01"},
            model=Brittle(),
        )
    assert not list(tmp_path.rglob("*.parquet"))


def window(tape, overrides):
    config = Config.load("safe-high-yield", overrides)
    return (
        learner_for(config),
        Labels(tape, config.model, survival=False).at(date(2019, 1, 1)),
        config,
    )


@pytest.mark.parametrize(
    "settings", [{}, {"tuning.split": "time"}, {"tuning.objective": "trade-off"}]
)
def test_tuning_passes_over_a_model_that_learns_nothing(settings, tape):
    grid = {"tuning.grid": {"min_child_samples": [10**6, 20]}}
    unranked = replace(tape, layout=replace(tape.layout, risk_rank="none"))  # no head start
    assert tuning.best_params(*window(unranked, grid | settings)) == {"min_child_samples": 20}


@pytest.mark.parametrize(
    ("target", "value"), [("sensitivity", 0.8), ("share", 0.3), ("dollars", 400_000)]
)
def test_a_tuned_cut_off_meets_its_target_on_new_loans(target, value, tape):
    result = backtest.run(
        "safe-high-yield",
        tape,
        overrides=LATE
        | {f"tuning.cutoff_{target}": value, "walk.start": "2016-01-01", "model.kind": "logistic"},
    )
    loans = result.predictions.join(tape.listings, "loan_id").filter(predicted_default=0)
    found = {
        "sensitivity": result.summary["model"]["sensitivity"],
        "share": len(loans) / len(result.predictions),
        "dollars": loans["amount"].sum() / 36,
    }
    assert found[target] == pytest.approx(value, rel=0.25)


def test_shuffled_cross_validation_is_labelled(tape):
    result = backtest.run("safe-high-yield", tape, overrides=LATE | {"report.shuffled_check": True})
    assert result.summary["model"]["shuffled"]["sees_the_future"] and "sees the future" in " ".join(
        repr(result).split()
    )
