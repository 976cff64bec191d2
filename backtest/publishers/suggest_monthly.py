"""A mapping to start from, for a tape with a row for each loan and month."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
import tomli_w

from backtest.config.data import FILL_IN
from backtest.errors import DataError
from backtest.publishers import suggest
from backtest.publishers.starter import names, statuses
from backtest.publishers.starter.likeness import header_of
from backtest.publishers.starter.monthly import LOAN, PATTERNS, Monthly, candidates
from backtest.publishers.starter.roles import Roles
from backtest.tables import Table
from backtest.tables.base import Header

OPENING = f"""\
# A mapping to start from, for a tape with a row for each loan and month. Check every line.
# It will not run while any says {FILL_IN}.
# List as features or categories only the columns that were fixed when the loan was made.
"""
ORIGINATION = ("issued", "amount", "rate", "term")
NO_PERIOD = "# No column gives the period, so it is taken from each file's name.\n"
NEEDED = {
    "closing_balance": "The principal owed as the period ended. Or map principal_paid.",
    "paid": "All that the borrower paid. Without this line, interest is worked out from the rate.",
    "charged_off": "The principal written off. Or map status, with [data.statuses].",
}
NO_RECOVERIES = "# No recovery counts until its column is mapped here, as `recoveries`.\n"
RECOVERY_COSTS = '# Subtract any costs of collection, as in ["Recovered", "-Costs"].\n'
PARTS_OF_A_PAYMENT = ("principal_paid", "interest_paid", "fees_paid")


def suggest_monthly_mapping(monthly: Monthly, tables: Sequence[Table]) -> str:
    """TOML with what names and values both support. `tables` may have a file of listings too."""
    header = header_of(monthly.tables[0])
    others = [table for table in tables if table not in monthly.tables]
    listed, listed_header = _origination(monthly, header, others)
    if listed_header is header:
        _settle_term(monthly, listed)
    status = _status(monthly)
    used = {*monthly.columns.values(), *map(listed.columns.get, ORIGINATION)}
    used |= {status.columns.get("status"), ""}

    proposed: dict[str, str | list[str]] = {}
    if listed_header is not header:
        proposed["id"] = listed_header.spelled.get(listed.columns.get("id", ""), FILL_IN)
        used.add(listed.columns.get("id"))
    for role in ORIGINATION:
        proposed[role] = listed_header.spelled.get(listed.columns.get(role, ""), FILL_IN)
        if role == "rate":
            proposed["rate_unit"] = listed.rate_unit() or FILL_IN
    sections = [OPENING]
    if _needs_date_order(monthly, listed):
        sections.append(suggest.DATE_ORDER)
    sections.append(
        suggest.columns_section(proposed | {"features": [], "categories": []}, listed_header)
    )
    sections.append(_history_section(monthly, status, header))
    if "status" in status.columns:
        sections.append(suggest.statuses_section(status))
    sections.append(suggest.BUY_ALL)
    both = replace(header, spelled=header.spelled | listed_header.spelled)
    if unused := [name for name in both.spelled if name not in used]:
        sections.append(suggest.listed("The other columns:", unused, both))
    return "\n".join(sections)


def _origination(monthly: Monthly, header: Header, others: list[Table]) -> tuple[Roles, Header]:
    """From a file of listings if there is one, and else from each loan's first row."""
    for table in others:
        own = header_of(table)
        if all(names.candidates(role, own.names) for role in ("id", "issued")):
            return Roles.of(suggest.candidate_cells(table, own)), own
    first_rows = monthly.cells.frame.unique(LOAN, keep="first", maintain_order=True)
    taken = pl.selectors.by_name(monthly.columns.values())
    return Roles.of(replace(monthly.cells, frame=first_rows.drop(taken))), header


def _settle_term(monthly: Monthly, listed: Roles) -> None:
    """An unusual term is in months if most loans' usual payment is the instalment that it gives."""
    suiting = names.candidates("term", listed.cells.frame.columns)
    if "term" in listed.columns or len(suiting) != 1:
        return
    rows = monthly.cells.frame.select(LOAN, paid=monthly.number("paid"))
    usual = rows.group_by(LOAN, maintain_order=True).median()["paid"].cast(pl.String)
    cells = replace(listed.cells, frame=listed.cells.frame.with_columns(instalment=usual))
    trial = Roles(cells, listed.columns | {"term": suiting[0]})
    if trial.fits("instalment", "instalment"):
        listed.columns["term"] = suiting[0]


def _status(monthly: Monthly) -> Roles:
    """Its words are taken from every month."""
    roles = Roles(monthly.cells)
    free = [name for name in monthly.cells.frame.columns if name not in monthly.columns.values()]
    for name in names.candidates("status", free):
        if statuses.speak_of_loans(roles.words(name)):
            return Roles(monthly.cells, {"status": name})
    return roles


def _needs_date_order(monthly: Monthly, listed: Roles) -> bool:
    try:
        monthly.cells.dates([monthly.columns.get("period"), listed.columns.get("issued")])
    except DataError:
        return True
    return False


def _history_section(monthly: Monthly, status: Roles, header: Header) -> str:
    found = {
        role: header.spelled[name] for role, name in (monthly.columns | status.columns).items()
    }
    proposed: dict[str, str | list[str]] = dict(found)
    if "paid" not in found and found.keys() >= {"principal_paid", "interest_paid"}:
        proposed["paid"] = [found[role] for role in PARTS_OF_A_PAYMENT if role in found]
    proposed.setdefault("paid", FILL_IN)
    if "principal_paid" not in found and not found.keys() >= {"opening_balance", "paid", "status"}:
        proposed.setdefault("closing_balance", FILL_IN)
    if "status" not in found:
        proposed.setdefault("charged_off", FILL_IN)
    if running := [role for role in monthly.running_totals if role in proposed]:
        proposed["running_totals"] = running

    lines = ["[data.history]\n"]
    if "period" not in found:
        lines.append(NO_PERIOD)
    for role in ("id", *PATTERNS, "status", "running_totals"):
        if role not in proposed or role in PARTS_OF_A_PAYMENT[1:]:
            continue
        if proposed[role] == FILL_IN:
            lines.append(f"# {NEEDED[role]}\n")
            if suiting := candidates(role, header.names):
                spelled = ", ".join(repr(header.spelled[name]) for name in suiting)
                lines.append(f"# The name suits, but the values do not settle it: {spelled}\n")
        if role == "recoveries":
            lines.append(RECOVERY_COSTS)
        lines.append(tomli_w.dumps({role: proposed[role]}))
    if "recoveries" not in found:
        lines.append(NO_RECOVERIES)
    return "".join(lines)
