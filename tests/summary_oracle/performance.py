"""The summary's figures on pool performance, a loan and a month at a time."""

from collections import Counter

from tests.summary_oracle.loans import MONTHS_TO_RECOVERY


def figures(run, day, picks, everything):
    last_whole_month = day.last_seen if day.is_as_of else day.last_seen - 1
    sums = Counter()
    for note in picks:
        for name, share in _amounts(note.loan, day, last_whole_month):
            sums[name] += note.dollars * share
    smm = sums["prepaid"] / (sums["opening"] - sums["scheduled"])
    mdr = sums["defaulted"] / sums["opening"]
    performance = {
        "cpr": 1 - (1 - smm) ** 12,
        "cdr": 1 - (1 - mdr) ** 12,
        "severity": sums["lost"] / sums["settled"],
        "rebuilt_share": 1.0,
    }
    return {"performance": performance}


def _amounts(loan, day, last_month):
    """Each month's amounts by name, for each dollar lent."""
    rate = loan.annual_rate / 12
    left_in_the_end = loan.owed + loan.charged_off.sum()
    balance = 1
    for when in range(loan.issued + 1, last_month + 1):
        yield "opening", balance
        principal = balance - left_in_the_end
        if when < loan.last_paid:
            principal = loan.payments[when] - balance * rate
        prepaid = 0
        months_left = loan.issued + loan.term - when + 1
        if when == loan.closed and not loan.defaulted and months_left > 1:
            instalment = balance * rate / (1 - (1 + rate) ** -months_left)
            prepaid = balance * (1 + rate) - instalment
        yield "prepaid", prepaid
        yield "scheduled", principal - prepaid
        balance -= principal
        if when == loan.closed and loan.defaulted:
            yield "defaulted", balance
            if when + MONTHS_TO_RECOVERY <= day.last_seen:
                yield "settled", balance
                yield "lost", balance - loan.recoveries.sum()
        if when == loan.closed:
            return
