"""The terms that open loans stand on, where monthly rows show them to differ from the listing."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.core import Tape


@dataclass(frozen=True)
class Standing:
    """For each loan. Amounts are cents."""

    annual_rate: Array
    deferred: Array  # owed, but bearing no interest
    forgiven: Array


def standing_before(tape: Tape, months: Array) -> Standing:
    """Each loan's terms after its last change before its month in `months`."""
    annual_rate = tape.listings["annual_rate"].to_numpy()
    deferred, forgiven = np.zeros((2, len(tape)), np.int32)
    if "changes" in tape.outcomes.columns:
        changed = tape.outcomes.select("changes", before=months).with_row_index("loan").drop_nulls()
        changes = changed.explode("changes").unnest("changes")
        latest = changes.filter(pl.col("month") < pl.col("before")).unique("loan", keep="last")
        loan = latest["loan"].to_numpy()
        annual_rate = annual_rate.copy()
        annual_rate[loan] = latest["annual_rate"].to_numpy()
        deferred[loan] = latest["deferred"].to_numpy()
        forgiven[loan] = latest["forgiven"].to_numpy()
    return Standing(annual_rate, deferred, forgiven)
