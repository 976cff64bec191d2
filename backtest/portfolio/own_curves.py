"""A user's own curves for open loans, in place of those that the tape teaches."""

from dataclasses import dataclass, replace

import numpy as np

from backtest.config.ramps import Ramp, speed_multiple
from backtest.config.scenarios import Curves
from backtest.errors import ConfigError
from backtest.money import speeds
from backtest.money.expected import Expected
from backtest.money.terms import Repayment, Terms
from backtest.months import Array
from backtest.portfolio.projection import Projection
from backtest.tape.economics import Economics

LEAST = 1e-12  # keeps a division finite where nothing is left
LOSS_SLACK = 0.01  # the share of a cumulative loss that may find no principal left to fall on


@dataclass(frozen=True)
class Recovery:
    """What follows a default in each month to come: a row a month, and a column a loan."""

    rate: Array  # the share of the principal that comes back
    wait: Array  # months from the first missed payment

    @classmethod
    def of(cls, own: Curves, economics: Economics, ages: Array) -> "Recovery":
        """For loans that stop paying in these months of age."""
        severity = 1 - economics.recovery_rate if own.severity is None else own.severity
        wait = np.rint(_at(_lag(own, economics), ages)).astype(np.int64)
        return cls(
            np.broadcast_to(1 - _at(severity, ages), ages.shape), np.broadcast_to(wait, ages.shape)
        )

    def net_cash(self, expected: Expected) -> Array:
        """Payments less fees, plus recoveries, which run on past the last payment."""
        months, loans = expected.payments.shape
        length = months + int(self.wait.max())
        place = (np.arange(months)[:, None] + self.wait) * loans + np.arange(loans)
        recovered = self.rate * expected.abandoned
        cash = np.bincount(place.ravel(), recovered.ravel(), length * loans).reshape(length, loans)
        cash[:months] += expected.payments - expected.fees
        return cash

    def net_loss(self, expected: Expected) -> Array:
        """Each loan's principal that never comes back."""
        lost: Array = (expected.abandoned * (1 - self.rate)).sum(axis=0)
        return lost


def longest_wait(own: Curves, economics: Economics) -> int:
    """The most months from a first missed payment to its recovery."""
    lag = _lag(own, economics)
    return round(max(months for _, months in lag) if isinstance(lag, tuple) else lag)


def _lag(own: Curves, economics: Economics) -> Ramp:
    if own.recovery_lag_months is not None:
        return own.recovery_lag_months
    return max(economics.default_delay_months - 1, 0) + economics.recovery_delay_months


def _at(ramp: Ramp, ages: Array) -> Array:
    """A constant, or a ramp that is straight between its corners and flat beyond them."""
    if not isinstance(ramp, tuple):
        return np.asarray(ramp)
    corner_ages, values = zip(*ramp, strict=True)
    return np.asarray(np.interp(ages, corner_ages, values))


def ages_ahead(terms: Terms) -> Array:
    """Each loan's month of age in each month that any has left. A loan's first month is 1."""
    return terms.age_months + 1 + np.arange(terms.months_left.max())[:, None]


