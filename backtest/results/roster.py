"""Which loans a tape held, to tell a later download from an unrelated tape."""

from dataclasses import dataclass

import polars as pl

from backtest.tape.core import OPEN, Tape
from backtest.tape.hashing import hash_rows
from backtest.tape.merging import cents_paid


@dataclass(frozen=True)
class Changes:
    kept: int
    restated: int  # kept, but with another listing or another final outcome
    dropped: int


def roster(tape: Tape) -> pl.DataFrame:
    """Each loan's status and cash, and hashes of its id, its listing, and its date and amount."""
    origin = hash_rows(tape.listings, ("issued", "amount"))
    paid = cents_paid(tape.payments, len(tape))
    return tape.outcomes.select(
        "key", "digest", origin=origin, status=pl.col("status").to_physical(), paid=paid
    )


def changes(old: pl.DataFrame, new: pl.DataFrame) -> Changes:
    both = old.join(new, "key", suffix="_now")
    ended_otherwise = (both["status"] != OPEN) & (
        (both["status"] != both["status_now"]) | (both["paid"] != both["paid_now"])
    )
    return Changes(
        kept=int((both["origin"] == both["origin_now"]).sum()),
        restated=int(((both["digest"] != both["digest_now"]) | ended_otherwise).sum()),
        dropped=len(old) - len(both),
    )
