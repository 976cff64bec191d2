"""How the frozen predictions did: on the loans that have resolved, and on all by their age."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from backtest.config import Config
from backtest.metrics import Ranking, auc_within_month, confusion, ratio
from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio import measures
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.pricing import Priced
from backtest.portfolio.selection import Offer
from backtest.results.age_adjusted import Seasoned
from backtest.results.seasoning import seasoning
from backtest.results.summary.model import (
    DecileOutturn,
    Importance,
    Metrics,
    ModelSummary,
    NoModel,
    Outturn,
    ShareOutturn,
    ShuffledCheck,
    VintageOutturn,
)
from backtest.tables.cells import codes
from backtest.tape.core import DEFAULTED, OPEN, REMOVED, Tape
from backtest.walk.loop import EpochRecord

DECILES = 10
DECILES_IN_A_FIFTH = 2
TOP_FEATURES = 12
IMPORTANCE_DATES = 100  # a longer history is thinned, to fewer than twice this many


def summarise_model(config: Config, priced: Priced) -> ModelSummary | NoModel:
    """Judge the forecasts of the loans on offer, whether or not they were bought."""
    desk = priced.desk
    if not desk.forecasts.predicts:
        return NoModel(kind="none", auc=None)
    book = desk.book
    probabilities = not config.model.scores or config.model.score_kind == "probability"
    scored = _ScoredOffer(desk.offer, book.tape, probabilities)
    outturns = _Outturns(scored, book)
    epochs = sorted(desk.forecasts.epochs_between(*desk.dates), key=lambda epoch: epoch.start)
    resolved, defaulted = scored.resolved(scored.rows)
    ours, lenders = scored.rankings(scored.rows)
    return ModelSummary(
        kind=desk.forecasts.kind,
        balanced=config.model.balanced,
        **vars(scored.metrics(scored.rows, ours, lenders)),
        roc=ours.roc(),
        lender_roc=lenders.roc(),
        auc_within_month=auc_within_month(
            book.issued[resolved], scored.p_default[resolved], defaulted
        ),
        by_vintage=_by_vintage(scored, outturns, book),
        by_decile=outturns.by_decile(),
        by_fifth=outturns.by_fifth(),
        by_share_bought=outturns.by_share_bought(),
        importance=_importance(epochs),
        dropped=epochs[-1].dropped if epochs else {},
        params=epochs[-1].params if epochs else {},
        shuffled=_shuffled_check(priced, scored),
        age_adjusted=scored.seasoned(scored.rows, scored.p_default).overall(),
    )


def lender_ranking(tape: Tape) -> Array:
    """The lender's own finest ranking of each loan, as a number that is higher for more risk."""
    column = tape.listings[tape.layout.risk_rank]
    if column.dtype.is_numeric():
        return column.to_numpy()
    _, places = codes(column)
    return places.fill_null(0).to_numpy()


class _ScoredOffer:
    """The loans on offer that have a score. Arrays of forecasts have an entry for every loan."""

    def __init__(self, offer: Offer, tape: Tape, probabilities: bool) -> None:
        self.tape = tape
        self.probabilities = probabilities  # or else the scores only rank
        self.p_default = offer.forecasts["p_default"].to_numpy()
        self.expected_return = offer.forecasts["expected_return"].to_numpy()
        self.flagged = offer.forecasts["predicted_default"].fill_null(0).to_numpy()
        self.lender_rank = lender_ranking(tape)
        self.seasoning = seasoning(tape)
        has_score = ~np.isnan(self.p_default)
        self.rows = offer.rows[has_score[offer.rows]]
        self._batches = [batch[has_score[batch]] for batch in offer.batches]

    def resolved(self, rows: Array) -> tuple[Array, Array]:
        """Those of these rows that were paid or defaulted, and whether each defaulted."""
        rows = rows[self.tape.resolved[rows]]
        return rows, self.tape.status[rows] == DEFAULTED

    def rankings(self, rows: Array) -> tuple[Ranking, Ranking]:
        """The model's ranking and the lender's, of those of these rows that are resolved."""
        resolved, defaulted = self.resolved(rows)
        ours = Ranking.of(self.p_default[resolved], defaulted)
        lenders = Ranking.of(self.lender_rank[resolved], defaulted)
        return ours, lenders

    def metrics(self, rows: Array, ours: Ranking, lenders: Ranking) -> Metrics:
        """The metrics of some rows, given their `rankings`."""
        resolved, defaulted = self.resolved(rows)
        p_default = self.p_default[resolved]
        brier = None
        mean_p_default = None
        if self.probabilities:
            brier = ratio(((p_default - defaulted) ** 2).sum(), len(resolved))
            mean_p_default = ratio(p_default.sum(), len(resolved))
        errors = confusion(self.flagged[resolved], defaulted)
        return Metrics(
            auc=ours.auc,
            lender_auc=lenders.auc,
            ks=ours.ks,
            brier=brier,
            scored_loans=len(rows),
            resolved_loans=len(resolved),
            open_loans=int((self.tape.status[rows] == OPEN).sum()),
            mean_p_default=mean_p_default,
            default_rate=ratio(defaulted.sum(), len(resolved)),
            **asdict(errors),
        )

    def seasoned(self, rows: Array, p_default: Array) -> Seasoned:
        """These rows, open or not, but for those that were removed before they could end."""
        rows = rows[self.tape.status[rows] != REMOVED]
        return Seasoned(
            month=self.tape.issue_months[rows],
            seasoning=self.seasoning[rows],
            defaulted=self.tape.status[rows] == DEFAULTED,
            p_default=p_default[rows],
            lender_rank=self.lender_rank[rows],
            flagged=self.flagged[rows],
            probabilities=self.probabilities,
        )

    def deciles(self, values: Array) -> Array:
        """Each scored loan's tenth of its own batch, lowest values first."""
        deciles = [np.empty(0, np.int8)]
        tenths = np.arange(DECILES + 1)
        for batch in self._batches:
            # A loan belongs to the tenth that holds the middle of its place in the order.
            firsts = np.ceil(tenths * len(batch) / DECILES - 0.5).astype(int)
            decile = np.empty(len(batch), np.int8)
            decile[np.argsort(values[batch])] = tenths[:-1].repeat(np.diff(firsts))
            deciles.append(decile)
        return np.concatenate(deciles)


