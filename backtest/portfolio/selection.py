"""Picks from each batch: the loans with one issue date. No loan is ranked against a later one."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from backtest.config.learning import Features
from backtest.config.limits import PortfolioLimit
from backtest.config.specs import Strategy
from backtest.config.strategy import Market, Selection
from backtest.errors import ConfigError
from backtest.features import sql
from backtest.features.derived import with_features, with_features_for
from backtest.months import Array
from backtest.portfolio.buyer import Shortlist
from backtest.portfolio.limits import Limits, check_limits, met, numbered_values
from backtest.portfolio.picks import Limit
from backtest.portfolio.recent import FEW_PICKS, Recent, Standing, follows_closely, merits
from backtest.portfolio.turns import Batch, Cap
from backtest.tables.base import plain
from backtest.tape.core import FIRST_COLUMNS, History, Tape, as_text
from backtest.tape.hashing import scramble
from backtest.tape.terms import TERM_COLUMNS
from backtest.workers import once

Rule = Callable[[pl.DataFrame, History], Any]
BUY_ALL = Selection()
FINEST_SHARE = 10**6  # one part in this many
ROUNDING_CENTS = 1e-6  # keeps float noise from taking a cent off a share of a loan


@dataclass(frozen=True)
class Offer:
    """The loans that could be bought, with their forecasts."""

    tape: Tape
    forecasts: pl.DataFrame  # a row for each of the tape's loans
    rows: Array
    note_size: float
    market: Market
    price: Array | None = None  # for each of the tape's loans, as a share of principal; else par
    all_at_once: bool = False
    limits: Sequence[PortfolioLimit] = ()
    _shuffled: dict[int, list[Array]] = field(default_factory=dict)

    @once
    def frame(self) -> pl.DataFrame:
        """The listings beside their forecasts."""
        return self.tape.listings.with_columns(self.forecasts)

    @property
    def forecast_tape(self) -> Tape:
        """The tape as a selection's SQL sees it."""
        return replace(self.tape, listings=self.frame)

    @once
    def batches(self) -> list[Array]:
        """The rows on offer, split by issue date."""
        changes = np.flatnonzero(np.diff(self.tape.issue_days[self.rows])) + 1
        return np.split(self.rows, [] if self.all_at_once else changes) if len(self.rows) else []

    @once
    def follows_closely(self) -> Array:
        """For each batch, whether another was on offer in the days just before."""
        return follows_closely(self.tape.issue_days[[batch[0] for batch in self.batches]])

    @once
    def bounds(self) -> Limits:
        """The limits, with the loans that each covers."""
        return Limits.of(self.limits, self.forecast_tape if self.limits else self.tape, self.price)

    def tie_break(self, seed: int) -> Array:
        """For each of the tape's loans, a seeded hash of its id. The lowest comes first."""
        return scramble(self.tape.outcomes["key"].to_numpy(), seed)

    def standings(
        self, rank: Array, worth: Array, share: float, seed: int
    ) -> list[Standing | None]:
        """Each batch's standing among the recent loans, if it is too small to rank alone.

        `rank` is NaN for a loan that does not qualify. Each loan of a batch is `worth` the batch's
        part of a pick, and `share` is the usual such part.
        """
        sizes = np.array([len(batch) for batch in self.batches], np.int64)
        is_tiny = self.follows_closely & (sizes * share < FEW_PICKS)
        if not (0 < share < 1 and is_tiny.any()):
            return [None] * len(sizes)
        rows = np.concatenate(self.shuffled(seed))
        recent = Recent(merits(rank[rows], self.tie_break(seed)[rows]), worth.repeat(sizes), share)
        stops = np.cumsum(sizes)
        spans = zip((stops - sizes).tolist(), stops.tolist(), is_tiny, strict=True)
        return [recent.standing(start, stop) if tiny else None for start, stop, tiny in spans]

    def shuffled(self, seed: int) -> list[Array]:
        """Each batch in the order that breaks ties: by a seeded hash of the id."""
        if seed not in self._shuffled:
            keys = self.tie_break(seed)
            self._shuffled[seed] = [batch[np.argsort(keys[batch])] for batch in self.batches]
        return self._shuffled[seed]

    def cents(self, rows: Array, weight: str) -> Array:
        """A note of each loan, or all that the market allows; never more than exists."""
        funded = self.tape.outcomes["funded"].to_numpy()[rows]
        cost = funded if self.price is None else np.rint(funded * self.price[rows])
        most = (cost * self.market.max_loan_share + ROUNDING_CENTS).astype(np.int64)
        return most if weight == "size" else np.minimum(most, round(self.note_size * 100))


