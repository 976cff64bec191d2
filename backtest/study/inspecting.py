"""What is in some loan files, before any model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.disk import check_replaceable, write_atomically
from backtest.errors import DataError
from backtest.features import cleaning, series
from backtest.features.derived import with_features
from backtest.models.metrics import ratio
from backtest.portfolio import groups
from backtest.report import pages, terminal
from backtest.results import recognising
from backtest.results.folder import as_parquet
from backtest.study.claiming import files_read
from backtest.study.loading import ConfigSource, DataSource, Overrides, tape_for
from backtest.tables.base import plain
from backtest.tape.core import DEFAULTED, PAID, STATUS, Tape, as_text, public_outcomes

HEATMAP_COLUMNS, HEATMAP_ROWS = 25, 20_000
LOANS, PAGE = "loans.parquet", "inspect.html"


@dataclass(frozen=True, repr=False)
class Inspection:
    summary: dict[str, Any]  # what `inspect --json` prints
    tape: Tape

    @property
    def loans(self) -> pl.DataFrame:
        """A row for each loan: its listing, its outcome and its cash totals in dollars."""
        tape = self.tape
        recovered = np.bincount(tape.recoveries["loan"], tape.recoveries["cents"], len(tape))
        return as_text(tape.listings).with_columns(
            *public_outcomes(tape, tape.outcomes),
            *tape.outcomes.select(pl.selectors.by_name("net_loss", require_all=False)),
            funded=tape.outcomes["funded"] / 100,
            total_paid=tape.cents_paid / 100,
            total_recovered=recovered / 100,
        )

    def __repr__(self) -> str:
        return terminal.as_text(pages.inspection_page(self.summary))


def inspect(
    data: DataSource,
    config: ConfigSource = "buy-all",
    out: str | Path | None = None,
    *,
    overrides: Overrides = None,
) -> Inspection:
    """Counts, default rates and columns. `out` gets `inspect.html` and `loans.parquet`.

    >>> inspect("data/").summary["defaulted"]
    """
    settings = Config.load(config, overrides)
    if out:
        targets = Path(out) / LOANS, Path(out) / PAGE
        check_replaceable(targets, _is_ours, "an inspection", files_read([settings], data))
    with pools.start() as workers:
        tape = tape_for(data, settings, workers).assuming(
            settings.costs, settings.data.publication_lag
        )
    if as_of := settings.data.as_of:
        if not tape.issued_before(as_of):
            raise DataError(f"No loan was issued before data.as_of, {as_of}.")
        tape = tape.cut(as_of)
    tape = with_features(series.with_series(tape, settings.features), settings.features)
    inspection = Inspection(_counts(tape) | _default_rates(tape) | _columns(tape, settings), tape)
    if out:
        write_atomically(Path(out) / LOANS, as_parquet(inspection.loans))
        write_atomically(Path(out) / PAGE, pages.as_html(pages.inspection_page(inspection.summary)))
    return inspection


def _is_ours(path: Path) -> bool:
    if path.name == PAGE:
        return recognising.is_page(path)
    return recognising.is_parquet(path, ("loan_id", "performance_count", "total_recovered"))


def _counts(tape: Tape) -> dict[str, Any]:
    counts = dict(
        zip(STATUS.categories, np.bincount(tape.status, minlength=4).tolist(), strict=True)
    )
    unfinished, issued = int(tape.outcomes["unfinished"].sum()), tape.listings["issued"]
    notes = list(tape.notes)
    if tape.terms.lacks:
        notes.insert(0, tape.terms.why_not_priced)
    if unfinished:
        notes.append(
            f"The file's open loans were removed: a run leaves out {unfinished:,} young loans."
        )
    return {
        "source": tape.terms.source,
        "synthetic": tape.terms.synthetic,
        "currency": tape.terms.currency,
        "loans": len(tape),
        **{status: counts[status] for status in ("paid", "defaulted", "removed", "open")},
        "set_aside": sum(tape.set_aside.values()),
        "set_aside_by_reason": tape.set_aside,
        "funded": tape.outcomes["funded"].sum() / 100,
        "first_issued": str(issued[0]),
        "last_issued": str(issued[-1]),
        "snapshot": str(tape.snapshot),
        "fingerprint": tape.fingerprint,
        "notes": notes,
    }


def _default_rates(tape: Tape) -> dict[str, Any]:
    groupings = {
        "grade": groups.by_grade(tape),
        "term": groups.by_term(tape),
        "vintage": groups.by_vintage(tape),
    }
    groupings |= {name: groups.by_column(tape, name) for name in tape.terms.profile}
    tables = {}
    for name, grouping in groupings.items():
        counts = np.bincount(
            grouping.of_loan * 4 + tape.status, minlength=4 * len(grouping.labels)
        ).reshape(-1, 4)
        tables[name] = [
            {"label": label, "loans": sum(row), "paid": row[PAID], "defaulted": row[DEFAULTED]}
            | {"default_rate": ratio(row[DEFAULTED], row[PAID] + row[DEFAULTED])}
            for label, row in zip(grouping.labels, counts.tolist(), strict=True)
        ]
    return {"default_rates": tables}


def _columns(tape: Tape, config: Config) -> dict[str, Any]:
    """How cleaning would judge the whole tape. A run judges each training window afresh."""
    listings, terms, rows = tape.listings, tape.terms, np.arange(len(tape))
    judged = cleaning.learn(listings, rows, tape.status == DEFAULTED, terms, config.cleaning)
    reasons = dict.fromkeys(listings.columns, "for selection and derived features") | judged.dropped
    excluded = [terms.aliases.get(plain(name), name) for name in config.features.exclude]
    reasons |= dict.fromkeys(excluded, "in features.exclude")
    for name in (*terms.unused, *terms.known_later):
        reasons[name] = (
            "known only after listing" if name in terms.known_later else "not on the allow-list"
        )
    numeric = judged.only(
        [at for at, column in enumerate(judged.columns) if column.commonest is None][
            :HEATMAP_COLUMNS
        ]
    )
    design = numeric.design(numeric.matrix(listings, rows[:: -(-len(rows) // HEATMAP_ROWS)]))
    with np.errstate(all="ignore"):
        matrix = (
            np.nan_to_num(np.atleast_2d(np.corrcoef(design)))
            if len(design) > 1
            else np.eye(len(design))
        )
    return {
        "used": judged.names,
        "not_used": {name: reason for name, reason in reasons.items() if name not in judged.names},
        "missing": {column.name: column.null_count() / len(tape) for column in listings},
        "correlation": {"columns": numeric.names, "matrix": matrix.round(2).tolist()},
    }
