from datetime import date
from itertools import cycle, islice

import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

import backtest
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.publishers.lending_club.columns import KNOWN_LATER
from backtest.study.explaining import explain
from tests import oracle, tapes

pytestmark = pytest.mark.usefixtures("bare_runs")

LATE = tapes.QUICK | {"walk.start": "2018-07-01", "features.text": True}
LOGISTIC = tapes.QUICK | {"model.kind": "logistic", "walk.step": "1y"}
LAST_MONTH = {"walk.start": "2018-12-01"}


@pytest.fixture(scope="module")
def listings(rows):
    """The last month's loans, spelled as a listings file spells them."""
    return (
        rows.filter(issue_d="Dec-2018")
        .drop(*KNOWN_LATER, "issue_d")
        .with_columns(
            pl.col("purpose").replace(
                {"small_business": "Business", "credit_card": "Credit card refinancing"}
            ),
            is_inc_v=pl.lit("TRUE"),
            list_d=pl.lit("12-14-2018 18:01:57"),
        )
    )


@pytest.fixture(scope="module")
def logistic_run(loans_file, tmp_path_factory):
    """A run that stops years before its file does, with a yearly clock."""
    folder = tmp_path_factory.mktemp("logistic")
    dates = {"walk.start": "2015-01-01", "walk.end": "2015-03-31", "data.as_of": "2015-06-01"}
    backtest.run("expected-return", loans_file, folder, overrides=LOGISTIC | dates)
    return folder


def dated(listings, *days):
    """The listings, with these dates in turn."""
    return listings.with_columns(list_d=pl.Series(islice(cycle(days), len(listings))))


@pytest.fixture(scope="module")
def november(rows):
    """The download of 1 December 2018, before that month's loans."""
    then = tapes.downloaded_on(rows, date(2018, 12, 1))
    return backtest.load(then.filter(pl.col("issue_d") != "Dec-2018"))


@pytest.mark.parametrize(
    "settings",
    [
        {"model.kind": "hazard", "model.params.n_estimators": 10},
        {"model.kind": "lightgbm", "model.params.n_estimators": 10, "features.text": True},
        {"model.kind": "lightgbm", "model.params.n_estimators": 10, "model.target": "return"},
        {
            "model.kind": "logistic",
            "tuning": {"grid": {"C": [0.001, 0.1]}, "cutoff_share": 0.6, "folds": 2},
        },
    ],
)
def test_a_listing_gets_the_score_that_a_later_download_freezes(
    settings, listings, november, tape, tmp_path
):
    backtest.run(
        "safe-high-yield", november, tmp_path, overrides=settings | {"walk.start": "2018-11-01"}
    )
    scored = backtest.score(tmp_path, listings, data=november)
    later = backtest.run("safe-high-yield", tape, overrides=settings | LAST_MONTH)

    columns = ["loan_id", "p_default", "predicted_default", "expected_return", "model_id"]
    assert scored.table.select(columns).equals(later.predictions.select(columns))
    assert set(scored.table.filter("picked")["loan_id"]) == set(later.positions["loan_id"])
    assert (scored.unseen, scored.notes) == ({}, ())
    for listing in scored.table.head(2).to_dicts():
        found = explain(later.workings, later.config, listing["loan_id"])
        assert (listing["rank"], listing["reason"]) == (found.rank, found.reason)
        names = [words.partition(" ")[0] for words in listing["leading_features"].split("; ")]
        assert names == [each.feature for each in found.contributions[:3]]


def test_each_listing_is_scored_on_all_that_was_known_on_its_date(logistic_run, listings, rows):
    days = ["2007-01-15", "2014-05-15", "2017-09-15"]
    scored = backtest.score(logistic_run, dated(listings, *days)).table
    known = [
        f"{day}/{len(oracle.resolved_by(rows.to_dicts(), day))}"
        for day in (date(2014, 5, 1), date(2017, 9, 1))
    ]
    assert scored["model_id"].unique(maintain_order=True).to_list() == [None, *known]
    too_early = scored.filter(pl.col("model_id").is_null())
    assert set(too_early.select("picked", "reason").rows()) == {(False, "It has no score.")}
    with pytest.raises(DataError, match="Too little was known by the listings' date, 2007-01-15"):
        backtest.score(logistic_run, dated(listings, days[0]))


def test_what_happened_after_the_listings_moves_no_score(logistic_run, listings, rows, tmp_path):
    other = backtest.load(tapes.with_other_future(rows, date(2016, 3, 1)))
    backtest.run("expected-return", other, tmp_path, overrides=LOGISTIC | LAST_MONTH)
    offer = dated(listings, "2016-03-20")
    assert backtest.score(tmp_path, offer, data=other).table.equals(
        backtest.score(logistic_run, offer).table
    )


def test_a_later_download_is_learned_from_and_an_old_one_is_noted(listings, rows, tmp_path):
    file = tmp_path / "loans.parquet"
    tapes.downloaded_on(rows, date(2017, 5, 1)).write_parquet(file)
    folder = tmp_path / "run"
    backtest.run("expected-return", file, folder, overrides=LOGISTIC | {"walk.start": "2017-01-01"})
    behind = backtest.score(folder, listings)
    assert behind.table["model_id"][0].startswith("2017-05-01/")
    assert "18 months older than the listings" in behind.notes[0]
    with pytest.raises(DataError, match="is older"):
        backtest.score(folder, listings, data=tapes.downloaded_on(rows, date(2016, 5, 1)))

    rows.write_parquet(file)
    fresh = backtest.score(folder, listings)
    assert fresh.table["model_id"][0].startswith("2018-12-01/") and not fresh.notes

    file.unlink()
    gone = backtest.score(folder, listings)
    assert gone.table["model_id"][0] == backtest.Result.open(folder).steps["model_id"][-1]
    assert "2017-01-01 was used. It is 23 months older" in gone.notes[0]
    with pytest.raises(LookAheadError, match="after a listing of 2016-12-15"):
        backtest.score(folder, dated(listings, "2016-12-15", "2018-12-15"))


