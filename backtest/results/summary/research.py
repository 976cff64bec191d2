"""The part of a run's summary that breaks its picks down."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Research:
    """Returns by listing column, and by the number of notes held."""
