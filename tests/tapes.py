"""Synthetic and hand-made loan files, and ways to change their future with none of our code."""

from datetime import date

import numpy as np
import polars as pl

from backtest.publishers.lending_club.columns import FULL_WIDTH
from backtest.synthetic.lending_club import chunks

# A half-yearly clock keeps a walk over a small tape quick.
QUICK = {"walk.step": "6mo", "model.min_loans": 100, "model.min_defaults": 15}


def synthetic(loans, seed=0, daily=False):
    return pl.concat(chunks(loans, seed, daily)).select(FULL_WIDTH)


def loan(id, issued, status="Fully Paid", last=None, total=0, **others):
    """A row of a Lending Club file: $1,200 at 12% over 12 months, unless told otherwise.

    It is seen in December 2019, or at issue if it is Current and has not paid yet.
    """
    row = {"id": str(id), "loan_amnt": 1200, "term": "12 months", "int_rate": "12%", "grade": "B"}
    row |= {"issue_d": issued, "loan_status": status, "last_pymnt_d": last, "total_pymnt": total}
    just_issued = status == "Current" and last is None
    return row | {"last_credit_pull_d": issued if just_issued else "Dec-2019"} | others


def frame(*loans):
    return pl.DataFrame(
        [{key: None if v is None else str(v) for key, v in row.items()} for row in loans],
        infer_schema_length=None,
    )


def day(column):
    text = pl.col(column)
    return pl.coalesce(text.str.to_date(form, strict=False) for form in ("%b-%Y", "%Y-%m-%d"))


def known_by(moment):
    """Rules 1 and 2, written out again for monthly files."""
    last = day("last_pymnt_d").fill_null(day("issue_d"))
    paid = (pl.col("loan_status") == "Fully Paid") & (last < moment)
    return paid | ((pl.col("loan_status") == "Charged Off") & (last.dt.offset_by("5mo") < moment))


def months_between(first, last):
    return (last.dt.year() - first.dt.year()) * 12 + last.dt.month().cast(int) - first.dt.month()


def paying_until(rows, which, last, status):
    """Those rows with this status, having paid each instalment up to the month of `last`."""
    rate = pl.col("int_rate").str.strip_chars(" %").cast(float) / 1200
    term = pl.col("term").str.extract(r"(\d+)").cast(int)
    made = months_between(day("issue_d"), last).clip(0, term)
    grown = (1 + rate) ** made
    owed = (pl.col("funded_amnt") * grown - pl.col("installment") * (grown - 1) / rate).clip(0)
    repaid = status == "Fully Paid"
    changes = {
        "loan_status": status,
        "last_pymnt_d": pl.when((made > 0) | repaid).then(last.dt.strftime("%b-%Y")),
        "total_pymnt": (made * pl.col("installment") + owed * repaid).round(2),
        "total_rec_prncp": (pl.col("funded_amnt") - owed * ~repaid).round(2),
        "out_prncp": (owed * (status == "Current")).round(2),
        "recoveries": 0,
        "collection_recovery_fee": 0,
    }
    return rows.with_columns(
        pl.when(which).then(value).otherwise(name).alias(name) for name, value in changes.items()
    )


def downloaded_on(rows, moment):
    """The file as it stood in the month of `moment`, before any of that month's outcomes."""
    rows = rows.filter(day("issue_d") <= moment)
    rows = paying_until(rows, ~known_by(moment), pl.lit(moment), pl.lit("Current"))
    return rows.with_columns(last_credit_pull_d=pl.lit(f"{moment:%b-%Y}"))


def with_other_future(rows, moment, seed=0):
    """Every outcome not known at `moment` is drawn again, and later borrowers are made richer.

    About as many loans stay open as before, or the tape would look stripped of them.
    """
    later = day("issue_d") > moment
    draws = np.random.default_rng(seed).random((2, len(rows)))
    was_open = ~pl.col("loan_status").is_in(["Fully Paid", "Charged Off"])
    ending = pl.Series(np.where(draws[0] < 0.5, "Fully Paid", "Charged Off"))
    status = pl.when(was_open ^ pl.Series(draws[1] < 0.1)).then(pl.lit("Current")).otherwise(ending)
    ended = pl.max_horizontal(day("issue_d"), pl.lit(moment))
    last = pl.when(status == "Current").then(day("last_credit_pull_d")).otherwise(ended)
    return paying_until(rows, ~known_by(moment), last, status).with_columns(
        annual_inc=pl.col("annual_inc") * (1 + 2 * later),
        purpose=pl.when(later).then(pl.lit("a new purpose")).otherwise("purpose"),
    )


