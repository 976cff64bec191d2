"""Which loans a tape held, to tell a later download from an unrelated tape."""

from dataclasses import dataclass

import polars as pl

from backtest.tape.core import Tape
from backtest.tape.hashing import hash_rows


@dataclass(frozen=True)
class Changes:
    kept: int
    restated: int  # kept, but with another listing or another final outcome
    dropped: int


def roster(tape: Tape) -> pl.DataFrame:
    """Each loan's status, and hashes of its id, its listing, and its issue date and amount."""
    origin = hash_rows(tape.listings, ("issued", "amount"))
    return tape.outcomes.select(
        "key", "digest", origin=origin, status=pl.col("status").to_physical()
    )


def changes(old: pl.DataFrame, new: pl.DataFrame) -> Changes:
    both = old.join(new, "key", suffix="_now")
    ended_otherwise = (both["status"] != 0) & (both["status"] != both["status_now"])
    return Changes(
        kept=int((both["origin"] == both["origin_now"]).sum()),
        restated=int(((both["digest"] != both["digest_now"]) | ended_otherwise).sum()),
        dropped=len(old) - len(both),
    )
