"""An agency's files, read together into one Tape, however their rows are split among them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from backtest import memory
from backtest.config.data import Data
from backtest.errors import DataError
from backtest.months import Array, first_day
from backtest.publishers.agencies import cash, checks, outcomes, parsing
from backtest.publishers.agencies.agency import Agency
from backtest.publishers.agencies.files import File, months_in
from backtest.publishers.agencies.listings import (
    MONTHS_TO_FIRST_PAYMENT,
    listing_rows,
    listings_of,
    observed,
)
from backtest.publishers.agencies.performance import UNKNOWN, MortgageRows, Performance
from backtest.publishers.by_loan import unchecked_tape
from backtest.tape.core import STATUS, Tape, lateness
from backtest.tape.economics import Economics
from backtest.tape.merging import merge
from backtest.tape.monthly import Groups, Outline, spelled, stretches_of
from backtest.tape.partitions import Partitions
from backtest.tape.storing import Store
from backtest.tape.totals import Totals, cents, part_of
from backtest.workers import Workers, in_threads


@dataclass(frozen=True)
class _Part:
    """What a group's rows come to."""

    loans: pl.DataFrame  # each one's standing, ending and loss figures
    cash: Partitions
    arrears: pl.DataFrame
    stretches: pl.DataFrame
    doubt: DataError | None  # why the part's last month cannot be trusted to date the tape


def read(agency: Agency, files: list[File], data: Data, workers: Workers | None = None) -> Tape:
    """All the mortgages in these files. `workers` share out the parsing."""
    found = parsing.read(agency, files, workers)
    groups = found.groups
    listings, never_observed = observed(agency, found.listed, found.loans)
    found.listed.clear()
    memory.release(len(listings))
    _check_all_are_listed(agency, groups, listings["loan"])
    store = Store()

    def part(at: int) -> _Part:
        own = listings[groups.loans(at)]
        return _priced(agency, groups.history(at), own, data.late_months, store)

    parts = in_threads(part, range(len(groups)))
    memory.release(len(listings))
    outline = Outline.of(groups, (part.stretches for part in parts))
    loans = pl.concat(
        part.loans.with_columns(pl.col("at") + start)
        for part, start in zip(parts, outline.group_starts, strict=True)
    )
    checks.check_families(outline, found.family, loans["says_lateness"].to_numpy())
    loans = agency.with_losses(loans, outline.error)
    if not data.snapshot:
        _check_last_month(parts, loans["last"].to_numpy())
    now = outcomes.last_month(loans, data)
    loans = outcomes.with_settlements(loans, now)
    return Tape(
        listings=listings.drop("loan", "originated"),
        outcomes=outcomes.outcomes(loans, data.default, now),
        cash=Partitions.joined(part.cash for part in parts),
        arrears=pl.concat(part.arrears for part in parts),
        recoveries=outcomes.recoveries(loans),
        layout=replace(agency.layout, synthetic=_is_synthetic(listings)),
        economics=_economics(agency, data),
        snapshot=first_day(now),
        set_aside={"never observed": never_observed} if never_observed else {},
        notes=outcomes.notes(loans, now),
    )


def _economics(agency: Agency, data: Data) -> Economics:
    economics = agency.economics
    if data.default == "late":
        return replace(economics, label_delay_months=data.late_months)
    if data.default == "foreclosure":
        return replace(economics, label_delay_months=agency.foreclosure_delay_months)
    return economics


def _is_synthetic(listings: pl.DataFrame) -> bool:
    return listings["seller"].unique().cast(pl.String).str.starts_with("SYNTHETIC").any()


def read_offered(agency: Agency, files: list[File], data: Data) -> Tape:
    """The loans of files that have no months, on offer. They are dated by their first payment."""
    parts = []
    for file in files:
        cells = listing_rows(agency, file)
        zeros = np.zeros(len(cells.frame), np.int8)
        listings = listings_of(agency, cells, months_in(cells, "first_payment"), zeros)
        layout = replace(
            agency.layout,
            has_outcomes=False,
            records_lateness=False,
            synthetic=_is_synthetic(listings),
        )
        totals = Totals(status=zeros, late=zeros)
        parts.append(part_of(cells, listings, totals, layout, _economics(agency, data)))
    offered = merge(parts)
    return unchecked_tape(offered, Data(snapshot=offered.listings["issued"][-1]))


