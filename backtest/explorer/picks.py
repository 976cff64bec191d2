"""The table of a strategy's picks, and the page of one of them."""

import polars as pl

from backtest.portfolio.reasons import shown
from backtest.report import plots, words
from backtest.report.blocks import Block, Chart, Page, PageSection, PageTable
from backtest.report.formats import Currency, Format, count, percent, share, text
from backtest.report.plots import Axis
from backtest.study.explaining import FEATURES_SHOWN, Explanation
from backtest.study.workbench.values import Pick


def columns(picks: pl.DataFrame, currency: Currency) -> dict[str, tuple[str, Format]]:
    """The heading and the format of each column to show, of those that these picks have."""
    # The lender's own band, whatever its name, is the only other column of text.
    risk_band = picks.select(pl.col(pl.String).exclude("loan_id", "status")).columns
    wanted: dict[str, tuple[str, Format]] = {
        "loan_id": ("Loan", text),
        "issued": ("Issued", text),
        **{name: (name.replace("_", " ").capitalize(), text) for name in risk_band},
        "annual_rate": ("Rate", percent),
        "p_default": ("Risk of default", share),
        "expected_return": ("Expected return", percent),
        "status": ("Status", text),
        "invested": ("Invested", currency.exact),
        "received": ("Received", currency.exact),
        "irr": ("IRR", percent),
    }
    return {
        name: column
        for name, column in wanted.items()
        if name in picks.columns and picks[name].count()
    }


def page(pick: Pick, currency: Currency) -> Page:
    """Why a loan was picked, and what it paid."""
    why = pick.explanation
    charts: list[Block] = []
    if why.contributions:
        charts.append(_contributions(why))
    if len(pick.cash):
        charts.append(_cash(pick.cash, currency))
    listing = {name: shown(value) for name, value in pick.listing.items() if value is not None}
    return Page(
        title=f"Loan {why.loan_id}",
        subtitle=f"Issued in {words.month(why.issued)}",
        answers=[_reasons(why), *_payments(pick, currency)],
        figures=[],
        tables=[PageTable.pairs("Its listing", ("Column", "Value"), listing, folded=True)],
        notes=list(why.notes),
        sections=[PageSection("", charts)],
    )


def _reasons(why: Explanation) -> str:
    sentences = [why.reason]
    if why.rank:
        batch = f"Of all {count(why.batch_size)} in its batch, by {why.ranked_by}"
        sentences.append(f"{batch}, it ranked {count(why.rank)}.")
    if why.p_default is not None:
        sentences.append(f"The model put its chance of default at {share(why.p_default)}.")
    if why.expected_return is not None:
        sentences.append(f"It was expected to earn {percent(why.expected_return)} a year.")
    return " ".join(sentences)


def _payments(pick: Pick, currency: Currency) -> list[str]:
    note = pick.result
    if note is None:
        return []
    cost = currency.exact(note["invested"])
    sentences = [
        f"The note cost {cost}, and has paid {currency.exact(note['received'])} after fees."
    ]
    if note["valued"]:
        sentences.append(f"Another {currency.exact(note['valued'])} is valued, not yet received.")
    sentences.append(f"Its status is {note['status']}, and its IRR is {percent(note['irr'])}.")
    return [" ".join(sentences)]


def _contributions(why: Explanation) -> Chart:
    strongest = why.contributions[:FEATURES_SHOWN]
    effects = {f"{each.feature} is {shown(each.value)}": each.effect for each in strongest}
    if others := why.contributions[FEATURES_SHOWN:]:
        effects[f"{len(others)} more"] = sum(each.effect for each in others)
    figure = plots.ranked_bars(effects, Axis("Effect"))
    caption = f"On its {why.scale}, from a typical training loan's."
    return Chart("What moved its risk", figure, caption)


def _cash(cash: pl.DataFrame, currency: Currency) -> Chart:
    received = cash["payments"] + cash["recoveries"] - cash["fees"]
    parts = {"Received": received, "Valued": cash["valued"]}
    series = {name: part.round(2).to_list() for name, part in parts.items() if part.abs().sum()}
    months = [month.isoformat() for month in cash["month"]]
    figure = plots.bars(months, series, Axis("Month", "date"), Axis(currency.name), stacked=True)
    return Chart("What it paid", figure, "Net of fees.")
