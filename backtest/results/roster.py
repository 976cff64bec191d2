"""Which loans a tape held, to tell a later download from an older one or an unrelated tape."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.tape.core import OPEN, Tape
from backtest.tape.hashing import hash_rows

# A publisher or a user may correct this many loans, or this share of them, in any download.
STRAY_LOANS = 3
STRAY_SHARE = 0.01


@dataclass(frozen=True)
class Changes:
    """How a tape's loans differ from those of a roster. Each number counts loans."""

    before: int
    kept: int  # with the same id, issue date and amount
    added: int
    dropped: int
    newest_dropped: int  # the unbroken run of them at the roster's end
    restated: int  # with another listing or another final outcome
    relabelled: int  # with another listing or status: what a model would notice
    were_open: int
    advanced: int  # were open, and have ended or paid more
    set_back: int  # were open, and have paid less
    reopened: int  # had ended, and are open
    days_later: int  # from the roster's snapshot to the tape's; negative if that is earlier
    same_reader: bool  # else the roster's listings were hashed otherwise, and are not compared

    @property
    def is_later(self) -> bool:
        """Whether time has moved on, where a corrected or reread file would stand still."""
        if 2 * self.advanced > self.were_open:
            return True
        return self.days_later > 0 and bool(self.added or self.advanced)

    @property
    def trains_alike(self) -> bool:
        """Whether a model would learn from the same loans, with the same outcomes."""
        return not (self.added or self.dropped or self.relabelled)


def roster(tape: Tape) -> pl.DataFrame:
    """Each loan's status and cash, and hashes of its id, its listing, and its date and amount."""
    origin = hash_rows(tape.listings, ("issued", "amount"))
    paid = tape.cents_paid
    return tape.outcomes.select(
        "key", "digest", origin=origin, status=pl.col("status").to_physical(), paid=paid
    )


def rows_of(loans: pl.DataFrame, tape: Tape) -> pl.Series:
    """The row on a tape of each `loan_id`, or null. Each also has the date that it was `issued`.

    A date's loans are nearly always as they were, so only those found out of place are looked up.
    """
    ids = tape.listings["loan_id"]
    days = loans["issued"].rle().struct.unnest()
    counts = days["len"].to_numpy().astype(np.int64)
    shift = np.searchsorted(tape.issue_days, days["value"].to_numpy()) - (counts.cumsum() - counts)
    likely = np.minimum(np.arange(len(loans)) + np.repeat(shift, counts), len(tape) - 1)
    rows = pl.Series("row", likely, pl.UInt32)
    moved = (ids.gather(rows) != loans["loan_id"]).arg_true()
    if moved.is_empty():
        return rows
    numbered = ids.to_frame().with_row_index("row")
    found = loans[moved].join(numbered, "loan_id", "left", maintain_order="left")
    return rows.scatter(moved, found["row"])


def changes(old: pl.DataFrame, new: pl.DataFrame, days_later: int, same_reader: bool) -> Changes:
    """Compare two rosters, each in order of issue."""
    both = old.with_row_index("row").join(new, "key", suffix="_now")
    was_open = both["status"] == OPEN
    is_open = both["status_now"] == OPEN
    same_origin = both["origin"] == both["origin_now"]
    relisted = both["digest"] != both["digest_now"] if same_reader else ~same_origin
    other_status = both["status"] != both["status_now"]
    paid_since = both["paid_now"] - both["paid"]
    ended_otherwise = ~was_open & (other_status | (paid_since != 0))
    last_kept = int(both["row"].to_numpy().max()) if len(both) else -1
    return Changes(
        before=len(old),
        kept=int(same_origin.sum()),
        added=len(new) - len(both),
        dropped=len(old) - len(both),
        newest_dropped=len(old) - 1 - last_kept,
        restated=int((relisted | ended_otherwise).sum()),
        relabelled=int((relisted | other_status).sum()),
        were_open=int(was_open.sum()),
        advanced=int((was_open & (~is_open | (paid_since > 0))).sum()),
        set_back=int((was_open & is_open & (paid_since < 0)).sum()),
        reopened=int((~was_open & is_open).sum()),
        days_later=days_later,
        same_reader=same_reader,
    )


def why_older(found: Changes) -> str | None:
    """What shows that a tape is an older download than the roster's, if anything does.

    An earlier snapshot is never enough: a mistyped date may have set the roster's.
    """
    reopened = f"{found.reopened:,} loans that had ended are open"
    if found.reopened > max(STRAY_LOANS, STRAY_SHARE * found.kept):
        return reopened
    if found.days_later >= 0:
        return None
    stray = max(STRAY_LOANS, found.advanced)
    if found.reopened > stray:
        return reopened
    if found.newest_dropped > stray:
        return f"the newest {found.newest_dropped:,} loans are gone"
    if found.set_back > max(stray, found.were_open / 2):
        return f"{found.set_back:,} open loans have paid less"
    return None
