"""The part of a run's page that judges the model."""

from backtest.report import plots
from backtest.report.blocks import Chart, Section, Table, count, decimal, percent, share, text
from backtest.report.plots import Axis
from backtest.report.words import Summary

DECILE, VINTAGE = (
    Axis("Risk decile within each batch, safest first", "category"),
    Axis("Vintage", "category"),
)
DEFAULTS, RETURN = Axis("Share of loans that default", "percent"), Axis("A year", "percent")
METRICS = [
    ("Vintage", "label", text),
    ("Resolved", "resolved_loans", count),
    ("Open", "open_loans", count),
    ("AUC", "auc", decimal),
    ("Lender's AUC", "lender_auc", decimal),
    ("KS", "ks", decimal),
    ("Brier", "brier", decimal),
    ("Sensitivity", "sensitivity", share),
    ("Specificity", "specificity", share),
    ("False negatives", "false_negative_rate", share),
    ("False positives", "false_positive_rate", share),
]


def answers(summary: Summary) -> list[str]:
    model = summary["model"]
    if model["kind"] == "none":
        return []
    errors = (
        f"false negative rate {share(model['false_negative_rate'])} (defaults missed), "
        f"false positive rate {share(model['false_positive_rate'])} (good loans turned down)"
    )
    ranking = f"AUC {decimal(model['auc'])} against the lender's own {decimal(model['lender_auc'])}"
    # Whoever balances the classes is after the errors, so they lead.
    parts = (errors, ranking) if model["balanced"] else (ranking, errors)
    warm_up = summary["period"]["warm_up_loans"]
    said = [
        f"The model ({model['kind']}): {parts[0]}; {parts[1]}. That is on "
        f"{count(model['resolved_loans'])} resolved loans; {count(model['open_loans'])} are still "
        "open." + f" The warm-up took the first {count(warm_up)} loans." * bool(warm_up)
    ]
    if shuffled := model.get("shuffled"):
        said.append(
            "Shuffled 3-fold cross-validation, which sees the future, would have claimed an AUC "
            f"of {decimal(shuffled['auc'])} and {percent(shuffled['irr'])} a year."
        )
    return said


def sections(summary: Summary) -> list[Section]:
    model = summary["model"]
    if model["kind"] == "none":
        return []
    content: list[Chart | Table] = [*_ranking(model), *_calibration(model), *_features(model)]
    content.append(
        Table.of("Metrics by vintage", [*model["by_vintage"], model | {"label": "All"}], METRICS)
    )
    if model["dropped"]:
        content.append(
            Table.pairs(
                "What cleaning dropped from the last model",
                ("Column", "Reason"),
                model["dropped"],
                folded=True,
            )
        )
    return [
        Section(
            "The model",
            content,
            ["Every figure is of predictions frozen before the loan was issued."],
        )
    ]


def _column(rows: list[Summary], key: str) -> list[float | None]:
    return [row[key] for row in rows]


def _ranking(model: Summary) -> list[Chart]:
    if not model["roc"]:
        return []
    curves = {"Model": model["roc"], "Lender's ranking": model["lender_roc"]}
    roc = {
        name: ([point[0] for point in curve], [point[1] for point in curve])
        for name, curve in curves.items()
    }
    years = model["by_vintage"]
    auc = {"Model": "auc", "Lender's ranking": "lender_auc"}
    matrix = [
        [model["true_negatives"], model["false_positives"]],
        [model["false_negatives"], model["true_positives"]],
    ]
    outcomes = ["Repaid", "Defaulted"]
    return [
        Chart(
            "ROC",
            plots.lines(
                roc, Axis("Good loans flagged", "percent"), Axis("Defaults caught", "percent")
            ),
        ),
        Chart(
            "AUC over time",
            plots.lines(
                {name: (_column(years, "label"), _column(years, key)) for name, key in auc.items()},
                VINTAGE,
                Axis("AUC"),
            ),
        ),
        Chart(
            "Confusion matrix",
            plots.heatmap(
                ["To repay", "To default"],
                outcomes,
                matrix,
                Axis("Predicted", "category"),
                Axis("Outcome", "category"),
                Axis("Loans"),
            ),
        ),
    ]


def _calibration(model: Summary) -> list[Chart]:
    charts = []
    for name, axis in (("decile", DECILE), ("vintage", VINTAGE)):
        rows = [row for row in model[f"by_{name}"] if row["loans"]]
        labels, realised = _column(rows, "label"), _column(rows, "realised_defaults")
        defaults = {"Predicted": _column(rows, "predicted_defaults"), "Realised so far": realised}
        if any(_column(rows, "projected_defaults")):
            defaults["With open loans projected"] = [
                row["realised_defaults"] + row["projected_defaults"] for row in rows
            ]
        returns = {
            "Expected": _column(rows, "expected_return"),
            "Earned (IRR)": _column(rows, "irr"),
        }
        charts += [
            Chart(
                f"Calibration by {name}",
                plots.lines(
                    {key: (labels, values) for key, values in defaults.items()}, axis, DEFAULTS
                ),
            ),
            Chart(
                f"Expected and earned return by {name}", plots.bars(labels, returns, axis, RETURN)
            ),
        ]
    rows = model["by_share_bought"]
    curve = {"IRR": (_column(rows, "share"), _column(rows, "irr"))}
    figure = plots.lines(
        curve, Axis("Share of each batch bought", "percent"), Axis("IRR, a year", "percent")
    )
    return [
        *charts,
        Chart(
            "Return against share bought",
            figure,
            "Best expected return first; for a plain rank, safest first.",
        ),
    ]


def _features(model: Summary) -> list[Chart]:
    history = model["importance"]
    if not history or not (latest := history[-1]["shares"]):
        return []
    days, axis = _column(history, "as_of"), Axis("Share of importance", "percent")
    trend = {
        name: (days, [each["shares"].get(name, 0) for each in history]) for name in list(latest)[:5]
    }
    return [
        Chart("Feature importance", plots.ranked_bars(latest, axis), "In the last base model."),
        Chart("Importance over time", plots.lines(trend, Axis("Model date", "date"), axis)),
    ]
