"""`LoanStats` downloads, Kaggle's copies and listings files, read into a Tape."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.money.amortisation import instalment
from backtest.publishers.lending_club import columns as layout
from backtest.tables import Table
from backtest.tables.base import Header
from backtest.tables.cells import Cells
from backtest.tape.core import DEFAULTED, OPEN, PAID, Late, Tape, Terms
from backtest.tape.hashing import ids_from_content
from backtest.tape.merging import check_repeats
from backtest.tape.totals import Totals, cents, check_loan_terms, from_totals, term_in_months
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
CATEGORIES = (*layout.UPPER_CASE, *layout.LOWER_CASE, *layout.TITLE_CASE)
CASH = (
    *("loan_amnt", "funded_amnt", "installment", "out_prncp", "total_pymnt", "total_rec_prncp"),
    *("recoveries", "collection_recovery_fee"),
)
DATES = ("issue_d", "list_d", "earliest_cr_line", "last_pymnt_d", "last_credit_pull_d")
KINDS: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(layout.NUMBERS, pl.Float32),
    **dict.fromkeys(CASH, pl.Float64),
    **dict.fromkeys(("id", "revol_util", *layout.TEXT), pl.String),
    **dict.fromkeys(("term", "int_rate", "loan_status", *DATES, *CATEGORIES), pl.Categorical),
}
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
TERMS = Terms(
    source="Lending Club",
    features=(
        *("sub_grade", "annual_rate", "term_months", "amount", *layout.NUMBERS),
        *(name for name in CATEGORIES if name != "sub_grade"),
        *("emp_title", "title"),
    ),
    known_later=layout.KNOWN_LATER,
    aliases={
        "int_rate": "annual_rate",
        "term": "term_months",
        "loan_amnt": "amount",
        "issue_d": "issued",
        "id": "loan_id",
    },
    orders={
        "grade": layout.GRADES,
        "sub_grade": layout.SUB_GRADES,
        "emp_length": layout.EMPLOYMENT,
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
    service_fee=0.01,
)


def header_of(table: Table) -> Header | None:
    """The table's header, if it is Lending Club's."""
    header = table.header(KINDS, layout.RENAMED)
    signs = {"loan_amnt", "int_rate", "issue_d", "total_pymnt", "last_pymnt_d", "funded_amnt"}
    return header if len(signs.intersection(header.names)) >= 2 else None


def read(table: Table, header: Header, data: Data, offered: bool = False) -> Tape:
    """One file's loans. A listings file, or any that is `offered`, has only open ones."""
    listed = "issue_d" not in header.names and "list_d" in header.names
    offered = offered or (listed and "loan_status" not in header.names)
    issue = "list_d" if listed and offered else "issue_d"
    needed = ["loan_amnt", "term", "int_rate", issue]
    table.require(
        header, needed if offered else [*needed, "loan_status", "total_pymnt", "last_pymnt_d"]
    )
    unread = {*layout.KNOWN_LATER} if offered else {"list_d"}
    cells = table.read(header, {name: kind for name, kind in KINDS.items() if name not in unread})
    cells.refuse(
        cells["funded_amnt"].is_null() & ("funded_amnt" in cells), "funded_amnt", "Fill it in."
    )
    funded = cells.number("funded_amnt").fill_null(1) > 0
    cells = cells.filter(funded)
    if not len(cells.frame):
        raise DataError(f"{table.name} has no funded loan.")

    issued, credit_line, last_payment, pulled = cells.dates(
        [issue, "earliest_cr_line", "last_pymnt_d", "last_credit_pull_d"], data.date_order
    )
    listings = _listings(cells, issued, credit_line)
    names = {
        "issued": issue,
        "amount": "loan_amnt",
        "annual_rate": "int_rate",
        "term_months": "term",
    }
    check_loan_terms(cells, listings, names)
    totals = _totals(cells, last_payment, pulled, offered)
    if listings["loan_id"].has_nulls():
        identity = [name for name in IDENTITY if name in listings.columns]
        made = ids_from_content(listings, identity, cents(totals.paid))
        listings = listings.with_columns(pl.col("loan_id").fill_null(made))
    check_repeats(cells, "id", listings, totals.status)
    terms = replace(
        TERMS,
        unused=tuple(name for name in header.names if name and name not in listings.columns),
        has_outcomes=not offered,
        synthetic=header.first_row > 1 and "synthetic" in " ".join(table.head[0]),
    )
    tape = from_totals(cells, listings, totals, terms, None if offered else data.snapshot)
    return replace(tape, set_aside={"never funded": int((~funded).sum())})


