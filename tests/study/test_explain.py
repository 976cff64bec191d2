import math
from dataclasses import replace
from itertools import count, permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from backtest.errors import DataError
from backtest.features.cleaning import Cleaning, Column
from backtest.features.sql.conditions import conditions
from backtest.models import classifiers, lightgbm, logistic
from backtest.models.contributions import Contributions
from backtest.models.risk import Score
from backtest.models.trees import Split, Tree
from backtest.study.explaining import explain
from backtest.study.parts import Parts
from tests import tapes
from tests.portfolio.test_selection import MARKET

LATE = tapes.QUICK | {"walk.start": "2018-07-01"}
BY_RATE = {"selection.rank": "int_rate"}


def why(result, loan_id):
    return explain(result.workings, result.config, loan_id)


@pytest.fixture(scope="module")
def market():
    """January has ids 1 to 3, of grades ACC. February has 4 to 8, ABCCC. Rates rise with ids."""
    return backtest.load(MARKET)


@pytest.mark.parametrize(
    ("settings", "loan_id", "limit", "words"),
    [
        ({"selection.share": 0.5}, 6, "selection.share", "number 3 of 5 that qualify; "),
        ({"selection.share": 0.5}, 5, "selection.share", "but selection.share = 0.5 allows 3 of"),
        ({"selection.share": 0.9, "selection.count": 1}, 7, "selection.count", "but"),
        (
            {"selection.filter": "int_rate > 9 and grade = 'C'"},
            5,
            "selection.filter",
            ": grade = 'C' (grade is B).",
        ),
        ({"selection.rank": "nullif(int_rate, 8)"}, 4, "selection.rank", "no value"),
        ({"selection.budget": 60}, 6, "selection.budget", "25.00, and 10.00 was left"),
        ({"account.starting_cash": 105}, 7, "cash", "25.00, and 5.00 was left"),
        (
            {"selection.count": 4, "selection.caps.grade": 0.5},
            6,
            "selection.caps",
            "2 of the 4 picks to have grade C",
        ),
        (
            {"selection.budget": 60, "selection.caps.grade": 0.4},
            8,
            "selection.caps",
            "Only 2 could be paid",
        ),
        ({"market.whole_loans": False}, 8, "market.whole_loans", "whole buyers"),
        ({"market.max_loan_share": 1e-9}, 8, "market.max_loan_share", "less than a cent"),
        ({"walk.start": "2019-02-01"}, 3, "walk.start", "2019-02-01"),
        ({"walk.end": "2019-01-31"}, 4, "walk.end", "2019-01-31"),
        ({"data.as_of": "2019-02-01"}, 4, "data.as_of", "2019-02-01"),
        (
            {"account": {"starting_cash": 500, "reinvest_until": "2019-01-31"}},
            4,
            "account.reinvest_until",
            "after",
        ),
    ],
)
def test_reasons_worked_by_hand(settings, loan_id, limit, words, market):
    found = why(backtest.run("buy-all", market, overrides=BY_RATE | settings), loan_id)
    assert found.limit == limit
    assert words in found.reason and found.reason in repr(found)


def test_a_rank_counts_the_whole_batch_and_an_id_may_be_a_number_or_text(market):
    result = backtest.run("buy-all", market, overrides=BY_RATE | {"selection.filter": "id < '8'"})
    assert [(why(result, id).rank, why(result, id).batch_size) for id in (1, 7, 8)] == [
        (3, 3),
        (2, 5),
        (1, 5),
    ]
    assert why(result, 7) == why(result, " 7") == why(result, np.int64(7))
    with pytest.raises(DataError, match="None of the run's 8 loans has the id '9'"):
        why(result, 9)


def test_a_python_rule_is_told_from_the_cash_and_never_contradicted(market):
    account = {"account.starting_cash": 30}
    result = backtest.run(
        "buy-all", market, overrides=account, rule=lambda batch, past: batch["grade"] == "A"
    )
    found = [why(result, id) for id in (1, 2, 4)]
    assert [(each.picked, each.limit) for each in found] == [
        (True, "rule"),
        (False, "rule"),
        (False, "cash"),
    ]

    opened = replace(result.workings, parts=Parts())
    assert [explain(opened, result.config, id).limit for id in (1, 4)] == ["rule", "unknown"]

    calls = count()
    result = backtest.run(
        "buy-all",
        market,
        overrides={"account.starting_cash": 500},
        rule=lambda batch, past: batch[: 9 * (next(calls) < 2)],
    )
    assert why(result, 1).picked and why(result, 1).limit == "unknown"


