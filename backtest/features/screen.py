"""The leak screen: does a column know more of who defaults than could be known at listing?

`docs/checks.md` gives the method, and the reasons for its limits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import polars as pl

from backtest.features.peers import Peers, comparisons, open_against_ended
from backtest.features.separation import MISSING, Auc, Counts, Groups
from backtest.months import Array, first_day
from backtest.tape.core import Tape


@dataclass(frozen=True)
class Believable:
    """The AUC among peers that the best honest values reach."""

    unpriced: float  # where the lender's rate says little of risk
    priced: float  # where it has used up what a credit file says


COLUMN = Believable(unpriced=0.76, priced=0.63)  # a bureau's score, at best
MODEL = Believable(unpriced=0.84, priced=0.64)  # anything built from many columns
MARGIN = 0.04  # above what is believable, however many loans there are
STANDARD_ERRORS = 3.0
TAIL = 2.0  # standard deviations: about where a column's outermost band lies
# A lender goes from not pricing risk to pricing it in full between each of these pairs.
RATE_SPREADS = (0.0075, 0.02)
RATE_AUCS = (0.55, 0.62)
ERAS = 3
MOST_ODDS_OPEN = 5  # that a listing could give of a loan outlasting its peers
RATE = "annual_rate"


class Screen:
    """Judges values against the outcomes of a tape's loans, or of those in `among`."""

    def __init__(self, tape: Tape, among: Array | None = None) -> None:
        rows = np.arange(len(tape)) if among is None else among
        self._judges = [_Judge(peers) for peers in comparisons(tape, rows)]
        self._tape = tape
        self._rows = rows

    def evidence(self, column: pl.Series, believable: Believable) -> str | None:
        """What shows that a column with a cell for each of the tape's loans is a leak, if so."""
        for judge in self._judges:
            values = column.gather(judge.rows)
            if values.null_count() == len(values):
                continue
            if column.name == RATE:
                found = judge.of_the_rate()
            else:
                found = judge.evidence(values, believable)
            if found:
                return found
        return None

    def evidence_per_dollar(self, column: pl.Series, believable: Believable) -> str | None:
        """As `evidence`, for a number as a share of the amount, which is how cash tells most."""
        for judge in self._judges:
            shares = column.gather(judge.rows) / self._tape.listings["amount"].gather(judge.rows)
            if found := judge.evidence(shares, believable):
                return f"as a share of the amount {found}"
        return None

    def evidence_of_survivors(self, column: pl.Series) -> str | None:
        """What shows that a column tells the loans that are still open from those that ended."""
        peers = open_against_ended(self._tape, self._rows)
        if peers is None:
            return None
        groups = Groups.of(column.gather(peers.rows), int(peers.bad.sum()))
        over, _ = Counts.of(groups.of_loan, peers.vintages, peers.bad).odds_beyond(MOST_ODDS_OPEN)
        if over.max() <= STANDARD_ERRORS:
            return None
        return "tells the loans that are still open from those of the same month that have ended"


