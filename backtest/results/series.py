"""When another download of an economic series may carry a ledger on, and what it changed."""

from dataclasses import dataclass

import polars as pl

from backtest.errors import LedgerError
from backtest.results.spec import Spec
from backtest.tape.core import Tape

UNEMPLOYMENT = "features.unemployment"
OWN_SERIES = "features.series"
SEVERAL = "several downloads"  # no config has this, so no other run borrows such a ledger
MOST_DROPPED = 0.05
# How far a revision may move the middling value: by either of these shares.
OF_THE_SPREAD = 0.5
OF_THE_LEVEL = 0.2


@dataclass(frozen=True)
class SeriesChanges:
    """Counts of values. A value that was withdrawn counts as revised. None is unknown."""

    added: int | None = None
    revised: int | None = None


def beside(other: Spec, spec: Spec) -> Spec:
    """The spec, with SEVERAL for each series file that is another in the `other` spec."""
    marked = dict(spec)
    if UNEMPLOYMENT in spec and other.get(UNEMPLOYMENT, spec[UNEMPLOYMENT]) != spec[UNEMPLOYMENT]:
        marked[UNEMPLOYMENT] = SEVERAL
    if OWN_SERIES in spec:
        paths = {each["name"]: each["path"] for each in other.get(OWN_SERIES, [])}
        marked[OWN_SERIES] = [
            each if paths.get(each["name"]) in (None, each["path"]) else each | {"path": SEVERAL}
            for each in spec[OWN_SERIES]
        ]
    return marked


def values_of(tape: Tape) -> pl.DataFrame:
    """`name`, `key`, `month` and `value`, of a tape that has series."""
    return pl.concat(
        each.values.with_columns(name=pl.lit(each.settings.name)) for each in tape.series
    )


def changes(before: pl.DataFrame, tape: Tape, way_forward: str) -> SeriesChanges:
    """What the tape's series add to those `before`, and revise. Refuses older or unrelated ones."""
    added = 0
    revised = 0
    for series in tape.series:
        old = before.filter(name=series.settings.name)
        both = old.join(series.values, ["key", "month"], "left", suffix="_now")
        if problem := _why_not_newer(both, series.values):
            raise LedgerError(
                f"{series.settings.path} is not a newer download of the ledger's series "
                f"'{series.settings.name}': {problem}. {way_forward}"
            )
        added += len(series.values) - both["value_now"].count()
        revised += int(both["value"].ne_missing(both["value_now"]).sum())
    return SeriesChanges(added, revised)


def _why_not_newer(both: pl.DataFrame, now: pl.DataFrame) -> str | None:
    dropped = both["value_now"].null_count()
    if dropped > MOST_DROPPED * len(both):
        return f"it lacks {dropped:,} of the {len(both):,} values"
    if now["month"].top_k(1)[0] < both["month"].top_k(1)[0]:
        return "it ends in an earlier month"
    old = pl.col("value")
    moved = (pl.col("value_now") - old).abs().median()
    allowed = pl.max_horizontal(OF_THE_SPREAD * old.std(0), OF_THE_LEVEL * old.abs().mean())
    if both.select(moved > allowed).item():
        return "most values are too far from the old ones to be revisions, as in another unit"
    return None
