"""A run's report on scenarios."""

from functools import partial

from backtest.config.scenarios import DEFAULT_KEYS, RECESSION
from backtest.report import curves, words
from backtest.report.blocks import PageSection, PageTable, TableColumn
from backtest.report.formats import percent, share
from backtest.results.summary.run import RunSummary
from backtest.results.summary.scenarios import ScenarioReturns, ScenarioSummary, Shock

TOLD_IN_FULL = 3  # on the first screen
METHOD = (
    "A scenario keeps the picks. A shock scales the rates at which they really stopped paying, or "
    "are projected to, in each of its months. An extra default also loses its later interest. "
    "The yardsticks meet the same shock in the same months."
)
EVIDENCE = (
    "The default recession is Lending Club's 2008 and 2009 against its 2011 to 2014, at the same "
    "grade and age. Other loans may fare much worse, and mortgages did."
)
YARDSTICKS = {"highest_rate": "Highest rates", "random_same_mix": "Same mix"}
MORTGAGE_SOURCES = ("Fannie Mae", "Freddie Mac")
FOR_MORTGAGES = "That is sized from consumer loans, and is mild for mortgages: set your own."
ONE_CURVE = "Those curves give every grade the same defaults, which flatters high rates."
WITH_ACCOUNT = "These are the notes' returns. The account is not run again with the changed cash."
NOT_PROJECTED = (
    "Open loans are valued as if sold on the day, so a shock reaches only the months before that."
)
PROJECTED_BY_CURVES = "A scenario with curves projects them instead, unlike the base case."


def answers(summary: RunSummary) -> list[str]:
    """What the first screen says of it."""
    named = list((summary.scenarios or {}).items())
    told = [_in_full(name, scenario, summary) for name, scenario in named[:TOLD_IN_FULL]]
    if others := named[TOLD_IN_FULL:]:
        rates = (f'{percent(scenario.irr)} in "{name}"' for name, scenario in others)
        told.append(f"They would earn {', '.join(rates)}.")
    return [" ".join(told + _reach(summary))] if told else []


def sections(summary: RunSummary) -> list[PageSection]:
    """Each scenario beside the base case. A run stored by 0.1.0 has none."""
    if not summary.scenarios:
        return []
    sentences = [_in_full(name, scenario, summary) for name, scenario in summary.scenarios.items()]
    sentences.append(METHOD)
    if any(map(_is_default_recession, summary.scenarios.values())):
        sentences.append(EVIDENCE)
    if summary.account:
        sentences.append(WITH_ACCOUNT)
    sentences += _reach(summary)
    columns: list[TableColumn[ScenarioSummary]] = [
        TableColumn("IRR", lambda row: row.irr, percent),
        TableColumn("ROI", lambda row: row.roi, percent),
        TableColumn("Net loss", lambda row: row.net_loss, share),
        TableColumn("Buy-all IRR", lambda row: row.buy_all.irr, percent),
        TableColumn("Buy-all ROI", lambda row: row.buy_all.roi, percent),
        TableColumn("Buy-all net loss", lambda row: row.buy_all.net_loss, share),
    ]
    columns += [
        TableColumn(f"{label} IRR", partial(_yardstick_irr, key), percent)
        for key, label in YARDSTICKS.items()
    ]
    rows = [("Base case", _base_case(summary)), *summary.scenarios.items()]
    table = PageTable.of("The same picks in each scenario", "Scenario", rows, columns)
    return [PageSection("Scenarios", [table], sentences)]


def _reach(summary: RunSummary) -> list[str]:
    """A shock that cannot reach the open loans flatters a young tape."""
    if summary.assumptions.valuation == "projected" or not summary.portfolio.open_loans:
        return []
    has_curves = any(scenario.curves for scenario in (summary.scenarios or {}).values())
    return [NOT_PROJECTED, PROJECTED_BY_CURVES] if has_curves else [NOT_PROJECTED]


def _base_case(summary: RunSummary) -> ScenarioSummary:
    ours = summary.portfolio
    theirs = summary.buy_all
    buy_all = ScenarioReturns(irr=theirs.irr, roi=theirs.roi, net_loss=theirs.net_loss)
    others = {key: getattr(summary.yardsticks, key) for key in YARDSTICKS}
    return ScenarioSummary(
        irr=ours.irr,
        roi=ours.roi,
        net_loss=ours.net_loss,
        buy_all=buy_all,
        yardsticks={
            key: ScenarioReturns(irr=each.irr, roi=each.roi, net_loss=None)
            for key, each in others.items()
        },
    )


def _yardstick_irr(key: str, scenario: ScenarioSummary) -> float | None:
    return scenario.yardsticks[key].irr if scenario.yardsticks else None


def _is_default_recession(scenario: ScenarioSummary) -> bool:
    keys = RECESSION.keys() - {"name"}
    return all(getattr(scenario.shock, key, None) == RECESSION[key] for key in keys)


def _in_full(name: str, scenario: ScenarioSummary, summary: RunSummary) -> str:
    changes = [_shock_in_words(scenario.shock)] if scenario.shock else []
    if scenario.curves:
        changes.append(f"open loans at {curves.in_words(scenario.curves)}")
    sentences = [
        f'In "{name}" ({"; ".join(changes) or "which changes nothing"}) the notes would earn '
        f"{percent(scenario.irr)} a year, and buy-all {percent(scenario.buy_all.irr)}."
    ]
    return " ".join(sentences + _cautions(scenario, summary))


def _cautions(scenario: ScenarioSummary, summary: RunSummary) -> list[str]:
    sentences = []
    if shock := scenario.shock:
        if not shock.months_hit:
            sentences.append("The strategy held no loans in those months.")
        elif shock.defaults > 1 and not scenario.defaulted:
            sentences.append("No pick defaulted, so there were no defaults to scale.")
        if shock.real_recessions:
            real = " and of ".join(shock.real_recessions)
            sentences.append(f"That is on top of the real US recession of {real}.")
    if _is_default_recession(scenario) and summary.data.source in MORTGAGE_SOURCES:
        sentences.append(FOR_MORTGAGES)
    if scenario.curves and not summary.portfolio.open_loans:
        sentences.append("No pick is open, so those curves change nothing for the strategy.")
    elif any(key in DEFAULT_KEYS for key in scenario.curves or ()):
        sentences.append(ONE_CURVE)
    return sentences


def _shock_in_words(shock: Shock) -> str:
    multiples = {
        "defaults": shock.defaults,
        "prepayments": shock.prepayments,
        "recoveries": shock.recoveries,
    }
    scaled = ", ".join(f"{what} {times:g}x" for what, times in multiples.items() if times != 1)
    if shock.start is None:
        return f"{scaled} throughout"
    length = "" if shock.months is None else f" for {shock.months} months"
    worst = ", the worst start" if shock.start_is_worst else ""
    return f"{scaled}{length} from {words.month(shock.start)}{worst}"
