"""An invented lender's loans, with cash that follows each contract, and their mapping."""

from datetime import date

import numpy as np
import polars as pl

from tests.tapes import frame as mapped

COLUMNS = {name: name for name in ("id", "issued", "amount", "rate", "term", "status", "closed")}
MAPPING = {
    **{f"data.columns.{key}": name for key, name in COLUMNS.items()},
    "data.columns.paid": "paid",
    "data.columns.rate_unit": "percent",
    "data.statuses": {"paid": "Repaid", "defaulted": "Default", "open": "Live"},
}


def level(amount, rate=12, term=12):
    monthly = rate / 1200
    return round(amount * monthly / (1 - (1 + monthly) ** -term), 2)


def months_after(day, months):
    return pl.Series([day]).dt.offset_by(f"{months}mo").item()


def row(id, issued, status="Repaid", paid_for=None, amount=1000, rate=12, term=12, **others):
    """A loan that made `paid_for` payments. A repaid one then paid the rest."""
    made = term if paid_for is None else paid_for
    instalment = level(amount, rate, term)
    grown = (1 + rate / 1200) ** made
    owed = max(round(amount * grown - instalment * (grown - 1) / (rate / 1200), 2), 0)
    closed = {"Repaid": made, "Default": made + 5}.get(status)
    return {
        "id": id,
        "issued": issued,
        "amount": amount,
        "rate": rate,
        "term": term,
        "status": status,
        "closed": None if closed is None else months_after(issued, closed),
        "last": months_after(issued, made) if made else None,
        "paid": round(made * instalment + (owed if status == "Repaid" else 0), 2),
        "instalment": instalment,
        "balance": 0 if status == "Repaid" else owed,
    } | others


def book(months, snapshot, each_month=8, term=12, seed=0, speed=0.03):
    """Loans of a few round amounts, from January 2020. Some repay early, and some stop paying."""
    rng = np.random.default_rng(seed)
    rows = []
    for at in range(months * each_month):
        issued = months_after(date(2020, 1, 5), at // each_month)
        age = (snapshot.year - issued.year) * 12 + snapshot.month - issued.month
        ends = min(int(rng.geometric(speed)), term)
        stops = ends < term and rng.random() < 0.4
        status = "Default" if stops else "Repaid"
        if ends + (5 if stops else 0) > age:
            status = "Live"
        amount = int(rng.choice([1000, 2000, 5000]))
        rows.append(row(at, issued, status, min(ends, age), amount, term=term))
    return mapped(*rows)
