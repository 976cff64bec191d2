"""Monthly chances of default and of prepayment, counted from each month that a loan was at risk."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

from tests.summary_oracle.loans import MONTHS_TO_CHARGE_OFF, Loan

BAND_STARTS = (0, 2, 4, 6, 9, 12, 16, 20, 24, 28, 32)  # in 36ths of the term
ROUNDS = 4
RECENT_MONTHS = 12
# Each estimate leans on its prior as if that gave so many events.
BAND_PRIOR = 5
MULTIPLE_PRIOR = 10
TERM_CURVE_PRIOR = 50
RECENT_LEVEL_PRIOR = 20


@dataclass(frozen=True)
class Life:
    """A loan is watched only up to its `horizon`: the age at which a default would show by now."""

    loan: Loan
    horizon: int
    months_at_risk: int
    event: str | None  # in the last of those months


def lives_of(loans, day):
    lives = []
    for loan in loans:
        horizon = day.first_unseen - MONTHS_TO_CHARGE_OFF - loan.issued
        months = loan.term
        event = None
        if loan.defaulted:
            months = loan.last_paid + 1 - loan.issued
            event = "default"
        elif not loan.is_open and loan.closed - loan.issued < loan.term:
            months = loan.closed - loan.issued
            event = "prepayment"
        if months <= horizon:
            lives.append(Life(loan, horizon, months, event))
        elif horizon > 0:
            lives.append(Life(loan, horizon, horizon, None))
    return lives


@cache
def band(term, age):
    return sum(start / 36 <= (age + 0.5) / term for start in BAND_STARTS) - 1


def fitted(lives, event):
    """A function from a grade, a term and an age to the event's chance in the coming month."""
    months, events = _counted(lives, event)
    by_grade = {grade: 1.0 for grade, _, _ in months}
    by_term = {term: 1.0 for _, term, _ in months}

    def at_risk():
        return {
            (grade, term, own): count * by_grade[grade] * by_term[term]
            for (grade, term, own), count in months.items()
        }

    for _ in range(ROUNDS):
        for place, multiples in enumerate((by_grade, by_term)):
            risk = at_risk()
            baseline = _baseline(events, risk)
            for value, multiple in multiples.items():
                cells = [cell for cell in risk if cell[place] == value]
                actual = sum(events[cell] for cell in cells)
                expected = sum(risk[cell] * baseline[cell[2]] for cell in cells) / multiple
                multiples[value] = (actual + MULTIPLE_PRIOR) / (expected + MULTIPLE_PRIOR)

    risk = at_risk()
    baseline = _baseline(events, risk)

    @cache
    def over_all_years(grade, term, own):
        cells = [cell for cell in risk if cell[1:] == (term, own)]
        actual = sum(events[cell] for cell in cells) + TERM_CURVE_PRIOR
        exposed = sum(risk[cell] for cell in cells) + TERM_CURVE_PRIOR / baseline[own]
        return actual / exposed * by_grade.get(grade, 1) * by_term[term]

    recent_months, recent_events = _counted(lives, event, RECENT_MONTHS)
    expected = sum(count * over_all_years(*cell) for cell, count in recent_months.items())
    level = (recent_events.total() + RECENT_LEVEL_PRIOR) / (expected + RECENT_LEVEL_PRIOR)
    return cache(lambda grade, term, age: level * over_all_years(grade, term, band(term, age)))


def _counted(lives, event, last_months=None):
    """Months at risk and events, by grade, term and band of age."""
    months = Counter()
    events = Counter()
    for life in lives:
        loan = life.loan
        first_age = max(life.horizon - last_months, 0) if last_months else 0
        for age in range(first_age, life.months_at_risk):
            cell = loan.grade, loan.term, band(loan.term, age)
            months[cell] += 1
            if life.event == event and age == life.months_at_risk - 1:
                events[cell] += 1
    return months, events


def _baseline(events, risk):
    """Each band's hazard, leaning on that of the band before."""
    hazard = events.total() / sum(risk.values())
    hazards = []
    for own in range(len(BAND_STARTS)):
        cells = [cell for cell in risk if cell[2] == own]
        actual = sum(events[cell] for cell in cells) + BAND_PRIOR
        exposed = sum(risk[cell] for cell in cells) + BAND_PRIOR / hazard
        hazard = actual / exposed
        hazards.append(hazard)
    return hazards
