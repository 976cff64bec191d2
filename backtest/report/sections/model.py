"""How a run's model did: its ranking, its calibration and the columns that it leant on."""

from collections.abc import Sequence

from backtest.report import plots
from backtest.report.blocks import Block, Chart, PageSection, PageTable, TableColumn
from backtest.report.formats import count, decimal, percent, share
from backtest.report.plots import Axis
from backtest.results.summary.model import (
    Curve,
    DecileOutturn,
    Importance,
    Metrics,
    ModelSummary,
    Outturn,
    VintageOutturn,
)
from backtest.results.summary.run import RunSummary

FEATURES_FOLLOWED = 5  # the last model's most important, which are charted over time
DECILE = Axis("Risk decile within each batch, safest first", "category")
VINTAGE = Axis("Vintage", "category")
METRICS: list[TableColumn[Metrics]] = [
    TableColumn("Resolved", lambda row: row.resolved_loans, count),
    TableColumn("Open", lambda row: row.open_loans, count),
    TableColumn("AUC", lambda row: row.auc, decimal),
    TableColumn("Lender's AUC", lambda row: row.lender_auc, decimal),
    TableColumn("KS", lambda row: row.ks, decimal),
    TableColumn("Brier", lambda row: row.brier, decimal),
    TableColumn("Sensitivity", lambda row: row.sensitivity, share),
    TableColumn("Specificity", lambda row: row.specificity, share),
    TableColumn("False negatives", lambda row: row.false_negative_rate, share),
    TableColumn("False positives", lambda row: row.false_positive_rate, share),
]


def answers(summary: RunSummary) -> list[str]:
    """What the first screen says of the model."""
    judged = summary.model
    assert isinstance(judged, ModelSummary)
    warm_up_loans = summary.period.warm_up_loans
    errors = (
        f"false negative rate {share(judged.false_negative_rate)} (defaults missed), "
        f"false positive rate {share(judged.false_positive_rate)} (good loans turned down)"
    )
    ranking = f"AUC {decimal(judged.auc)} against the lender's own {decimal(judged.lender_auc)}"
    # Whoever balances the classes is after the errors, so they lead.
    verdict = f"{errors}; {ranking}" if judged.balanced else f"{ranking}; {errors}"
    answer = (
        f"The model ({judged.kind}): {verdict}. That is on {count(judged.resolved_loans)} "
        f"resolved loans; {count(judged.open_loans)} are still open."
    )
    if warm_up_loans:
        answer += f" The warm-up took the first {count(warm_up_loans)} loans."
    said = [answer]
    if shuffled := judged.shuffled:
        said.append(
            "Shuffled 3-fold cross-validation, which sees the future, would have claimed an AUC "
            f"of {decimal(shuffled.auc)} and {percent(shuffled.irr)} a year."
        )
    return said


def section(summary: RunSummary) -> PageSection:
    """Every chart and table that the model's outcomes so far allow."""
    model = summary.model
    assert isinstance(model, ModelSummary)
    blocks: list[Block] = []
    if model.roc:
        blocks += [_roc(model), _auc_over_time(model.by_vintage), _confusion(model)]
    blocks += _calibration("decile", model.by_decile, DECILE)
    blocks += _calibration("vintage", model.by_vintage, VINTAGE)
    blocks.append(_return_against_share(model))
    blocks += _features(model.importance)
    blocks.append(_metrics(model))
    if model.dropped:
        title = "What cleaning dropped from the last model"
        blocks.append(PageTable.pairs(title, ("Column", "Reason"), model.dropped, folded=True))
    frozen = "Every figure is of predictions frozen before the loan was issued."
    return PageSection("The model", blocks, [frozen])


def _roc(model: ModelSummary) -> Chart:
    curves = {"Model": _xs_and_ys(model.roc), "Lender's ranking": _xs_and_ys(model.lender_roc)}
    flagged = Axis("Good loans flagged", "percent")
    return Chart("ROC", plots.lines(curves, flagged, Axis("Defaults caught", "percent")))


def _xs_and_ys(curve: Curve) -> tuple[list[float], list[float]]:
    return [x for x, _ in curve], [y for _, y in curve]


def _auc_over_time(vintages: list[VintageOutturn]) -> Chart:
    labels = [vintage.label for vintage in vintages]
    curves = {
        "Model": (labels, [vintage.auc for vintage in vintages]),
        "Lender's ranking": (labels, [vintage.lender_auc for vintage in vintages]),
    }
    return Chart("AUC over time", plots.lines(curves, VINTAGE, Axis("AUC")))


def _confusion(metrics: Metrics) -> Chart:
    figure = plots.heatmap(
        xs=["To repay", "To default"],
        ys=["Repaid", "Defaulted"],
        cells=[
            [metrics.true_negatives, metrics.false_positives],
            [metrics.false_negatives, metrics.true_positives],
        ],
        x=Axis("Predicted", "category"),
        y=Axis("Outcome", "category"),
        value=Axis("Loans"),
    )
    return Chart("Confusion matrix", figure)


def _calibration(
    name: str, groups: Sequence[DecileOutturn | VintageOutturn], across: Axis
) -> list[Chart]:
    """Predicted against realised defaults, and expected against earned returns."""
    groups = [group for group in groups if group.loans]
    labels = [group.label for group in groups]
    defaults = {
        "Predicted": (labels, [group.predicted_defaults for group in groups]),
        "Realised so far": (labels, [group.realised_defaults for group in groups]),
    }
    if any(group.projected_defaults for group in groups):
        defaults["With open loans projected"] = (labels, list(map(_eventual_defaults, groups)))
    returns = {
        "Expected": [group.expected_return for group in groups],
        "Earned (IRR)": [group.irr for group in groups],
    }
    calibration = plots.lines(defaults, across, Axis("Share of loans that default", "percent"))
    earnings = plots.bars(labels, returns, across, Axis("A year", "percent"))
    return [
        Chart(f"Calibration by {name}", calibration),
        Chart(f"Expected and earned return by {name}", earnings),
    ]


def _eventual_defaults(group: Outturn) -> float | None:
    if group.realised_defaults is None or group.projected_defaults is None:
        return None
    return group.realised_defaults + group.projected_defaults


def _return_against_share(model: ModelSummary) -> Chart:
    shares = [row.share for row in model.by_share_bought]
    rates = [row.irr for row in model.by_share_bought]
    bought = Axis("Share of each batch bought", "percent")
    figure = plots.lines({"IRR": (shares, rates)}, bought, Axis("IRR, a year", "percent"))
    caption = "Best expected return first; for a plain rank, safest first."
    return Chart("Return against share bought", figure, caption)


def _features(history: list[Importance]) -> list[Chart]:
    if not history or not history[-1].shares:
        return []
    latest = history[-1].shares
    days = [str(each.as_of) for each in history]
    trends = {
        name: (days, [each.shares.get(name, 0) for each in history])
        for name in list(latest)[:FEATURES_FOLLOWED]
    }
    axis = Axis("Share of importance", "percent")
    return [
        Chart("Feature importance", plots.ranked_bars(latest, axis), "In the last base model."),
        Chart("Importance over time", plots.lines(trends, Axis("Model date", "date"), axis)),
    ]


def _metrics(model: ModelSummary) -> PageTable:
    rows: list[tuple[str, Metrics]] = [(vintage.label, vintage) for vintage in model.by_vintage]
    rows.append(("All", model))
    return PageTable.of("Metrics by vintage", "Vintage", rows, METRICS)
