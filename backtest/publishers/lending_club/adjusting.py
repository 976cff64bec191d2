"""Lending Club's own rules that the files do not show, applied once all the loans are in order."""

from dataclasses import replace

import numpy as np
import polars as pl

from backtest.money.amortisation import instalment
from backtest.tape.core import Tape
from backtest.tape.totals import PERCENT_DECIMALS

OVERWRITTEN_RATE = 0.06
SURELY_ANOTHER_RATE = 0.07


def as_listed(tape: Tape) -> Tape:
    """Take hindsight out of the listed rate and instalment, and add the file's own names for them.

    A few rates were later overwritten with 6.00%, nearly all on loans that went on to repay. Such
    a loan gets the rate most recently listed for its sub-grade. The file's instalment follows the
    amount finally funded, so the listing's is worked out from the amount asked for.
    """
    listings = tape.listings
    corrections = tape.corrections
    rate = _listed_rates(listings)
    if overwritten := (rate != listings["annual_rate"]).sum():
        corrections += (
            "Rates later overwritten with 6.00%, and listed here at their sub-grade's rate: "
            f"{overwritten:,}. Their cash is as reported.",
        )
    amount = listings["amount"].to_numpy()
    payment = instalment(amount, rate.to_numpy(), listings["term_months"].to_numpy())
    listings = listings.with_columns(
        annual_rate=rate,
        int_rate=(rate * 100).round(PERCENT_DECIMALS),
        loan_amnt="amount",
        term="term_months",
        installment=payment.round(2),
    )
    return replace(tape, listings=listings, corrections=corrections)


def _listed_rates(listings: pl.DataFrame) -> pl.Series:
    rate = listings["annual_rate"]
    suspect = rate == OVERWRITTEN_RATE
    if not suspect.any() or "sub_grade" not in listings.columns:
        return rate
    rates = listings.select("issued", "sub_grade", "annual_rate")
    usual = rates.filter(suspect).join_asof(
        rates.filter(~suspect), on="issued", by="sub_grade", check_sortedness=False
    )["annual_rate_right"]
    wrong = (usual > SURELY_ANOTHER_RATE).fill_null(False)
    return rate.clone().scatter(suspect.arg_true().filter(wrong), usual.filter(wrong))


def with_fee_cap(tape: Tape) -> Tape:
    """A later loan's prepayment in its first year bears the fee only on the instalment."""
    capped = tape.economics.capped_months(tape.issue_days) > 0
    if not capped.any():
        return tape
    listings = tape.listings
    funded = tape.outcomes["funded"].to_numpy()
    level = instalment(
        funded, listings["annual_rate"].to_numpy(), listings["term_months"].to_numpy()
    )
    cap = pl.when(pl.Series(capped)).then(np.ceil(level))
    return replace(tape, outcomes=tape.outcomes.with_columns(fee_cap=cap))
