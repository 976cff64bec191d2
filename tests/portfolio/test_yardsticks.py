import polars as pl
import pytest

import backtest

pytestmark = pytest.mark.usefixtures("bare_runs")


@pytest.mark.parametrize("selection", [{"share": 0.1}, {"count": 3}, {"filter": "dti < 12"}])
def test_the_no_model_rule_buys_as_many_from_each_batch_as_the_strategy(selection, tape):
    result = backtest.run("buy-all", tape, overrides={"selection": selection})
    counts = dict(result.positions["issued"].value_counts().rows())

    def dearest(batch, past):
        ranked = batch.sort("annual_rate", descending=True, maintain_order=True)
        return ranked.head(counts.get(batch["issued"][0], 0))

    by_hand = backtest.run("buy-all", tape, rule=dearest).summary["portfolio"]
    rule = result.summary["yardsticks"]["highest_rate"]
    assert rule == pytest.approx({key: by_hand[key] for key in rule})


@pytest.mark.parametrize("weight", ["equal", "size"])
def test_buy_all_earns_what_its_own_mix_does(weight, tape):
    summary = backtest.run("buy-all", tape, overrides={"selection.weight": weight}).summary
    same_mix = summary["yardsticks"]["random_same_mix"]
    assert same_mix == pytest.approx({key: summary["portfolio"][key] for key in same_mix})


def test_a_comparison_gives_the_same_picks_the_same_figures_as_a_run(tape):
    run = backtest.run("highest-rate", tape).summary
    comparison = backtest.compare(["highest-rate", "buy-all"], tape)
    row = comparison.table.row(by_predicate=pl.col("name") == "highest-rate", named=True)
    for key in ("irr", "loss_rate", "net_loss", "valued_share"):
        assert row[key] == pytest.approx(run["portfolio"][key])
    assert [row["irr_low"], row["irr_high"]] == pytest.approx(run["uncertainty"]["irr"])
    assert [row["lift_low"], row["lift_high"]] == pytest.approx(run["uncertainty"]["lift"])


def test_a_winner_is_not_tested_against_itself(tape):
    text = " ".join(repr(backtest.compare(["highest-rate", "buy-all"], tape)).split())
    assert text.count("told apart") == 1
    assert "told apart" not in repr(backtest.run("buy-all", tape))
