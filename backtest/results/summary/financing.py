"""What a summary says of debt."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FinancingSummary:
    """The figures under the key `financing`."""
