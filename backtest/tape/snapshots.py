"""When each loan's row was true (rule 9). No single cell, and no way of filing rows, decides it."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array, first_day, first_days, month_of, months_of
from backtest.tape.accounts import IN_STEP_SHARE, Accounts, commonest_pair

USUAL_LAG_MONTHS = 2  # how far the last payment of a loan that is up to date may trail a download
LOANS_FOR_A_SECOND_WITNESS = 10
LOANS_PER_FURTHER_WITNESS = 2_000
# What marks an older download among rows that carry no date of their own.
LEAST_LOANS_CUT_OFF = 20
LEAST_ISSUE_MONTHS_CUT_OFF = 3
NEARBY_MONTHS_BEFORE = 6
NEARBY_MONTHS_AFTER = 3
LEAST_LOANS_OF_A_VINTAGE = 5


@dataclass(frozen=True)
class Snapshots:
    """The tape's newest snapshot, and the day on which each loan's row was true."""

    newest: date
    of_loan: pl.Series
    notes: tuple[str, ...]


def find(accounts: Accounts, stated: date | None) -> Snapshots:
    """A loan is seen at the newest snapshot, unless its own row shows another."""
    facts = accounts.part.facts
    issued = accounts.part.listings["issued"]
    events = facts.select(pl.max_horizontal(issued, "last_payment", "closed")).to_series()
    if stated:
        _check_covers(accounts, events, stated)
    newest = stated or _newest(accounts, events)
    of_loan = events.clip(newest, None)

    latest = months_of(facts["latest"])
    trails = accounts.is_open & (latest < month_of(newest) - USUAL_LAG_MONTHS)
    dates_itself = accounts.stated("dated")
    of_loan = facts["latest"].zip_with(pl.Series(trails & dates_itself), of_loan)
    if not stated and (trails & ~dates_itself).any():
        trails &= ~dates_itself & ~accounts.awaits_principal
        of_loan = _placed_in_older_downloads(accounts, trails, of_loan, newest)
    return Snapshots(newest, of_loan, _notes(accounts, of_loan, newest))


def latest_supported(days: pl.Series) -> date:
    """The last date of the last month that several of these dates reach."""
    witnesses = 1
    if len(days) >= LOANS_FOR_A_SECOND_WITNESS:
        witnesses = 2 + len(days) // LOANS_PER_FURTHER_WITNESS
    month = month_of(days.top_k(witnesses).sort()[0])
    day: date = days.filter(days < first_day(month + 1)).top_k(1)[0]
    return day


def _newest(accounts: Accounts, events: pl.Series) -> date:
    newest = latest_supported(accounts.part.facts["latest"])
    if not accounts.is_open.any():  # nothing is valued, so a lone late date can do no harm
        last_event: date = events.top_k(1)[0]
        return max(newest, last_event)
    # Where open loans carry no dates, their instalments tell, if most are in step.
    undated = accounts.called_current & ~accounts.stated("last_payment") & ~accounts.stated("dated")
    undated &= (accounts.paid > 0) & ~accounts.contracts.is_bullet
    usual = commonest_pair(accounts.paid_through[undated]) if undated.any() else None
    return newest if usual is None else max(newest, first_day(usual))


def _check_covers(accounts: Accounts, events: pl.Series, stated: date) -> None:
    at = int(events.to_physical().to_numpy().argmax())
    if events[at] > stated:
        raise DataError(
            f"data.snapshot is {stated}, but {accounts.part.where(at)} has an event on "
            f"{events[at]}. To see the tape as it stood earlier, set data.as_of."
        )


def _placed_in_older_downloads(
    accounts: Accounts, trails: Array, of_loan: pl.Series, newest: date
) -> pl.Series:
    """Give each loan that trails the tape the older download that its payments run up to."""
    now = month_of(newest)
    trails = trails & (accounts.paid_through < now - USUAL_LAG_MONTHS)
    month = np.full(len(trails), now)
    downloads = _older_downloads(accounts, trails)
    for download in downloads:  # a loan that is paid ahead of one, and behind at the next
        month[trails & accounts.called_current & (accounts.last_paid <= download)] = download
    reached = np.maximum(accounts.paid_through, accounts.last_paid)
    for download in reversed(downloads):
        month[trails & (reached <= download)] = download
    for vintage, download in _vintages_cut_off(accounts, trails).items():
        month[accounts.is_open & (accounts.issued == vintage)] = download
    older = first_days(month).clip(accounts.part.facts["latest"], None)
    return older.zip_with(pl.Series(month < now), of_loan)


def _older_downloads(accounts: Accounts, trails: Array) -> list[int]:
    """Borrowers stop paying at scattered times, but a download cuts off all ages at once."""
    current = accounts.called_current
    if (current & trails).sum() < LEAST_LOANS_CUT_OFF:
        return []
    through = accounts.paid_through[current]
    issued = accounts.issued[current]
    found = []
    for month in np.unique(through[trails[current]]).tolist():
        cut_off = (through == month) | (through == month - 1)
        nearby = (through >= month - NEARBY_MONTHS_BEFORE) & (
            through <= month + NEARBY_MONTHS_AFTER
        )
        enough = cut_off.sum() >= max(LEAST_LOANS_CUT_OFF, IN_STEP_SHARE * nearby.sum())
        if enough and len(np.unique(issued[cut_off])) >= LEAST_ISSUE_MONTHS_CUT_OFF:
            found.append(month)
    return [month for month in found if month + 1 not in found]


def _vintages_cut_off(accounts: Accounts, trails: Array) -> dict[int, int]:
    """Issue months of which nothing is heard after their current loans all stop, and that month."""
    current = accounts.called_current
    first = int(accounts.issued.min())
    stopped = np.bincount(accounts.issued - first, current & trails)
    loans = np.bincount(accounts.issued - first, current)
    latest = months_of(accounts.part.facts["latest"])
    found = {}
    suspects = (stopped >= LEAST_LOANS_OF_A_VINTAGE) & (stopped >= IN_STEP_SHARE * loans)
    for vintage in (first + np.flatnonzero(suspects)).tolist():
        own = accounts.issued == vintage
        usual = commonest_pair(accounts.paid_through[own & current])
        last_heard = int(latest[own].max())
        if usual is not None and vintage < usual and last_heard <= usual + 1:
            found[vintage] = max(usual, last_heard)
    return found


def _notes(accounts: Accounts, of_loan: pl.Series, newest: date) -> tuple[str, ...]:
    notes = []
    month = months_of(of_loan)
    older = accounts.called_current & (month < month_of(newest))
    if older.any():
        first, last = (f"{first_day(int(end)):%B %Y}" for end in np.sort(month[older])[[0, -1]])
        when = f"in {last}" if first == last else f"from {first} to {last}"
        notes.append(
            f"The tape has several snapshots: {older.sum():,} current loans were last seen {when}, "
            f"and the newest in {newest:%B %Y}. Each open loan is valued as it was last seen."
        )
    latest = accounts.part.facts["latest"]
    ahead = months_of(latest) > month_of(newest) + USUAL_LAG_MONTHS
    if ahead.any():
        at = int(ahead.argmax())
        notes.append(
            f"Loans dated well after the snapshot, which they do not move: {ahead.sum():,}. Loan "
            f"{accounts.part.listings['loan_id'][at]} has the date {latest[at]}."
        )
    return tuple(notes)