def named_by(strategy: Strategy) -> set[str]:
    """Every name under which a strategy could read a column."""
    return strategy.words | {plain(word) for word in strategy.words}


def for_selecting(
    tape: Tape, features: Features, strategies: Sequence[Strategy], rule: Rule | None = None
) -> Tape:
    """The tape with the listing columns and features that pricing reads, and no others.

    The others are most of a run's memory. A Python rule may read any column, so it gets them all.
    """
    if rule:
        return with_features(tape, features)
    names = {name for strategy in strategies for name in named_by(strategy)}
    return columns_for(with_features_for(names, tape, features), strategies)


def columns_for(tape: Tape, strategies: Sequence[Strategy]) -> Tape:
    """As `for_selecting`, from a tape that has the features which the strategies name."""
    names = {name for strategy in strategies for name in named_by(strategy)}
    layout = tape.layout
    wanted = {*FIRST_COLUMNS, *TERM_COLUMNS, *names}
    wanted.update(filter(None, (layout.risk_band, layout.risk_rank, layout.whole_loan)))
    kept = [name for name in tape.listings.columns if name in wanted]
    return replace(tape, listings=tape.listings.select(kept))


def check_selection(offer: Offer, selection: Selection) -> None:
    """Refuse faulty SQL, and a category's value that no loan on the tape has."""
    _eligible(offer, selection, scored_only=False, check_values=True)
    rank_of(offer, selection, check_values=True)
    for name in selection.caps:
        numbered_values(name, Limit.CAPS, offer.forecast_tape)
    check_limits(offer.limits, offer.forecast_tape)


def on_offer(tape: Tape, within: range, market: Market, keep_unfinished: bool) -> Array:
    """The rows in a range that the market would sell."""
    wanted = (
        np.ones(len(tape), bool) if keep_unfinished else ~tape.outcomes["unfinished"].to_numpy()
    )
    if not market.whole_loans:
        if tape.layout.whole_loan is None:
            raise ConfigError(
                "market.whole_loans: this tape does not say which loans were sold whole."
            )
        wanted &= ~tape.listings[tape.layout.whole_loan].fill_null(False).to_numpy()
    return within.start + np.flatnonzero(wanted[within.start : within.stop])


def shortlist(offer: Offer, selection: Selection, scored_only: bool = False) -> Shortlist:
    """Apply a config's rule. A share is of the whole batch, rounded down with the rest carried.

    A tiny batch has a standing among the recent loans in place of a share of its own.
    """
    eligible = _eligible(offer, selection, scored_only)
    rank = rank_of(offer, selection)
    if rank is not None:
        eligible &= ~np.isnan(rank)
    share = Fraction(selection.share or 1).limit_denominator(FINEST_SHARE)
    qualifying_rank = np.where(eligible, 0 if rank is None else rank, np.nan)
    worth = np.full(len(offer.batches), float(share))
    standings = offer.standings(qualifying_rank, worth, float(share), selection.seed)
    passes_over = selection.caps or selection.budget or offer.limits
    batches = []
    carried = Fraction(0)
    for number, batch in enumerate(offer.shuffled(selection.seed)):
        standing = standings[number]
        quota = len(batch)
        if standing is None:
            quota, carried = divmod(carried + share * len(batch), 1)
        quota = min(quota, selection.count or quota)
        rows = batch[eligible[batch]]
        # Where loans may be passed over, those below the quota may be needed.
        wanted = len(rows) if passes_over or standing else quota
        rows = rows[:wanted] if rank is None else best_first(rows, rank[rows], wanted)
        cents = offer.cents(rows, selection.weight)
        batches.append(Batch(rows, cents, quota, offer.follows_closely[number], standing))
    caps = [
        Cap(numbered_values(name, Limit.CAPS, offer.forecast_tape), most)
        for name, most in selection.caps.items()
    ]
    return Shortlist(batches, offer.bounds, caps, selection.budget)


