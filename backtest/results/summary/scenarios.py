"""What a summary says of scenarios."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ScenariosSummary:
    """The figures under the key `scenarios`."""
