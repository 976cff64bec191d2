"""A pool's performance: its tables, and the few figures that go into a summary."""

import polars as pl

from backtest.portfolio.performance.holdings import Holdings
from backtest.portfolio.performance.lateness import lateness
from backtest.portfolio.performance.speeds import in_cents, speeds, whole_life
from backtest.portfolio.performance.vintages import vintage_losses
from backtest.portfolio.pool import Pool
from backtest.results.performance_tables import SCHEMAS, Performance
from backtest.results.summary.performance import PerformanceSummary


def measure(
    pool: Pool | None, drift: pl.DataFrame
) -> tuple[Performance, PerformanceSummary | None]:
    """Without a pool, or with an empty one, there is only the drift."""
    tables = {name: schema.to_frame() for name, schema in SCHEMAS.items()} | {"drift": drift}
    if pool is None or not len(pool.rows):
        return Performance(**tables), None
    holdings = Holdings(pool)
    by_month = speeds(holdings)
    tables["speeds"] = in_cents(by_month)
    tables["vintage_losses"] = vintage_losses(holdings)
    if pool.book.tape.layout.records_lateness:
        tables["delinquency"], tables["roll_rates"] = lateness(holdings)

    rates = whole_life(by_month)
    principal = holdings.funded * holdings.per_cent
    summary = PerformanceSummary(
        cpr=rates["cpr"],
        cdr=rates["cdr"],
        severity=rates["severity"],
        rebuilt_share=float(principal[holdings.rebuilt].sum() / principal.sum()),
    )
    return Performance(**tables), summary
