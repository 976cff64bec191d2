"""`LoanStats` downloads, Kaggle's copies and listings files, read into a Tape."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from backtest.publishers.by_loan import RowForEachLoan
from backtest.publishers.lending_club import adjusting, extras
from backtest.publishers.lending_club import columns as published
from backtest.tables import Table
from backtest.tables.base import Header
from backtest.tables.cells import Cells
from backtest.tape.core import DEFAULTED, OPEN, PAID, Late, Tape
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.part import Part
from backtest.tape.totals import (
    PERCENT_DECIMALS,
    RATE_DECIMALS,
    Totals,
    cents,
    check_loan_terms,
    part_of,
    term_in_months,
)
from backtest.workers import in_threads

STATUSES = {
    "fully paid": (PAID, Late.CURRENT),
    "charged off": (DEFAULTED, Late.CURRENT),
    "issued": (OPEN, Late.CURRENT),
    "current": (OPEN, Late.CURRENT),
    "in grace period": (OPEN, Late.GRACE),
    "late (16-30 days)": (OPEN, Late.DAYS_16_30),
    "late (31-120 days)": (OPEN, Late.DAYS_31_120),
    "default": (OPEN, Late.OVER_120),
}
SIGNS = {"loan_amnt", "int_rate", "issue_d", "total_pymnt", "last_pymnt_d", "funded_amnt"}
LEAST_SIGNS = 2
PRICED_FROM = ("total_pymnt", "last_pymnt_d")
YES = ("y", "yes", "true", "1")
MOST_UTILISATION = 10  # as a fraction: some borrowers are several times over their limit
CATEGORIES = (*published.UPPER_CASE, *published.LOWER_CASE, *published.TITLE_CASE)
CASH = (
    *("loan_amnt", "funded_amnt", "installment", "out_prncp", "total_pymnt", "total_rec_prncp"),
    *("recoveries", "collection_recovery_fee"),
)
DATES = ("issue_d", "list_d", "earliest_cr_line", "last_pymnt_d", "last_credit_pull_d")
KINDS: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(published.NUMBERS, pl.Float32),
    **dict.fromkeys(CASH, pl.Float64),
    **dict.fromkeys(("id", "revol_util", *published.TEXT), pl.String),
    **dict.fromkeys(("term", "int_rate", "loan_status", "hardship_flag"), pl.Categorical),
    **dict.fromkeys((*DATES, *CATEGORIES), pl.Categorical),
}
KINDS |= {other: KINDS[name] for other, name in published.OTHER_NAMES.items()}
# What tells loans apart in a file without ids: in every form of the file, and never restated.
IDENTITY = (
    *("issued", "amount", "term_months", "sub_grade", "annual_inc", "dti", "earliest_cr_line"),
    *("revol_bal", "total_acc", "open_acc", "purpose", "emp_length", "home_ownership"),
)
RISKIER = (
    *("sub_grade", "grade", "annual_rate", "term_months", "dti", "inq_last_6mths", "delinq_2yrs"),
    *("pub_rec", "pub_rec_bankruptcies", "revol_util", "payment_to_income", "loan_to_income"),
)
SAFER = ("fico_range_low", "fico_range_high", "annual_inc", "credit_history_months")
LAYOUT = Layout(
    source="Lending Club",
    features=(
        *("sub_grade", "annual_rate", "term_months", "amount", *published.NUMBERS),
        *(name for name in CATEGORIES if name != "sub_grade"),
        *("emp_title", "title"),
    ),
    known_later=published.KNOWN_LATER,
    aliases={
        "int_rate": "annual_rate",
        "term": "term_months",
        "loan_amnt": "amount",
        "issue_d": "issued",
        "id": "loan_id",
    },
    identity=IDENTITY,
    worked_out=("int_rate", "loan_amnt", "term", "installment"),
    orders={
        "grade": published.GRADES,
        "sub_grade": published.SUB_GRADES,
        "emp_length": published.EMPLOYMENT,
    },
    directions=dict.fromkeys(RISKIER, 1) | dict.fromkeys(SAFER, -1),
    risk_band="grade",
    risk_rank="sub_grade",
    profile=("home_ownership",),
    income="annual_inc",
    credit_line="earliest_cr_line",
    description="desc",
    state="addr_state",
    whole_loan="whole_loan",
)
# The date of the cap is assumed: the prospectus of May 2013 still has the flat fee.
ECONOMICS = Economics(service_fee=0.01, fee_cap_from=date(2015, 1, 1))


class LendingClub(RowForEachLoan):
    """The Publisher for loan files and listings files."""

    name = "Lending Club"
    date_columns = ("issue_d", "last_pymnt_d", "last_credit_pull_d")

    @cached_property
    def extra(self) -> dict[str, type[pl.DataType]]:
        """The columns that the config adds to the allow-list."""
        return extras.kinds(self.data.columns, LAYOUT, KINDS)

    def header(self, table: Table) -> Header:
        """Under today's names."""
        return table.header(KINDS | self.extra, published.RENAMED)

    def recognises(self, table: Table) -> bool:
        """Two of Lending Club's own abbreviations are enough."""
        return len(SIGNS.intersection(self.header(table).names)) >= LEAST_SIGNS

    def part(self, table: Table, offered: bool = False) -> Part:
        """One file's loans. A listings file, or any that is `offered`, has only open ones."""
        header = self.header(table)
        listed = "issue_d" not in header.names and (offered or "list_d" in header.names)
        offered = offered or (listed and "loan_status" not in header.names)
        issue = "list_d" if listed and offered else "issue_d"
        names = {"amount": "loan_amnt", "term_months": "term", "annual_rate": "int_rate"}
        names["issued"] = issue
        table.require(header, [*names.values()] if offered else [*names.values(), "loan_status"])
        unread = published.KNOWN_LATER if offered else ("list_d",)
        kinds = {name: KINDS[name] for name in KINDS if name not in unread}
        cells = table.read(header, kinds | self.extra)
        cells = _under_one_name(cells)
        if "funded_amnt" in cells:
            cells.refuse(cells["funded_amnt"].is_null(), "funded_amnt", "Fill it in.")
            cells.refuse(cells["funded_amnt"] < 0, "funded_amnt", "That is below zero.")
        funded = cells.number("funded_amnt").fill_null(1) > 0
        _check_unfunded_paid_nothing(cells, funded)
        cells = cells.filter(funded)

        issued, credit_line, last_payment, pulled = cells.dates(
            [issue, "earliest_cr_line", "last_pymnt_d", "last_credit_pull_d"], self.data.date_order
        )
        listings = _listings(cells, issued, credit_line)
        listings = listings.with_columns(extras.listed(cells, self.extra))
        check_loan_terms(cells, listings, names)
        read = {*listings.columns, *published.OTHER_NAMES}
        missing = [name for name in PRICED_FROM if name not in cells and not offered]
        layout = replace(
            extras.declaring(LAYOUT, self.extra),
            unused=tuple(name for name in header.names if name and name not in read),
            lacks=tuple(f"the column {name}" for name in missing),
            has_outcomes=not offered,
            synthetic=header.first_row > 1 and "synthetic" in " ".join(table.head[0]),
        )
        totals = _totals(cells, last_payment, pulled, offered)
        part = part_of(cells, listings, totals, layout, ECONOMICS)
        return replace(
            part,
            currency=cells.currency("loan_amnt"),
            set_aside={"never funded": int((~funded).sum())},
        )

    def finish(self, tape: Tape) -> Tape:
        """Take hindsight out of the listings, and cap the fee on early payoffs."""
        extras.check_present(tape)
        return adjusting.with_fee_cap(adjusting.as_listed(tape))


