"""A run's page: the answer first, then the money."""

from itertools import accumulate
from typing import Any

import polars as pl

from backtest.report import blocks, model, plots, words
from backtest.report.blocks import (
    Chart,
    Currency,
    Format,
    Page,
    Section,
    Table,
    count,
    percent,
    points,
    share,
    text,
)
from backtest.report.plots import Axis
from backtest.report.words import Summary

MONTH = Axis("Month", "date")
ISSUED = Axis("Issue month", "date")
IRR = Axis("IRR, a year", "percent")
RETURNS = [("IRR", "irr", percent), ("ROI", "roi", percent)]
MEASURES = [
    *RETURNS,
    ("Net annualized", "net_annualized_return", percent),
    ("Adjusted", "adjusted_net_annualized_return", percent),
    ("Rate", "weighted_rate", percent),
    ("Life, years", "average_life_years", blocks.years),
    ("Charged off", "charge_off_rate", share),
    ("Net loss", "loss_rate", share),
    ("Valued", "valued_share", share),
]


def page(summary: Summary, cashflows: pl.DataFrame) -> Page:
    ours, theirs = _headline(summary)
    lift = None if None in (ours["irr"], theirs["irr"]) else ours["irr"] - theirs["irr"]
    figures = [
        (percent(ours["irr"]), "a year, after fees and losses"),
        (percent(theirs["irr"]), "buying every loan"),
        (points(lift), "points of lift"),
        (share(summary["portfolio"]["valued_share"]), "valued, not yet received"),
    ]
    sections = (
        [_money(summary, cashflows), _returns(summary), _risk(summary)]
        if summary["portfolio"]["loans"]
        else []
    )
    config = Table.pairs("Config", ("Key", "Value"), summary["config"], folded=True)
    method = Section("Assumptions", [words.provenance(summary), config], words.assumptions(summary))
    return Page(
        summary["name"],
        words.subtitle(summary),
        _answers(summary) + model.answers(summary),
        figures,
        [_yardsticks(summary)],
        summary["notes"],
        [*sections, *model.sections(summary), method],
    )


def _sizes(summary: Summary) -> list[tuple[str, str, Format]]:
    return [("Loans", "loans", count), ("Invested", "invested", Currency.of(summary["data"]).whole)]


def _headline(summary: Summary) -> tuple[Summary, Summary]:
    account = summary.get("account")
    return (account, account["buy_all"]) if account else (summary["portfolio"], summary["buy_all"])


def _answers(summary: Summary) -> list[str]:
    ours, theirs, sure = summary["portfolio"], summary["buy_all"], summary["uncertainty"]
    if not ours["loans"]:
        return [
            f"The strategy bought none of the {count(summary['period']['offered_loans'])} loans "
            "on offer."
        ]
    currency = Currency.of(summary["data"])
    earned = (
        "no rate of return fits their cash"
        if ours["irr"] is None
        else f"they earned {percent(ours['irr'])} a year (IRR)"
    )
    answers = [
        f"The strategy put {currency.whole(ours['invested'])} into {count(ours['loans'])} loans, "
        f"and {earned}, or {percent(ours['roi'])} in all (ROI). Buying every loan in the same "
        f"months earned {percent(theirs['irr'])} a year."
    ]
    if account := summary.get("account"):
        answers.insert(
            0,
            f"The account grew {currency.whole(account['put_in'])} into "
            f"{currency.exact(account['ending_value'])}: "
            f"{percent(account['irr'])} a year, against {percent(account['buy_all']['irr'])} for "
            "buy-all in the same account. Idle cash cost "
            f"{points(account['idle_cash_cost']).lstrip('+')} points; with cash taken out after "
            f"the last purchase, the rate would be {percent(account['irr_paid_out'])}.",
        )
    lift = None if None in (ours["irr"], theirs["irr"]) else ours["irr"] - theirs["irr"]
    verdict = words.told_apart({"lift": lift, "p_value": sure["p_value"]}, "buy-all")
    if sure["irr"] and sure["lift"]:
        verdict += (
            f" With 95% confidence the IRR is from {percent(sure['irr'][0])} to "
            f"{percent(sure['irr'][1])}, and the lift from {points(sure['lift'][0])} to "
            f"{points(sure['lift'][1])} points. {words.LEFT_OUT}"
        )
    answers.append(verdict)
    if ours["valued"]:
        how = "projected" if summary["assumptions"]["valuation"] == "projected" else "valued"
        answers.append(
            f"{currency.whole(ours['received'])} has been received. "
            f"Another {currency.whole(ours['valued'])}, "
            f"{share(ours['valued_share'])} of the total, is {how} for "
            f"{count(ours['open_loans'])} open loans."
        )
    else:
        answers.append("All of it is realised: nothing is projected.")
    return answers


def _yardsticks(summary: Summary) -> Table:
    others = summary["yardsticks"]
    rows = {
        "This strategy": summary["portfolio"],
        "Buy all": summary["buy_all"],
        "Highest rates, no model": others["highest_rate"],
        "Random, same mix": others["random_same_mix"],
    }
    if series := others.get("yield_series"):
        rows[f"Yield: {series['name']}"] = series
    columns = [("Over the same months", "label", text), *RETURNS, *_sizes(summary)]
    return Table.of(
        "Against the yardsticks", (row | {"label": label} for label, row in rows.items()), columns
    )


