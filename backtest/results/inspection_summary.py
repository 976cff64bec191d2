"""Counts a tape's loans and outcomes, and says which of its columns a model would use."""

import math

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.features import cleaning
from backtest.metrics import ratio
from backtest.portfolio import groups
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks
from backtest.portfolio.selection import Offer, on_offer
from backtest.portfolio.slice_cash import slice_cash
from backtest.portfolio.slices import Slices
from backtest.results.slice_tables import measured
from backtest.results.summary.inspection import (
    Correlation,
    DefaultRate,
    InspectionSummary,
)
from backtest.results.summary.performance import PerformanceSummary
from backtest.results.summary.research import GroupReturns
from backtest.tables.base import plain
from backtest.tape.core import DEFAULTED, OPEN, PAID, REMOVED, Tape

HEATMAP_COLUMNS = 25
HEATMAP_ROWS = 20_000  # a larger tape is sampled evenly


def summarise_tape(
    tape: Tape, config: Config, book: Book | None, performance: PerformanceSummary | None
) -> InspectionSummary:
    """Columns are judged as cleaning would judge the whole tape. A run judges each window.

    `book` has the same loans, if they can be priced.
    """
    groupings = _groupings(tape)
    listings = tape.listings
    defaulted = tape.status == DEFAULTED
    judged = cleaning.learn(listings, np.arange(len(tape)), defaulted, tape.layout, config.cleaning)
    return InspectionSummary(
        source=tape.layout.source,
        synthetic=tape.layout.synthetic,
        currency=tape.layout.currency,
        loans=len(tape),
        paid=int((tape.status == PAID).sum()),
        defaulted=int(defaulted.sum()),
        removed=int((tape.status == REMOVED).sum()),
        open=int((tape.status == OPEN).sum()),
        set_aside=sum(tape.set_aside.values()),
        set_aside_by_reason=tape.set_aside,
        funded=int(tape.outcomes["funded"].sum()) / 100,
        first_issued=listings["issued"][0],
        last_issued=listings["issued"][-1],
        snapshot=tape.snapshot,
        fingerprint=tape.fingerprint,
        notes=_notes(tape),
        default_rates={name: _default_rates(tape, each) for name, each in groupings.items()},
        returns=_returns(book, groupings, config) if book else None,
        performance=performance,
        used=judged.names,
        not_used=_not_used(tape, judged, config),
        missing={column.name: column.null_count() / len(tape) for column in listings},
        correlation=_correlation(tape, judged),
    )


def _notes(tape: Tape) -> list[str]:
    notes = [*tape.notes, *tape.corrections]
    if tape.layout.lacks:
        notes.insert(0, tape.layout.why_not_priced)
    if unfinished := int(tape.outcomes["unfinished"].sum()):
        notes.append(
            f"The file's open loans were removed: a run leaves out {unfinished:,} young loans."
        )
    return notes


def _groupings(tape: Tape) -> dict[str, groups.Grouping]:
    return {
        "grade": groups.by_grade(tape),
        "term": groups.by_term(tape),
        "vintage": groups.by_vintage(tape),
        **{name: groups.by_column(tape, name) for name in tape.layout.profile},
    }


def _default_rates(tape: Tape, grouping: groups.Grouping) -> list[DefaultRate]:
    size = len(grouping.labels)
    loans = np.bincount(grouping.of_loan, minlength=size).tolist()
    paid = np.bincount(grouping.of_loan[tape.status == PAID], minlength=size).tolist()
    defaulted = np.bincount(grouping.of_loan[tape.status == DEFAULTED], minlength=size).tolist()
    return [
        DefaultRate(
            label=label,
            loans=loans[at],
            paid=paid[at],
            defaulted=defaulted[at],
            default_rate=ratio(defaulted[at], paid[at] + defaulted[at]),
        )
        for at, label in enumerate(grouping.labels)
    ]


def _returns(
    book: Book, groupings: dict[str, groups.Grouping], config: Config
) -> dict[str, list[GroupReturns]] | None:
    """Of the config's buy-all over the whole tape. None if its market has nothing to sell."""
    tape = book.tape
    strategy = config.strategy
    rows = on_offer(tape, range(len(tape)), strategy.market, strategy.keeps_unfinished)
    offer = Offer(
        tape, pl.DataFrame(), rows, strategy.account.note_size, strategy.market, book.price
    )
    cents = offer.cents(rows, strategy.selection.weight)
    picks = Picks(rows, cents / 100).take(cents > 0)
    if not len(picks.rows):
        return None
    slicings = [
        Slices(pl.DataFrame({"label": each.labels}), each.of_loan[picks.rows])
        for each in groupings.values()
    ]
    found = slice_cash(book, picks, slicings)
    returns = {}
    for name, slices, cash in zip(groupings, slicings, found, strict=True):
        table = slices.labels.hstack(pl.DataFrame(measured(cash), nan_to_null=True))
        returns[name] = [GroupReturns(**row) for row in table.iter_rows(named=True)]
    return returns


def _not_used(tape: Tape, judged: cleaning.Cleaning, config: Config) -> dict[str, str]:
    """Why each other column is not used. Of several reasons, the last one here stands."""
    layout = tape.layout
    excluded = [layout.aliases.get(plain(name), name) for name in config.features.exclude]
    reasons = dict.fromkeys(tape.listings.columns, "for selection and derived features")
    reasons |= judged.dropped
    reasons |= dict.fromkeys(excluded, "in features.exclude")
    reasons |= dict.fromkeys(layout.unused, "not on the allow-list")
    reasons |= dict.fromkeys(layout.known_later, "known only after listing")
    return {name: reason for name, reason in reasons.items() if name not in judged.names}


def _correlation(tape: Tape, judged: cleaning.Cleaning) -> Correlation:
    places = [at for at, column in enumerate(judged.columns) if column.commonest is None]
    numeric = judged.only(places[:HEATMAP_COLUMNS])
    sample = np.arange(0, len(tape), math.ceil(len(tape) / HEATMAP_ROWS))
    design = numeric.design(numeric.matrix(tape.listings, sample))
    if len(design) > 1:
        with np.errstate(all="ignore"):  # a column may be constant within the sample
            matrix = np.nan_to_num(np.corrcoef(design))
    else:
        matrix = np.eye(len(design))
    return Correlation(numeric.names, matrix.round(2).tolist())