@settings(max_examples=8)
@given(
    share=st.none() | st.floats(0.05, 1),
    most=st.none() | st.integers(1, 60),
    budget=st.none() | st.sampled_from([400, 30_000]),
    cash=st.none() | st.sampled_from([300, 1500, 90_000]),
    caps=st.dictionaries(st.sampled_from(["grade", "purpose"]), st.floats(0.2, 0.9)),
    weight=st.sampled_from(["equal", "size"]),
)
def test_reasons_agree_with_the_positions(share, most, budget, cash, caps, weight, tape):
    selection = {"rank": "dti", "filter": "int_rate > 8", "share": share, "count": most}
    selection |= {"budget": budget, "caps": caps, "weight": weight}
    result = backtest.run(
        "buy-all",
        tape,
        overrides={
            "selection": selection,
            "account.starting_cash": cash,
            "walk.start": "2018-11-01",
        },
    )
    invested = dict(result.positions.select("loan_id", "invested").rows())
    loans = tape.listings.filter(pl.col("issued") == pl.col("issued").max()).to_dicts()
    found = sorted(
        ((why(result, loan["loan_id"]), loan) for loan in loans if loan["dti"] is not None),
        key=lambda pair: pair[0].rank,
    )
    assert [loan["dti"] for _, loan in found] == sorted(loan["dti"] for _, loan in found)[::-1]
    picks = sum(loan["loan_id"] in invested for loan in loans)
    ahead = []
    for each, loan in found:
        assert each.invested == invested.get(each.loan_id, 0)
        assert each.picked == (each.loan_id in invested)
        assert (each.limit == "selection.filter") == (loan["annual_rate"] <= 0.08)
        spent = sum(invested[other["loan_id"]] for other in ahead)
        cost = 25 if weight == "equal" else loan["amount"]
        if each.picked:
            assert each.limit in ("none", "selection.share", "selection.count")
            assert ", but " not in each.reason
            ahead.append(loan)
        elif each.limit == "selection.budget":
            assert spent + cost > budget
        elif each.limit == "cash":
            assert cash and len(ahead) < (most or math.inf)
        elif each.limit in ("selection.share", "selection.count"):
            assert len(ahead) == picks and ", but " in each.reason
        elif each.limit != "selection.filter":
            assert each.limit == "selection.caps"
            for name, cap in caps.items():
                if each.reason.startswith(f"selection.caps.{name}"):
                    assert sum(other[name] == loan[name] for other in ahead) + 1 > cap * picks


@pytest.mark.parametrize(
    ("sql", "parts"),
    [
        (
            "a BETWEEN 1 AND 2 and (b = 'x AND y' AND NOT c)",
            ["a BETWEEN 1 AND 2", "b = 'x AND y'", "NOT c"],
        ),
        ("a AND b OR c", ["a AND b OR c"]),
        ("(a OR b) AND (c OR d)", ["a OR b", "c OR d"]),
        (
            "NOT (a AND b) AND CASE WHEN c AND d THEN e END",
            ["NOT (a AND b)", "CASE WHEN c AND d THEN e END"],
        ),
    ],
)
def test_a_filter_is_cut_only_between_its_conditions(sql, parts):
    assert conditions(sql) == parts


def test_effects_are_shapley_values_worked_out_over_every_order():
    rng = np.random.default_rng(0)
    splits = [
        Split(int(rng.integers(at + 1)), int(rng.integers(4)), rng.normal(), bool(at % 2))
        for at in range(14)
    ]
    score = Score(0.3, (0.5, 0.0, -1.0, 0.0), (Tree(tuple(splits), tuple(rng.normal(size=15))),))
    cleaning = Cleaning(tuple(Column(name, median=0.1, low=-9, high=9) for name in "abcd"), {})
    loans = rng.normal(size=(4, 40)).astype(np.float32)
    loans[rng.random(loans.shape) < 0.15] = np.nan

    expected = np.zeros(loans.shape)
    for order in permutations(range(4)):
        blend = np.full_like(loans, 0.1)
        for feature in order:
            before = score.of(cleaning, blend)
            blend[feature] = loans[feature]
            expected[feature] += (score.of(cleaning, blend) - before) / 24
    listings = pl.DataFrame(dict(zip("abcd", loans, strict=True)))
    assert Contributions.to([score], "", cleaning, listings).effects == pytest.approx(expected)


