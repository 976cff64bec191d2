"""A tape must add up: each loan's cash totals are checked against its contract and its status."""

from backtest.tape.accounts import Accounts
from backtest.tape.checks import amounts, rates, shapes, statuses
from backtest.tape.checks.books import Books
from backtest.tape.snapshots import Snapshots


def check(accounts: Accounts, snapshots: Snapshots, timing_is_real: bool) -> tuple[str, ...]:
    """Refuse totals that do not fit, and give notes on the few odd loans that are let through.

    The order is that of cause and effect: a wrong unit would fail the later checks too. With real
    payment records no cash is rebuilt, so loans need not keep to their shape.
    """
    books = Books(accounts, snapshots)
    checks = [rates.term_unit, amounts.lent, amounts.limits, amounts.outsized, amounts.signs]
    checks.append(statuses.repaid)
    if not timing_is_real:
        checks += [rates.instalments, rates.interest_so_far, shapes.interest_in_all]
        checks.append(shapes.bullets_wait)
    checks.append(statuses.current)
    notes = []
    for each in checks:
        for misfits in each(books):
            notes += misfits.settle(accounts.part)
    if not accounts.part.layout.term_unit_is_known:
        notes += shapes.months_fit_days(books, timing_is_real)
    return tuple(notes)