def _money(summary: Summary, flows: pl.DataFrame) -> Section:
    months, issued = flows["month"].cast(pl.String).to_list(), summary["by_issue_month"]
    ours, theirs = summary["portfolio"], summary["buy_all"]
    currency = Currency.of(summary["data"])
    amounts = Axis.of_money(currency)
    scale = ours["invested"] / theirs["invested"]
    profit = {
        "This strategy": (issued["months"], list(accumulate(issued["profit"]))),
        "Buy all, with as much money": (
            issued["months"],
            [scale * p for p in accumulate(issued["buy_all_profit"])],
        ),
    }
    received = flows["payments"] - flows["fees"] + flows["recoveries"]
    parts = {"Received": received, "Invested": -flows["invested"], "Valued": flows["valued"]}
    monthly = {name: part.round(2).to_list() for name, part in parts.items() if part.abs().sum()}
    growth = {"Realised": (months, (received - flows["invested"]).cum_sum().round(2).to_list())}
    if ours["valued"]:
        growth["With open loans' value"] = months, flows["net"].cum_sum().round(2).to_list()
    content: list[Chart | Table] = [
        Chart(
            "Cumulative profit",
            plots.lines(profit, ISSUED, amounts),
            "The whole-life profit of the loans bought up to each month.",
        ),
        Chart(
            "Growth of the money",
            plots.lines(growth, MONTH, amounts),
            "All cash received, less all cash invested.",
        ),
        Chart(
            "Monthly cash flows",
            plots.bars(months, monthly, MONTH, amounts, stacked=True),
            "Net of fees.",
        ),
        Chart(
            "What was bought",
            plots.bars(issued["months"], issued["bought"], ISSUED, amounts, stacked=True),
            "By grade.",
        ),
    ]
    if account := summary.get("account"):
        levels = {"Cash": flows["account_cash"], "Put in": flows["account_deposits"].cum_sum()}
        if ours["valued"]:
            levels["Cash, with open loans' value"] = levels["Cash"] + flows["valued"].cum_sum()
        content.append(
            Chart(
                "The account",
                plots.lines(
                    {name: (months, level.to_list()) for name, level in levels.items()},
                    MONTH,
                    amounts,
                ),
            )
        )
        columns = [
            ("Account", "label", text),
            ("Ending value", "ending_value", currency.whole),
            ("IRR", "irr", percent),
        ]
        columns += [
            ("Idle cash, points", "idle_cash_cost", points),
            ("IRR if paid out", "irr_paid_out", percent),
        ]
        rows = [account | {"label": "This strategy"}, account["buy_all"] | {"label": "Buy all"}]
        content.append(Table.of("The account beside buy-all", rows, columns))
    if ours["open_loans"]:
        rows = [row | {"label": method} for method, row in ours["by_valuation"].items()]
        columns = [("Open loans", "label", text), ("Worth", "valued", currency.whole), *RETURNS]
        content.append(Table.of("Under each valuation", rows, columns))
    return Section("The money", content)


def _returns(summary: Summary) -> Section:
    ours, charts, tables = summary["portfolio"], [], []
    for name in ("vintage", "grade", "term"):
        rows = ours[f"by_{name}"]
        theirs = {row["label"]: row["irr"] for row in summary["buy_all"][f"by_{name}"]}
        labels = [row["label"] for row in rows]
        series = {
            "This strategy": [row["irr"] for row in rows],
            "Buy all": [theirs.get(label) for label in labels],
        }
        charts.append(
            Chart(
                f"Returns by {name}",
                plots.bars(labels, series, Axis(name.capitalize(), "category"), IRR),
            )
        )
        records = [*rows, ours | {"label": "All"}]
        tables.append(
            Table.of(
                f"Measures by {name}",
                records,
                [(name.capitalize(), "label", text), *_sizes(summary), *MEASURES],
                folded=name != "vintage",
            )
        )
    if bridge := ours["bridge"]:
        steps = {name.capitalize(): value for name, value in bridge.items() if name != "net"}
        figure = plots.waterfall(steps, "Net", Axis("A year, on principal owed", "percent"))
        charts.append(
            Chart(
                "From gross rate to net return",
                figure,
                "Realised so far. The net figure is the Net Annualized Return.",
            )
        )
    worst = ours["worst_vintage"]
    return Section(
        "Returns",
        [*charts, *tables],
        [f"The worst vintage was {worst['label']}, at {percent(worst['irr'])} a year."],
    )


def _risk(summary: Summary) -> Section:
    curves = {
        year: (list(range(len(curve))), curve) for year, curve in summary["loss_curves"].items()
    }
    figure = plots.lines(
        curves, Axis("Months since issue"), Axis("Share of money charged off", "percent")
    )
    stress: dict[str, Any] = dict(summary["stress"])
    multiple = stress.pop("break_even_loss_multiple")
    rows = [row | {"label": name.replace("_", " ").capitalize()} for name, row in stress.items()]

    def times(value: float) -> str:
        return f"{value:g}x"

    columns = [("Stress", "label", text), *RETURNS]
    columns += [
        (name.capitalize(), f"{key}_multiple", times)
        for name, key in (("losses", "loss"), ("recoveries", "recovery"), ("fees", "fee"))
    ]
    said = (
        [f"The strategy breaks even at {multiple:.2f} times its net credit losses."]
        if multiple is not None
        else []
    )
    return Section(
        "Risk",
        [
            Chart("Cumulative losses by vintage", figure),
            Table.of("The same picks, repriced", rows, columns),
        ],
        said,
    )
