"""The Workbench: each of its calls, on the loans outside the seal, and what it counts."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import date
from functools import lru_cache
from itertools import count
from pathlib import Path
from threading import RLock
from typing import Any

import polars as pl

from backtest.config import Config
from backtest.config.fields import words_in
from backtest.config.search import Search
from backtest.errors import BacktestError, ConfigError, did_you_mean
from backtest.portfolio.pricing import Priced
from backtest.report import words
from backtest.results import loan_tables, search_log
from backtest.results.search_log import Pinned, SearchLog
from backtest.study.explaining import explain
from backtest.study.loading import DataSource
from backtest.study.parts import FeatureFunction, Parts
from backtest.study.slicing import VINTAGE, check_columns
from backtest.study.workbench import columns, counting, saving, trials
from backtest.study.workbench.desks import Measured, columns_named
from backtest.study.workbench.idea import Idea, blaming
from backtest.study.workbench.stock import Stock
from backtest.study.workbench.values import (
    Bar,
    Column,
    Pick,
    PickPage,
    Pin,
    Revealed,
    Seal,
    Spread,
    Trial,
)
from backtest.study.workings import Workings
from backtest.tape.core import as_text
from backtest.workers import thread_limits

STRATEGIES_KEPT = 100  # whose figures are at hand
PAGE_SIZE = 50


def workbench(
    folder: str | Path,
    data: DataSource = None,
    *,
    model: Any = None,
    features: FeatureFunction | None = None,
) -> "Workbench":
    """Open a stored run to try other strategies on its frozen forecasts.

    `data` points to its loan files if they have moved. A run's Python `model` is needed only to
    save a report, and its `features` function for that or to read the function's columns.

    >>> bench = workbench("results/mine")
    >>> bench.price(bench.own.where("dti < 20")).verdict.text
    """
    return Workbench(Path(folder).expanduser(), data, Parts(model, None, features))


class Workbench:
    """A stored run, priced again and again. It changes no ledger, and threads may share it."""

    def __init__(self, folder: Path, data: DataSource, parts: Parts) -> None:
        self.folder = folder
        self._parts = parts
        self._lock = RLock()
        self._stock = stock = Stock(folder, data, parts)
        self._measured = lru_cache(STRATEGIES_KEPT)(lambda config: Measured.of(self._at(config)))
        self._positions = lru_cache(1)(loan_tables.positions)
        self._workings = lru_cache(1)(self._new_workings)
        self._earlier = stock.run.search if stock.home == folder else None

        self.name: str = stock.run.name
        self.own: Idea = Idea.of(stock.run)
        config = stock.open_side(Idea(price=self.own.price))
        with self._working():
            self._desk = stock.desks(config).desk(config)
        self.currency: str = self._desk.tape.layout.currency
        self.dates: tuple[date, date] = self._desk.dates
        self.columns: tuple[Column, ...] = columns.columns_at(self._desk)
        self.notes: tuple[str, ...] = trials.notes(stock.run, stock.summary, self._desk)
        if self._earlier:  # its own strategy is one of the earlier tries
            with suppress(BacktestError):
                self.price(self.own)

    def __repr__(self) -> str:
        return f"Workbench({self.name}: {self.seal.tries:,} tries, sealed from {self.seal.start})"

    @property
    def seal(self) -> Seal:
        """What is sealed, how many strategies were tried, and whether it was opened."""
        stock = self._stock
        log = search_log.read_log(stock.home)
        search = self._search(log)
        return Seal(
            start=stock.sealed_from,
            months=stock.sealed_months,
            loans=len(stock.sealed_rows),
            tries=search.tries if log.tried.keys else 0,
            opened=counting.opening_in(log),
            is_revealed=search.revealed_after is not None,
            text=words.about_seal(search) or "",
        )

    def spread(self, name: str) -> Spread:
        """A column's commonest values, or its histogram. Forecasts are at the run's own price."""
        with self._working():
            return columns.spread_at(self._desk, columns.named(name, self.columns))

    def condition(
        self, name: str, values: Sequence[Any] | None = None, *, low: Any = None, below: Any = None
    ) -> str:
        """SQL for some `values` of a column, or for those from `low` to under `below`."""
        return columns.condition_on(
            columns.named(name, self.columns), self._desk, values, low, below
        )

    def price(self, idea: Idea) -> Trial:
        """A strategy's figures. It is counted, unless the same picks at the same price were."""
        measured, search = self._counted(idea)
        return trials.trial(idea, measured, search)

    def by(self, idea: Idea, column: str = VINTAGE) -> tuple[Bar, ...]:
        """A strategy's returns by a column or a SQL expression, beside buy-all's."""
        with self._working():
            priced = self._priced(idea)
            with blaming("by"):
                check_columns([column])
                bars = columns.bars_of(priced, column)
            read = self._read_by(column) or {"issued"}
        shown = sum(bar.buy_all_loans > 0 for bar in bars)
        with search_log.changing(self._stock.home) as log:
            log.bars_seen |= {name: max(shown, log.bars_seen.get(name, 1)) for name in sorted(read)}
        return bars

    def picks(
        self,
        idea: Idea,
        page: int = 0,
        size: int = PAGE_SIZE,
        sort: str = "issued",
        descending: bool = False,
    ) -> PickPage:
        """A page of the picks with their results. A page past either end is the nearest."""
        with self._working():
            table: pl.DataFrame = self._positions(self._priced(idea))
        if sort not in table.columns:
            hint = did_you_mean(sort, table.columns)
            raise ConfigError(f"The picks have no column {sort!r:.60} to sort by.{hint}")
        if size < 1:
            raise ConfigError(f"A page has at least one pick, and not {size}.")
        pages = max(math.ceil(len(table) / size), 1)
        page = min(max(page, 0), pages - 1)
        order = table[sort].to_frame().with_row_index()
        order = order.sort(sort, descending=descending, nulls_last=True, maintain_order=True)
        return PickPage(table[order["index"].slice(page * size, size)], page, pages, len(table))

    def pick(self, idea: Idea, loan_id: str | int) -> Pick:
        """Why a strategy took or passed a loan, and what its note paid. Sealed ids are unknown."""
        with self._working():
            priced = self._priced(idea)
            config = self._stock.open_side(idea)
            explanation = explain(self._workings(config), config, loan_id)
            listings = priced.desk.tape.listings
            row = listings["loan_id"].index_of(explanation.loan_id) or 0
            note = priced.picks.take(priced.picks.rows == row)
            cash = loan_tables.monthly_cash(priced.desk.book, note)
            results = loan_tables.positions(replace(priced, picks=note)).to_dicts()
        (listing,) = as_text(listings.slice(row, 1)).to_dicts()
        return Pick(explanation, cash, listing, next(iter(results), None))

    @property
    def pins(self) -> tuple[Pin, ...]:
        """The strategies that are kept with the run, oldest first."""
        pins = search_log.read_log(self._stock.home).pins
        return tuple(Pin(name, Idea(**dict(pinned))) for name, pinned in pins.items())

    def pin(self, idea: Idea, name: str | None = None) -> Pin:
        """Keep a strategy. Without a name it keeps any that it has, or is given a number."""
        self._counted(idea)
        pinned = Pinned(**asdict(idea))
        with search_log.changing(self._stock.home) as log:
            had = [each for each, other in log.pins.items() if other == pinned]
            numbered = (f"Pin {number}" for number in count(1))
            unused = next(each for each in numbered if each not in log.pins)
            name = (name or "").strip() or next(iter(had), unused)
            if log.pins.get(name, pinned) != pinned:
                raise ConfigError(f"Another pin is named {name!r:.60}. Choose another name.")
            log.pins = {
                each: other for each, other in log.pins.items() if each not in set(had) - {name}
            }
            log.pins[name] = pinned
        return Pin(name, idea)

    def unpin(self, name: str) -> None:
        """Drop a pin, if there is one of that name. It still counts as a try."""
        with search_log.changing(self._stock.home) as log:
            log.pins.pop(name, None)

    def reveal(self) -> tuple[Revealed, ...]:
        """Open the seal: price each pin on the sealed months alone, whatever its own dates.

        The verdicts there allow for every strategy that has ever been revealed.
        """
        pins = self.pins
        if not pins:
            raise ConfigError("Pin the strategies that you believe in, and then open the seal.")
        self._stock.check_revealable()
        with search_log.changing(self._stock.home) as log:
            counting.mark_opened(log, "reveal")
        before = {}
        after = {}
        problems = {}
        for pin in pins:
            try:
                before[pin] = self.price(pin.idea)
                with self._working():
                    after[pin] = self._measured(self._stock.sealed_side(pin.idea))
            except BacktestError as error:
                problems[pin] = str(error)
        with search_log.changing(self._stock.home) as log:
            for measured in after.values():
                log.revealed.add(measured.key, measured.lift)
        search = counting.revealed_so_far(log)
        sealed = {pin: trials.trial(pin.idea, each, search) for pin, each in after.items()}
        return tuple(
            Revealed(pin, before.get(pin), sealed.get(pin), problems.get(pin)) for pin in pins
        )

    def config(self, idea: Idea, name: str | None = None) -> Config:
        """A strategy's whole config, with the seal and the count as they now stand."""
        _, search = self._counted(idea)
        named = {"name": (name or "").strip() or self.name, "search": search}
        return self._stock.open_side(idea).model_copy(update=named)

    def save_config(self, idea: Idea, name: str | None = None) -> Path:
        """Write a config that `backtest run` reproduces, in the run's folder under `saved/`."""
        config = self.config(idea, name)
        return saving.saved_config(self.folder, config, self._desk.tape)

    def save_report(self, idea: Idea, name: str | None = None) -> Path:
        """Run a strategy in full, still sealed, into a new folder under `saved/`."""
        config = self.config(idea, name)
        return saving.saved_run(self.folder, config, self._stock.tape(config), self._parts)

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._lock, thread_limits.held():
            yield

    def _at(self, config: Config) -> Priced:
        return self._stock.desks(config).priced(config)

    def _priced(self, idea: Idea) -> Priced:
        """Whatever shows a strategy's returns counts it."""
        self._counted(idea)
        return self._at(self._stock.open_side(idea))

    def _new_workings(self, config: Config) -> Workings:
        return Workings(self._stock.desks(config).tape, self._at(config), self._parts)

    def _counted(self, idea: Idea) -> tuple[Measured, Search]:
        with self._working():
            measured = self._measured(self._stock.open_side(idea))
            read = self._read_by(f"{idea.filter or ''} {idea.rank or ''}")
            if (idea.start, idea.end) != (self.own.start, self.own.end):
                read.add("issued")
            with search_log.changing(self._stock.home) as log:
                if log.tried.add(measured.key, measured.lift):
                    seen = sorted(read.intersection(log.bars_seen))
                    log.bars_chosen_from |= {name: log.bars_seen[name] for name in seen}
            return measured, self._search(log)

    def _read_by(self, sql: str) -> set[str]:
        return columns_named(words_in(sql), self._desk.tape)

    def _search(self, log: SearchLog) -> Search:
        return counting.search_so_far(log, self._stock.sealed_from, self._earlier)
