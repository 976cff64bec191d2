"""A run's page: the answer on its first screen, and the list of its sections."""

import polars as pl

from backtest.report import words
from backtest.report.blocks import Page, PageSection, PageTable
from backtest.report.formats import Currency, count, percent, points, share, text
from backtest.report.sections import assumptions, model, money, research, returns, risk
from backtest.results.summary.model import ModelSummary
from backtest.results.summary.portfolio import AccountSummary
from backtest.results.summary.run import RunSummary


def page(summary: RunSummary, cashflows: pl.DataFrame) -> Page:
    """The page of a run, from its summary and its monthly cash."""
    answers = _strategy_answers(summary)
    if isinstance(summary.model, ModelSummary):
        answers += model.answers(summary)
    return Page(
        title=summary.name,
        subtitle=words.subtitle(summary),
        answers=answers,
        figures=_figures(summary),
        tables=[_yardsticks(summary)],
        notes=summary.notes,
        sections=_sections(summary, cashflows),
    )


def _sections(summary: RunSummary, cashflows: pl.DataFrame) -> list[PageSection]:
    sections = []
    if summary.portfolio.loans:
        sections.append(money.section(summary, cashflows))
        sections.append(returns.section(summary))
        sections += research.sections(summary)
        sections.append(risk.section(summary))
    if isinstance(summary.model, ModelSummary):
        sections.append(model.section(summary))
    sections.append(assumptions.section(summary, summary.config))
    return sections


def _lift(ours: float | None, theirs: float | None) -> float | None:
    return None if ours is None or theirs is None else ours - theirs


def _figures(summary: RunSummary) -> list[tuple[str, str]]:
    if summary.account:
        ours, theirs = summary.account.irr, summary.account.buy_all.irr
    else:
        ours, theirs = summary.portfolio.irr, summary.buy_all.irr
    return [
        (percent(ours), "a year, after fees and losses"),
        (percent(theirs), "buying every loan"),
        (points(_lift(ours, theirs)), "points of lift"),
        (share(summary.portfolio.valued_share), "valued, not yet received"),
    ]


def _strategy_answers(summary: RunSummary) -> list[str]:
    if not summary.portfolio.loans:
        offered = count(summary.period.offered_loans)
        return [f"The strategy bought none of the {offered} loans on offer."]
    currency = Currency.of(summary.data)
    answers = [_earnings(summary, currency), _luck(summary), _still_open(summary, currency)]
    if summary.account:
        answers.insert(0, _account(summary.account, currency))
    return answers


def _account(account: AccountSummary, currency: Currency) -> str:
    return (
        f"The account grew {currency.whole(account.put_in)} into "
        f"{currency.exact(account.ending_value)}: {percent(account.irr)} a year, against "
        f"{percent(account.buy_all.irr)} for buy-all in the same account. Idle cash cost "
        f"{points(account.idle_cash_cost).lstrip('+')} points; with cash taken out after "
        f"the last purchase, the rate would be {percent(account.irr_paid_out)}."
    )


def _earnings(summary: RunSummary, currency: Currency) -> str:
    ours = summary.portfolio
    if ours.irr is None:
        earned = "no rate of return fits their cash"
    else:
        earned = f"they earned {percent(ours.irr)} a year (IRR)"
    return (
        f"The strategy put {currency.whole(ours.invested)} into {count(ours.loans)} loans, "
        f"and {earned}, or {percent(ours.roi)} in all (ROI). Buying every loan in the same "
        f"months earned {percent(summary.buy_all.irr)} a year."
    )


def _luck(summary: RunSummary) -> str:
    uncertainty = summary.uncertainty
    lift = _lift(summary.portfolio.irr, summary.buy_all.irr)
    verdict = words.told_apart(lift, uncertainty.p_value, "buy-all")
    if not (uncertainty.irr and uncertainty.lift):
        return verdict
    irr_low, irr_high = uncertainty.irr
    lift_low, lift_high = uncertainty.lift
    return (
        f"{verdict} With 95% confidence the IRR is from {percent(irr_low)} to {percent(irr_high)}, "
        f"and the lift from {points(lift_low)} to {points(lift_high)} points. {words.LEFT_OUT}"
    )


def _still_open(summary: RunSummary, currency: Currency) -> str:
    ours = summary.portfolio
    if not ours.valued:
        return "All of it is realised: nothing is projected."
    how = "projected" if summary.assumptions.valuation == "projected" else "valued"
    return (
        f"{currency.whole(ours.received)} has been received. "
        f"Another {currency.whole(ours.valued)}, {share(ours.valued_share)} of the total, "
        f"is {how} for {count(ours.open_loans)} open loans."
    )


def _yardsticks(summary: RunSummary) -> PageTable:
    portfolios = [
        ("This strategy", summary.portfolio),
        ("Buy all", summary.buy_all),
        ("Highest rates, no model", summary.yardsticks.highest_rate),
        ("Random, same mix", summary.yardsticks.random_same_mix),
    ]
    rows = [[label, each.irr, each.roi, each.loans, each.invested] for label, each in portfolios]
    if series := summary.yardsticks.yield_series:
        rows.append([f"Yield: {series.name}", series.irr, None, None, None])
    return PageTable(
        title="Against the yardsticks",
        header=["Over the same months", "IRR", "ROI", "Loans", "Invested"],
        rows=rows,
        formats=[text, percent, percent, count, Currency.of(summary.data).whole],
    )
