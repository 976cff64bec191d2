"""What a summary says of the ledgers behind it: what was reused, and what has changed since."""

from collections.abc import Iterable
from typing import Any

from backtest.results.ledger import Ledger
from backtest.results.roster import Changes


def outdated(ledgers: Iterable[Ledger]) -> dict[str, int]:
    """How many predictions the ledgers hold, and how many of them predate this release's fixes."""
    counts = {"frozen_predictions": 0, "outdated_predictions": 0}
    for ledger in ledgers:
        counts["frozen_predictions"] += len(ledger.predictions)
        counts["outdated_predictions"] += ledger.outdated
    return counts


def outdated_notes(summary: dict[str, Any]) -> list[str]:
    """A note on predictions that an earlier release froze, and on how to start afresh."""
    if not summary["outdated_predictions"]:
        return []
    return [
        f"{summary['outdated_predictions']:,} of the {summary['frozen_predictions']:,} frozen "
        "predictions were made by 0.1.0, and predate fixes to how loans are read and which columns "
        "a model may use. They stay frozen. To start afresh, run with a new --out, or delete this "
        "folder."
    ]


def changed(changes: Changes, picks_changed: int | None) -> dict[str, Any]:
    """How the tape differs from the ledger's last one. Empty if it is that one, read again."""
    differs = changes.added or changes.dropped or changes.restated
    if not (changes.same_reader or changes.is_later or differs):
        return {}
    return {
        "later_download": changes.is_later,
        "listings_compared": changes.same_reader,
        "added_loans": changes.added,
        "restated_loans": changes.restated,
        "dropped_loans": changes.dropped,
        "picks_changed": picks_changed,
    }


def run_notes(summary: dict[str, Any]) -> list[str]:
    """The notes on a run's `ledger` summary."""
    notes = []
    if reused := summary["reused_predictions"]:
        notes.append(
            f"Reused the ledger's {reused:,} frozen predictions, added "
            f"{summary['new_predictions']:,}, and repriced the portfolio."
        )
    if "restated_loans" in summary:
        notes.append(_change_note(summary))
    return notes + outdated_notes(summary)


def _change_note(summary: dict[str, Any]) -> str:
    restated = f"{summary['restated_loans']:,}"
    added = f"{summary['added_loans']:,}"
    dropped = f"{summary['dropped_loans']:,}"
    if summary["later_download"]:
        note = (
            f"A later download extends the ledger: {restated} loans were restated and {dropped} "
            "dropped."
        )
    elif summary["listings_compared"]:
        note = (
            f"The loan files have changed since the last run: {restated} loans were restated, "
            f"{added} added and {dropped} dropped."
        )
    else:
        note = (
            "Either this release reads the files differently or they have changed: "
            f"{restated} loans have another outcome or cash, {added} are new and {dropped} gone."
        )
    if summary["later_download"] and not summary["listings_compared"]:
        note += " Listings cannot be compared with those that 0.1.0 read."
    if summary["picks_changed"] is not None:
        note += f" {summary['picks_changed']:,} earlier picks changed."
    return note