def shortlist_by_rule(offer: Offer, rule: Rule, selection: Selection, predicts: bool) -> Shortlist:
    """Ask a function, one batch at a time, for ids, rows of the batch or a mask over it."""
    batches = []
    scored = _eligible(offer, BUY_ALL, predicts)
    frame = offer.frame if predicts else offer.tape.listings
    for rows in offer.shuffled(selection.seed):
        rows = rows[scored[rows]]
        if len(rows):
            batch = as_text(frame[rows])
            day = batch["issued"][0]
            rows = rows[_places(rule(batch.clone(), offer.tape.before(day)), batch, day)]
        batches.append(Batch(rows, offer.cents(rows, selection.weight), len(rows)))
    return Shortlist(batches, offer.bounds)


def _places(answer: Any, batch: pl.DataFrame, day: object) -> Array:
    if isinstance(answer, pl.DataFrame) and "loan_id" in answer.columns:
        answer = answer["loan_id"]
    if not isinstance(answer, Iterable) or isinstance(answer, str | pl.DataFrame):
        raise ConfigError(
            f"The rule must return loan ids, rows or a mask; on {day} it gave {answer!r:.60}."
        )
    chosen = answer if isinstance(answer, pl.Series) else pl.Series(list(answer))
    if chosen.dtype == pl.Boolean and len(chosen) == len(batch):
        return chosen.arg_true().to_numpy()
    ids = chosen.cast(pl.String).unique(maintain_order=True)
    places = ids.replace_strict(
        batch["loan_id"], np.arange(len(batch)), default=None, return_dtype=pl.Int64
    )
    if places.has_nulls():
        raise ConfigError(
            f"The rule picked {ids.filter(places.is_null())[0]!r}, which was not on offer on {day}."
        )
    return places.cast(pl.Int64).to_numpy()


def passing(
    offer: Offer, selection: Selection, scored_only: bool, check_values: bool = False
) -> dict[Limit, Array]:
    """For each test that a loan must pass on its own, whether each of the tape's loans does."""
    forecasts = offer.forecasts
    tests = {}
    if scored_only:
        tests[Limit.NO_SCORE] = forecasts["p_default"].is_not_null()
    if selection.filter:
        passes = met(selection.filter, Limit.FILTER, offer.forecast_tape, check_values)
        tests[Limit.FILTER] = pl.Series(passes)
    if selection.min_expected_return is not None:
        tests[Limit.MIN_RETURN] = forecasts["expected_return"] >= selection.min_expected_return
    if selection.max_p_default is not None:
        tests[Limit.MAX_P_DEFAULT] = forecasts["p_default"] <= selection.max_p_default
    return {limit: test.fill_null(False).to_numpy() for limit, test in tests.items()}


def _eligible(
    offer: Offer, selection: Selection, scored_only: bool, check_values: bool = False
) -> Array:
    eligible = np.ones(len(offer.forecasts), bool)
    for passes in passing(offer, selection, scored_only, check_values).values():
        eligible &= passes
    return eligible


def ranked(offer: Offer, selection: Selection, batch: Array) -> Array:
    """A shuffled batch in the selection's order, without the loans that it cannot rank."""
    rank = rank_of(offer, selection)
    if rank is None:
        return batch
    rows = batch[~np.isnan(rank[batch])]
    return best_first(rows, rank[rows], len(rows))


def rank_of(offer: Offer, selection: Selection, check_values: bool = False) -> Array | None:
    """A number for each loan, the best highest, or NaN if it has none."""
    if not selection.rank:
        return None
    text = re.sub(r"(?i)\s(asc|desc)\s*$", "", selection.rank)
    lowest_first = selection.rank.removeprefix(text).strip().lower() == "asc"
    values = sql.evaluate(text, "selection.rank", offer.forecast_tape, check_values).sortable
    if values.dtype.is_nested():
        raise ConfigError(f'selection.rank = "{selection.rank}" must give one value for each loan.')
    values = values.rank("dense") if values.dtype == pl.String else values.to_physical()
    rank = values.cast(pl.Float64).to_numpy()
    return -rank if lowest_first else rank


def best_first(rows: Array, rank: Array, most: int) -> Array:
    """Up to `most` of the rows, from the highest rank down. Ties keep their order."""
    if 0 < most < len(rows):  # only those that could make the quota need sorting
        contenders = rank >= np.partition(rank, -most)[-most]
        rows = rows[contenders]
        rank = rank[contenders]
    return rows[np.argsort(-rank, kind="stable")[:most]]
