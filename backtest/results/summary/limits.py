"""What a summary says of limits."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class LimitsSummary:
    """The figures under the key `limits`."""
