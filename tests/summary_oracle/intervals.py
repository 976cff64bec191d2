"""95% intervals of an IRR and of a lift, from luck and from doubt in the projection."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from tests.summary_oracle.doubt import Doubt
from tests.summary_oracle.loans import grouped
from tests.summary_oracle.months import MONTHS, irr
from tests.summary_oracle.notes import invested, net_flows

LEVEL = 0.05
LEAST_P = 1e-12
LEAST_MONTHS = 12
BALANCING_LOANS = 625
CORRELATION = 0.5  # between one month and the next
SLOW_COSINES = 0.6


@dataclass(frozen=True)
class Estimate:
    """The dictionaries are by issue month."""

    value: float
    pull: dict[int, float]  # on the value, to first order
    money: dict[int, float]  # as a share of all
    noise: dict[int, float]
    doubt: Doubt


def _estimate(notes, risks):
    flows = net_flows(notes)
    rate = irr(flows)
    years = np.arange(MONTHS) / 12
    discount = (1 + rate) ** -years
    fall_in_worth = (flows * years * discount).sum() / (1 + rate)  # as the rate rises
    per_dollar = discount / fall_in_worth

    pull = {}
    money = {}
    noise = {}
    for month, own in grouped(notes, _issued).items():
        pull[month] = (net_flows(own) * per_dollar).sum()
        money[month] = invested(own) / invested(notes)
        noise[month] = money[month] * math.sqrt(1 + BALANCING_LOANS / len(own))
    doubt = risks.doubt(notes, per_dollar_lost=-per_dollar[risks.day.last_seen])
    return Estimate(rate, pull, money, noise, doubt)


def _with_money_of(picks, everything):
    """Buy-all's notes, resized to the picks' money in each month."""
    spent = {month: invested(own) for month, own in grouped(picks, _issued).items()}
    return [
        note._replace(dollars=note.dollars * spent[month] / invested(own))
        for month, own in grouped(everything, _issued).items()
        for note in own
        if month in spent
    ]


def _issued(note):
    return note.loan.issued


def _lift(ours, buy_all, alike):
    pull = {month: ours.pull[month] - theirs for month, theirs in alike.pull.items()}
    doubt = ours.doubt - buy_all.doubt
    return Estimate(ours.value - buy_all.value, pull, ours.money, ours.noise, doubt)


def _luck(estimate, cosine_numbers):
    """Student's t for the error that comes of which months were on the tape."""
    months = list(estimate.money)
    money = np.array([estimate.money[month] for month in months])
    pull = np.array([estimate.pull[month] for month in months])
    middles = np.array([money[:at].sum() + money[at] / 2 for at in range(len(months))])
    waves = [np.cos(math.pi * number * middles) for number in cosine_numbers]
    waves = np.array([wave - np.average(wave, weights=money) for wave in waves])
    noise = estimate.noise
    assumed = np.array(
        [[noise[a] * noise[b] * CORRELATION ** abs(a - b) for a in months] for b in months]
    )
    variances = np.linalg.eigvalsh(waves @ assumed @ waves.T)
    found_over_assumed = sum((wave @ pull) ** 2 for wave in waves) / variances.sum()
    freedom = variances.sum() ** 2 / (variances**2).sum()
    size = math.sqrt(found_over_assumed * assumed.sum())
    return lambda level: size * stats.t.isf(level / 2, freedom)


def _projection_interval(estimate, risks, level, luck=0):
    doubt = estimate.doubt
    normal = stats.norm.isf(level / 2)
    scatter = normal * math.hypot(*(doubt.if_doubled * risks.grade_spread), *doubt.by_chance)
    multiple = math.exp(normal * risks.overall_spread)
    moves = [doubt.if_doubled.sum() * (each - 1) for each in (multiple, 1 / multiple)]
    low = estimate.value - math.hypot(luck, scatter, min(moves)) + min(doubt.lean, 0)
    high = estimate.value + math.hypot(luck, scatter, max(moves)) + max(doubt.lean, 0)
    return [low, high]


def irr_interval(notes, risks):
    """From luck and the projection together. None for too few months."""
    months = len({note.loan.issued for note in notes})
    if months < LEAST_MONTHS:
        return None
    estimate = _estimate(notes, risks)
    luck = _luck(estimate, range(2, months // 2 + 1))(LEVEL)
    low, high = _projection_interval(estimate, risks, LEVEL, luck)
    return [max(low, -1), high]


def uncertainty(picks, everything, risks):
    ours = _estimate(picks, risks)
    buy_all = _estimate(everything, risks)
    alike = _estimate(_with_money_of(picks, everything), risks)
    lift = _lift(ours, buy_all, alike)
    timing = alike.value - buy_all.value
    cosines = round(SLOW_COSINES * len(lift.money) ** (2 / 3))
    luck = _luck(lift, range(1, cosines + 1))

    def lift_interval(level):
        low, high = _projection_interval(lift, risks, level, luck(level))
        return [min(low, low - timing), max(high, high - timing)]

    def clear_of_zero_by(level):
        low, high = lift_interval(level)
        return max(low, -high)

    return {
        "irr": irr_interval(picks, risks),
        "buy_all_irr": irr_interval(everything, risks),
        "lift": lift_interval(LEVEL),
        "p_value": brentq(clear_of_zero_by, LEAST_P, 1) if clear_of_zero_by(1) > 0 else 1,
        "final_irr": _projection_interval(ours, risks, LEVEL),
        "timing": timing,
    }
