"""What a summary says of what was paid."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PurchaseSummary:
    """The figures under the key `purchase`."""
