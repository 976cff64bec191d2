"""Fannie Mae's files, read together into one Tape, however their rows are split among them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.months import Array, first_day
from backtest.publishers.by_loan import unchecked_tape
from backtest.publishers.fannie_mae import cash, checks, joining, outcomes
from backtest.publishers.fannie_mae.layout import (
    ACQUISITION,
    ENDINGS,
    LOSS_AMOUNTS,
    LOSS_DATES,
    SINGLE,
    File,
)
from backtest.publishers.fannie_mae.listings import (
    CATEGORIES,
    NUMBERS,
    acquisitions,
    listings_of,
    observed,
)
from backtest.publishers.fannie_mae.performance import (
    ENDING_AMOUNTS,
    Performance,
    Streamed,
    months_in,
    spelled,
    stream,
)
from backtest.tables.cells import Cells
from backtest.tape.core import STATUS, Tape, lateness
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.merging import merge
from backtest.tape.terms import AGE
from backtest.tape.totals import Totals, cents, part_of
from backtest.workers import Workers, in_threads

LAYOUT = Layout(
    source="Fannie Mae",
    features=("annual_rate", "term_months", "amount", *NUMBERS, *CATEGORIES),
    known_later=(
        *("balance", "current_rate", "delinquent", "modified", "code", "foreclosure_status"),
        *("net_loss", "payment_deferral", *LOSS_DATES, *LOSS_AMOUNTS),
    ),
    aliases={"rate": "annual_rate", "term": "term_months"},
    directions={"annual_rate": 1, "ltv": 1, "cltv": 1, "dti": 1, "credit_score": -1},
    risk_band="score_band",
    profile=("occupancy", "purpose"),
    state="state",
    worked_out=(AGE,),
    records_lateness=True,
)
ECONOMICS = Economics(
    default_delay_months=12,
    annual_fee=cash.SERVICING,
    recovery_rate=0.65,
    recovery_delay_months=12,
    write_downs=(0.0, 0.0, 0.03, 0.1, 0.25),
)


@dataclass(frozen=True)
class _Part:
    """The loans of files that share none with the other files."""

    loans: pl.DataFrame  # each one's standing, ending and loss figures
    payments: pl.DataFrame
    arrears: pl.DataFrame
    doubt: DataError | None  # why the part's last month cannot be trusted to date the tape


def read(files: list[File], data: Data, workers: Workers | None = None) -> Tape:
    """All the mortgages in these files. `workers` share out the parsing."""
    histories, static = _parsed(files, workers)
    listings, never_observed = observed(static, pl.concat(map(_first_months, histories)))
    static.clear()
    firsts = np.cumsum([0, *(len(history.ids) for history in histories)]).tolist()
    _check_all_are_listed(histories, firsts, listings["loan"])
    waiting = dict(enumerate(histories))
    histories.clear()

    def part(at: int) -> _Part:  # each history is freed as soon as it is priced
        own = listings[firsts[at] : firsts[at + 1]]
        return _priced(waiting.pop(at), own, firsts[at], data.late_months)

    parts = in_threads(part, list(waiting))
    loans = pl.concat((part.loans for part in parts), rechunk=True)
    if not data.snapshot:
        _check_last_month(parts, loans["last"].to_numpy())
    now = outcomes.last_month(loans, data)
    loans = outcomes.with_settlements(loans, now)
    synthetic = listings["seller"].unique().cast(pl.String).str.starts_with("SYNTHETIC").any()
    return Tape(
        listings=listings.drop("loan", "originated"),
        outcomes=outcomes.outcomes(loans, data.default, now),
        payments=pl.concat((part.payments for part in parts), rechunk=False),
        arrears=pl.concat(part.arrears for part in parts),
        recoveries=outcomes.recoveries(loans),
        layout=replace(LAYOUT, synthetic=synthetic),
        economics=_economics(data),
        snapshot=first_day(now),
        set_aside={"never observed": never_observed} if never_observed else {},
    )


def _economics(data: Data) -> Economics:
    if data.default == "late":
        return replace(ECONOMICS, label_delay_months=data.late_months)
    return ECONOMICS


def read_offered(file: File, data: Data) -> Tape:
    """An acquisition file's loans, on offer. They are dated by their first payment."""
    cells = acquisitions(file)
    issued = months_in(cells, "first_payment")
    zeros = np.zeros(len(issued), np.int8)
    listings = listings_of(cells, issued, zeros)
    layout = replace(LAYOUT, has_outcomes=False, records_lateness=False)
    part = part_of(cells, listings, Totals(status=zeros, late=zeros), layout, _economics(data))
    return unchecked_tape(merge([part]), Data())


