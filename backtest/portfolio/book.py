"""Every loan's cash and standing on the valuation date, from which any picks are priced."""

from copy import copy
from datetime import date
from functools import partial

import numpy as np

from backtest.config.purchase import Purchase
from backtest.config.scenarios import Valuation
from backtest.money.expected import Expected
from backtest.money.terms import Terms
from backtest.months import Array, first_day, month_of
from backtest.portfolio import groups, modifications
from backtest.portfolio.cash import Payments
from backtest.portfolio.conduct import Conduct, conduct_of
from backtest.portfolio.doubt import LoanRisks, risk_of
from backtest.portfolio.experience import projection_on
from backtest.portfolio.own_curves import OwnProjection, Recovery, ages_ahead, longest_wait
from backtest.portfolio.projection import Projection
from backtest.portfolio.prospects import Projected, Prospects
from backtest.portfolio.purchase import AT_PAR, prices
from backtest.tape.core import Tape
from backtest.workers import once

# Open loans are projected together if their rates and deferred shares agree to these many steps.
RATE_STEPS = 1e8
SHARE_STEPS = 1e6
SPARE_MONTHS = 2
CELLS = 300_000  # of loans times months that are projected at once, to stay in the cache
KEPT_CELLS = 2_500_000  # of kinds of open loan times months; a book with more keeps no projection


