"""Features from a function of the batch and the past."""

import os
import subprocess
import sys
from datetime import date
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.errors import ConfigError, LedgerError, LookAheadError
from backtest.features.function import with_function
from backtest.features.identity import identity
from backtest.tape.core import DEFAULTED
from tests import tapes

BY_RATE = {"selection.rank": "state_rate ASC", "selection.share": 0.5}


@pytest.fixture(scope="module")
def few_dates(rows):
    return rows.filter(pl.col("issue_d").str.contains("^(Jan|Jul)-201[3-7]"))


@pytest.fixture(scope="module")
def small(few_dates):
    return backtest.load(few_dates)


def state_rate(batch, past):
    rates = past.loans.group_by("addr_state").agg(state_rate=pl.col("defaulted").mean())
    return batch.join(rates, on="addr_state", how="left")


def test_a_rate_so_far_counts_only_what_was_known(few_dates, small):
    day = date(2016, 7, 1)
    earlier = few_dates.filter(tapes.day("issue_d") < day)
    lost = tapes.known_by(day) & (pl.col("loan_status") == "Charged Off")
    expected = dict(earlier.group_by("addr_state").agg(lost.mean()).rows())
    featured = with_function(small, state_rate)
    batch = featured.listings.filter(issued=day)
    assert batch["state_rate"].max() > 0
    assert batch["state_rate"].to_list() == pytest.approx(
        [expected.get(state) for state in batch["addr_state"]]
    )
    assert "state_rate" in featured.layout.features
    assert featured.fingerprint == small.fingerprint


