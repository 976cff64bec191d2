"""What it costs to hold a publisher's loans, and how their defaults play out."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from backtest.months import Array

FEE_CAP_MONTHS = 12
LEAST_LOSS_SHARE = 1e-9  # keeps a full recovery from dividing by zero


@dataclass(frozen=True, kw_only=True)
class Economics:
    """Fees, delays and recoveries. `[costs]` overrides them; the defaults are for consumer loans.

    Fees, recoveries and write-downs are fractions.
    """

    default_delay_months: int = 5  # from the last payment until a default is known
    label_delay_months: int | None = None  # the same for a model's label, where that differs
    service_fee: float = 0.0  # of each payment
    annual_fee: float = 0.0  # of the principal owed, each year
    # On loans issued from this day, a prepayment in the first year bears no service fee.
    fee_cap_from: date | None = None
    recovery_rate: float = 0.08
    recovery_delay_months: int = 6
    write_downs: tuple[float, ...] = (0.0, 0.28, 0.59, 0.77, 0.86)  # by Late

    @property
    def months_to_label(self) -> int:
        """From the last payment until a model's label calls the loan a default."""
        return self.label_delay_months or self.default_delay_months

    @property
    def implied_default_chances(self) -> Array:
        """By Late: the chance of default at which the expected loss is the write-down."""
        loss_share = max(1 - self.recovery_rate, LEAST_LOSS_SHARE)
        return np.minimum(np.array(self.write_downs) / loss_share, 1)

    def capped_months(self, issue_days: Array) -> Array:
        """For loans issued on these days, the months of age for which the fee is capped."""
        first_day = np.datetime64(self.fee_cap_from or date.max)
        return np.where(issue_days >= first_day, FEE_CAP_MONTHS, 0)
