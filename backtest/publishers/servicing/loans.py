"""A lender's monthly tables, and any files of listings, read together into one Tape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from backtest import memory
from backtest.errors import DataError
from backtest.months import Array, first_day, month_of, months_of
from backtest.publishers.servicing import checks, listings, oddities, outcomes
from backtest.publishers.servicing.balances import Contracts, is_level, periods_of
from backtest.publishers.servicing.cash import Cash, cash_of
from backtest.publishers.servicing.endings import lives_of
from backtest.publishers.servicing.mapping import Mapping
from backtest.publishers.servicing.reader import Reader
from backtest.publishers.servicing.streaming import ServicingRows
from backtest.tables import Table
from backtest.tape.checks.misfits import money
from backtest.tape.core import DEFAULTED, Tape
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.monthly import Groups, Outline, slices, stretches_of
from backtest.tape.partitions import Runs
from backtest.tape.storing import Store
from backtest.tape.terms import AGE, PURCHASE_BALANCE, terms_of
from backtest.tape.totals import cents
from backtest.workers import in_threads

MANY_DEFAULTS = 10
SURELY_LATE_MONTHS = 3  # from the last payment to a default
ASSUMED_INTEREST = (
    "No payments are mapped, so a loan is taken to pay the interest accrued at its rate whenever "
    "it repays principal. Fees and changes of rate are left out."
)


def read(
    monthly: Sequence[Table], listed: Sequence[Table], mapping: Mapping, date_order: str | None
) -> Tape:
    """The loans of the `monthly` tables. `listed` are the files of listings, if there are any."""
    columns = mapping.listed.columns
    names = _listed_in_monthly_rows(monthly, listed, mapping)
    layout = layout_of(mapping, [*monthly, *listed])
    found = Reader(mapping, names, date_order).read(monthly)
    memory.release(len(found.groups.ids))
    cells, never_observed = listings.first_rows(found, mapping, listed)
    originated = mapping.listed.listings(cells, cells.dates([columns.issued], date_order)[0])
    listings.check_fields_are_fixed(found, mapping, date_order)
    signs = replace(cells, currencies={**found.currencies, **cells.currencies})
    layout = replace(layout, currency=mapping.listed.currency(signs, mapping.figures) or "$")

    contracts = _contracts(originated)
    cash, outline, odd = _cash(found.groups, contracts, mapping, layout.records_lateness)
    memory.release(len(cash.loans))
    corrections = oddities.corrections(outline, odd)
    now = outcomes.last_month(outline, cash.loans, mapping.data)
    if layout.records_lateness:
        _check_some_are_late(monthly[0], cash, mapping)
    if not mapping.history.paid and not is_level(contracts).all():
        layout = replace(layout, lacks=("their interest, in data.history.paid",))
    bought = outcomes.as_bought(originated, cash.loans)
    ended = outcomes.outcomes(cash.loans, months_of(bought["issued"]), now)
    kept = cash.loans["bought"]
    if not kept.any():
        raise DataError(f"{monthly[0].name}: every loan had ended before it could be bought.")
    never_funded = int(cash.loans["never_funded"].sum())
    set_aside = {
        "never funded": never_funded,
        "never observed": never_observed,
        "ended before they could be bought": int((~kept).sum()) - never_funded,
    }
    tape = Tape(
        listings=bought,
        outcomes=outcomes.with_write_downs(ended, cash.write_downs, bought["annual_rate"]),
        cash=cash.payments,
        recoveries=cash.recoveries,
        arrears=cash.arrears,
        layout=layout,
        economics=Economics(default_delay_months=mapping.data.default_delay_months),
        snapshot=first_day(month_of(mapping.data.snapshot) if mapping.data.snapshot else now),
        set_aside={reason: count for reason, count in set_aside.items() if count},
        notes=_notes(cash.loans.with_columns(ended["ending"]).filter(kept), mapping),
        corrections=tuple(corrections),
    )
    return tape if kept.all() else _only(tape, kept)


def _listed_in_monthly_rows(
    monthly: Sequence[Table], listed: Sequence[Table], mapping: Mapping
) -> list[str]:
    """The listing columns that no file of listings has."""
    names = [name for name in mapping.listed.kinds if name != mapping.listed.columns.id]
    if listed:
        in_rows = set(mapping.header(monthly[0]).names) - set(mapping.header(listed[0]).names)
        names = [name for name in names if name in in_rows]
        for table in listed:
            mapping.require(table, [name for name in mapping.listed.kinds if name not in names])
    for table in monthly:
        mapping.require(table, names)
    return names


def layout_of(mapping: Mapping, tables: Sequence[Table]) -> Layout:
    """A monthly column is an outcome, unless the loan is bought after the row that shows it."""
    history = mapping.history
    known_later = [name for name in mapping.kinds if name != history.id]
    if history.buy_after_first_period:
        known_later = [name for name in known_later if name not in mapping.listed.kinds]
    layout = mapping.listed.layout(tuple(known_later))
    names = dict.fromkeys(name for table in tables for name in mapping.header(table).names)
    used = {"", *mapping.kinds, *mapping.listed.kinds}
    statuses = mapping.data.statuses
    has_late_words = history.status and (statuses.late_31_120 or statuses.late_over_120)
    return replace(
        layout,
        features=(*layout.features, AGE, PURCHASE_BALANCE),
        unused=tuple(name for name in names if name not in used),
        term_unit_is_known=True,
        records_lateness=bool(history.days_late or has_late_words),
        synthetic=any(cell.startswith("SYNTHETIC") for row in tables[0].head for cell in row),
    )


def _contracts(originated: pl.DataFrame) -> Contracts:
    terms = terms_of(originated)
    return Contracts(
        amount=cents(originated["amount"]),
        annual_rate=terms.annual_rate,
        term_months=terms.term_months,
        repayment=terms.repayment,
        originated=months_of(originated["issued"]),
    )


def _cash(
    groups: Groups[ServicingRows], contracts: Contracts, mapping: Mapping, is_recorded: bool
) -> tuple[Cash, Outline, list[oddities.Found]]:
    """All the loans' cash, and what was odd in their rows. `is_recorded` is of their lateness."""
    store = Store()

    def part(at: int) -> tuple[Cash, pl.DataFrame, list[oddities.Found]]:
        history = groups.history(at)
        own = contracts.take(groups.loans(at))
        parts = []
        odd = []
        for rows in slices(history):
            loans = own.take(rows.own)
            periods = periods_of(history, rows, loans, mapping.history)
            lives = lives_of(history, rows, loans, periods)
            odd += checks.check(history, rows, loans, periods, lives)
            parts.append(cash_of(history, rows, loans, periods, lives, is_recorded, store))
        return Cash.joined(parts).numbered_from(groups.loans(at).start), stretches_of(history), odd

    parts, stretches, found = zip(*in_threads(part, range(len(groups))), strict=True)
    outline = Outline.of(groups, stretches)
    odd = [
        replace(each, at=each.at + start)
        for own, start in zip(found, outline.group_starts, strict=True)
        for each in own
    ]
    return Cash.joined(parts), outline, odd


