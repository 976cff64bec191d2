"""The summarise stage: a run's typed summary, from its priced strategy."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from backtest.config import Config
from backtest.portfolio import measures, stress, yardsticks
from backtest.portfolio.performance.vintages import net_loss_curves
from backtest.portfolio.pricing import Priced
from backtest.results import ledger_summary, portfolio_summary
from backtest.results.account_summary import summarise_account
from backtest.results.financing_summary import summarise_financing
from backtest.results.ledger import Ledger
from backtest.results.limits_summary import summarise_limits
from backtest.results.model_summary import summarise_model
from backtest.results.performance_summary import measure
from backtest.results.performance_tables import Performance
from backtest.results.portfolio_summary import Breakdown
from backtest.results.provenance_summary import data_notes, provenance, shareable
from backtest.results.purchase_summary import summarise_purchase
from backtest.results.research_summary import summarise_research
from backtest.results.scenarios_summary import summarise_scenarios
from backtest.results.summary.ledger import LedgerUse
from backtest.results.summary.portfolio import MeanYield, PortfolioSummary, Yardsticks
from backtest.results.summary.provenance import Period
from backtest.results.summary.run import RunPeriod, RunSummary
from backtest.tables.series import read_series
from backtest.tape.core import Tape
from backtest.workers import alone, cores


def summarise(
    config: Config, priced: Priced, ledger: Ledger, tape: Tape, drift: pl.DataFrame
) -> tuple[RunSummary, Performance]:
    """The content of a run's `summary.json`, and its tables of pool performance.

    `tape` has the columns to slice by.
    """
    desk = priced.desk
    origin = provenance(config, desk)
    period = _with_unjudged_loans(origin.period, priced)
    ledger_use = ledger_summary.ledger_use(ledger, priced)
    # The model and the slices are half of the work. What all share of the book is found once.
    with ThreadPoolExecutor(max(cores() - 1, 1)) as aside:
        research = aside.submit(_on_its_thread, priced, summarise_research, config, priced, tape)
        model = aside.submit(_on_its_thread, priced, summarise_model, config, priced)
        portfolio, stressed = _ours(config, priced)
        buy_all = Breakdown(desk.book, desk.buy_all).summary()
        tables, performance = measure(priced.pool, drift)
        pooled = yardsticks.others(desk, priced.picks, config.selection.share)
        scenarios = summarise_scenarios(config, priced, pooled)
        others = _yardsticks(config, priced, pooled)
        uncertainty = portfolio_summary.uncertainty(priced, config.chances)
        purchase = summarise_purchase(config, priced)
        financing = summarise_financing(config, priced, pooled)
    summary = RunSummary(
        format_version=origin.format_version,
        data=origin.data,
        period=period,
        assumptions=origin.assumptions,
        versions=origin.versions,
        name=config.name,
        portfolio=portfolio,
        buy_all=buy_all,
        yardsticks=others,
        uncertainty=uncertainty,
        stress=stressed,
        by_issue_month=portfolio_summary.by_issue_month(priced),
        net_loss_curves=net_loss_curves(tables.vintage_losses),
        purchase=purchase,
        scenarios=scenarios,
        financing=financing,
        limits=summarise_limits(config, priced),
        performance=performance,
        account=summarise_account(priced),
        research=research.result(),
        model=model.result(),
        ledger=ledger_use,
        python_rule=priced.by_rule,
        config=shareable(config),
        notes=data_notes(config, desk.forecasts, desk) + _notes(period, ledger_use, others),
    )
    return summary, tables


def _on_its_thread(priced: Priced, work: Callable[..., Any], *arguments: Any) -> Any:
    """More threads for each part would only take memory, unless they wait for a cluster."""
    with nullcontext() if priced.desk.book.tape.cash.cluster else alone():
        return work(*arguments)


def _ours(config: Config, priced: Priced) -> tuple[PortfolioSummary, stress.Stressed]:
    breakdown = Breakdown(priced.desk.book, priced.picks)
    return breakdown.summary(), stress.stressed(breakdown.pool, config.stress)


def _with_unjudged_loans(period: Period, priced: Priced) -> RunPeriod:
    offer = priced.desk.offer
    forecasts = priced.desk.forecasts
    unscored = 0
    if forecasts.predicts:
        unscored = offer.forecasts["p_default"].gather(offer.rows).null_count()
    return RunPeriod(**vars(period), warm_up_loans=forecasts.warm_up_loans, unscored_loans=unscored)


def _yardsticks(config: Config, priced: Priced, pooled: yardsticks.Others) -> Yardsticks:
    book = priced.desk.book
    same_mix = measures.headline(pooled["random_same_mix"].pool)
    mean_yield = None
    if path := config.report.yield_series:
        rate = yardsticks.mean_yield(book, priced.picks, read_series(path, keyed=False))
        mean_yield = MeanYield(Path(path).stem, rate)
    return Yardsticks(
        highest_rate=measures.headline(pooled["highest_rate"].pool),
        # It is the mean of all random draws, each of which has as many loans as the strategy.
        random_same_mix=replace(same_mix, loans=len(priced.picks.rows)),
        yield_series=mean_yield,
    )


def _notes(period: RunPeriod, ledger_use: LedgerUse, others: Yardsticks) -> list[str]:
    notes = []
    if unscored := period.unscored_loans:
        notes.append(f"{unscored:,} loans on offer have no score, and were not bought.")
    notes += ledger_summary.run_notes(ledger_use)
    if others.yield_series and others.yield_series.irr is None:
        notes.append("The yield series does not cover every month in which loans were bought.")
    return notes
