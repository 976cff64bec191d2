"""How the frozen predictions did, on the loans whose outcome is known."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from backtest.models.metrics import Ranking, confusion, ratio
from backtest.money.returns import irr
from backtest.months import Array
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.selection import Offer
from backtest.tables.cells import codes
from backtest.tape.core import DEFAULTED, OPEN, PAID, Tape
from backtest.walk.loop import EpochRecord

TOP_FEATURES = 12


def lender_ranking(tape: Tape) -> Array:
    column = tape.listings[tape.terms.risk_rank]
    return (column if column.dtype.is_numeric() else codes(column)[1].fill_null(0)).to_numpy()


def auc_within_month(month: Array, scores: Array, defaulted: Array) -> float | None:
    """The mean of each issue month's AUC, weighted by loans: a vintage's level cannot help it."""
    edges = np.flatnonzero(np.diff(month)) + 1
    found = [
        (auc, len(own))
        for own, bad in zip(np.split(scores, edges), np.split(defaulted, edges), strict=True)
        if (auc := Ranking.of(own, bad).auc) is not None
    ]
    return ratio(sum(auc * loans for auc, loans in found), sum(loans for _, loans in found))


class ModelSummary:
    def __init__(self, offer: Offer, book: Book, probabilities: bool) -> None:
        self.book, self.probabilities, forecasts = book, probabilities, offer.forecasts
        self.p, self.expected = (
            forecasts["p_default"].to_numpy(),
            forecasts["expected_return"].to_numpy(),
        )
        self.flagged = forecasts["predicted_default"].fill_null(0).to_numpy()
        self.status, self.lender = book.tape.status, lender_ranking(book.tape)
        scored = ~np.isnan(self.p)
        self.batches = [batch[scored[batch]] for batch in offer.batches]
        self.rows = offer.rows[scored[offer.rows]]
        self.notes = Picks(self.rows, np.ones(len(self.rows)))

    def _known(self, rows: Array) -> tuple[Array, Array]:
        status = self.status[rows]
        rows = rows[(status == PAID) | (status == DEFAULTED)]
        return rows, self.status[rows] == DEFAULTED

    def _metrics(self, scored: Array, roc: bool = False) -> dict[str, Any]:
        rows, bad = self._known(scored)
        p = self.p[rows]
        model, lender = Ranking.of(p, bad), Ranking.of(self.lender[rows], bad)
        return {
            "auc": model.auc,
            "lender_auc": lender.auc,
            "ks": model.ks,
            "brier": ratio(((p - bad) ** 2).sum(), len(p) * self.probabilities),
            "scored_loans": len(scored),
            "resolved_loans": len(rows),
            "open_loans": int((self.status[scored] == OPEN).sum()),
            "mean_p_default": ratio(p.sum(), len(p) * self.probabilities),
            "default_rate": ratio(bad.sum(), len(bad)),
            **confusion(self.flagged[rows], bad),
            **({"roc": model.roc(), "lender_roc": lender.roc()} if roc else {}),
        }

    def _deciles(self, values: Array) -> Array:
        """Each scored loan's tenth of its own batch, lowest values first."""
        tenths = [np.empty(0, np.int64)]
        for batch in self.batches:
            tenths.append(tenth := np.empty(len(batch), np.int64))
            tenth[np.argsort(values[batch])] = (
                (np.arange(len(batch)) + 0.5) * 10 // max(len(batch), 1)
            )
        return np.concatenate(tenths)

    def _outturn(self, pool: Pool, groups: Array) -> dict[str, Any]:
        """Predicted against realised. What open loans will do is the valuation's projection."""
        loans = self._sums["loans"][groups].sum()
        means = {
            name: ratio(sums[groups].sum(), loans)
            for name, sums in self._sums.items()
            if name != "loans"
        }
        means = {
            name: None if mean is None or np.isnan(mean) else mean for name, mean in means.items()
        }
        return {"loans": int(loans), **means, "irr": irr(pool.net[groups].sum(axis=0))}

    def summary(self, epochs: Sequence[EpochRecord]) -> dict[str, Any]:
        book, rows = self.book, self.rows
        vintage, vintages = book.vintage.of_loan[rows], len(book.vintage.labels)
        merit = self.p if np.isnan(self.expected[rows]).all() else -self.expected
        shape = vintages, 10, 10
        group = np.ravel_multi_index((vintage, self._deciles(self.p), self._deciles(merit)), shape)
        pool, cells = (
            Pool(book, self.notes, group, vintages * 100),
            np.arange(vintages * 100).reshape(shape),
        )
        self._sums = {
            "loans": pool.total(),
            "predicted_defaults": pool.total(self.p[rows] if self.probabilities else rows * np.nan),
            "realised_defaults": pool.total(self.status[rows] == DEFAULTED),
            "projected_defaults": pool.projected.defaults,
            "expected_return": pool.total(self.expected[rows]),
        }
        edges = np.searchsorted(vintage, np.arange(vintages + 1))
        known, bad = self._known(rows)
        return {
            **self._metrics(rows, roc=True),
            "auc_within_month": auc_within_month(book.issued[known], self.p[known], bad),
            "by_vintage": [
                {"label": label}
                | self._metrics(rows[edges[at] : edges[at + 1]])
                | self._outturn(pool, cells[at].ravel())
                for at, label in enumerate(book.vintage.labels)
                if edges[at + 1] > edges[at]
            ],
            "by_decile": [
                {"label": str(at + 1)} | self._outturn(pool, cells[:, at].ravel())
                for at in range(10)
            ],
            "by_fifth": [
                self._outturn(pool, cells[:, :, at : at + 2].ravel()) for at in range(0, 10, 2)
            ],
            "by_share_bought": [
                {"share": at / 10} | self._outturn(pool, cells[:, :, :at].ravel())
                for at in range(1, 11)
            ],
            **_fits(epochs),
        }


def _fits(epochs: Sequence[EpochRecord]) -> dict[str, Any]:
    ordered = sorted(epochs, key=lambda epoch: epoch.start)
    if not ordered:
        return {"importance": [], "dropped": {}, "params": {}}
    return {
        "importance": [
            {
                "as_of": str(epoch.start),
                "shares": dict(list(epoch.importance.items())[:TOP_FEATURES]),
            }
            for epoch in ordered[:: -max(len(ordered) // 100, 1)][::-1]
        ],
        "dropped": ordered[-1].dropped,
        "params": ordered[-1].params,
    }
