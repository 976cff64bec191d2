"""What a strategy is measured against, beside buy-all."""

import numpy as np
import polars as pl

from backtest.metrics import ratio
from backtest.portfolio.book import Book
from backtest.portfolio.buyer import Buyer, Shortlist
from backtest.portfolio.desk import Desk
from backtest.portfolio.groups import crossed
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.selection import best_first
from backtest.portfolio.turns import Batch

Others = dict[str, Runoffs]  # the yardsticks beside buy-all, by their keys in a summary


def others(desk: Desk, picks: Picks, share: float | None) -> Others:
    """Both yardsticks for these picks, each pooled once. `share` is as in `highest_rates`."""
    bought = {
        "highest_rate": highest_rates(desk, counts_by_batch(desk, picks), share),
        "random_same_mix": same_mix(desk, picks),
    }
    return {key: Runoffs(Pool.by_issue_month(desk.book, each)) for key, each in bought.items()}


def counts_by_batch(desk: Desk, picks: Picks) -> tuple[int, ...]:
    """How many loans were picked from each batch on offer."""
    firsts = [batch[0] for batch in desk.offer.batches]
    batch = np.searchsorted(firsts, picks.rows, "right") - 1
    return tuple(np.bincount(batch, minlength=len(firsts)).tolist())


def highest_rates(desk: Desk, counts: tuple[int, ...], share: float | None = None) -> Picks:
    """The no-model rule: so many loans from each batch, those with the highest rates.

    As many from a tiny batch would be the very same loans, so there it takes the highest rates of
    the recent loans, at the pace that the counts set. `share` is the strategy's own: one that
    bought just as this rule would under that share is its own yardstick.
    """
    offer = desk.offer
    selection = desk.market.selection
    annual_rate = offer.tape.listings["annual_rate"].to_numpy()
    sizes = np.array([len(batch) for batch in offer.batches])
    standings = offer.standings(
        annual_rate, counts / sizes, sum(counts) / sizes.sum(), selection.seed
    )
    if share and any(standings):
        by_rate = selection.model_copy(update={"rank": "annual_rate", "share": share})
        picks = desk.buyer(by_rate).picks()
        if counts_by_batch(desk, picks) == counts:
            return picks
    batches = []
    for batch, count, standing in zip(
        offer.shuffled(selection.seed), counts, standings, strict=True
    ):
        quota = len(batch) if standing else count
        rows = best_first(batch, annual_rate[batch], len(batch) if offer.limits else quota)
        batches.append(Batch(rows, offer.cents(rows, selection.weight), quota, standing=standing))
    return Buyer(Shortlist(batches, offer.bounds)).picks()


def same_mix(desk: Desk, picks: Picks) -> Picks:
    """Random picks with the same money in each grade, term and month, without the noise.

    Spreading that money over every such loan on offer, in proportion to what buy-all puts into
    each, gives the average of all random draws.
    """
    book = desk.book
    every = desk.every_loan
    cell = crossed(book.issued, book.grade.of_loan, book.term.of_loan)[1]
    cells = int(cell.max()) + 1
    money = np.bincount(cell[picks.rows], picks.dollars, cells)
    on_offer = np.bincount(cell[every.rows], every.dollars, cells)
    own = cell[every.rows]
    spread = Picks(every.rows, every.dollars * (money[own] / on_offer[own]))
    return spread.take(spread.dollars > 0)


def mean_yield(book: Book, picks: Picks, series: pl.DataFrame) -> float | None:
    """A yield series in percent, weighted by each month's investment. None if it has gaps."""
    invested = np.bincount(book.issued[picks.rows], picks.dollars)
    months = np.flatnonzero(invested)
    percent = dict(series.select("month", "value").iter_rows())
    if not all(book.origin + month in percent for month in months):
        return None
    weighted = sum(invested[month] * percent[book.origin + month] for month in months)
    return ratio(weighted / 100, invested.sum())
