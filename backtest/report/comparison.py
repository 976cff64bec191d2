"""A comparison's page: who won, and whether that could be luck."""

from itertools import accumulate

from backtest.report import plots, words
from backtest.report.blocks import (
    Chart,
    Currency,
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

SHOWN = 15  # strategies on the first screen and in the interval chart
IRR = Axis("IRR, a year", "percent")
COLUMNS = [
    ("Strategy", "name", text),
    ("IRR", "irr", percent),
    ("Low", "irr_low", percent),
    ("High", "irr_high", percent),
    ("Lift", "lift", points),
    ("Low", "lift_low", points),
    ("High", "lift_high", points),
]


def page(summary: Summary) -> Page:
    rows = summary["strategies"]
    winner, columns = rows[0], list(COLUMNS)
    if any("account_irr" in row for row in rows):
        columns.append(("Account IRR", "account_irr", percent))
    if "holdout" in summary:
        columns += [
            ("Later IRR", f"holdout_{summary['ranked_by']}", percent),
            ("Later rank", "holdout_rank", count),
        ]
    figures = [
        (percent(winner[summary["ranked_by"]]), "a year for the winner"),
        (percent(summary["buy_all"]["irr"]), "buying every loan"),
        (percent(summary["highest_rate"]["irr"]), "the highest rates, no model"),
        (count(len(rows)), "strategies tried"),
    ]
    more = [
        ("ROI", "roi", percent),
        ("Loans", "loans", count),
        ("Invested", "invested", Currency.of(summary["data"]).whole),
        ("Net loss", "loss_rate", share),
        ("Valued", "valued_share", share),
    ]
    everything = Table.of("Every strategy", rows, [*columns, *more], folded=len(rows) > SHOWN)
    return Page(
        "Strategy comparison",
        words.subtitle(summary),
        _answers(summary),
        figures,
        [
            Table.of(
                "Ranking, with 95% intervals; lift is in points over buy-all", rows[:SHOWN], columns
            )
        ],
        summary["notes"],
        [
            Section("Side by side", [*_charts(summary), everything, *_differences(summary)]),
            Section("Assumptions", [words.provenance(summary)], words.assumptions(summary)),
        ],
    )


def _answers(summary: Summary) -> list[str]:
    rows, tests = summary["strategies"], summary["winner_against"]
    winner = rows[0]
    earned = f"{percent(winner['irr'])} a year"
    if summary["ranked_by"] == "account_irr":
        earned = f"{percent(winner['account_irr'])} a year in its account"
        earned += f" (its notes earned {percent(winner['irr'])}, and the tests below compare notes)"
    others = {"buy_all": "buy-all", "highest_rate": "the no-model rule (highest rates)"}
    others |= {"runner_up": f"the runner-up ({rows[1]['name']})"} if rows[1:] else {}
    verdicts = [words.told_apart(tests[key], other) for key, other in others.items()]
    if tests["buy_all"]["p_value"] is None:
        verdicts = [
            " ".join(verdict.removesuffix(f" {words.TOO_FEW}") for verdict in verdicts),
            words.TOO_FEW,
        ]
    answers = [
        f"The winner is {winner['name']}, with {earned}; {share(winner['valued_share'])} of its "
        "return is valued, not yet received.",
        " ".join(verdicts),
        "The best of many strategies looks good by luck, so each p-value allows for the "
        f"{len(rows)} tried. {words.LEFT_OUT}",
    ]
    if holdout := summary.get("holdout"):
        later = winner[f"holdout_{summary['ranked_by']}"]
        answers.append(
            f"That ranking uses only what was known on {summary['holdout_from']}. On the holdout, "
            f"the loans issued since, the choice earned {percent(later)} a year "
            f"and came {winner['holdout_rank']} of {len(rows)}. "
            + words.told_apart(holdout, "buy-all")
        )
    return answers


def _charts(summary: Summary) -> list[Chart]:
    rows = [row for row in summary["strategies"] if row["irr"] is not None]
    issued, invested = summary["by_issue_month"], {row["name"]: row["invested"] for row in rows}
    curves = {
        name: (issued["months"], [total / invested[name] for total in accumulate(profit)])
        for name, profit in issued["profit"].items()
        if invested.get(name)
    }
    lifts = [
        (row["name"], row["lift"], row["lift_low"], row["lift_high"])
        for row in rows[:SHOWN]
        if row["lift"] is not None
    ]
    names, losses, rates = ([row[key] for row in rows] for key in ("name", "loss_rate", "irr"))
    charts = [
        Chart(
            "Lift over buy-all",
            plots.intervals(lifts, Axis("IRR above buy-all", "percent")),
            "95% intervals, before allowing for the number tried.",
        ),
        Chart(
            "Cumulative profit",
            plots.lines(
                curves, Axis("Issue month", "date"), Axis("Of all money invested", "percent")
            ),
            "Of the best five: the whole-life profit of the loans bought up to each month.",
        ),
        Chart(
            "Return against loss",
            plots.dots(
                names, losses, rates, Axis("Net losses over money invested", "percent"), IRR
            ),
        ),
    ]
    return [*charts, *_heatmap(summary, rows)] if rows else []


def _heatmap(summary: Summary, rows: list[Summary]) -> list[Chart]:
    if not (keys := summary["sweep"][:2]):
        return []
    best: dict[tuple[str, ...], float] = {}
    for row in rows:  # best first
        settings = summary["configs"][row["name"]]
        best.setdefault((*(str(settings.get(key)) for key in keys), "")[:2], row["irr"])
    xs, ys = (
        list(dict.fromkeys(str(settings.get(key)) for settings in summary["configs"].values()))
        if key
        else [""]
        for key in (*keys, "")[:2]
    )
    axes = [Axis(key, "category") for key in (*keys, "")[:2]]
    figure = plots.heatmap(
        xs,
        ys,
        [[best.get((x, y)) for x in xs] for y in ys],
        axes[0],
        axes[1],
        Axis("IRR", "percent"),
    )
    return [Chart("The sweep", figure, "IRR; where more keys were swept, the best over those.")]


def _differences(summary: Summary) -> list[Table]:
    configs = [summary["configs"][row["name"]] for row in summary["strategies"]]
    keys = dict.fromkeys(key for config in configs for key in config)
    differing = [
        key
        for key in keys
        if key != "name" and any(config.get(key) != configs[0].get(key) for config in configs)
    ]

    def setting(value: object) -> str:
        return "" if value is None else str(value)

    columns = [("Strategy", "name", text), *((key, key, setting) for key in differing)]
    return (
        [Table.of("Settings that differ", configs, columns, folded=len(configs) > SHOWN)]
        if differing
        else []
    )
