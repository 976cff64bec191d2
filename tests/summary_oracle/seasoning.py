"""The share of a loan's lifetime risk of default that has had the time to show."""

import numpy as np
from scipy.stats import beta

from tests.summary_oracle.loans import grouped

AGES = 200
PRIOR_DEFAULTS = 10
MONTHS_UNSEEN = 4  # from the first payment missed to the charge-off


def shares_known_by_age(term, defaults):
    """`defaults` has each one's age at its charge-off, and the age that its issue month reached."""
    assumed = beta.cdf((np.arange(AGES) - MONTHS_UNSEEN) / term, 2, 3)
    shares = {}
    share = 1.0
    for age in range(AGES - 1, 0, -1):
        known = [at for at, reached in defaults if at <= age <= reached]
        known_sooner = sum(at < age for at in known)
        prior = assumed[age - 1] / assumed[age] if assumed[age] else 0
        share *= (known_sooner + PRIOR_DEFAULTS * prior) / (len(known) + PRIOR_DEFAULTS)
        shares[age - 1] = share
    return shares


def seasoning(loans, day):
    """By loan. It is 1 in an issue month that has no open loans."""

    def reached(loan):
        return day.last_seen - loan.issued

    still_running = {loan.issued for loan in loans if loan.is_open}
    found = {}
    for term, own in grouped(loans, lambda loan: loan.term).items():
        defaults = [(loan.closed - loan.issued, reached(loan)) for loan in own if loan.defaulted]
        shares = shares_known_by_age(term, defaults)
        for loan in own:
            found[loan] = shares[reached(loan)] if loan.issued in still_running else 1.0
    return found
