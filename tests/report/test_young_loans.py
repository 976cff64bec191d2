"""A model is judged on open loans too, and its forecasts against defaults at the same age."""

import json
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from sklearn.metrics import roc_auc_score, roc_curve

import backtest
from backtest.metrics import Ranking
from backtest.report.blocks import PageTable
from backtest.report.sections import model as model_section
from backtest.results.age_adjusted import Seasoned
from backtest.results.seasoning import seasoning
from backtest.results.summary.plain import from_plain
from backtest.results.summary.run import RunSummary
from tests import tapes
from tests.summary_oracle.seasoning import shares_known_by_age

OLD_RUN = Path(__file__).parents[1] / "results/format-1/run/summary.json"
AS_OF = date(2018, 7, 1)


@pytest.fixture(scope="module")
def young(tape):
    settings = {"data.as_of": AS_OF, "model.kind": "logistic", "report.shuffled_check": True}
    return backtest.run("safe-high-yield", tape, overrides=tapes.QUICK | settings)


@pytest.fixture(scope="module")
def loans(rows):
    """Each loan as it stood on AS_OF, with its seasoning worked out one age at a time."""
    issued = tapes.day("issue_d")
    charged_off = tapes.day("last_pymnt_d").fill_null(issued).dt.offset_by("5mo")
    loans = rows.filter(issued < AS_OF).select(
        loan_id=pl.col("id").cast(pl.String),
        term=pl.col("term").str.extract(r"(\d+)").cast(int),
        reached=tapes.months_between(issued, pl.lit(AS_OF)) - 1,
        age=tapes.months_between(issued, charged_off),
        bad=tapes.known_by(AS_OF) & (pl.col("loan_status") == "Charged Off"),
        over=tapes.known_by(AS_OF).fill_null(False).all().over(issued),
    )
    shares = {}
    for term in (36, 60):
        defaults = loans.filter("bad", term=term).select("age", "reached").rows()
        shares[term] = shares_known_by_age(term, defaults)
    keys = loans.select("term", "reached", "over").iter_rows()
    return loans.with_columns(w=pl.Series([1.0 if over else shares[t][a] for t, a, over in keys]))


def test_the_measures_match_scikit_learn_with_slowly_worked_weights(young, loans):
    scored = young.predictions.join(loans, "loan_id")
    bad, p, w, flagged = (
        scored[name].to_numpy() for name in ("bad", "p_default", "w", "predicted_default")
    )
    weight = np.where(bad, 1, w)
    false, true, _ = roc_curve(bad, p, sample_weight=weight)
    model = young.summary["model"]
    expected = {
        "seasoning": w.mean(),
        "auc": roc_auc_score(bad, p, sample_weight=weight),
        "ks": np.abs(true - false).max(),
        "default_rate": bad.sum() / w.sum(),
        "brier": (bad * (1 - p) ** 2 + (w - bad) * p**2).sum() / w.sum(),
        "sensitivity": flagged[bad].mean(),
        "false_positive_rate": np.average(flagged[~bad], weights=w[~bad]),
    }
    assert {key: model["age_adjusted"][key] for key in expected} == pytest.approx(expected)
    for vintage in model["by_vintage"]:
        own = scored["issued"].dt.year().to_numpy() == int(vintage["label"])
        assert vintage["predicted_defaults_so_far"] == pytest.approx((p * w)[own].mean())
    assert model["by_vintage"][-1]["age_adjusted"]["default_rate"] is None


def test_the_measures_are_the_ordinary_ones_once_every_loan_has_resolved(rows):
    over = rows.filter(tapes.day("issue_d") < date(2014, 1, 1))
    settings = {"model.kind": "logistic", "model.min_loans": 30, "model.min_defaults": 5}
    model = backtest.run("safe-high-yield", over, overrides=tapes.QUICK | settings).summary["model"]
    adjusted = model["age_adjusted"]
    assert model["open_loans"] == 0 and model["auc"] is not None
    assert adjusted.pop("seasoning") == 1
    for curve in ("roc", "lender_roc"):
        assert adjusted.pop(curve) == model[curve]
    assert adjusted == pytest.approx({key: model[key] for key in adjusted})


def test_young_loans_foretell_their_final_measures_where_resolved_ones_mislead():
    random = np.random.default_rng(0)
    size = 100_000
    seen = np.linspace(1, 0, size)
    p_default = random.uniform(0, 0.1, size) + 0.1 * seen  # older loans scored worse
    defaults = random.random(size) < p_default
    so_far = defaults & (random.random(size) < seen)
    resolved = so_far | (~defaults & (random.random(size) < seen**4))
    measures = Seasoned(
        month=np.zeros(size),
        seasoning=seen,
        defaulted=so_far,
        p_default=p_default,
        lender_rank=p_default,
        flagged=p_default > 0.1,
        probabilities=True,
    ).measures()
    final = roc_auc_score(defaults, p_default, sample_weight=seen)
    assert measures.auc == pytest.approx(final, abs=0.01)
    assert abs(Ranking.of(p_default[resolved], so_far[resolved]).auc - final) > 0.03
    assert measures.default_rate == pytest.approx(np.average(defaults, weights=seen), rel=0.03)


def test_a_tape_with_no_default_yet_is_seasoned_by_the_assumed_timing():
    open_loans = [
        tapes.loan(at, "Feb-2019", "Current", "Dec-2019", 1066.2, out_prncp=210) for at in range(5)
    ]
    shares = seasoning(backtest.load(tapes.frame(*open_loans)))
    # Ten months old, so it is known of a first payment missed by month 6 of 12.
    assert shares == pytest.approx(beta.cdf(0.5, 2, 3))


def shown(summary):
    """The first screen, and the titles and headings of the section."""
    blocks = model_section.section(summary).blocks
    headings = [block.header for block in blocks if isinstance(block, PageTable)]
    return json.dumps([model_section.answers(summary), [each.title for each in blocks], headings])


def test_the_page_shows_only_measures_that_allow_for_open_loans(young):
    model = young.summary["model"]
    text = shown(young.typed_summary)
    assert f"AUC {model['age_adjusted']['auc']:.3f}" in text and "can still move" in text
    assert f"AUC of {model['shuffled']['age_adjusted_auc']:.3f}" in text
    assert f"{model['auc']:.3f}" not in text
    predicted = young.figures()["Calibration by vintage"].data[0].y
    assert list(predicted) == [each["predicted_defaults_so_far"] for each in model["by_vintage"]]


def test_a_summary_of_the_first_release_says_that_it_is_of_resolved_loans():
    stored = json.loads(OLD_RUN.read_text())
    assert stored["model"]["open_loans"]
    text = shown(from_plain(RunSummary, stored))
    assert f"AUC {stored['model']['auc']:.3f}" in text and "a biased sample" in text


@pytest.mark.parametrize(
    ("selection", "python_rule", "quoted"),
    [
        ({"filter": "PREDICTED_DEFAULT = 0"}, False, True),
        ({"rank": "annual_rate - predicted_default"}, False, True),
        ({"rank": "expected_return", "max_p_default": 0.1}, False, False),
        ({"filter": "predicted_default = 0"}, True, False),
    ],
)
def test_errors_are_quoted_only_for_a_cut_off_that_is_used(young, selection, python_rule, quoted):
    summary = young.typed_summary
    summary = replace(
        summary,
        config={f"selection.{key}": value for key, value in selection.items()},
        python_rule=python_rule,
        model=replace(summary.model, balanced=True),
    )
    text = shown(summary)
    for words in ("false negative rate", "Confusion matrix", "Sensitivity"):
        assert (words in text) == quoted
