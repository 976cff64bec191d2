"""The rules of time and money, one loan and one month at a time, with none of our code."""

from collections import defaultdict
from datetime import datetime
from functools import cache


@cache
def month(text):
    moment = datetime.strptime(text, "%b-%Y")
    return moment.year * 12 + moment.month - 1


def ended_in(row):
    """The month in which a loan's outcome became known, or None."""
    last = month(row["last_pymnt_d"] or row["issue_d"])
    return {"Fully Paid": last, "Charged Off": last + 5}.get(row["loan_status"])


def resolved_by(rows, moment):
    """Each loan that can be learned from on a day, and whether it defaulted."""
    now = moment.year * 12 + moment.month - 1
    return {
        str(row["id"]): row["loan_status"] == "Charged Off"
        for row in rows
        if (ended := ended_in(row)) is not None and ended < now
    }


def payments(row):
    """Cents by month: the instalment each month, and the remainder at the last payment."""
    left = round(row["total_pymnt"] * 100) - round(row["recoveries"] * 100)
    first, last = month(row["issue_d"]), month(row["last_pymnt_d"] or row["issue_d"])
    level = round(row["installment"] * 100)
    if last > first and level * (last - first - 1) >= left:
        level = left // (last - first)
    flows = dict.fromkeys(range(first + 1, last), level)
    return flows | {last: left - sum(flows.values())}


def fee(row, when, cents):
    """1% of a payment; from 2015, in a loan's first year, of no more than the instalment."""
    issued = month(row["issue_d"])
    if issued >= month("Jan-2015") and when - issued <= 12:
        return min(cents, round(row["installment"] * 100)) / 100
    return cents / 100


def portfolio(rows, snapshot, note=25):
    """Dollars by month for a note of each loan, with open loans at written-down principal."""
    write_downs = {"Current": 0, "Late (16-30 days)": 0.59, "Late (31-120 days)": 0.77}
    flows = defaultdict(float)
    for row in rows:
        share = note / row["funded_amnt"]
        flows[month(row["issue_d"])] -= note
        for when, cents in payments(row).items():
            flows[when] += (cents - fee(row, when, cents)) / 100 * share
        if row["recoveries"]:
            net = row["recoveries"] - row["collection_recovery_fee"]
            flows[min(ended_in(row) + 6, snapshot)] += net * share
        if row["loan_status"] in write_downs:
            flows[snapshot] += row["out_prncp"] * (1 - write_downs[row["loan_status"]]) * share
    return [flows[when] for when in range(min(flows), max(flows) + 1)]


def irr(flows, low=-0.9, high=2.0):
    for _ in range(80):
        rate = (low + high) / 2
        worth = sum(flow / (1 + rate) ** (at / 12) for at, flow in enumerate(flows))
        low, high = (rate, high) if worth > 0 else (low, rate)
    return rate
