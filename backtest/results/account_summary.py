"""How a strategy's cash account did, beside buy-all's."""

from backtest.metrics import ratio
from backtest.portfolio import measures
from backtest.portfolio.pricing import Priced
from backtest.portfolio.statement import Statement
from backtest.results.summary.portfolio import AccountOnTheDay, AccountReturns, AccountSummary


def summarise_account(priced: Priced) -> AccountSummary | None:
    """None for a strategy whose cash is unlimited."""
    if priced.statement is None:
        return None
    desk = priced.desk
    ours = _returns(priced.statement, len(priced.picks.rows))
    twin = desk.lasting_as_long(desk.buy_all_account, priced.statement)
    whole_notes = desk.offer.cents(twin.picks.rows, desk.market.selection.weight) / 100
    mean_notes = round((twin.picks.dollars / whole_notes).sum())
    return AccountSummary(**vars(ours), buy_all=_returns(twin, mean_notes))


def _returns(statement: Statement, loans: int) -> AccountReturns:
    notes_irr = measures.headline(statement.pool).irr
    put_in = float(statement.deposited.sum() / 100)
    return AccountReturns(
        ending_value=statement.ending_value,
        irr=statement.irr,
        put_in=put_in,
        net_income=round(statement.ending_value - put_in, 2),
        cash=float(statement.cash[-1] / 100),
        loans=loans,
        idle_cash_cost=measures.less(notes_irr, statement.irr),
        irr_paid_out=statement.irr_paid_out,
        on_the_day=_on_the_day(statement, notes_irr),
    )


def _on_the_day(statement: Statement, notes_irr: float | None) -> AccountOnTheDay:
    book = statement.pool.book
    return AccountOnTheDay(
        day=book.as_of or book.tape.snapshot,
        cash=statement.final_cash,
        loans_value=statement.loans_value,
        value=statement.value,
        valued_share=ratio(statement.loans_value, statement.value),
        active_irr=statement.active_irr,
        active_idle_cost=measures.less(notes_irr, statement.active_irr),
    )
