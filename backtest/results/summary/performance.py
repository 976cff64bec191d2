"""What a summary says of pool performance."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PerformanceSummary:
    """The figures under the key `performance`."""