def _check_all_are_listed(agency: Agency, groups: Groups[MortgageRows], listed: pl.Series) -> None:
    if missing := len(groups.ids) - len(listed):
        raise groups.error(
            int(np.setdiff1d(np.arange(len(groups.ids)), listed)[0]),
            f"is in no {agency.listings_file} file (loans like it: {missing:,}). Give the same "
            f"quarter's whole {agency.listings_file} file, or correct the id.",
        )


def _priced(
    agency: Agency, history: Performance, listings: pl.DataFrame, late_months: int, store: Store
) -> _Part:
    """Check some loans and work out their cash, which goes to the `store`."""
    endings = _endings(agency, history)
    mortgages = _mortgages(agency, history, listings, endings)
    checks.check_history(history, mortgages)
    monthly = cash.monthly_cash(history, mortgages, late_months)
    last = history.rows.month[mortgages.last_row].astype(np.int32)
    loans = endings.hstack(monthly.standing).with_columns(
        last=last,
        performance_count=mortgages.last_row - history.starts[:-1] + 1,
        funded=mortgages.funded.astype(np.int64),
        late=lateness(monthly.standing["months_late"].to_numpy()),
        says_lateness=np.logical_or.reduceat(history.rows.late != UNKNOWN, history.starts[:-1]),
    )
    changes = monthly.changes.group_by("loan").agg(changes=pl.struct(pl.exclude("loan")))
    loans = loans.join(changes, "loan", "left", maintain_order="left")
    on_tape = listings["loan"]
    return _Part(
        loans=loans.drop("loan"),
        cash=Partitions.joined(
            Partitions.of(payments, store) for payments in monthly.payments
        ).renumbered(on_tape.to_numpy()),
        arrears=monthly.arrears.with_columns(loan=on_tape.gather(monthly.arrears["loan"])),
        stretches=stretches_of(history),
        doubt=_doubt(history, mortgages, last),
    )


def _endings(agency: Agency, history: Performance) -> pl.DataFrame:
    """A row for each loan: its `ending`, and the figures that came with its first code."""
    coded = history.rows.endings
    at = coded["at"].to_numpy()
    file = history.sources.file_of(history.rows.line[at])
    coded = coded.with_columns(loan=history.loan_of(at).astype(np.uint32), file=file)
    loans = pl.DataFrame({"loan": np.arange(len(history.ids), dtype=np.uint32)})
    loans = loans.join(coded.unique("loan", keep="first"), "loan", "left", maintain_order="left")
    ending = pl.col("code").replace_strict(agency.endings, default="open", return_dtype=pl.String)
    return loans.with_columns(ending=ending.cast(STATUS))


def _mortgages(
    agency: Agency, history: Performance, listings: pl.DataFrame, endings: pl.DataFrame
) -> cash.Mortgages:
    amount = cents(listings["amount"])
    first_row = history.starts[:-1]
    first_balance = history.rows.balance[first_row]
    ends_at_once = (endings["at"].to_numpy() == first_row) & (first_balance == 0)
    first_balance = np.where(ends_at_once, cents(endings["removal_balance"]), first_balance)
    originated = listings["originated"].to_numpy()
    rounded_until = None
    if agency.rounded_months is not None:
        age_zero = originated + MONTHS_TO_FIRST_PAYMENT - 1
        rounded_until = age_zero + agency.rounded_months
    return cash.Mortgages(
        amount=amount,
        funded=np.where(first_balance > 0, first_balance, amount),
        annual_rate=listings["annual_rate"].to_numpy(),
        term_months=listings["term_months"].to_numpy(),
        originated=originated,
        ltv=listings["ltv"].to_numpy() / 100,
        last_row=endings["at"].fill_null(pl.Series(history.starts[1:] - 1)).to_numpy(),
        ended=(endings["ending"] != "open").to_numpy(),
        credit_event=(endings["ending"] == "defaulted").to_numpy(),
        rounded_until=rounded_until,
    )


def _doubt(history: Performance, mortgages: cash.Mortgages, last: Array) -> DataError | None:
    latest = int(last.argmax())
    if not checks.doubtful_last_rows(history, mortgages)[latest]:
        return None
    return history.error(
        mortgages.last_row[latest],
        "is later than any other loan's row, and does not follow from the loan's earlier ones. "
        "Its period seems mistyped. Correct it or, if it is right, set data.snapshot = "
        f'"{spelled(last[latest])}".',
    )


def _check_last_month(parts: list[_Part], last: Array) -> None:
    """One loan alone may date the tape only if its rows run in order."""
    if np.count_nonzero(last == last.max()) == 1:
        latest = max(parts, key=lambda part: part.loans["last"].to_numpy().max())
        if latest.doubt:
            raise latest.doubt
