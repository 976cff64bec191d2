"""Selection, sweeps and `score` at a price, from forecasts that were frozen at par."""

import pytest

import backtest
from backtest.features.derived import with_features
from backtest.models import as_stored, restored
from backtest.results.ledger import Ledger
from backtest.tape.economics import Economics
from tests import tapes

SETTINGS = tapes.QUICK | {"model.kind": "logistic", "walk.start": "2018-07-01"}
HURDLE = 0.04
DEAR = {"purchase.price": 1.03, "purchase.target_irr": HURDLE}
BY_RETURN = {"selection": {"min_expected_return": HURDLE}}


@pytest.fixture(scope="module")
def dear(tape, tmp_path_factory):
    """A run at 103, into the folder of one at par, and that one."""
    folder = tmp_path_factory.mktemp("bids")
    at_par = backtest.run(BY_RETURN, tape, folder, overrides=SETTINGS)
    return backtest.run(BY_RETURN, tape, folder, overrides=SETTINGS | DEAR), at_par


def test_selection_sees_the_return_at_the_price_without_a_new_walk(dear):
    result, at_par = dear
    assert result.predictions.equals(at_par.predictions)
    assert result.summary["ledger"]["reused_predictions"] == len(at_par.predictions)
    assert 0 < len(result.positions) < len(at_par.positions)
    assert result.positions["expected_return"].min() >= HURDLE
    both = result.positions.join(result.predictions, "loan_id", suffix="_at_par")
    points_lost = (both["expected_return_at_par"] - both["expected_return"]) * 100
    assert (points_lost * both["duration_years"]).is_between(3, 3.6).all()
    first = result.positions.row(0, named=True)
    assert result.explain(first["loan_id"]).expected_return == first["expected_return"]
    assert "approximated_loans" not in result.summary["purchase"]
    assert "picks depend on the price" in " ".join(repr(result).split())


def test_a_listing_is_picked_where_its_bid_reaches_its_price(dear, rows, tape, tmp_path):
    result, _ = dear
    listings = rows.filter(issue_d="Jul-2018")
    for _ in range(2):  # its own file may be replaced
        scored = backtest.score(result, listings, tmp_path / "bids.csv", data=tape)
    table = scored.table
    assert "too low" in " ".join(scored.notes)  # a classifier's, from resolved loans
    assert table["picked"].equals(table["bid"] >= table["price"], check_names=False)
    assert 0 < table["picked"].sum() < len(table)


def test_forecasts_without_durations_are_approximated_and_labelled(dear, tape):
    result, _ = dear
    scores = result.predictions.select("loan_id", "as_of", "expected_return", score="p_default")
    outside = backtest.run(BY_RETURN, tape, overrides=DEAR | {"model.scores": scores})
    assert outside.summary["purchase"]["approximated_loans"] == len(scores)
    assert "are approximate" in " ".join(repr(outside).split())
    both = outside.positions.join(result.positions, "loan_id")
    assert (both["expected_return"] - both["expected_return_right"]).abs().max() < 0.004


def test_a_model_stored_without_speeds_still_scores_as_if_none_prepaid(dear, tape):
    result, _ = dear
    model = Ledger(result.folder / "ledger").model_of(result.steps["as_of"][-1]).model
    stored = as_stored("logistic", model)
    assert restored("logistic", stored) == model and stored.pop("prepayment")["by_term"]
    listings = with_features(tape, result.config.features).listings.tail(20)
    old, new = (
        each.predict(listings, Economics()) for each in (restored("logistic", stored), model)
    )
    assert (old.p_default == new.p_default).all() and old.duration_years is None
    # The same defaults weigh less on money that stays lent for longer.
    assert (old.expected_return > new.expected_return).all()


def test_a_sweep_of_prices_shares_one_walk(tape):
    config = BY_RETURN | {"sweep": {"purchase.price": [0.98, 1.02]}}
    compared = backtest.compare([config], tape, overrides=SETTINGS)
    assert compared.table["ledger"].n_unique() == 1
    assert "0.98" in compared.table["name"][0]
    assert "purchase.price is 0.98" in " ".join(compared.summary["notes"])
    page = " ".join(repr(compared).split())
    assert "buying every loan at the winner's price" in page
    assert f"the runner-up's {100 * compared.table['lift'][1]:+.2f}" in page
