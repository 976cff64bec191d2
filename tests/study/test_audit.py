from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import backtest
from backtest.config.reading import shipped
from backtest.features import derived, series
from backtest.portfolio.selection import Offer
from backtest.synthetic import servicing
from tests import tapes

SETTINGS = tapes.QUICK | {"walk.step": "1y"}


def audit(data, more=(), **options):
    return backtest.audit(
        "safe-high-yield",
        data,
        overrides=SETTINGS | {"model.kind": "logistic"} | dict(more),
        **options,
    )


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_config_passes(name, tape, mortgages):
    data = {
        "auto-loans": servicing.rows(60, pool=servicing.Pool(months=24, buying_months=18)),
        "fannie-mae": mortgages,
        "prosper": tapes.as_prosper(tapes.synthetic(2500, daily=True)),
    }.get(name, tape)
    smaller = (
        {"tuning.grid": {"num_leaves": [2, 3]}, "tuning.every": "9y"}
        if name == "daily-walk"
        else {}
    )
    found = backtest.audit(name, data, overrides=SETTINGS | smaller)
    assert found.passed and len(found.dates) == 3, found


def test_an_account_a_rule_and_a_model_object_pass(tape):
    settings = {"account.starting_cash": 300, "data.publication_lag": 2, "walk.start": "2017-01-01"}
    found = audit(
        tape,
        settings,
        model=LogisticRegression(C=0.01),
        rule=lambda batch, past: batch.sort("p_default").head(3),
    )
    assert found.passed, found


def total_payments(tape):
    return np.bincount(
        tape.payments["loan"], tape.payments["cents"] * tape.payments["months"], len(tape)
    )


def target_encoding(tape):
    return tape.listings.select(pl.lit(tape.status == 2).mean().over("addr_state")).to_series()


def median_of_all_dates(tape):
    return tape.listings["annual_inc"] - tape.listings["annual_inc"].median()


@pytest.mark.parametrize("leak", [total_payments, target_encoding, median_of_all_dates])
def test_a_leaky_feature_is_named(leak, tape, monkeypatch):
    monkeypatch.setattr(
        derived, "_affordability", lambda tape: [pl.Series("planted", leak(tape)).cast(pl.Float32)]
    )
    found = audit(tape)
    assert found.verdict == "look-ahead" and "feature 'planted' differs" in found.findings[0]


def test_a_series_joined_without_its_delay_is_caught(tape, tmp_path, monkeypatch):
    honest = series.join
    monkeypatch.setattr(
        series,
        "join",
        lambda each, tape: honest(
            replace(each, settings=each.settings.model_copy(update={"delay_months": -1})), tape
        ),
    )
    found = audit(tape, {"features.unemployment": tapes.unemployment_file(tmp_path)})
    assert found.verdict == "look-ahead" and "'unemployment_rate' differs" in found.findings[0]


def test_a_rule_that_ranks_against_later_loans_is_caught(command, loans_file, monkeypatch):
    monkeypatch.setattr(Offer, "batches", property(lambda offer: [offer.rows]))
    status, printed, _ = command("audit", "highest-rate", "--data", loans_file)
    assert status == 1 and "picks differ" in printed


def test_an_outcome_disguised_as_a_listing_column_is_caught(rows):
    found = audit(rows.with_columns(revol_bal="total_rec_prncp"))
    assert found.verdict == "look-ahead" and "The feature 'revol_bal'" in found.findings[0]


def test_a_model_that_does_not_repeat_is_told_from_a_leak(tape):
    noise = np.random.default_rng(0)

    class Jittery(LogisticRegression):
        def predict_proba(self, features):
            return noise.random((len(features), 2))

    assert audit(tape, model=Jittery(C=0.01)).verdict == "not repeatable"


def test_nothing_to_compare_is_not_a_pass(tape):
    found = backtest.audit("buy-all", tape, overrides={"selection.filter": "amount < 0"})
    assert (found.passed, found.verdict) == (False, "nothing to compare")
