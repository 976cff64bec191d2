"""Buying under limits, one loan at a time, with every balance worked out afresh on each day."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby

NOISE = 1e-7  # dollars


def month(day):
    return (day.year - 1970) * 12 + day.month - 1


@dataclass
class Loan:
    listing: dict
    funded: float
    known: date | None  # when its ending was published
    repaid: dict | None = field(default=None)  # recorded principal by month

    def owed(self, day, lag):
        """The share of it that was known to be owed."""
        if self.known and self.known <= day:
            return 0
        unseen = month(day) - lag
        if self.repaid is not None:
            return 1 - sum(p for when, p in self.repaid.items() if when < unseen) / self.funded
        left = self.listing["term_months"] - self.listing.get("age_at_purchase", 0)
        payments = len(range(month(self.listing["issued"]) + 1, unseen))
        if payments >= left:
            return 0
        if self.listing.get("repayment_kind", "level") != "level":
            return 1
        rate = self.listing["annual_rate"] / 12
        owed = 1
        for _ in range(payments):
            owed += owed * rate - rate / (1 - (1 + rate) ** -left)
        return owed


def loans_of(tape):
    repaid = defaultdict(dict)
    for row, when, cents in tape.payments.select("loan", "month", "principal").rows():
        repaid[row][when] = cents / 100
    outcomes = tape.outcomes.with_columns(tape.published(tape.outcomes["known"])).to_dicts()
    return [
        Loan(listing, own["funded"] / 100, own["known"], None if own["rebuilt"] else repaid[row])
        for row, (listing, own) in enumerate(zip(tape.listings.to_dicts(), outcomes, strict=True))
    ]


def buy(loans, limits, *, rank, count, principal, price=lambda loan: 1, budget=1e99, lag=0):
    """The ids bought, and each limit's share after each purchase.

    A limit is a share, and a function that gives a listing's group, or None if it is in none.
    """
    held = []
    shares = []
    for day, batch in groupby(loans, lambda loan: loan.listing["issued"]):
        batch = sorted(batch, key=lambda loan: -rank(loan.listing))
        owed = [(loan, principal(loan) * loan.owed(day, lag)) for loan in held]
        total = sum(dollars for _, dollars in owed)

        def by_group(notes, group_of):
            sums = Counter()
            for loan, dollars in notes:
                sums[group_of(loan.listing)] += dollars
            del sums[None]
            return sums

        def down_the_list(batch, planned, owed=owed, total=total):
            taken = []
            sums = [by_group(owed, group_of) for _, group_of in limits]
            left = budget
            for loan in batch:
                groups = [group_of(loan.listing) for _, group_of in limits]
                fits = all(
                    group is None
                    or own[group] + principal(loan) <= most * (total + planned) + NOISE
                    for (most, _), own, group in zip(limits, sums, groups, strict=True)
                )
                if fits and len(taken) < count and principal(loan) * price(loan) <= left + NOISE:
                    taken.append(loan)
                    left -= principal(loan) * price(loan)
                    for own, group in zip(sums, groups, strict=True):
                        own[group] += principal(loan)
            return taken

        taken = down_the_list(batch, 1e99)
        while down_the_list(taken, bought := sum(map(principal, taken))) != taken:
            taken = down_the_list(batch, bought)
        held += taken
        if taken:
            notes = owed + [(loan, principal(loan)) for loan in taken]
            largest = [max(by_group(notes, of).values(), default=0) for _, of in limits]
            shares.append([dollars / (total + bought) for dollars in largest])
    return {loan.listing["loan_id"] for loan in held}, shares
