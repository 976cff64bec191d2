"""Finds an outcome disguised as a listing column: one that alone all but tells who defaults."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from backtest.config.data import Columns
from backtest.metrics import Ranking
from backtest.months import Array
from backtest.publishers.mapping import as_given, plain_names
from backtest.tape.core import DEFAULTED, Tape

MAX_AUC = 0.9  # honest credit features stay under 0.8
MAX_ODDS_RATIO = 15
LEAST_LOANS = 20  # of each outcome, and on average in a group
LEAST_DOOMED_RATE = 0.5
MOST_MARKED_SHARE = 0.25  # of all defaults
SAMPLE = 100_000
LEAST_GROUPS = 4
MOST_GROUPS = 32
RARER_OUTCOMES_PER_GROUP = 10


def giveaways(tape: Tape, names: Iterable[str], mapping: Columns | None) -> dict[str, str]:
    """The columns that all but give the outcome away, with the evidence, unless vouched for."""
    vouched = plain_names(mapping).vouched if mapping else ()
    spelled = as_given(mapping) if mapping else {}
    rows = np.flatnonzero(tape.resolved)
    rows = rows[:: max(len(rows) // SAMPLE, 1)]
    bad = tape.status[rows] == DEFAULTED
    rarer_outcomes = min(bad.sum(), (~bad).sum())
    if rarer_outcomes < LEAST_LOANS:
        return {}
    found = {}
    for name in names:
        if name in vouched:
            continue
        column = tape.listings[name].gather(rows)
        views = {"": column.str.len_chars() if name == tape.layout.description else column}
        if column.dtype.is_numeric():  # cash totals tell most as a share of the loan
            views[" as a share of the amount"] = column / tape.listings["amount"].gather(rows)
        for view, values in views.items():
            if evidence := _evidence(_groups(values, rarer_outcomes), bad):
                found[name] = f"'{spelled.get(name, name)}'{view} {evidence}"
                break
    return found


def _groups(column: pl.Series, rarer_outcomes: int) -> Array:
    """A group number for each value; missing values make a group of their own."""
    most = int(np.clip(rarer_outcomes // RARER_OUTCOMES_PER_GROUP, LEAST_GROUPS, MOST_GROUPS))
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64).to_numpy()
        edges = np.unique(np.quantile(np.nan_to_num(values), np.linspace(0, 1, most)))
        # A value on an edge gets its own group, which keeps a spike of zeros apart.
        groups = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
        return np.where(np.isnan(values), 0, groups + 1)
    text = column.cast(pl.String).alias("value")
    common = text.drop_nulls().value_counts().sort("count", "value").tail(most)["value"]
    # Group 0 is for missing values, and group 1 for all the rare ones.
    numbers = text.replace_strict(
        common, range(2, len(common) + 2), default=1, return_dtype=pl.Int64
    )
    return np.where(text.is_null().to_numpy(), 0, numbers.fill_null(0).to_numpy())


def _evidence(groups: Array, bad: Array) -> str | None:
    """What shows that these groups all but tell the outcome, if anything does."""
    loans = np.bincount(groups)
    defaults = np.bincount(groups, bad)
    rate = defaults / np.maximum(loans, 1)
    auc = Ranking.of(rate[groups], bad).auc or 0
    if auc >= MAX_AUC:
        return f"alone ranks defaults with an AUC of {auc:.2f}"
    odds = MAX_ODDS_RATIO * bad.sum() / (~bad).sum()
    doomed = (rate >= max(odds / (1 + odds), LEAST_DOOMED_RATE)) & (loans >= LEAST_LOANS / 2)
    marked = defaults[doomed].sum() / bad.sum()
    if marked >= MOST_MARKED_SHARE:
        return f"has values or gaps that all but mean default, on {marked:.0%} of all defaults"
    return None