def contents(tape):
    """All that a tape holds, value by value, with none of its own hashes."""
    flows = (table.sort("loan", "month") for table in (tape.payments, tape.recoveries))
    tables = (tape.listings, tape.outcomes.drop("key", "digest"), *flows)
    return tape.snapshot, *(table.to_dict(as_series=False) for table in tables)


def decided_by(result, moment=date.max):
    """A run's predictions and picks up to a date."""
    early = pl.col("issued") <= moment
    picks = result.positions.filter(early).select("loan_id", "invested")
    return result.predictions.filter(early).rows(), picks.rows()


def as_prosper(rows):
    """A synthetic daily file under Prosper's column names and conventions."""
    ended = pl.col("loan_status").is_in(["Fully Paid", "Charged Off"])
    last, bad = (
        day("last_pymnt_d").fill_null(day("issue_d")),
        pl.col("loan_status") == "Charged Off",
    )
    words = {"Fully Paid": "Completed", "Charged Off": "Chargedoff"}
    paid = (pl.col("total_pymnt") - pl.col("recoveries")).round(2)
    loss = (pl.col("loan_amnt") - pl.col("total_rec_prncp")) * bad
    numbers = """ProsperScore EstimatedLoss EmploymentStatusDuration TotalInquiries AmountDelinquent
        CurrentDelinquencies DelinquenciesLast7Years PublicRecordsLast10Years OpenCreditLines
        OpenRevolvingAccounts RevolvingCreditBalance BankcardUtilization AvailableBankcardCredit
        TotalTrades TradesOpenedLast6Months CreditGrade IncomeRange IncomeVerifiable
        EmploymentStatus"""
    return rows.select(
        *(pl.lit(None, pl.String).alias(name) for name in numbers.split()),
        pl.col("grade").alias("ProsperRating (Alpha)"),
        pl.col("purpose").alias("ListingCategory (numeric)"),
        LoanKey=pl.format("00{}", "id"),
        LoanOriginationDate=day("issue_d"),
        LoanOriginalAmount="loan_amnt",
        BorrowerRate=pl.col("int_rate").str.strip_chars(" %").cast(float) / 100,
        Term=pl.col("term").str.extract(r"(\d+)"),
        LoanStatus=pl.col("loan_status").replace_strict(words, default="Current"),
        ClosedDate=pl.when(bad).then(last.dt.offset_by("5mo")).when(ended).then(last),
        MonthlyLoanPayment="installment",
        LP_CustomerPayments=paid,
        LP_CustomerPrincipalPayments="total_rec_prncp",
        LP_GrossPrincipalLoss=loss,
        LP_NetPrincipalLoss=loss - pl.col("recoveries"),
        LP_NonPrincipalRecoverypayments=0,
        LP_CollectionFees=-pl.col("collection_recovery_fee"),
        LP_ServiceFees=-(paid / 100).round(2),
        BorrowerState="addr_state",
        CreditScoreRangeLower="fico_range_low",
        DebtToIncomeRatio="dti",
        StatedMonthlyIncome=pl.col("annual_inc") / 12,
        InquiriesLast6Months="inq_last_6mths",
        IsBorrowerHomeowner=pl.col("home_ownership") != "RENT",
    )


def unemployment_file(folder):
    from backtest.tables.states import STATE_CODES

    months = pl.date_range(date(2003, 1, 1), date(2019, 6, 1), "1mo", eager=True).dt.strftime(
        "%Y-%m"
    )
    table = pl.DataFrame({"state": list(STATE_CODES.values())}).join(
        months.to_frame("month"), how="cross"
    )
    values = np.random.default_rng(1).uniform(3, 11, len(table)).round(1)
    table.with_columns(value=values).write_csv(folder / "unemployment.csv")
    return folder / "unemployment.csv"
