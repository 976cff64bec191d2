"""How a scikit-learn classifier object is fitted and read."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from backtest import Config
from backtest.models import learner_for
from tests.models.training_sets import p_default, resolved


def fitted(estimator, training, balanced=False):
    config = Config.load("safe-high-yield", {"model.balanced": balanced})
    return learner_for(config, estimator).prepare(training, {}).model


class Weighing(ClassifierMixin, BaseEstimator):
    def fit(self, features, label, sample_weight=None):
        self.weight_of_classes_ = np.bincount(label, sample_weight).tolist()

    def predict_proba(self, features):
        return np.full((len(features), 2), 0.5)


class Counting(Weighing):
    def fit(self, features, label):
        super().fit(features, label)


@pytest.mark.parametrize(
    ("estimator", "balanced", "expected"),
    [
        (Weighing(), False, [800, 200]),
        (Weighing(), True, [500, 500]),
        (Counting(), True, [800, 800]),
    ],
)
def test_balanced_classes_weigh_the_same(estimator, balanced, expected):
    model = fitted(estimator, resolved((1000, 20, 20)), balanced)
    assert model.estimator.weight_of_classes_ == expected


@pytest.mark.parametrize("balanced", [False, True])
def test_certainty_is_a_probability_too(balanced):
    model = fitted(DecisionTreeClassifier(), resolved((200, 0, 100)), balanced)
    assert p_default(model) == [0, 1]


def test_a_pipelines_importance_is_its_last_steps():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    assert fitted(pipeline, resolved((1000, 5, 30))).importance == {"risky": 1}
