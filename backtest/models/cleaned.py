"""What the models share that read their listings through a fitted cleaning."""

from dataclasses import dataclass

import polars as pl

from backtest.features.cleaning import Cleaning


@dataclass(frozen=True)
class CleanedModel:
    """The part of `protocol.Model` that a cleaning can answer."""

    cleaning: Cleaning

    @property
    def columns(self) -> list[str]:
        """The listing columns that the cleaning kept."""
        return self.cleaning.names

    @property
    def dropped(self) -> dict[str, str]:
        """The features that the cleaning dropped, with the reason for each."""
        return self.cleaning.dropped

    def unseen(self, listings: pl.DataFrame) -> dict[str, int]:
        """How many listings hold a category that it never met, for each column that has any."""
        counts = {
            column.name: column.count_unseen(listings[column.name])
            for column in self.cleaning.columns
        }
        return {name: count for name, count in counts.items() if count}
