"""How a run's model did: its ranking, its calibration and the columns that it leant on."""

from collections.abc import Sequence

from backtest.config.strategy import Selection
from backtest.report import plots
from backtest.report.blocks import Block, Chart, PageSection, PageTable, TableColumn
from backtest.report.formats import count, decimal, percent, share
from backtest.report.plots import Axis
from backtest.results.summary.model import (
    AgeAdjusted,
    Curve,
    DecileOutturn,
    Importance,
    Metrics,
    ModelSummary,
    VintageOutturn,
)
from backtest.results.summary.plain import ABSENT, or_none
from backtest.results.summary.run import RunSummary

FEATURES_FOLLOWED = 5  # the last model's most important, which are charted over time
DECILE = Axis("Risk decile within each batch, safest first", "category")
VINTAGE = Axis("Vintage", "category")
Judged = ModelSummary | VintageOutturn
COUNTS: list[TableColumn[Judged]] = [
    TableColumn("Resolved", lambda row: row.resolved_loans, count),
    TableColumn("Open", lambda row: row.open_loans, count),
    TableColumn("Defaults", lambda row: row.true_positives + row.false_negatives, count),
]
SEASONING: TableColumn[Judged] = TableColumn(
    "Seasoning", lambda row: row.age_adjusted and row.age_adjusted.seasoning, share
)
RANKING: list[TableColumn[Judged]] = [
    TableColumn("AUC", lambda row: _measures(row).auc, decimal),
    TableColumn("Lender's AUC", lambda row: _measures(row).lender_auc, decimal),
    TableColumn("KS", lambda row: _measures(row).ks, decimal),
    TableColumn("Brier", lambda row: _measures(row).brier, decimal),
]
ERRORS: list[TableColumn[Judged]] = [
    TableColumn("Sensitivity", lambda row: _measures(row).sensitivity, share),
    TableColumn("Specificity", lambda row: _measures(row).specificity, share),
    TableColumn("False negatives", lambda row: _measures(row).false_negative_rate, share),
    TableColumn("False positives", lambda row: _measures(row).false_positive_rate, share),
]


def _measures(judged: Judged) -> AgeAdjusted | Metrics:
    """Those that allow for open loans. A summary of 0.1.0 has only those of resolved loans."""
    return judged.age_adjusted or judged


def _uses_cutoff(summary: RunSummary) -> bool:
    """Whether the picks are known to depend on `predicted_default`. A Python rule does not say."""
    if summary.python_rule:
        return False
    config = summary.config
    selection = Selection(filter=config.get("selection.filter"), rank=config.get("selection.rank"))
    return "predicted_default" in map(str.lower, selection.words)


def answers(summary: RunSummary) -> list[str]:
    """What the first screen says of the model."""
    model = summary.model
    assert isinstance(model, ModelSummary)
    if _measures(model).auc is None:
        return [f"The model ({model.kind}) cannot be judged without both defaults and good loans."]
    said = [f"The model ({model.kind}): {_verdict(model, _uses_cutoff(summary))}. {_basis(model)}"]
    if shuffled := model.shuffled:
        auc = shuffled.auc if shuffled.age_adjusted_auc is ABSENT else shuffled.age_adjusted_auc
        said.append(
            "Shuffled 3-fold cross-validation, which sees the future, would have claimed an AUC "
            f"of {decimal(auc)} and {percent(shuffled.irr)} a year."
        )
    return said


def _verdict(model: ModelSummary, uses_cutoff: bool) -> str:
    measures = _measures(model)
    ranking = f"AUC {decimal(measures.auc)} against the lender's own {decimal(measures.lender_auc)}"
    if not uses_cutoff:
        return ranking
    errors = (
        f"false negative rate {share(measures.false_negative_rate)} (defaults missed), "
        f"false positive rate {share(measures.false_positive_rate)} (good loans turned down)"
    )
    # Whoever balances the classes is after the errors, so they lead.
    return f"{errors}; {ranking}" if model.balanced else f"{ranking}; {errors}"


def _basis(model: ModelSummary) -> str:
    """What the measures rest on, and whether they are final."""
    resolved = count(model.resolved_loans)
    still_open = count(model.open_loans)
    if not model.open_loans:
        return f"That is on {resolved} loans, all resolved."
    if model.age_adjusted is None:
        return (
            f"That is on the {resolved} loans resolved so far, a biased sample: "
            f"{still_open} are still open."
        )
    return (
        f"That allows for {still_open} open loans, and can still move: it rests on the "
        f"{count(model.age_adjusted.true_positives + model.age_adjusted.false_negatives)} "
        "defaults so far."
    )


