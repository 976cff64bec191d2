"""The part of a summary that says what its ledgers held."""

from dataclasses import dataclass

from backtest.results.summary.plain import ABSENT, Absent


@dataclass(frozen=True)
class FrozenCounts:
    """How many predictions some ledgers hold, and how many predate this release's fixes."""

    frozen_predictions: int
    outdated_predictions: int


@dataclass(frozen=True)
class LedgerUse:
    """What a run took from its ledger, and what it added."""

    new_predictions: int
    reused_predictions: int
    predictions_by_snapshot: dict[str, int]

    # As in FrozenCounts. 0.1.0 recorded neither.
    frozen_predictions: int | None = None
    outdated_predictions: int | None = None

    # Only where the tape differs from the ledger's last one. 0.1.0 recorded the last three.
    later_download: bool | None = None
    listings_compared: bool | None = None
    added_loans: int | None = None
    restated_loans: int | None = None
    dropped_loans: int | None = None
    # Also where a series differs. None if the earlier result cannot be read.
    picks_changed: int | Absent | None = ABSENT

    # Only where the economic series differ from the ledger's last. None if 0.1.0 made the ledger.
    added_series_values: int | Absent | None = ABSENT
    revised_series_values: int | Absent | None = ABSENT
