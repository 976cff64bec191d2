"""A run's page: the answer on its first screen, and the list of its sections."""

import polars as pl

from backtest.portfolio.measures import less
from backtest.portfolio.uncertainty import LEAST_MONTHS, NO_GAP
from backtest.report import words
from backtest.report.blocks import Page, PageSection, PageTable
from backtest.report.formats import Currency, count, percent, points, share, text
from backtest.report.sections import (
    account,
    assumptions,
    financing,
    limits,
    model,
    money,
    performance,
    purchase,
    research,
    returns,
    risk,
    scenarios,
)
from backtest.results.performance_tables import Performance
from backtest.results.summary.model import ModelSummary
from backtest.results.summary.run import RunSummary

TIMING_WORTH_TELLING = 0.001


def page(summary: RunSummary, cashflows: pl.DataFrame, tables: Performance | None) -> Page:
    """The page of a run, from its summary, its monthly cash and its pool performance."""
    answers = _strategy_answers(summary)
    if isinstance(summary.model, ModelSummary):
        answers += model.answers(summary)
    return Page(
        title=summary.name,
        subtitle=words.subtitle(summary),
        answers=answers,
        figures=_figures(summary),
        tables=[_yardsticks(summary)],
        notes=[*summary.notes, *words.about_old_methods(summary)],
        sections=_sections(summary, cashflows, tables),
    )


def _sections(
    summary: RunSummary, cashflows: pl.DataFrame, tables: Performance | None
) -> list[PageSection]:
    sections = []
    if summary.portfolio.loans:
        sections.append(money.section(summary, cashflows))
        if summary.account:
            sections.append(account.section(summary, cashflows))
        sections.append(returns.section(summary))
        sections += research.sections(summary)
        sections += purchase.sections(summary)
        sections.append(risk.section(summary))
        sections += scenarios.sections(summary)
        sections += financing.sections(summary)
    sections += performance.sections(summary, tables)
    sections += limits.sections(summary)
    if isinstance(summary.model, ModelSummary):
        sections.append(model.section(summary))
    sections.append(assumptions.section(summary, summary.config))
    return sections


def _figures(summary: RunSummary) -> list[tuple[str, str]]:
    ours = summary.headline_irr
    theirs = summary.buy_all.irr
    valued_share = summary.portfolio.valued_share
    valued = "valued, not yet received"
    gap = "points of lift"
    meaning = "a year, after fees and losses"
    yardstick = f"buying {words.every_loan(summary.config)}"
    if summary.account:
        theirs = summary.account.buy_all.headline_irr
        meaning = "a year in the account, after fees and losses"
        yardstick = "buying at random in the same account"
        gap = "points between the two accounts"
        if summary.account.on_the_day:
            valued = "of the account is in open loans"
            valued_share = summary.account.on_the_day.valued_share
    return [
        (percent(ours), meaning),
        (percent(theirs), yardstick),
        (points(less(ours, theirs)), gap),
        (share(valued_share), valued),
    ]


def _strategy_answers(summary: RunSummary) -> list[str]:
    if not summary.portfolio.loans:
        offered = count(summary.period.offered_loans)
        return [
            f"The strategy bought none of the {offered} loans on offer.",
            *limits.answers(summary),
        ]
    currency = Currency.of(summary.data)
    answers = [
        _earnings(summary, currency),
        _luck(summary),
        f"{_still_open(summary, currency)} {risk.in_short(summary.stress)}",
        *purchase.answers(summary),
        *scenarios.answers(summary),
        *financing.answers(summary),
        *limits.answers(summary),
    ]
    if searched := words.searched(summary.config):
        answers.insert(2, searched)
    if summary.account:
        answers.insert(0, account.answer(summary))
    return answers


def _earnings(summary: RunSummary, currency: Currency) -> str:
    ours = summary.portfolio
    if ours.irr is None:
        earned = "no rate of return fits their cash"
    else:
        earned = f"those notes earned {percent(ours.irr)} a year (IRR)"
    earnings = (
        f"The strategy put {currency.whole(ours.invested)} into {count(ours.loans)} loans, "
        f"and {earned}, or {percent(ours.roi)} in all (ROI)."
    )
    if _is_buy_all(summary):
        return earnings
    return (
        f"{earnings} Buying {words.every_loan(summary.config)} over the same period earned "
        f"{percent(summary.buy_all.irr)} a year."
    )


def _is_buy_all(summary: RunSummary) -> bool:
    """Under limits, as many loans as buy-all's may still be other loans."""
    ours, theirs = summary.portfolio, summary.buy_all
    return ours.loans == theirs.loans and abs(less(ours.irr, theirs.irr) or 0) < NO_GAP


def _luck(summary: RunSummary) -> str:
    uncertainty = summary.uncertainty
    sentences = []
    if not _is_buy_all(summary):
        lift = less(summary.portfolio.irr, summary.buy_all.irr)
        sentences.append(words.told_apart(lift, uncertainty.p_value, "buy-all"))
        if uncertainty.timing and abs(uncertainty.timing) >= TIMING_WORTH_TELLING:
            sentences.append(
                f"Which months had the most money accounts for {points(uncertainty.timing)} points "
                "of the gap, and that counts as luck."
            )
    elif not uncertainty.irr:
        sentences.append(f"There is no interval for luck: that takes {LEAST_MONTHS} issue months.")
    if uncertainty.irr:
        ranges = f"the notes' IRR is {words.between(uncertainty.irr, percent)}"
        if uncertainty.lift and not _is_buy_all(summary):
            ranges += f", and the lift {words.between(uncertainty.lift, points)} points"
        sentences.append(f"With 95% confidence {ranges}.")
        sentences.append(words.covered(with_projection=uncertainty.final_irr is not None))
    elif uncertainty.final_irr:
        final = words.between(uncertainty.final_irr, percent)
        sentences.append(f"Once the open loans end, the IRR will be {final}, with 95% confidence.")
    return " ".join(sentences)


def _still_open(summary: RunSummary, currency: Currency) -> str:
    ours = summary.portfolio
    if not ours.valued:
        return "All of it is realised: nothing is projected."
    how = "projected" if summary.assumptions.valuation == "projected" else "valued"
    return (
        f"{currency.whole(ours.received)} has been received. "
        f"Another {currency.whole(ours.valued)}, {share(ours.valued_share)} of all that the notes "
        f"bring back, is {how} for {count(ours.open_loans)} open loans."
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
        title="The notes against the yardsticks",
        header=["Over the same period", "IRR", "ROI", "Loans", "Invested"],
        rows=rows,
        formats=[text, percent, percent, count, Currency.of(summary.data).whole],
    )