@dataclass(frozen=True)
class OwnProjection(Projection):
    """The curves are for loans that are paying. A late loan may still default at once."""

    own: Curves
    default_multiple: float = 1

    @classmethod
    def over(cls, projection: Projection, own: Curves) -> "OwnProjection":
        """The tape's own projection supplies whatever the user left unset."""
        return cls(**vars(projection), own=own)

    def scaled(self, default_multiple: float) -> "OwnProjection":
        """The same, with every loan so many times as likely to default in each month."""
        return replace(self, default_multiple=self.default_multiple * default_multiple)

    def hazards(self, rows: Array, terms: Terms) -> tuple[Array, Array]:
        """The chances that these loans stop, and prepay, in each month left, were they current."""
        if self.own.gives_defaults:
            over_life = self._over_life(rows, replace(terms, age_months=0 * terms.age_months))
            month = np.minimum(ages_ahead(terms), terms.term_months) - 1
            stop, prepay = (np.take_along_axis(each, month, axis=0) for each in over_life)
        else:
            stop, prepay = self._by_rates(rows, terms)
        return np.minimum(stop * self.default_multiple, 1), prepay

    def _over_life(self, rows: Array, new: Terms) -> tuple[Array, Array]:
        by_loss = self.own.cumulative_net_loss is not None
        stop, prepay = self._by_loss(rows, new) if by_loss else self._by_rates(rows, new)
        if self.bullets is None:
            return stop, prepay
        when_due, early = _shown_when_due(stop, prepay, new)
        if by_loss:  # a loss is for each loan, where a rate is for the months that it is held
            when_due *= self.bullets.risk_scale[rows]
        is_bullet = new.repayment == Repayment.BULLET
        return np.where(is_bullet, when_due, stop), np.where(is_bullet, early, prepay)

    def _by_rates(self, rows: Array, terms: Terms) -> tuple[Array, Array]:
        own = self.own
        ages = ages_ahead(terms)
        stop, prepay = super().hazards(rows, terms)
        if isinstance(own.cdr, str):
            # The standard lets no loan default so late that its recovery would follow its term.
            in_time = ages + Recovery.of(own, self.tape.economics, ages).wait <= terms.term_months
            stop = np.where(in_time, speeds.monthly(speeds.sda(ages, speed_multiple(own.cdr))), 0)
        elif own.cdr is not None:
            stop = np.full(ages.shape, speeds.monthly(_at(own.cdr, ages)))
        if own.cpr is not None:
            prepay = _of_those_paying(self._smm(own.cpr, ages), stop)
        return stop, prepay

    @staticmethod
    def _smm(cpr: Ramp | str, ages: Array) -> Array:
        yearly = speeds.psa(ages, speed_multiple(cpr)) if isinstance(cpr, str) else _at(cpr, ages)
        return np.full(ages.shape, speeds.monthly(yearly))

    def _by_loss(self, rows: Array, new: Terms) -> tuple[Array, Array]:
        """The chances at which new loans would lose just the cumulative loss, with its timing."""
        own = self.own
        ages = ages_ahead(new)
        missed_at = np.where(new.repayment == Repayment.BULLET, new.term_months, ages)
        severity = 1 - Recovery.of(own, self.tape.economics, missed_at).rate
        to_lose = _losses_by_month(own, new, ages)
        stop, prepay = super().hazards(rows, new)
        smm = None if own.cpr is None else self._smm(own.cpr, ages)
        alive = np.ones(len(new))
        lost = np.zeros(len(new))
        for month, due in enumerate(new.schedule(len(ages))):
            at_risk = alive * np.maximum(due.owed, 0) * severity[month]
            stop[month] = np.minimum(to_lose[month] / np.maximum(at_risk, LEAST), 1)
            if smm is not None:
                prepay[month] = _of_those_paying(smm[month], stop[month])
            lost += stop[month] * at_risk
            alive = alive * (1 - stop[month]) * (1 - prepay[month])
        _check_all_is_lost(lost, to_lose.sum(axis=0), new)
        return stop, prepay


def _shown_when_due(stop: Array, prepay: Array, new: Terms) -> tuple[Array, Array]:
    """The same defaults and payoffs for new bullets, whose defaults show only when they fall due.

    So one that is half way through its term has still to show the defaults of the first half.
    """
    ages = ages_ahead(new)
    sound = np.ones_like(stop)
    sound[1:] = np.cumprod((1 - stop) * (1 - prepay), axis=0)[:-1]
    failed = np.cumsum(sound * stop, axis=0)
    failed_share = failed / np.maximum(failed + sound * (1 - stop), LEAST)
    return failed_share * (ages == new.term_months), prepay * (1 - failed_share)


def _of_those_paying(smm: Array, stop: Array) -> Array:
    """An SMM is a share of all the loans, and only those that do not default can prepay."""
    share: Array = np.minimum(smm / np.maximum(1 - stop, LEAST), 1)
    return share


def _losses_by_month(own: Curves, new: Terms, ages: Array) -> Array:
    """Each year's share falls evenly on its months. A short term scales up those that it has."""
    assert own.loss_timing is not None
    shares = np.append(own.loss_timing, 0)
    year = np.minimum((ages - 1) // 12, len(shares) - 1)
    weights = np.where(ages <= new.term_months, shares[year], 0)
    totals = weights.sum(axis=0)
    if not totals.all():
        term = new.term_months[totals.argmin()]
        raise ConfigError(f"loss_timing puts no loss within the term of a {term}-month loan.")
    losses: Array = weights / totals * own.cumulative_net_loss
    return losses


def _check_all_is_lost(lost: Array, asked: Array, new: Terms) -> None:
    short = lost < (1 - LOSS_SLACK) * asked
    if short.any():
        at = short.argmax()
        raise ConfigError(
            f"cumulative_net_loss is {asked[at]:.2%}, but with this loss_timing, severity and "
            f"prepayment a {new.term_months[at]}-month loan can lose only {lost[at]:.2%}: too "
            "little principal is left. Put more of the loss in the early years, or give a cdr."
        )