def section(summary: RunSummary) -> PageSection:
    """Every chart and table that the model's outcomes so far allow."""
    model = summary.model
    assert isinstance(model, ModelSummary)
    uses_cutoff = _uses_cutoff(summary)
    blocks: list[Block] = []
    if _measures(model).auc is not None:
        blocks += [_roc(model), _auc_over_time(model)]
        if uses_cutoff:
            blocks.append(_confusion(model))
    blocks += _calibration("decile", model.by_decile, DECILE, model)
    blocks += _calibration("vintage", model.by_vintage, VINTAGE, model)
    blocks.append(_return_against_share(model))
    blocks += _features(model.importance)
    blocks.append(_metrics(model, uses_cutoff))
    if model.dropped:
        title = "What cleaning dropped from the last model"
        blocks.append(PageTable.pairs(title, ("Column", "Reason"), model.dropped, folded=True))
    return PageSection("The model", blocks, _method(model, summary.period.warm_up_loans))


def _method(model: ModelSummary, warm_up_loans: int) -> list[str]:
    frozen = "Every figure is of predictions frozen before the loan was issued."
    if warm_up_loans:
        frozen += f" The warm-up took the first {count(warm_up_loans)} loans."
    if not (model.open_loans and model.age_adjusted):
        return [frozen]
    adjusted = (
        "Some loans are still open, so the measures are adjusted for age. A loan's seasoning is "
        "the share of lifetime defaults that are known by the age that its issue month has "
        f"reached: {share(model.age_adjusted.seasoning)} on average. A default counts in full, "
        "and any other loan counts as good by its seasoning."
    )
    return [frozen, adjusted]


def _caveat(model: ModelSummary) -> str:
    """A few words for a measure that is not final."""
    if not model.open_loans:
        return ""
    return "adjusted for age" if model.age_adjusted else "of the loans resolved so far"


def _caption(model: ModelSummary) -> str:
    caveat = _caveat(model)
    return f"Not final: {caveat}." if caveat else ""


def _roc(model: ModelSummary) -> Chart:
    measures = model.age_adjusted or model
    curves = {
        "Model": _xs_and_ys(measures.roc),
        "Lender's ranking": _xs_and_ys(measures.lender_roc),
    }
    flagged = Axis("Good loans flagged", "percent")
    figure = plots.lines(curves, flagged, Axis("Defaults caught", "percent"))
    return Chart("ROC", figure, _caption(model))


def _xs_and_ys(curve: Curve) -> tuple[list[float], list[float]]:
    return [x for x, _ in curve], [y for _, y in curve]


def _auc_over_time(model: ModelSummary) -> Chart:
    labels = [vintage.label for vintage in model.by_vintage]
    vintages = [_measures(vintage) for vintage in model.by_vintage]
    curves = {
        "Model": (labels, [vintage.auc for vintage in vintages]),
        "Lender's ranking": (labels, [vintage.lender_auc for vintage in vintages]),
    }
    return Chart("AUC over time", plots.lines(curves, VINTAGE, Axis("AUC")), _caption(model))


def _confusion(model: ModelSummary) -> Chart:
    measures = _measures(model)
    figure = plots.heatmap(
        xs=["To repay", "To default"],
        ys=["Good" if model.open_loans else "Repaid", "Defaulted"],
        cells=[
            [measures.true_negatives, measures.false_positives],
            [measures.false_negatives, measures.true_positives],
        ],
        x=Axis("Predicted", "category"),
        y=Axis("Outcome", "category"),
        value=Axis("Loans"),
    )
    return Chart("Confusion matrix", figure, _caption(model))


def _calibration(
    name: str, groups: Sequence[DecileOutturn | VintageOutturn], across: Axis, model: ModelSummary
) -> list[Chart]:
    """Predicted against realised defaults, and expected against earned returns."""
    groups = [group for group in groups if group.loans]
    labels = [group.label for group in groups]
    if model.open_loans and model.age_adjusted:
        forecast = "Predicted by the same age"
        predicted = [or_none(group.predicted_defaults_so_far) for group in groups]
    else:
        forecast = "Predicted over the whole life"
        predicted = [group.predicted_defaults for group in groups]
    outcome = "Realised so far" if model.open_loans else "Realised"
    defaults = {
        forecast: (labels, predicted),
        outcome: (labels, [group.realised_defaults for group in groups]),
    }
    returns = {
        "Expected": [group.expected_return for group in groups],
        "Earned (IRR)": [group.irr for group in groups],
    }
    calibration = plots.lines(defaults, across, Axis("Share of loans that default", "percent"))
    earnings = plots.bars(labels, returns, across, Axis("A year", "percent"))
    valued = "Not final: open loans are valued." if model.open_loans else ""
    return [
        Chart(f"Calibration by {name}", calibration),
        Chart(f"Expected and earned return by {name}", earnings, valued),
    ]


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


def _metrics(model: ModelSummary, uses_cutoff: bool) -> PageTable:
    rows: list[tuple[str, Judged]] = [(vintage.label, vintage) for vintage in model.by_vintage]
    rows.append(("All", model))
    columns = list(COUNTS)
    if model.open_loans and model.age_adjusted:
        columns.append(SEASONING)
    columns += RANKING
    if uses_cutoff:
        columns += ERRORS
    title = ", ".join(filter(None, ["Metrics by vintage", _caveat(model)]))
    return PageTable.of(title, "Vintage", rows, columns)