@dataclass(frozen=True)
class _Judge:
    """The limits that hold in one comparison, and the tests against them."""

    peers: Peers

    @cached_property
    def rows(self) -> pl.Series:
        return pl.Series(self.peers.rows, dtype=pl.get_index_type())

    @cached_property
    def defaults(self) -> int:
        return int(self.peers.bad.sum())

    @cached_property
    def lender(self) -> Auc:
        """How well the rate ranks loans of one month and term."""
        peers = self.peers
        bands = Groups.of(pl.Series(peers.rates), self.defaults)
        return Counts.of(bands.of_loan, peers.vintages, peers.bad).auc_by_size()

    @cached_property
    def pricing(self) -> float:
        """From 0 to 1: how far the lender prices risk, with rates that both vary and rank."""
        varies = np.interp(self.peers.rate_spread, RATE_SPREADS, (0, 1))
        ranks = np.interp(self.lender.value + self.lender.error_at(0.5), RATE_AUCS, (0, 1))
        return float(min(varies, ranks))

    @cached_property
    def eras(self) -> list[tuple[slice, str]]:
        """The sets of the whole tape, and of each run of months with a third of the defaults."""
        peers = self.peers
        month_of_set = np.zeros(peers.sets.max() + 1, int)
        month_of_set[peers.sets] = peers.months
        eras = [(slice(None), "")]
        for months in np.array_split(np.sort(peers.months[peers.bad]), ERAS):
            start, stop = np.searchsorted(month_of_set, [months[0], months[-1] + 1])
            first, last = first_day(int(months[0])), first_day(int(months[-1]))
            eras.append((slice(start, stop), f" issued from {first:%Y-%m} to {last:%Y-%m}"))
        return eras

    def of_the_rate(self) -> str | None:
        """The rate has no ranking to be set beside, but it too may have been changed later."""
        auc = self.lender
        if max(auc.value, 1 - auc.value) <= _limit(MODEL.unpriced, auc):
            return None
        return f"alone ranks defaults with an AUC of {auc.value:.2f}, as no lender's rate does"

    def evidence(self, values: pl.Series, believable: Believable) -> str | None:
        usual = float(np.interp(self.pricing, (0, 1), (believable.unpriced, believable.priced)))
        groups = Groups.of(values, self.defaults)
        counts = Counts.of(groups.of_loan, self.peers.sets, self.peers.bad)
        for auc, when in self.aucs(counts, groups.ordered, usual):
            if auc.value > (limit := _limit(usual, auc)):
                return (
                    f"ranks defaults with an AUC of {auc.value:.2f} among loans{when} of the same "
                    f"month, term and rate. Over {limit:.2f} is not believable where the "
                    f"lender's own rate reaches {self.lender.value:.2f}"
                )
        return self._marked(values, groups, counts, _most_odds(usual + MARGIN))

    def aucs(self, counts: Counts, ordered: bool, usual: float) -> Iterator[tuple[Auc, str]]:
        for sets, when in self.eras:
            era = counts[sets]
            if ordered:
                auc = era.auc_by_size()
                yield Auc(max(auc.value, 1 - auc.value), auc.pairs), when
            flattered = era.auc_in_own_order()
            if flattered.value > _limit(usual, flattered):  # the fair one is lower, and slow
                yield era.auc_in_any_order(), when

    def _marked(self, values: pl.Series, groups: Groups, counts: Counts, most: float) -> str | None:
        """A group that gives its own loans away, though it is too small to move the AUC."""
        over, under = counts.odds_beyond(most)
        for errors, how in (
            (over, f"over {most:.0f} times"),
            (under, f"under 1/{most:.0f} of"),
        ):
            if errors.max() > STANDARD_ERRORS:
                group = int(errors.argmax())
                cells = _described(values.filter(groups.of_loan == group), group, groups.ordered)
                return (
                    f"marks outcomes: where it is {cells}, the odds of default are {how} those of "
                    "other loans of the same month, term and rate"
                )
        return None


def _limit(usual: float, auc: Auc) -> float:
    return usual + max(MARGIN, STANDARD_ERRORS * auc.error_at(usual))


def _most_odds(auc: float) -> float:
    """The odds ratio in the tail of a normal score that has this AUC."""
    gap = np.sqrt(2) * NormalDist().inv_cdf(auc)
    return float(np.exp(TAIL * gap + gap**2 / 2))


def _described(cells: pl.Series, group: int, ordered: bool) -> str:
    if group == MISSING:
        return "empty"
    cells = cells.unique().sort()
    if len(cells) == 1:
        return f"{cells[0]:g}" if cells.dtype.is_numeric() else f"{str(cells[0])!r:.40}"
    if cells.dtype.is_numeric():
        return f"from {cells[0]:g} to {cells[-1]:g}"
    return f"from {cells[0]} to {cells[-1]}" if ordered else "an uncommon value"
