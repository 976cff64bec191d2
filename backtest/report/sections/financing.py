"""A run's report on debt."""

from collections.abc import Mapping
from functools import partial

from backtest.portfolio.financing import Equity
from backtest.report import words
from backtest.report.blocks import PageSection, PageTable, TableColumn
from backtest.report.formats import Currency, percent, share, text
from backtest.report.sections.scenarios import YARDSTICKS
from backtest.results.summary.financing import FinancingSummary
from backtest.results.summary.run import RunSummary

Row = tuple[Equity, Mapping[str, Equity | None]]  # the strategy's, and each yardstick's by key

WITHOUT_IRR = {
    "none": "has no IRR, since no rate of return fits its cash",
    "several": "has no one IRR, since several rates fit its cash",
}
METHOD = (
    "At each month's end the debt is brought to its share of the eligible principal. A loan stops "
    "being eligible two months after its last payment. Interest and any shortfall are paid before "
    "the equity gets cash, and the equity pays whatever the month's receipts do not cover."
)
MEANINGS = (
    "Peak equity is the most that was ever put in and not yet paid back. The worst month is that "
    "in which most was put in. A shortfall is what was put in beyond the equity's share of new "
    "loans. A scenario's shock starts when it is worst for the notes, unless it has a date."
)
WITH_ACCOUNT = (
    "The debt is against the notes that the account bought, and buys no more of them. The "
    "account's rate is without debt, and the equity's is without idle cash."
)


def answers(summary: RunSummary) -> list[str]:
    """What the first screen says of it."""
    debt = summary.financing
    if debt is None:
        return []
    currency = Currency.of(summary.data)
    sentences = [
        f"With {share(debt.advance_rate)} of eligible principal borrowed at {_cost(debt)}, the "
        f"equity {_earns(debt, currency)}. Buy-all's {_earns(debt.buy_all, currency)}.",
        f"The equity peaks at {currency.whole(debt.peak_equity)}.",
    ]
    if debt.worst_month:
        put_in = currency.whole(-debt.worst_month_cash)
        sentences.append(f"Its worst month is {words.month(debt.worst_month)}, with {put_in} in.")
    stressed = _by_scenario(summary)
    if stressed:
        name = min(stressed, key=lambda name: stressed[name].profit)
        sentences.append(f'In "{name}" it {_earns(stressed[name], currency)}.')
    if base := debt.base_rate:
        sentences.append(
            f"The last rate read from {base.name}, {percent(base.last_rate)} for "
            f"{words.month(base.last_month)}, holds for all later months."
        )
    return [" ".join(sentences)]


def sections(summary: RunSummary) -> list[PageSection]:
    """The equity's figures in the base case and in each scenario, beside the yardsticks' IRRs."""
    debt = summary.financing
    if debt is None:
        return []
    amount = Currency.of(summary.data).whole
    rows: list[tuple[str, Row]] = [
        ("Base case", (debt, {"buy_all": debt.buy_all} | debt.yardsticks))
    ]
    for name, scenario in (summary.scenarios or {}).items():
        if scenario.financing:
            theirs = {"buy_all": scenario.buy_all} | scenario.yardsticks
            equities = {key: each.financing for key, each in theirs.items()}
            rows.append((name, (scenario.financing, equities)))
    rates: list[TableColumn[Row]] = [
        TableColumn("Equity IRR", lambda row: row[0].irr, percent),
        *(
            TableColumn(label, partial(_yardstick_irr, key), percent)
            for key, label in ({"buy_all": "Buy all"} | YARDSTICKS).items()
        ),
    ]
    columns: list[TableColumn[Row]] = [
        rates[0],
        TableColumn("Profit", lambda row: row[0].profit, amount),
        TableColumn("Peak equity", lambda row: row[0].peak_equity, amount),
        TableColumn("Worst month", lambda row: _worst_month(row[0]), text),
        TableColumn("Its cash", lambda row: row[0].worst_month_cash, amount),
        TableColumn("Largest shortfall", lambda row: row[0].largest_shortfall, amount),
        TableColumn("Peak debt", lambda row: row[0].peak_debt, amount),
        TableColumn("Interest", lambda row: row[0].interest, amount),
    ]
    sentences = [METHOD, MEANINGS]
    if any(each and each.irr is None for _, row in rows for each in (row[0], *row[1].values())):
        sentences.append("An IRR is n/a where no rate fits the cash, or several do. Go by profit.")
    if summary.account:
        sentences.append(WITH_ACCOUNT)
    table = PageTable.of("The equity, after debt", "Scenario", rows, columns)
    against = PageTable.of("The equity's IRR against the yardsticks'", "Scenario", rows, rates)
    return [PageSection("Debt", [table, against], sentences)]


def _yardstick_irr(key: str, row: Row) -> float | None:
    equity = row[1].get(key)
    return equity.irr if equity else None


def _by_scenario(summary: RunSummary) -> dict[str, Equity]:
    named = (summary.scenarios or {}).items()
    return {name: scenario.financing for name, scenario in named if scenario.financing}


def _cost(debt: FinancingSummary) -> str:
    if debt.base_rate is None:
        return percent(debt.rate)
    return f"a spread of {percent(debt.rate)} over {debt.base_rate.name}"


def _earns(equity: Equity, currency: Currency) -> str:
    if equity.irr is not None:
        return f"earns {percent(equity.irr)} a year"
    result = "gains" if equity.profit >= 0 else "loses"
    return f"{result} {currency.whole(abs(equity.profit))} but {WITHOUT_IRR[equity.rates_that_fit]}"


def _worst_month(equity: Equity) -> str | None:
    return f"{equity.worst_month:%Y-%m}" if equity.worst_month else None