@pytest.mark.parametrize("learner", [lightgbm.LightGBMLearner, logistic.LogisticLearner])
def test_contributions_add_up_to_the_frozen_log_odds_after_a_top_up(learner, tape, monkeypatch):
    monkeypatch.setattr(classifiers, "LEAST_BLOCK_LOANS", 5)
    kind = learner.__module__.rpartition(".")[2]
    overrides = {"model.kind": kind, "walk.start": "2018-12-01", "selection.max_p_default": 0.15}
    result = backtest.run("buy-all", tape, overrides=overrides)
    (epoch,) = result.workings.priced.desk.forecasts.epochs
    assert epoch.start < epoch.steps[0].as_of
    for loan_id, p_default in result.predictions.select("loan_id", "p_default").head(10).rows():
        found = why(result, loan_id)
        total = found.base + sum(each.effect for each in found.contributions)
        assert total == pytest.approx(math.log(p_default / (1 - p_default)), abs=1e-9)
        assert total == pytest.approx(found.score, abs=1e-9)
        assert (found.limit == "selection.max_p_default") == (p_default > 0.15)


@pytest.fixture(scope="module")
def hazard_run(tape):
    overrides = LATE | {"model.kind": "hazard", "selection.min_expected_return": 0.05}
    overrides["model.params.n_estimators"] = 10
    return backtest.run("buy-all", tape, overrides=overrides)


def test_hazard_contributions_add_up_to_the_risk_behind_the_frozen_forecast(hazard_run, tape):
    for frozen in hazard_run.predictions.tail(5).to_dicts():
        found = why(hazard_run, frozen["loan_id"])
        total = found.base + sum(each.effect for each in found.contributions)
        assert total == pytest.approx(found.score, abs=1e-9)
        assert (found.p_default, found.model_id) == (frozen["p_default"], frozen["model_id"])
        assert found.picked == (frozen["expected_return"] >= 0.05)
        listing = tape.listings.filter(loan_id=found.loan_id)
        values = {each.feature: each.value for each in found.contributions}
        assert values["dti"] == listing["dti"][0]
        assert found.contributions[0].feature in repr(found)


def test_a_score_that_cannot_be_reproduced_is_not_split(hazard_run, tape):
    restated = replace(tape, listings=tape.listings.with_columns(pl.col("dti").reverse()))
    workings = replace(hazard_run.workings, tape=restated)
    frozen = hazard_run.predictions.row(-1, named=True)
    found = explain(workings, hazard_run.config, frozen["loan_id"])
    assert (found.p_default, found.score, found.contributions) == (frozen["p_default"], None, ())
    assert "cannot be fitted again" in repr(found)


def test_the_warm_up_and_a_model_that_is_not_built_in_are_named(tape):
    overrides = tapes.QUICK | {"model.kind": "sklearn.naive_bayes.GaussianNB", "walk.step": "5y"}
    result = backtest.run("buy-all", tape, overrides=overrides)
    assert why(result, tape.listings["loan_id"][0]).limit == "warm-up"
    assert "Only the built-in" in repr(why(result, tape.listings["loan_id"][-1]))


def test_a_loan_without_an_outside_score_says_so_in_an_opened_run(market, tmp_path):
    (tmp_path / "scores.csv").write_text("loan_id,score,as_of\n4,0.1,2019-02-01\n5,0.3,2019-02-01")
    settings = {"model.scores": tmp_path / "scores.csv", "selection.max_p_default": 0.2}
    backtest.run("buy-all", market, tmp_path / "run", overrides=settings)
    opened = backtest.Result.open(tmp_path / "run")
    limits = [opened.explain(id, data=market).limit for id in (1, 4, 5, 6)]
    assert limits == ["no score", "none", "selection.max_p_default", "no score"]
