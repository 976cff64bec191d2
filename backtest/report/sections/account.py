"""A run's cash account: where it stands, and how it got there."""

import polars as pl

from backtest.report import plots, words
from backtest.report.blocks import Chart, PageSection, PageTable, TableColumn
from backtest.report.formats import Currency, percent, points
from backtest.report.plots import Axis
from backtest.results.summary.portfolio import AccountOnTheDay, AccountReturns, AccountSummary
from backtest.results.summary.run import RunSummary

TITLE = "The account beside buying at random"


def answer(summary: RunSummary) -> str:
    """What the first screen says of the account."""
    account = summary.account
    assert account is not None
    currency = Currency.of(summary.data)
    put_in = currency.whole(account.put_in)
    earned = (
        f"{percent(account.headline_irr)} a year, against {percent(account.buy_all.headline_irr)} "
        "for buying at random in the same account"
    )
    today = account.on_the_day
    if today is None:  # stored by 0.1.0
        return (
            f"With cash left idle to the end, and open loans' cash at face value, {put_in} became "
            f"{currency.exact(account.ending_value)}: {earned}. With cash taken out after the "
            f"last purchase, the rate would be {percent(account.irr_paid_out)}."
        )
    holds = f"{currency.exact(today.cash)} in cash"
    if today.loans_value:
        holds += (
            f" and loans worth {currency.exact(today.loans_value)}, "
            f"or {currency.exact(today.value)} in all"
        )
    idle_cost = points(today.active_idle_cost)
    effect = "added" if idle_cost.startswith("-") else "cost"  # as when the notes lose money
    return (
        f"From {put_in} put in, the account had {holds} in {words.month(today.day)}. It earned "
        f"{earned}. Idle cash {effect} {idle_cost.lstrip('+-')} points while loans "
        f"were on offer, up to {words.month(summary.period.last_issued)}; after that, cash counts "
        "as taken out when it came."
    )


def section(summary: RunSummary, cashflows: pl.DataFrame) -> PageSection:
    """The account's cash and loans by month, and its figures beside buy-all's."""
    assert summary.account is not None
    currency = Currency.of(summary.data)
    blocks = _levels(cashflows, currency), _beside_buy_all(summary.account, currency)
    return PageSection("The account", blocks)


def _levels(flows: pl.DataFrame, currency: Currency) -> Chart:
    levels = {"Cash": pl.col("account_cash")}
    caption = ""
    if "account_loans_value" in flows.columns:  # 0.1.0 recorded none
        flows = flows.drop_nulls("account_loans_value")
        levels["Loans' value"] = pl.col("account_loans_value")
        levels["Cash and loans"] = pl.sum_horizontal(levels.values()).round(2)
        caption = "Loans are worth the cash that they go on to pay, discounted at the notes' IRR."
    levels["Put in"] = pl.col("account_deposits").cum_sum()
    months = flows["month"].cast(pl.String).to_list()
    curves = {level.name: (months, level.to_list()) for level in flows.select(**levels)}
    figure = plots.lines(curves, Axis("Month", "date"), Axis.of_money(currency))
    return Chart("The account", figure, caption)


def _beside_buy_all(account: AccountSummary, currency: Currency) -> PageTable:
    if not (account.on_the_day and account.buy_all.on_the_day):
        return _as_stored_by_first_release(account, currency)
    columns: list[TableColumn[AccountOnTheDay]] = [
        TableColumn("Cash", lambda row: row.cash, currency.whole),
        TableColumn("Loans' value", lambda row: row.loans_value, currency.whole),
        TableColumn("In all", lambda row: row.value, currency.whole),
        TableColumn("Account IRR", lambda row: row.active_irr, percent),
    ]
    rows = [("This strategy", account.on_the_day), ("At random, mean", account.buy_all.on_the_day)]
    return PageTable.of(TITLE, "Account", rows, columns)


def _as_stored_by_first_release(account: AccountSummary, currency: Currency) -> PageTable:
    columns: list[TableColumn[AccountReturns]] = [
        TableColumn("Ending value", lambda row: row.ending_value, currency.whole),
        TableColumn("IRR, cash left idle", lambda row: row.irr, percent),
        TableColumn("IRR if paid out", lambda row: row.irr_paid_out, percent),
    ]
    rows = [("This strategy", account), ("At random, one draw", account.buy_all)]
    return PageTable.of(TITLE, "Account", rows, columns)
