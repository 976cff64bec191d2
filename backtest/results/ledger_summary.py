"""What a summary says of the ledgers behind it: what was reused, and what has changed since."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from backtest.errors import LedgerError
from backtest.portfolio.pricing import Priced
from backtest.results.folder import read_file
from backtest.results.ledger import Ledger
from backtest.results.roster import Changes
from backtest.results.summary.ledger import FrozenCounts, LedgerUse
from backtest.results.summary.plain import ABSENT, or_none
from backtest.results.summary.reading import read_summary


def frozen_counts(ledgers: Iterable[Ledger]) -> FrozenCounts:
    """How many predictions the ledgers hold, and how many of them predate this release's fixes."""
    frozen = 0
    outdated = 0
    for ledger in ledgers:
        frozen += len(ledger.predictions)
        outdated += ledger.outdated
    return FrozenCounts(frozen, outdated)


def ledger_use(ledger: Ledger, priced: Priced) -> LedgerUse:
    """Where a run's predictions came from, and how its tape differs from the ledger's last."""
    predictions = priced.desk.forecasts.predictions
    snapshots = predictions["snapshot"].value_counts().sort("snapshot")
    counts = frozen_counts([ledger])
    use = LedgerUse(
        new_predictions=ledger.added,
        reused_predictions=len(predictions) - ledger.added,
        predictions_by_snapshot={str(day): count for day, count in snapshots.iter_rows()},
        frozen_predictions=counts.frozen_predictions,
        outdated_predictions=counts.outdated_predictions,
    )
    if series := ledger.series_changes:
        use = replace(use, added_series_values=series.added, revised_series_values=series.revised)
    changes = ledger.changes
    if changes and _only_read_differently(changes):
        changes = None
    if changes:
        use = replace(
            use,
            later_download=changes.is_later,
            listings_compared=changes.same_reader,
            added_loans=changes.added,
            restated_loans=changes.restated,
            dropped_loans=changes.dropped,
        )
    if ledger.folder and (changes or series):  # a selection may read a series
        use = replace(use, picks_changed=_picks_changed(ledger.folder.parent, priced))
    return use


def _only_read_differently(changes: Changes) -> bool:
    """Whether this is the ledger's last tape, which has a new fingerprint under a new release."""
    differs = changes.added or changes.dropped or changes.restated
    return not (changes.same_reader or changes.is_later or differs)


def _picks_changed(folder: Path, priced: Priced) -> int | None:
    """Picks gained or lost within the dates of the folder's earlier result, if it can be read."""
    try:
        period = read_summary(folder).period
        before = pl.read_parquet(read_file(folder, "positions.parquet"))
    except LedgerError:
        return None
    picks = priced.desk.tape.listings.select("loan_id", "issued")[priced.picks.rows]
    now = picks.filter(pl.col("issued").is_between(period.first_issued, period.last_issued))
    return int(pl.concat([before["loan_id"], now["loan_id"]]).is_unique().sum())


def outdated_notes(counts: FrozenCounts | LedgerUse) -> list[str]:
    """A note on predictions that an earlier release froze, and on how to start afresh."""
    if not counts.outdated_predictions:
        return []
    return [
        f"{counts.outdated_predictions:,} of the {counts.frozen_predictions:,} frozen "
        "predictions were made by 0.1.0, and predate fixes to how loans are read and which columns "
        "a model may use. They stay frozen. To start afresh, run the strategy with a new --out, "
        "or delete the folder that holds them."
    ]


def run_notes(use: LedgerUse) -> list[str]:
    """The notes on a run's use of its ledger."""
    notes = []
    if use.reused_predictions:
        notes.append(
            f"Reused the ledger's {use.reused_predictions:,} frozen predictions, added "
            f"{use.new_predictions:,}, and repriced the portfolio."
        )
    if use.revised_series_values is not ABSENT:
        notes.append(
            _series_note(or_none(use.added_series_values), or_none(use.revised_series_values))
        )
    if use.restated_loans is not None:
        notes.append(_change_note(use))
    picks_changed = or_none(use.picks_changed)
    if picks_changed is not None:
        notes[-1] += f" {picks_changed:,} earlier picks changed."
    return notes + outdated_notes(use)


def _series_note(added: int | None, revised: int | None) -> str:
    start = "A newer economic series extends the ledger"
    frozen = "Frozen predictions keep the values that they were made with."
    if revised is None:
        return f"{start}. 0.1.0 kept no values, so old ones may have been revised. {frozen}"
    if not revised:
        return f"{start}: {added:,} values are new, and the old ones are unchanged."
    return f"{start}: {added:,} values are new, and {revised:,} old ones were revised. {frozen}"


def _change_note(use: LedgerUse) -> str:
    restated = f"{use.restated_loans:,}"
    added = f"{use.added_loans:,}"
    dropped = f"{use.dropped_loans:,}"
    if use.later_download:
        note = (
            f"A later download extends the ledger: {restated} loans were restated and {dropped} "
            "dropped."
        )
    elif use.listings_compared:
        note = (
            f"The loan files have changed since the last run: {restated} loans were restated, "
            f"{added} added and {dropped} dropped."
        )
    else:
        note = (
            "Either this release reads the files differently or they have changed: "
            f"{restated} loans have another outcome or cash, {added} are new and {dropped} gone."
        )
    if use.later_download and not use.listings_compared:
        note += " Listings cannot be compared with those that 0.1.0 read."
    return note
