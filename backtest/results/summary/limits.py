"""What a summary says of limits, and of a run that bought nothing."""

from dataclasses import dataclass

from backtest.portfolio.record import LimitUse


@dataclass(frozen=True, kw_only=True)
class LimitsSummary:
    """The figures under the key `limits`."""

    batches: int  # on offer
    each: list[LimitUse]
    stopped_by: dict[str, int]  # if nothing was bought, the loans that each rule was first to stop
