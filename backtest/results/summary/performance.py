"""What a summary says of pool performance. Its tables are stored beside it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PerformanceSummary:
    """The figures under the key `performance`: rates over all the months measured."""

    cpr: float | None
    cdr: float | None
    severity: float | None
    rebuilt_share: float  # of the principal bought: that whose cash was rebuilt from totals