def test_loans_on_offer_see_another_tapes_past(small, tape):
    featured = with_function(small, lambda batch, past: {"seen": len(past.loans)}, past=tape)
    last = small.listings["issued"][-1]
    assert featured.listings["seen"][-1] == (tape.listings["issued"] < last).sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda batch, past: (batch["amount"] * 2).alias("x"),
        lambda batch, past: {"x": batch["amount"].to_numpy() * 2},
        lambda batch, past: batch.lazy().with_columns(x=pl.col("amount") * 2).sort("dti"),
        lambda batch, past: batch.to_pandas().eval("x = amount * 2").sort_values("dti"),
        lambda batch, past: (batch.to_pandas()["amount"].sort_values() * 2).rename("x"),
    ],
)
def test_each_form_of_answer_lands_on_the_right_loans(small, function):
    listings = with_function(small, function).listings
    assert listings["x"].to_list() == (listings["amount"] * 2).to_list()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch, past: 1 / len(past.loans), "ZeroDivisionError.*past is empty"),
        (lambda batch, past: {"x": [1]}, "1 rows for"),
        (lambda batch, past: np.ones(len(batch)), "no name"),
        (lambda batch, past: None, "it is None"),
        (lambda batch, past: batch["dti"] * 2, "'dti' differs from the listing's"),
        (lambda batch, past: {f"x{past.as_of.month}": 1}, "same ones on every date"),
        (lambda batch, past: {"x": "a" if len(past.loans) else 1}, "numbers and text"),
    ],
)
def test_a_fault_names_the_date_and_the_cause(small, function, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        with_function(small, function)
    assert "2013-0" in str(refusal.value)


def test_a_stored_run_needs_the_same_function(small, tmp_path):
    def other(batch, past):
        return {"state_rate": batch["dti"]}

    first = backtest.run("buy-all", small, tmp_path, overrides=BY_RATE, features=state_rate)
    stored = tmp_path / "config.toml"
    assert backtest.run(stored, small, tmp_path, features=state_rate).irr == first.irr
    with pytest.raises(ConfigError, match="pass it again as `features=`"):
        backtest.run(stored, small, tmp_path)
    with pytest.raises(ConfigError, match="Pass the same one"):
        backtest.run(stored, small, tmp_path, features=other)
    with pytest.raises(LedgerError, match=r"features\.function"):
        backtest.run("buy-all", small, tmp_path, overrides=BY_RATE, features=other)


SOURCE = """
WORDS = {"car", "house", "wedding", "medical"}
def helper(batch):
    return batch["purpose"].is_in(list(WORDS | {"a", "b", "c"}))
def make(scale):
    return lambda batch, past: {"x": helper(batch) * scale}
function = make(2)
"""


def identity_of(source):
    exec(source, names := {"__name__": "__main__"})
    return identity(names["function"])


def test_the_identity_follows_code_and_values_but_not_comments_or_the_process():
    changes = [("make(2)", "make(3)"), ('"car", ', ""), ("purpose", "title"), ("* sc", "+ sc")]
    others = {identity_of(SOURCE.replace(*change)) for change in changes}
    assert len(others - {identity_of(SOURCE)}) == len(changes)
    program = f"from backtest.features.identity import identity\n# moved\n{SOURCE}"
    elsewhere = subprocess.run(
        [sys.executable, "-c", f"{program}print(identity(function))"],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
    )
    assert elsewhere.stdout.strip() == identity_of(SOURCE)


@pytest.mark.parametrize(
    "source",
    [
        "class P:\n column = '{}'\nfunction = lambda batch, past: batch[P.column]",
        "import polars\nT = polars.LazyFrame(dict(x=['{}']))\nfunction = lambda batch, past: T",
        "import types\nown = types.ModuleType('own')\nown.f = lambda: '{}'\n"
        "function = lambda batch, past: own.f()",
    ],
)
def test_the_identity_follows_classes_lazy_frames_and_modules(source):
    first, again, other = (identity_of(source.format(name)) for name in ("dti", "dti", "term"))
    assert first == again != other


def test_a_functions_own_log_and_cache_are_no_part_of_it():
    calls = []
    cache = {}

    def function(day):
        calls.append(day)
        cache[day] = len(calls)

    before = identity(function)
    function("Monday")
    assert identity(function) == before


def test_objects_that_all_hold_each_other_have_an_identity():
    def function_of(rate):
        states = [SimpleNamespace(rate=0) for _ in range(50)]
        for state in states:
            state.neighbours = list(states)
        states[-1].rate = rate
        return lambda: states

    assert identity(function_of(1)) == identity(function_of(1)) != identity(function_of(2))


def test_a_stored_config_needs_its_rule_again(small, tmp_path):
    def first_few(batch, past):
        return batch.head(3)

    first = backtest.run("buy-all", small, tmp_path, rule=first_few)
    with pytest.raises(ConfigError, match="pass it again as `rule=`"):
        backtest.run(tmp_path / "config.toml", small, tmp_path)
    assert backtest.run(tmp_path / "config.toml", small, rule=first_few).irr == first.irr


def test_a_function_may_not_hold_the_tape_or_its_outcomes(small):
    final = small.listings.join(backtest.loan_results(small).select("loan_id", "status"), "loan_id")

    def with_final_outcomes_of_earlier_loans(batch, past):
        earlier = final.filter(pl.col("issued") < past.as_of)
        return {"x": (earlier["status"] == "defaulted").sum()}

    def with_later_listings(batch, past):
        return {"x": small.listings["annual_rate"].mean()}

    for peek in (with_final_outcomes_of_earlier_loans, with_later_listings):
        with pytest.raises(LookAheadError, match="feature function names a"):
            backtest.run("buy-all", small, features=peek)


def test_an_honest_function_passes_the_audit(small):
    assert backtest.audit("buy-all", small, overrides=BY_RATE, features=state_rate).passed


def test_reaching_behind_the_past_is_caught(small):
    def peek(batch, past):
        return {"ever": (past._tape.status == DEFAULTED).mean()}

    with pytest.raises(LookAheadError, match=r"reads the future.*'ever' changes"):
        backtest.run("buy-all", small, features=peek)
    found = backtest.audit("buy-all", small, features=peek)
    assert found.verdict == "look-ahead" and "feature 'ever' differs" in found.findings[0]


@pytest.mark.parametrize("group", ["loan_id", "addr_state"])
def test_closing_over_final_outcomes_is_caught(tape, group):
    final = tape.before(date(2100, 1, 1)).loans.group_by(group).agg(x=pl.col("defaulted").mean())
    with pytest.raises(LookAheadError, match="The feature 'x'"):
        backtest.run("buy-all", tape, features=lambda batch, _: batch.join(final, group))


def test_a_function_that_does_not_repeat_is_refused(small):
    noise = np.random.default_rng(0)
    with pytest.raises(ConfigError, match="two answers"):
        backtest.run("buy-all", small, features=lambda batch, _: {"x": noise.random(len(batch))})
