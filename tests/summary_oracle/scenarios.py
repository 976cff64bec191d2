"""The summary's figures on scenarios: the default recession, tried from every month."""

from collections import defaultdict

import numpy as np

from tests.summary_oracle import buying
from tests.summary_oracle.loans import MONTHS_TO_RECOVERY
from tests.summary_oracle.months import MONTHS, first_day, irr
from tests.summary_oracle.notes import invested
from tests.summary_oracle.projecting import MISSED_TO_RECOVERY, RECOVERY_RATE, SERVICE_FEE

DEFAULTS = 1.6
PREPAYMENTS = 0.7
RECOVERIES = 0.65
LENGTH = 24
NOTHING = 1e-9
NOTHING_LEFT = 1e-6  # of the principal at risk


def figures(day, picks, everything, batches):
    ours = History(picks)
    starts = [when for when in range(day.first_unseen + 1) if ours.is_at_risk(when)]
    start = starts[_rough_log_rates([ours.shocked(start)[0] for start in starts]).argmin()]
    shock = {
        "defaults": DEFAULTS,
        "prepayments": PREPAYMENTS,
        "recoveries": RECOVERIES,
        "start": str(first_day(start)),
        "months": LENGTH,
        "months_hit": sum(map(ours.is_at_risk, range(start, start + LENGTH))),
    }
    recession = {"buy_all": History(everything).returns(start), "shock": shock}
    recession["yardsticks"] = {
        "highest_rate": History(buying.highest_rates(batches, picks)).returns(start),
        "random_same_mix": History(buying.same_mix(everything, picks)).returns(start),
    }
    return {"scenarios": {"recession": ours.returns(start) | recession}}


def _rough_log_rates(flows):
    """Bisection on all the rows at once, which is enough to rank them."""
    low, high = np.full((2, len(flows)), [[-0.05], [0.05]])
    for _ in range(30):
        middle = (low + high) / 2
        gains = (flows * np.exp(-np.outer(middle, np.arange(MONTHS)))).sum(axis=1) > 0
        low, high = np.where(gains, middle, low), np.where(gains, high, middle)
    return low


class History:
    """Dollars by month of issue and then by month, added up a loan at a time."""

    def __init__(self, notes):
        self.notes = notes
        self.cash, self.at_risk, self.stopped, self.prepaid, self.left = np.zeros(
            (5, MONTHS, MONTHS)
        )
        self.recoveries = defaultdict(float)  # by the months of the default and of the recovery
        for note in notes:
            self._add(note.valued, note.dollars)
        self.at_risk[:, 1:] = self.left[:, :-1]
        self.outlay = np.bincount(
            [n.loan.issued for n in notes], [n.dollars for n in notes], MONTHS
        )

    def _add(self, valued, dollars):
        loan = valued.loan
        row = loan.issued
        self.cash[row] += dollars * (loan.payments - loan.fees + valued.payments - valued.fees)
        owed = 1
        for when in range(loan.issued, loan.last_paid):
            self.left[row, when] += dollars * owed
            before = owed
            owed += owed * loan.annual_rate / 12 - loan.payments[when + 1]

        missed = loan.last_paid + 1
        if loan.defaulted:
            lost = dollars * loan.charged_off.sum()
            self.left[row, loan.last_paid] += lost
            self.stopped[row, missed] += lost
            for when in np.flatnonzero(loan.recoveries):
                self.recoveries[missed, when] += dollars * loan.recoveries[when]
            due = loan.closed + MONTHS_TO_RECOVERY
            self.recoveries[missed, due] += dollars * valued.recoveries[due]
        elif loan.is_open:
            self._add_open(valued, dollars)
        elif loan.last_paid < loan.issued + loan.term:
            growth = 1 + loan.annual_rate / 12
            left = loan.issued + loan.term - loan.last_paid + 1
            scheduled = (growth - 1) / (growth**left - 1)
            self.prepaid[row, loan.last_paid] += dollars * before * (1 - scheduled)

    def _add_open(self, valued, dollars):
        """A late loan that defaults at once stopped when its payments did."""
        loan = valued.loan
        row = loan.issued
        first = valued.turns[0]
        self.left[row, loan.last_paid] += dollars * loan.owed
        self.left[row, loan.last_paid + 1 : first.month] += dollars * loan.owed * (1 - first.stops)
        for turn in valued.turns:
            missed = loan.last_paid + 1 if turn is first else turn.month
            lost = dollars * turn.stops * turn.owed
            self.stopped[row, missed] += lost
            self.recoveries[missed, turn.month + MISSED_TO_RECOVERY] += lost * RECOVERY_RATE
            after = turn.payoff - turn.instalment
            self.prepaid[row, turn.month] += dollars * turn.pays_off * after
            self.left[row, turn.month] += dollars * turn.goes_on * after

    def is_at_risk(self, when):
        return when < MONTHS and self.at_risk[:, when].sum() > NOTHING

    def shocked(self, start):
        """The net flows, and the principal that was lost, that defaulted and that was prepaid."""
        window = range(start, min(start + LENGTH, MONTHS))
        share = np.ones(MONTHS)  # of each issue month's loans, against those that really paid
        cash = self.cash.sum(axis=0)
        real = self.stopped.sum(axis=0)
        stopped = real.copy()
        paid_early = self.prepaid[:, :start].sum()
        for when in window:
            stopped[when] = self._default(share, when)

            prepaid = share @ self.prepaid[:, when]
            left = share[:when] @ self.left[:when, when]
            spared = (1 - PREPAYMENTS) * prepaid if left > NOTHING_LEFT * prepaid else 0
            cash[when] = share @ self.cash[:, when] - spared * (1 - SERVICE_FEE)
            paid_early += prepaid - spared
            share[:when] *= 1 + _rate(spared, left)
        cash[window.stop :] = share @ self.cash[:, window.stop :]
        stopped[window.stop :] = share @ self.stopped[:, window.stop :]

        paid_early += (share @ self.prepaid[:, window.stop :]).sum()
        defaulted_in, when = np.array(list(self.recoveries)).T
        dollars = np.array(list(self.recoveries.values()))
        dollars *= stopped[defaulted_in] / np.maximum(real[defaulted_in], NOTHING)
        recovered = np.bincount(when, dollars, MONTHS)
        recovered[window] *= RECOVERIES
        net_loss = stopped.sum() - recovered.sum()
        principal = {"net_loss": net_loss, "defaulted": stopped.sum(), "prepaid": paid_early}
        return cash + recovered - self.outlay, principal

    def _default(self, share, when):
        """Each issue month's loans default at their own rate scaled. Any excess falls on all."""
        wanted = min(DEFAULTS * share @ self.stopped[:, when], share @ self.at_risk[:, when])
        excess = wanted
        rest = self.at_risk[:, when] - self.stopped[:, when]
        for row in np.flatnonzero(self.stopped[:, when]):
            real = self.stopped[row, when]
            has_rest = rest[row] > NOTHING_LEFT * self.at_risk[row, when]
            more = min((DEFAULTS - 1) * real, rest[row]) if has_rest else 0
            excess -= share[row] * (real + more)
            share[row] *= 1 - _rate(more, rest[row])
        share[:when] *= 1 - _rate(excess, share @ rest)
        return wanted

    def returns(self, start):
        flows, principal = self.shocked(start)
        money = invested(self.notes)
        shares = {name: dollars / money for name, dollars in principal.items()}
        return {"irr": irr(flows), "roi": flows.sum() / money, **shares}


def _rate(part, whole):
    return part / whole if whole > NOTHING else 0