def _check_some_are_late(table: Table, cash: Cash, mapping: Mapping) -> None:
    """A record that shows no lateness would have loans that stopped paying valued as current."""
    if (cash.arrears["months_late"] > 0).any():
        return
    defaulted = np.flatnonzero(cash.loans["status"] == DEFAULTED)
    last = cash.loans["last"].to_numpy()[defaulted]
    defaults = sum(own for _, own in cash.payments.map(_long_unpaid, last, rows=defaulted))
    if defaults < MANY_DEFAULTS:
        return
    column = mapping.history.days_late or mapping.history.status
    remedy = (
        "Remove data.history.days_late"
        if mapping.history.days_late
        else "Remove late_31_120 and late_over_120 from [data.statuses]"
    )
    raise DataError(
        f"{table.name}: {defaults:,} loans defaulted months after their last payment, but {column} "
        f"never shows an open loan 30 days late. {remedy}, and lateness will be read from the "
        "payments."
    )


def _long_unpaid(runs: Runs, last: Array) -> int:
    """How many of some loans made a payment, but none in the months before their `last`."""
    paid = np.flatnonzero(runs.cents > 0)
    months_before = last[runs.owner[paid]] - runs.month[paid]
    paid_lately = runs.owner[paid[months_before < SURELY_LATE_MONTHS]]
    return len(np.setdiff1d(runs.owner[paid], paid_lately))


def _notes(loans: pl.DataFrame, mapping: Mapping) -> tuple[str, ...]:
    notes = []
    vanished = loans.filter(pl.col("ending") == "removed", ~pl.col("closed"))
    if len(vanished):
        notes.append(
            f"Loans that left the tape with a balance: {len(vanished):,}, owing "
            f"{money(int(vanished['owed'].sum()))}. They are counted as removed, and "
            "valued as open loans from their last row."
        )
    if loans["after"].any() and not mapping.history.buy_after_first_period:
        notes.append(
            f"Loans bought after their first period: {loans['after'].sum():,}. Their first row "
            "lacks an opening balance, or that period's own cash."
        )
    if not mapping.history.paid:
        notes.append(ASSUMED_INTEREST)
    return tuple(notes)


def _only(tape: Tape, kept: pl.Series) -> Tape:
    """The other loans have no cash or arrears."""
    place = pl.Series(np.maximum(np.cumsum(kept.to_numpy()) - 1, 0), dtype=pl.UInt32)

    def renumbered(table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(loan=place.gather(table["loan"]))

    return replace(
        tape,
        listings=tape.listings.filter(kept),
        outcomes=tape.outcomes.filter(kept),
        cash=tape.cash.renumbered(place.to_numpy()),
        recoveries=renumbered(tape.recoveries),
        arrears=renumbered(tape.arrears),
    )
