"""All that the oracle is told of a run."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run of safe-high-yield with an account. Forecasts are rows, by the loan's id."""

    rows: list[dict]
    as_of: date | None
    step_months: int
    min_loans: int
    min_defaults: int
    starting_cash: int
    monthly_deposit: int
    yield_percent: dict[int, float]  # by month
    forecasts: dict[str, dict]
    shuffled_forecasts: dict[str, dict]
    fits: list[dict]  # the ledger's record of each model, oldest first
    slice_labels: dict[str, list[str]]  # by column