def _spelled(case: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: case(layout.RESPELLED.get(text.lower().rstrip("."), text.rstrip(".")))


def _listings(cells: Cells, issued: pl.Series, credit_line: pl.Series) -> pl.DataFrame:
    cases = {
        layout.UPPER_CASE: str.upper,
        layout.LOWER_CASE: str.lower,
        layout.TITLE_CASE: str.title,
    }
    spellings = {name: _spelled(case) for names, case in cases.items() for name in names}
    rate, used = cells.number("int_rate"), cells.number("revol_util")
    if (rate < 1).all():  # a spreadsheet keeps 10.65% as 0.1065
        rate, used = (rate * 100).round(6), used * 100 if (used < 10).all() else used
    if (credit_line > issued).any():  # a two-digit year from before 1970
        earlier = credit_line.dt.offset_by("-100y")
        credit_line = earlier.zip_with(credit_line > issued.dt.offset_by("1y"), credit_line)
    columns = [
        *(cells[name] for name in layout.NUMBERS if name != "revol_util"),
        *in_threads(lambda name: cells.words(name, spellings[name]), spellings),
        *in_threads(cells.text, layout.TEXT),
        used.cast(pl.Float32).alias("revol_util"),
        credit_line,
    ]
    term = cells.each("term", term_in_months, pl.Int16)
    listings = pl.DataFrame([column for column in columns if column.name in cells]).with_columns(
        loan_id=cells.ids("id"),
        issued=issued,
        amount=cells["loan_amnt"],
        annual_rate=(rate / 100).round(8),
        term_months=term,
    )
    if "initial_list_status" in cells:
        listings = listings.with_columns(whole_loan=pl.col("initial_list_status") == "w")
    return listings


def _status_index(text: str) -> int:
    status = re.sub(r"^does not meet the .*status: ?", "", text.lower()).rstrip(".")
    if status not in STATUSES:
        raise ValueError(f"That is not a Lending Club status: {', '.join(STATUSES)}.")
    return list(STATUSES).index(status)


def _totals(cells: Cells, last_payment: pl.Series, pulled: pl.Series, offered: bool) -> Totals:
    index = cells.each("loan_status", _status_index, pl.Int8)
    total, recovered = cells.number("total_pymnt"), cells.number("recoveries").fill_null(0)
    if not offered:
        cells.refuse(index.is_null(), "loan_status", "Every loan needs a status.")
        cells.refuse(total.is_null(), "total_pymnt", "Every loan needs its total, even if it is 0.")
    index = index.fill_null(list(STATUSES).index("issued"))
    status, late = np.array(list(STATUSES.values()), np.int8)[index.to_numpy()].T
    funded, owed = (
        cells.number("funded_amnt").fill_null(cells["loan_amnt"]),
        cells.number("out_prncp"),
    )
    still_owed = (owed.fill_null(0) > 0) & pl.Series(status == OPEN)
    return Totals(
        status=status,
        late=late,
        funded=funded,
        instalment=cells.number("installment"),
        paid=pl.Series("total_pymnt", (cents(total) - cents(recovered)) / 100),
        principal=(funded - owed).zip_with(still_owed, cells.number("total_rec_prncp")),
        recovered=recovered,
        recovery_fee=cells.number("collection_recovery_fee"),
        last_payment=last_payment,
        closed=cells[None].cast(pl.Date),
        other_dates=(pulled,),
    )


def finish(tape: Tape) -> Tape:
    """Take hindsight out of the listed rate and instalment, and add the file's own names for them.

    A few rates were later overwritten with 6.00%, nearly all on loans that went on to repay. Such
    a loan gets the rate most recently listed for its sub-grade. The file's instalment follows the
    amount finally funded, so the listing's is worked out from the amount asked for.
    """
    listings, notes = tape.listings, tape.notes
    rate = listings["annual_rate"]
    if (six := rate == 0.06).any() and "sub_grade" in listings.columns:
        rates = listings.select("issued", "sub_grade", "annual_rate")
        usual = rates.filter(six).join_asof(
            rates.filter(~six), on="issued", by="sub_grade", check_sortedness=False
        )["annual_rate_right"]
        wrong = (usual > 0.07).fill_null(False)
        rate = rate.clone().scatter(six.arg_true().filter(wrong), usual.filter(wrong))
        if wrong.any():
            notes += (
                "Rates later overwritten with 6.00%, and listed here at their sub-grade's rate: "
                f"{wrong.sum():,}. Their cash is as reported.",
            )
    payment = instalment(
        listings["amount"].to_numpy(), rate.to_numpy(), listings["term_months"].to_numpy()
    )
    listings = listings.with_columns(
        annual_rate=rate,
        int_rate=(rate * 100).round(6),
        loan_amnt="amount",
        term="term_months",
        installment=payment.round(2),
    )
    ranked = "sub_grade" in listings.columns
    terms = tape.terms if ranked else replace(tape.terms, risk_rank="annual_rate")
    return replace(tape, listings=listings, terms=terms, notes=notes)