class _Outturns:
    """An equal note in each scored loan, pooled by vintage, decile of risk and decile of merit.

    Merit is the expected return or, where none was forecast, safety.
    """

    def __init__(self, scored: _ScoredOffer, book: Book) -> None:
        rows = scored.rows
        has_returns = not np.isnan(scored.expected_return[rows]).all()
        best_lowest = -scored.expected_return if has_returns else scored.p_default
        shape = len(book.vintage.labels), DECILES, DECILES
        in_vintage = scored.deciles(scored.p_default) * DECILES + scored.deciles(best_lowest)
        cell = book.vintage.of_loan[rows] * DECILES**2 + in_vintage
        self._cells = np.arange(np.prod(shape)).reshape(shape)
        pool = Pool(book, Picks(rows, np.ones(len(rows))), cell, self._cells.size)
        chances = (
            pool.of_picks(scored.p_default) if scored.probabilities else np.full(len(rows), np.nan)
        )
        self._net = pool.net
        self._loans = pool.total()
        self._predicted_defaults = pool.total(chances)
        self._predicted_so_far = pool.total(chances * pool.of_picks(scored.seasoning))
        self._realised_defaults = pool.total(pool.of_picks(book.tape.status) == DEFAULTED)
        self._projected_defaults = pool.projected.defaults
        self._expected_return = pool.total(pool.of_picks(scored.expected_return))

    def of_vintage(self, number: int) -> Outturn:
        return self._of(self._cells[number])

    def by_decile(self) -> list[DecileOutturn]:
        return [
            DecileOutturn(label=str(decile + 1), **vars(self._of(self._cells[:, decile])))
            for decile in range(DECILES)
        ]

    def by_fifth(self) -> list[Outturn]:
        starts = range(0, DECILES, DECILES_IN_A_FIFTH)
        return [self._of(self._cells[:, :, at : at + DECILES_IN_A_FIFTH]) for at in starts]

    def by_share_bought(self) -> list[ShareOutturn]:
        return [
            ShareOutturn(share=bought / DECILES, **vars(self._of(self._cells[:, :, :bought])))
            for bought in range(1, DECILES + 1)
        ]

    def _of(self, cells: Array) -> Outturn:
        groups = cells.ravel()
        loans = int(self._loans[groups].sum())

        def mean(sums: Array) -> float | None:
            total = sums[groups].sum()
            return None if np.isnan(total) else ratio(total, loans)

        return Outturn(
            loans=loans,
            predicted_defaults=mean(self._predicted_defaults),
            predicted_defaults_so_far=mean(self._predicted_so_far),
            realised_defaults=mean(self._realised_defaults),
            projected_defaults=mean(self._projected_defaults),
            expected_return=mean(self._expected_return),
            irr=irr(self._net[groups].sum(axis=0)),
        )


def _by_vintage(scored: _ScoredOffer, outturns: _Outturns, book: Book) -> list[VintageOutturn]:
    labels = book.vintage.labels
    edges = np.searchsorted(book.vintage.of_loan[scored.rows], np.arange(len(labels) + 1))
    vintages = []
    for number, label in enumerate(labels):
        rows = scored.rows[edges[number] : edges[number + 1]]
        if not len(rows):
            continue
        metrics = scored.metrics(rows, *scored.rankings(rows))
        outturn = outturns.of_vintage(number)
        adjusted = scored.seasoned(rows, scored.p_default).measures()
        vintages.append(
            VintageOutturn(label=label, **vars(metrics), **vars(outturn), age_adjusted=adjusted)
        )
    return vintages


def _importance(epochs: Sequence[EpochRecord]) -> list[Importance]:
    """Each base model's leading columns, thinned from the last one back."""
    stride = max(len(epochs) // IMPORTANCE_DATES, 1)
    return [
        Importance(epoch.start, dict(list(epoch.importance.items())[:TOP_FEATURES]))
        for epoch in reversed(epochs[::-stride])
    ]


def _shuffled_check(priced: Priced, scored: _ScoredOffer) -> ShuffledCheck | None:
    desk = priced.desk
    if desk.forecasts.shuffled is None or priced.shuffled_picks is None:
        return None
    p_default = desk.forecasts.shuffled["p_default"].to_numpy()
    resolved, defaulted = scored.resolved(desk.offer.rows)
    seasoned = scored.seasoned(desk.offer.rows, p_default)
    return ShuffledCheck(
        sees_the_future=True,
        auc=Ranking.of(p_default[resolved], defaulted).auc,
        age_adjusted_auc=seasoned.ours.auc,
        irr=measures.headline(Pool(desk.book, priced.shuffled_picks)).irr,
    )
