"""Ranks strategies, and tests whether the winner's lead could be luck."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio.uncertainty import Bootstrap

CURVES = 5  # the best strategies, whose profit is charted


@dataclass(frozen=True)
class Entry:
    """A priced strategy. Flows are net, with a row for each of `months`."""

    name: str
    facts: dict[str, Any]
    flows: Array
    buy_all: Array
    highest_rate: Array
    cashflows: pl.DataFrame
    months: list[str]


def _gap(first: Array, second: Array) -> float | None:
    rates = irr(first.sum(axis=0)), irr(second.sum(axis=0))
    return None if rates[0] is None or rates[1] is None else rates[0] - rates[1]


def _ranked(entries: Sequence[Entry]) -> tuple[list[Entry], str]:
    key = "account_irr" if all("account_irr" in entry.facts for entry in entries) else "irr"
    return sorted(
        entries, key=lambda entry: np.inf if entry.facts[key] is None else -entry.facts[key]
    ), key


def _test(bootstrap: Bootstrap, pairs: list[tuple[Array, Array]]) -> dict[str, Any]:
    """The first pair's gap, and its significance among all the pairs."""
    return {"lift": _gap(*pairs[0]), "p_value": bootstrap.p_value(pairs)}


def ranking(entries: Sequence[Entry], seed: int) -> dict[str, Any]:
    ranked, key = _ranked(entries)
    winner, months = ranked[0], entries[0].months
    bootstrap, rows = Bootstrap(len(months), seed), []
    yardsticks = {id(entry.buy_all): entry.buy_all for entry in ranked}
    drawn = {key: bootstrap.irrs(flows) for key, flows in yardsticks.items()}
    for place, entry in enumerate(ranked, start=1):
        draws = bootstrap.irrs(entry.flows)
        own, lift = (
            bootstrap.interval(each) or (None, None)
            for each in (draws, draws - drawn[id(entry.buy_all)])
        )
        rows.append(
            {
                "name": entry.name,
                "rank": place,
                "irr": entry.facts["irr"],
                "irr_low": own[0],
                "irr_high": own[1],
            }
            | {"lift": _gap(entry.flows, entry.buy_all), "lift_low": lift[0], "lift_high": lift[1]}
            | entry.facts
        )
    tests = {
        "buy_all": _test(bootstrap, [(entry.flows, entry.buy_all) for entry in ranked]),
        "highest_rate": _test(bootstrap, [(entry.flows, entry.highest_rate) for entry in ranked]),
    }
    if len(ranked) > 1:
        others = [winner, *ranked[2:]]
        tests["runner_up"] = _test(bootstrap, [(entry.flows, ranked[1].flows) for entry in others])
    return {
        "strategies": rows,
        "ranked_by": key,
        "buy_all": {
            "irr": irr(winner.buy_all.sum(axis=0)),
            "interval": bootstrap.interval(drawn[id(winner.buy_all)]),
        },
        "highest_rate": {"irr": irr(winner.highest_rate.sum(axis=0))},
        "winner_against": tests,
        "by_issue_month": {
            "months": months,
            "profit": {
                entry.name: entry.flows.sum(axis=1).round(2).tolist() for entry in ranked[:CURVES]
            },
        },
    }


def with_holdout(summary: dict[str, Any], later: Sequence[Entry], seed: int) -> dict[str, Any]:
    """Add how each did on the later loans. One was chosen beforehand, so that is one test."""
    after = ranking(later, seed)
    rows = {row["name"]: row for row in after["strategies"]}
    chosen = next(entry for entry in later if entry.name == summary["strategies"][0]["name"])
    kept = {
        "rank",
        "irr",
        "irr_low",
        "irr_high",
        "lift",
        "lift_low",
        "lift_high",
        "loans",
        after["ranked_by"],
    }
    return summary | {
        "strategies": [
            row | {f"holdout_{key}": rows[row["name"]][key] for key in sorted(kept)}
            for row in summary["strategies"]
        ],
        "holdout": {"months": len(chosen.months), "buy_all_irr": after["buy_all"]["irr"]}
        | _test(Bootstrap(len(chosen.months), seed), [(chosen.flows, chosen.buy_all)]),
    }
