"""A tape with the same past and an invented future, for the look-ahead audit."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from backtest.months import first_days, month_of
from backtest.tape.core import PAID, STATUS, Tape


def with_another_future(tape: Tape, day: date) -> Tape:
    """Change every outcome not known on `day`, invent later cash, and scramble later listings."""
    rng, past = np.random.default_rng(day.toordinal()), tape.cut(day, offered=True)
    count, loans = tape.issued_before(day + timedelta(1)), len(tape)
    later = count + rng.permutation(loans - count)
    rows = pl.Series(np.concatenate([np.arange(count), later]))
    scale = pl.Series(np.where(np.arange(loans) < count, 1, 1.5), dtype=pl.Float32)
    listings = tape.listings.with_columns(
        (
            tape.listings[name].gather(rows) * scale
            if kind == pl.Float32
            else tape.listings[name].gather(rows)
        )
        for name, kind in tape.listings.schema.items()
        if name not in ("loan_id", "issued")
    )

    unknown = ~(tape.published(tape.outcomes["known"]) <= day).fill_null(False)
    # A loan whose file ends before the day has no future on this tape to change.
    changed = unknown & (tape.published(tape.outcomes["seen"]) > day)
    month = np.maximum(tape.issue_months, month_of(day)) + rng.integers(1, 7, loans)
    status = pl.Series(np.where(tape.status == PAID, "defaulted", "paid"), dtype=STATUS)
    outcomes = tape.outcomes.with_columns(
        status=pl.when(changed).then(status).otherwise("status"),
        known=pl.when(changed).then(first_days(month + 1)).otherwise("known"),
        closed=pl.when(changed).then(pl.Series(month, dtype=pl.Int32)).otherwise("closed"),
    )
    lumps = pl.DataFrame({"month": month, "cents": rng.integers(1, 10**6, loans)}).with_row_index(
        "loan"
    )
    lumps = lumps.filter(changed).with_columns(months=1, principal=0, balance=0)
    payments = pl.concat(
        [past.payments, lumps.select(past.payments.columns).cast(past.payments.schema)]
    )
    return replace(
        tape,
        listings=listings,
        outcomes=outcomes,
        payments=payments.sort("loan", maintain_order=True),
        recoveries=past.recoveries,
        snapshot=max(tape.snapshot, first_days(month).max()),  # type: ignore[type-var, arg-type]
    )