def _parse(file: File) -> Streamed | Cells | None:
    return acquisitions(file) if file.positions == ACQUISITION else stream(file)


def _parsed(files: list[File], workers: Workers | None) -> tuple[list[Performance], list[Cells]]:
    """The loans' histories, and the rows that their listings are in."""
    legacy = [file for file in files if file.positions != SINGLE]
    if len({file.positions == ACQUISITION for file in legacy}) == 1:
        raise DataError(
            f"{legacy[0].table.name} is half of a Fannie Mae pair. "
            "Give the Acquisition and Performance files together."
        )
    if workers:
        done = {id(file): result for file, result in workers.each(_parse, files, "Reading")}
        parsed = [done.pop(id(file)) for file in files]
    else:
        parsed = [_parse(file) for file in files]
    static = [each for each in parsed if isinstance(each, Cells)]
    streamed = [each for each in parsed if isinstance(each, Streamed)]
    static += [each.first_rows for each in streamed if each.first_rows]
    return in_threads(joining.joined, joining.sharing_loans(streamed)), static


def _first_months(history: Performance) -> pl.DataFrame:
    first = history.starts[:-1]
    return pl.DataFrame(
        {
            "loan_id": history.ids,
            "first_month": history.rows.month[first],
            "first_rate": history.rows.rate[first],
        }
    )


def _check_all_are_listed(
    histories: list[Performance], firsts: list[int], listed: pl.Series
) -> None:
    if missing := firsts[-1] - len(listed):
        loan = int(np.setdiff1d(np.arange(firsts[-1]), listed)[0])
        at = int(np.searchsorted(firsts, loan, "right")) - 1
        raise histories[at].error(
            histories[at].starts[loan - firsts[at]],
            f"is in no acquisition file (loans like it: {missing:,}). Give the same quarter's "
            "whole Acquisition file, or correct the id.",
        )


def _priced(history: Performance, listings: pl.DataFrame, first: int, late_months: int) -> _Part:
    """Check some loans and work out their cash. `first` is the number of the first on the tape."""
    endings = _endings(history)
    mortgages = _mortgages(history, listings, endings)
    checks.check_history(history, mortgages)
    monthly = cash.monthly_cash(history, mortgages, late_months)
    last = history.rows.month[mortgages.last_row].astype(np.int32)
    loans = endings.hstack(monthly.standing).with_columns(
        last=last,
        performance_count=mortgages.last_row - history.starts[:-1] + 1,
        funded=mortgages.funded.astype(np.int64),
        late=lateness(monthly.standing["months_late"].to_numpy()),
    )
    changes = monthly.changes.group_by("loan").agg(changes=pl.struct(pl.exclude("loan")))
    loans = cash.with_losses(loans.join(changes, "loan", "left", maintain_order="left"))
    payments = monthly.payments.select(
        pl.col("loan") + first, "month", "months", "cents", "principal", "balance"
    )
    arrears = monthly.arrears.with_columns(pl.col("loan") + first)
    doubt = _doubt(history, mortgages, last)
    return _Part(loans.drop("loan", *ENDING_AMOUNTS), payments, arrears, doubt)


def _endings(history: Performance) -> pl.DataFrame:
    """A row for each loan: its `ending`, and the figures that came with its first code."""
    coded = history.rows.endings
    coded = coded.with_columns(loan=history.loan_of(coded["at"].to_numpy()).astype(np.uint32))
    loans = pl.DataFrame({"loan": np.arange(len(history.ids), dtype=np.uint32)})
    loans = loans.join(coded.unique("loan", keep="first"), "loan", "left", maintain_order="left")
    ending = pl.col("code").replace_strict(ENDINGS, default="open", return_dtype=pl.String)
    return loans.with_columns(ending=ending.cast(STATUS))


def _mortgages(
    history: Performance, listings: pl.DataFrame, endings: pl.DataFrame
) -> cash.Mortgages:
    amount = cents(listings["amount"])
    first_balance = history.rows.balance[history.starts[:-1]]
    return cash.Mortgages(
        amount=amount,
        funded=np.where(first_balance > 0, first_balance, amount),
        annual_rate=listings["annual_rate"].to_numpy(),
        term_months=listings["term_months"].to_numpy(),
        originated=listings["originated"].to_numpy(),
        ltv=listings["ltv"].to_numpy() / 100,
        last_row=endings["at"].fill_null(pl.Series(history.starts[1:] - 1)).to_numpy(),
        ended=(endings["ending"] != "open").to_numpy(),
        credit_event=(endings["ending"] == "defaulted").to_numpy(),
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