def _under_one_name(cells: Cells) -> Cells:
    frame = cells.frame
    for other, name in published.OTHER_NAMES.items():
        if other in cells:
            either = cells[name].cast(cells[other].dtype).fill_null(cells[other])
            frame = frame.with_columns(either).drop(other)
    return replace(cells, frame=frame)


def _check_unfunded_paid_nothing(cells: Cells, funded: pl.Series) -> None:
    paid = cells.number("total_pymnt") > 0
    cells.refuse(paid & ~funded, "funded_amnt", "The loan has payments, so something was lent.")


def _spelled(case: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: case(published.RESPELLED.get(text.lower().rstrip("."), text.rstrip(".")))


def _listings(cells: Cells, issued: pl.Series, credit_line: pl.Series) -> pl.DataFrame:
    cases = {
        published.UPPER_CASE: str.upper,
        published.LOWER_CASE: str.lower,
        published.TITLE_CASE: str.title,
    }
    spellings = {name: _spelled(case) for names, case in cases.items() for name in names}
    rate, used = _percentages(cells)
    if (credit_line > issued).any():  # a two-digit year from before 1970
        earlier = credit_line.dt.offset_by("-100y")
        credit_line = earlier.zip_with(credit_line > issued.dt.offset_by("1y"), credit_line)
    numbers = (name for name in published.NUMBERS if name in cells and name != "revol_util")
    columns = [
        *map(cells.narrow, numbers),
        *in_threads(lambda name: cells.words(name, spellings[name]), spellings),
        *in_threads(cells.text, published.TEXT),
        used.cast(pl.Float32).alias("revol_util"),
        credit_line,
    ]
    term = cells.each("term", term_in_months, pl.Int16)
    listings = pl.DataFrame([column for column in columns if column.name in cells]).with_columns(
        loan_id=cells.ids("id"),
        issued=issued,
        amount=cells["loan_amnt"],
        annual_rate=(rate / 100).round(RATE_DECIMALS),
        term_months=term,
    )
    if "initial_list_status" in cells:
        listings = listings.with_columns(whole_loan=listings["initial_list_status"] == "w")
    return listings


def _percentages(cells: Cells) -> tuple[pl.Series, pl.Series]:
    """`int_rate` and `revol_util` in percent. A spreadsheet keeps 10.65% as 0.1065.

    No loan was lent at under 1%, so each row's rate shows its own unit. Utilisation can be that
    low, so it is taken for a fraction only beside such a rate, and where all those rows agree.
    """
    rate = cells.number("int_rate")
    used = cells.number("revol_util")
    fraction = (rate < 1).fill_null(False)
    if not fraction.any():
        return rate, used
    rate = (rate * 100).round(PERCENT_DECIMALS).zip_with(fraction, rate)
    bare = fraction & ~cells["revol_util"].str.contains("%", literal=True).fill_null(False)
    in_percent = bare & (used >= MOST_UTILISATION)
    if not in_percent.any():
        return rate, (used * 100).zip_with(bare, used)
    if (bare & used.is_between(0, 1, closed="right")).sum() > max(in_percent.sum(), 1):
        cells.refuse(in_percent, "revol_util", "Other rows give it as a fraction. Use one unit.")
    return rate, used


def _status_index(text: str) -> int:
    status = re.sub(r"^does not meet the .*status: ?", "", text.lower()).rstrip(".")
    if status not in STATUSES:
        raise ValueError(f"That is not a Lending Club status: {', '.join(STATUSES)}.")
    return list(STATUSES).index(status)


def _totals(cells: Cells, last_payment: pl.Series, pulled: pl.Series, offered: bool) -> Totals:
    index = cells.each("loan_status", _status_index, pl.Int8)
    total = cells.number("total_pymnt")
    if not offered:
        cells.refuse(index.is_null(), "loan_status", "Every loan needs a status.")
    if "total_pymnt" in cells:
        cells.refuse(total.is_null(), "total_pymnt", "Every loan needs its total, even if it is 0.")
    index = index.fill_null(list(STATUSES).index("issued"))
    status, late = np.array(list(STATUSES.values()), np.int8)[index.to_numpy()].T
    funded = cells.number("funded_amnt")
    recovered = cells.number("recoveries").fill_null(0)
    owed = cells.number("out_prncp")
    still_owed = (owed.fill_null(0) > 0) & pl.Series(status == OPEN)
    by_balance = funded.fill_null(cells["loan_amnt"]) - owed
    principal = by_balance.zip_with(still_owed, cells.number("total_rec_prncp"))
    return Totals(
        status=status,
        late=late,
        funded=funded,
        instalment=cells.number("installment"),
        paid=((total * 100).round() - cents(recovered)) / 100,
        principal=principal.alias("out_prncp or total_rec_prncp"),
        recovered=recovered,
        recovery_fee=cells.number("collection_recovery_fee"),
        last_payment=last_payment,
        dated=pulled,
        deferred=cells.each("hardship_flag", lambda flag: flag.lower() in YES, pl.Boolean),
    )