@pytest.mark.parametrize(
    ("account", "key"),
    [
        ({"starting_cash": 110, "monthly_deposit": 500}, "starting_cash"),
        ({"starting_cash": 0, "monthly_deposit": 110}, "monthly_deposit"),
    ],
)
def test_picks_are_kept_within_the_accounts_first_deposit(account, key, listings, tape, tmp_path):
    settings = {"account": account, "selection.rank": "dti"} | LAST_MONTH
    backtest.run("buy-all", tape, tmp_path, overrides=settings)
    scored = backtest.score(tmp_path, listings)
    best = scored.table.drop_nulls("rank").sort("rank")
    assert best["invest"].head(5).to_list() == [25, 25, 25, 25, 0] and best["invest"].sum() == 100
    assert "10.00 was left of the account's cash" in best["reason"][4]
    assert f"account.{key}, 110.00" in scored.notes[0]


def test_a_rule_sees_the_past_as_the_listings_date_began(listings, rows, tape, tmp_path):
    seen = []

    def rule(batch, past):
        seen.append(len(past.listings))
        return batch["grade"] == "A"

    backtest.run("buy-all", tape, tmp_path, overrides=LAST_MONTH, rule=rule)
    backtest.score(tmp_path, dated(listings, "2016-03-20"), data=tape, rule=rule)
    assert seen[-1] == len(rows.filter(tapes.day("issue_d") < date(2016, 3, 20)))
    with pytest.raises(DataError, match=r"past\.listings needs the run's loans"):
        backtest.score(tmp_path, listings, rule=rule)
    assert backtest.score(tmp_path, listings, rule=lambda batch, past: batch).table["picked"].all()


def test_a_feature_function_reads_the_past_for_listings_too(listings, rows, tmp_path):
    def per_loan(batch, past):
        return {"mine": batch["dti"] / max(len(past.listings), 1)}

    recent = backtest.load(rows.filter(tapes.day("issue_d") >= date(2018, 10, 1)))
    settings = {"selection": {"filter": "mine > 0.05"}}
    result = backtest.run(
        "buy-all", recent, tmp_path, overrides=settings | LAST_MONTH, features=per_loan
    )
    offer = dated(listings, "2018-12-01")
    picks = backtest.score(tmp_path, offer, data=recent, features=per_loan).table.filter("picked")
    assert picks["loan_id"].equals(result.positions["loan_id"]) and 0 < len(picks) < len(offer)
    with pytest.raises(ConfigError, match="pass it again"):
        backtest.score(tmp_path, offer, data=recent)
    with pytest.raises(ConfigError, match="needs the run's loans"):
        backtest.score(tmp_path, offer, features=per_loan)


def test_picks_are_replaced_whether_or_not_they_had_reasons(logistic_run, listings, tmp_path):
    out = tmp_path / "picks.csv"
    table = backtest.score(logistic_run, listings.head(3), out).table
    written = out.read_bytes()
    backtest.score(logistic_run, listings.head(3), out)
    table.drop("rank", "reason", "leading_features").write_csv(out, line_terminator="\r\n")
    backtest.score(logistic_run, listings.head(3), out)
    assert out.read_bytes() == written


def test_listings_need_a_date_and_a_run_its_own_model(logistic_run, listings):
    with pytest.raises(DataError, match="has no column"):
        backtest.score(logistic_run, listings.drop("list_d"))
    with pytest.raises(ConfigError, match="used no model object"):
        backtest.score(logistic_run, listings, model=object())


def test_a_model_object_must_be_the_runs_own(listings, tape, tmp_path):
    result = backtest.run(
        "expected-return", tape, tmp_path, overrides=LAST_MONTH, model=GaussianNB()
    )
    scored = backtest.score(tmp_path, listings, data=tape, model=GaussianNB())
    assert scored.table["p_default"].equals(result.predictions["p_default"])
    assert scored.table["leading_features"].is_null().all()
    with pytest.raises(ConfigError, match="another model object"):
        backtest.score(tmp_path, listings, data=tape, model=GaussianNB(var_smoothing=0.1))
    with pytest.raises(DataError, match="is not stored"):
        backtest.score(tmp_path, listings, model=GaussianNB())


def test_unseen_categories_are_counted_and_missing_columns_refused(
    listings, tape, tmp_path, command
):
    backtest.run(
        "safe-high-yield", tape, tmp_path / "run", overrides=LATE | {"model.kind": "logistic"}
    )
    listings.head(2).with_columns(purpose=pl.lit("Yacht"), id=pl.Series(["=1+1", "7"])).write_csv(
        tmp_path / "offer.csv"
    )
    status, printed, _ = command("score", "run", "offer.csv", "--out", "picks.csv")
    assert status == 0 and "purpose 2" in printed
    assert "'=1+1" in (tmp_path / "picks.csv").read_text()
    assert command("score", "run", "offer.csv", "--out", "run/predictions.parquet")[0] == 2
    with pytest.raises(DataError, match=r"lack columns.*dti"):
        backtest.score(tmp_path / "run", listings.drop("dti"))