class Book:
    """Amounts are whole loans' cents. Months are counted from `origin`, the first issue month.

    For each loan:
        funded, cost        the principal bought, and what was paid for it
        issued, closed      its months of issue and of closing; 0 for `closed` while it is open
        unseen              the first month whose cash its file does not show
        valued_in           the month before that, in which its par or written-down value is booked
        dated_to            the month of its valuation day, which under `as_of` may be a month later
        unpaid, owed        the principal that has not come back, and the part that is still owed
    `width` is how many months hold every flow, the projected ones included.
    """

    def __init__(self, tape: Tape, as_of: date | None, valuation: Valuation, price: Array) -> None:
        """`tape` is already cut at `as_of`, if there is one. `price` is a share of principal."""
        self.tape = tape
        self.as_of = as_of
        self.origin = int(tape.issue_months[0])
        self.issued = tape.issue_months - self.origin
        self.funded = tape.outcomes["funded"].to_numpy()
        self.price = price
        self.cost = np.rint(self.funded * price)
        self.is_open = tape.outcomes["closed"].is_null().to_numpy()
        self.closed = tape.outcomes["closed"].fill_null(self.origin).to_numpy() - self.origin
        self.vintage = groups.by_vintage(tape)
        self.grade = groups.by_grade(tape)
        self.term = groups.by_term(tape)

        self.cash = Payments(tape)
        repaid, self._repaid_months = self.cash.principal_repaid()
        self.unpaid = self.funded - repaid
        self.unseen, self.dated_to = self._last_sight()
        self.valued_in = self.unseen - 1  # any later, and it would be held a month without interest
        self.standing = modifications.standing_before(tape, self.unseen + self.origin)
        self.owed = np.where(self.is_open, self.unpaid - self.standing.forgiven, 0)
        self.valuation = valuation
        self.method = valuation.method
        self.width = self._width()

    @classmethod
    def of(
        cls, tape: Tape, as_of: date | None, valuation: Valuation, purchase: Purchase = AT_PAR
    ) -> "Book":
        """The book as `as_of` began, if the tape goes past that."""
        if as_of and (tape.published(tape.outcomes["seen"]) > as_of).any():
            tape = tape.cut(as_of)
        else:
            as_of = None
        return cls(tape, as_of, valuation, prices(tape, purchase))

    def at_price(self, price: Array) -> "Book":
        """The same loans at other prices. All else that has been worked out is shared."""
        other = copy(self)
        other.price = price
        other.cost = np.rint(self.funded * price)
        return other

    def valued_by(self, valuation: Valuation) -> "Book":
        """The same loans under another valuation. What does not depend on it is shared."""
        other = copy(self)
        other.valuation = valuation
        other.method = valuation.method
        other.width = other._width()
        other.projection = other._with_own_curves(self._tapes_projection)
        for name in ("risks", "_kept_expected", "_kept_prospects"):
            vars(other).pop(name, None)
        return other

    def _month_of(self, as_of: date) -> int:
        """The month that an investor has not yet seen on a day."""
        return month_of(as_of) - self.tape.lag_months - self.origin

    def _last_sight(self) -> tuple[Array, Array]:
        """`unseen` and `dated_to`."""
        outcomes = self.tape.outcomes
        last_seen = self.tape.last_seen_months
        if "paid_to" in outcomes.columns:  # a current loan's next payment follows its last one
            last_seen = np.fmin(last_seen, outcomes["paid_to"].to_numpy()).astype(np.int32)
        dated_to = last_seen - self.origin
        unseen = dated_to + 1
        if self.as_of:
            now = self._month_of(self.as_of)
            unseen = np.minimum(unseen, now)
            seen_until_now = outcomes["seen"] >= first_day(now + self.origin)
            dated_to = np.where(seen_until_now.to_numpy(), unseen, dated_to)
        return np.maximum(unseen, self.issued + 1), np.maximum(dated_to, self.issued)

    @once
    def seen_to(self) -> Array:
        """For each loan, the last month in which a charge-off would show."""
        last_seen = self.tape.last_seen_months - self.origin
        return np.minimum(last_seen, self._month_of(self.as_of) - 1) if self.as_of else last_seen

    def _width(self) -> int:
        economics = self.tape.economics
        snapshot = month_of(self.tape.snapshot) - self.origin
        last = max(snapshot, int(self.unseen.max()), int(self.closed.max()))
        longest_term = int(self.tape.listings["term_months"].to_numpy().max())
        wait = economics.default_delay_months + economics.recovery_delay_months
        wait = max(wait, longest_wait(self.valuation, economics))
        return last + longest_term + wait + SPARE_MONTHS

    @once
    def projection(self) -> Projection | None:
        """The curves that open loans are projected by, if there are any."""
        return self._with_own_curves(self._tapes_projection)

    def _with_own_curves(self, learned: Projection | None) -> Projection | None:
        if learned is None or not self.valuation.curves:
            return learned
        return OwnProjection.over(learned, self.valuation)

    @once
    def _tapes_projection(self) -> Projection | None:
        if not self.is_open.any():
            return None
        day = first_day(month_of(self.tape.snapshot) + 1 + self.tape.lag_months)
        day = min(day, self.as_of or day)
        return projection_on(self.tape, day, self.grade.of_loan, self.term.of_loan)

    @property
    def too_young(self) -> bool:
        """Whether the tape has open loans, but too little history to learn curves from."""
        return self.projection is not None and not self.projection.learned

    @property
    def issue_month_count(self) -> int:
        """From the first issue month to the last."""
        return int(self.issued[-1]) + 1

    def expect(self, rows: Array, default_multiple: float = 1) -> Expected:
        """What these open loans have still to pay and to lose, for each dollar owed."""
        kept = self._kept_expected
        if kept is None or default_multiple != 1:
            return self._expect(rows, default_multiple)
        kind = self.alike[rows]
        months = self.terms_now(rows).months_left.max()
        flows = kept.payments, kept.fees, kept.abandoned
        payments, fees, abandoned = (each[:months].take(kind, axis=1) for each in flows)
        return Expected(payments, fees, abandoned, kept.p_default[kind])

    @once
    def _kept_expected(self) -> Expected | None:
        """Every kind of open loan is projected just once, unless that takes too much memory."""
        rows, _ = self._kinds
        cells = len(rows) * int(self.terms_now(rows).months_left.max())
        return self._expect(rows, 1) if cells <= KEPT_CELLS else None

    @once
    def _kept_prospects(self) -> Prospects | None:
        rows, _ = self._kinds
        months = int(np.ptp(self.unseen[rows])) + int(self.terms_now(rows).months_left.max())
        return self._prospects(rows) if len(rows) * months <= KEPT_CELLS else None

    def _prospects(self, rows: Array) -> Prospects:
        loss_delay = max(self.tape.economics.default_delay_months - 1, 0)
        return Prospects.of(self.expect(rows), self.recovery(rows), self.unseen[rows], loss_delay)

    def project(self, rows: Array, owed: Array, group: Array, count: int) -> Projected:
        """The cash of open loans on which so many dollars are owed, in `count` numbered groups."""
        total = Projected.zeros(count, self.width)
        if not len(rows):
            return total
        # Loans that are alike and in one group make a cell.
        kind = self.alike[rows]
        examples, cell = groups.crossed(kind, group)
        kind = kind[examples]
        held = group[examples], np.bincount(cell, owed), np.bincount(cell)
        if self._kept_prospects:
            self._kept_prospects.add_to(total, kind, *held)
            return total
        size = CELLS // self.width
        for start in range(0, len(kind), size):
            own = slice(start, start + size)
            kinds, place = np.unique(kind[own], return_inverse=True)
            prospects = self._prospects(self._kinds[0][kinds])
            prospects.add_to(total, place, *(each[own] for each in held))
        return total

    def _expect(self, rows: Array, default_multiple: float) -> Expected:
        assert self.projection is not None
        rate = self.standing.annual_rate[rows]
        projection = self.projection.scaled(default_multiple)
        return projection.expect(rows, self._months_held(rows), rate, self.deferred_share[rows])

    def _months_held(self, rows: Array) -> Array:
        held: Array = self.unseen[rows] - 1 - self.issued[rows]
        return held

    def terms_now(self, rows: Array) -> Terms:
        """These open loans' contracts, at their ages and rates on the valuation day."""
        bought = self.tape.terms.take(rows)
        return bought.after(self._months_held(rows), self.standing.annual_rate[rows])

    def recovery(self, rows: Array) -> Recovery:
        """What would follow a default of these open loans, in each month of `expect`."""
        return Recovery.of(self.valuation, self.tape.economics, ages_ahead(self.terms_now(rows)))

    @once
    def conduct(self) -> Conduct:
        """When each loan missed its payments, and what it repaid early."""
        return conduct_of(self.tape, self.unpaid)

    @once
    def risks(self) -> LoanRisks | None:
        """How the open loans could end otherwise than projected, if there are any."""
        if self.projection is None:
            return None
        examples, _ = self._kinds
        size = CELLS // self.width
        parts = []
        for start in range(0, len(examples), size):
            own = examples[start : start + size]
            expect = partial(self.expect, own)
            parts.append(risk_of(expect, self.standing.annual_rate[own], self.recovery(own)))
        return LoanRisks(self.projection, self.grade.labels, np.concatenate(parts), self.alike)

    @once
    def write_down(self) -> Array:
        """The share of each open loan's principal that its lateness writes off."""
        return np.array(self.tape.economics.write_downs)[self.tape.outcomes["late"].to_numpy()]

    @once
    def deferred_share(self) -> Array:
        """The share of what each open loan owes that bears no interest."""
        return np.minimum(self.standing.deferred / np.maximum(self.owed, 1), 1)

    @property
    def alike(self) -> Array:
        """Open loans with the same number here have the same projection for each dollar owed."""
        return self._kinds[1]

    @once
    def _kinds(self) -> tuple[Array, Array]:
        """The row of an open loan of each kind, and `alike`."""
        outcomes = self.tape.outcomes
        rows = np.flatnonzero(self.is_open)
        traits = (
            self.issued,
            self.unseen,
            self.grade.of_loan,
            self.tape.terms.term_months,
            self.tape.terms.age_months,
            self.tape.terms.repayment,
            self.projection.states if self.projection else outcomes["late"].to_numpy(),
            outcomes["stopped"].is_null().to_numpy().view(np.int8),
        )
        rate = np.rint(self.standing.annual_rate[rows] * RATE_STEPS).astype(np.int64)
        deferred = np.rint(self.deferred_share[rows] * SHARE_STEPS).astype(np.int64)
        examples, kind = groups.crossed(*(trait[rows] for trait in traits), rate, deferred)
        alike = np.zeros(len(self.tape), np.int32)
        alike[rows] = kind
        return rows[examples], alike

    @once
    def awaits_recovery(self) -> Array:
        """Charged off so shortly before `as_of` that the assumed recovery date had not come."""
        if self.as_of is None:
            return np.zeros(len(self.tape), bool)
        due = self.closed + self.tape.economics.recovery_delay_months
        waiting = (due >= self._month_of(self.as_of)) & ~self.is_open
        waiting &= self.tape.outcomes["rebuilt"].to_numpy()
        waiting[self.tape.recoveries["loan"].to_numpy()] = False
        return waiting

    @once
    def principal_months(self) -> Array:
        """The sum of each month's opening principal, until the loan closed or was valued."""
        held = np.where(self.is_open, self.unseen - 1, self.closed) - self.issued
        return self._repaid_months + self.unpaid * held
