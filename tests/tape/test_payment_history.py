"""Lending Club's payment history gives lateness, where it follows the tape's loans."""

import polars as pl

import backtest
from tests import tapes

JANUARY = 49 * 12  # of 2019
LATE = "Late (31-120 days)"
# 1,200 at 12% over a year. It misses March and April, and is paid off in July.
PERIODS = [
    ("JAN2019", "Current", 1200, 94.62, 12),
    ("FEB2019", "Current", 1105.38, 95.57, 11.05),
    ("MAR2019", LATE, 1009.81, 0, 0),
    ("APR2019", LATE, 1009.81, 0, 0),
    ("MAY2019", "Current", 1009.81, 289.56, 30.3),
    ("JUN2019", "Current", 720.25, 99.42, 7.2),
    ("JUL2019", "Fully Paid", 620.83, 620.83, 6.21),
]
NAMES = ["Month", "PERIOD_END_LSTAT", "PBAL_BEG_PERIOD", "PRNCP_PAID", "INT_PAID"]


def load(tmp_path, ids):
    history = pl.DataFrame(PERIODS, NAMES, orient="row").with_row_index("MOB", 1)
    history = history.with_columns(
        LOAN_ID=1, RECEIVED_D="Month", FEE_PAID=0, PCO_RECOVERY=0, PCO_COLLECTION_FEE=0
    )
    pl.concat([history.reverse(), history[:2]]).write_csv(tmp_path / "history.csv")
    loans = tapes.frame(*(tapes.loan(id, "Dec-2018", last="Jul-2019", total=1266.76) for id in ids))
    return backtest.load(loans, overrides={"data.payments": tmp_path / "history.csv"})


def test_a_status_counts_from_the_month_in_which_its_period_ends(tmp_path):
    tape = load(tmp_path, [1])
    assert tape.layout.records_lateness
    assert tape.arrears.select("month", "months_late").rows() == [
        (JANUARY + 3, 1),
        (JANUARY + 4, 2),
        (JANUARY + 5, 0),
    ]
    assert (tape.outcomes["rebuilt"].to_list(), tape.cents_paid.tolist()) == ([False], [1266_76])


def test_a_history_of_some_loans_gives_their_cash_but_no_lateness(tmp_path):
    tape = load(tmp_path, [1, 2])
    assert tape.outcomes["rebuilt"].to_list() == [False, True]
    assert not tape.layout.records_lateness and tape.arrears.is_empty()
