"""Hand-made Lending Club rows whose cash follows from their contract, with none of our code.

Months are counted from January 2010. Every loan is of $1,200, and is issued on the 1st.
"""

from datetime import date

AMOUNT = 1200


def first_of(month):
    return date(2010 + month // 12, month % 12 + 1, 1)


def instalment(rate=0.12, term=12):
    return round(AMOUNT * (rate / 12) / (1 - (1 + rate / 12) ** -term), 2)


def owed_after(payments, rate=0.12, term=12):
    owed = AMOUNT
    for _ in range(payments):
        owed += round(owed * rate / 12, 2) - instalment(rate, term)
    return round(owed, 2)


def contract(id, issued, status, payments, snapshot, rate=0.12, term=12, **others):
    """A loan that made this many payments on time. If Fully Paid, the last cleared the rest."""
    level = instalment(rate, term)
    owed = owed_after(payments, rate, term)
    total = payments * level + others.get("recoveries", 0)
    if status == "Fully Paid":
        total += owed
        owed = 0
    return {
        "id": id,
        "loan_amnt": AMOUNT,
        "funded_amnt": AMOUNT,
        "term": f"{term} months",
        "int_rate": f"{rate:.2%}",
        "installment": level,
        "grade": "B",
        "issue_d": f"{first_of(issued):%b-%Y}",
        "loan_status": status,
        "last_pymnt_d": f"{first_of(issued + payments):%b-%Y}" if payments else None,
        "last_credit_pull_d": f"{first_of(snapshot):%b-%Y}",
        "total_pymnt": round(total, 2),
        "total_rec_prncp": round(AMOUNT - owed, 2),
        "out_prncp": 0 if status == "Charged Off" else owed,
        "recoveries": 0,
        "collection_recovery_fee": 0,
    } | others
