"""A column mapping to start from, for a file in no known layout."""

import re

import polars as pl
import tomli_w

from backtest.config.data import FILL_IN
from backtest.publishers.starter import statuses
from backtest.publishers.starter.likeness import could_hold_loans, header_of
from backtest.publishers.starter.names import PATTERNS, candidates
from backtest.publishers.starter.roles import Roles
from backtest.tables import Table
from backtest.tables.base import Header
from backtest.tables.cells import Cells

NEEDED = {
    "id": "The loan's id, one for each row. Remove this line if loans have none.",
    "issued": "The issue date.",
    "amount": "The amount lent.",
    "rate": "The yearly interest rate. An APR includes fees, so is not it.",
    "rate_unit": 'Whether 9% is 9 ("percent") or 0.09 ("fraction").',
    "term": 'The term in months. If it is not, add term_unit = "days" or "weeks".',
    "status": "The loan's status.",
    "closed": "The date of the payoff or charge-off. Or give last_payment in its place.",
    "paid": "All that the borrower paid, without recoveries.",
}
OPTIONAL = (
    *("repayment", "payment_frequency"),
    *("last_payment", "instalment", "principal_paid", "balance", "recoveries"),
)
OPENING = f"""\
# A mapping to start from. Check every line. It will not run while any says {FILL_IN}.
# List as features or categories only the columns that were visible when the loan was offered.
"""
DATE_ORDER = f"""\
[data]
# Whether 01/02/2020 is "month-first" or "day-first". The file does not show it.
date_order = "{FILL_IN}"
"""
STATUS_ADVICE = f"""\
# Move each word under {FILL_IN} to one of: paid, defaulted, open, grace, late_16_30,
# late_31_120, late_over_120, removed, never_funded.
"""
BUY_ALL = """\
# No model: buy every loan whole.
[selection]
weight = "size"
"""


def suggest_mapping(table: Table) -> str | None:
    """TOML with what names and values both support, and FILL IN for the rest.

    None if the table is nothing like loans.
    """
    header = header_of(table)
    if not could_hold_loans(table, header):
        return None
    roles = Roles.of(candidate_cells(table, header))
    proposed = _proposed(roles, header)
    sections = [OPENING]
    if roles.needs_date_order:
        sections.append(DATE_ORDER)
    sections.append(columns_section(proposed, header))
    sections.append(statuses_section(roles))
    sections.append(BUY_ALL)
    used = {name for role, name in roles.columns.items() if role != "interest_paid"}
    others = [name for name in dict.fromkeys(header.names) if name and name not in used]
    if cash := [name for name in others if re.search(r"recover|fees?$|fees?_", name)]:
        heading = "No recovery or fee counts until it is mapped. These columns may hold some:"
        sections.append(listed(heading, cash, header))
    if others:
        sections.append(listed("The other columns:", others, header))
    return "\n".join(sections)


def candidate_cells(table: Table, header: Header) -> Cells:
    """Every row of the columns whose names suit a role."""
    once = [name for name in header.names if name and header.names.count(name) == 1]
    names = [name for role in PATTERNS for name in candidates(role, once)]
    if not names:
        return Cells(table.name, pl.DataFrame())
    # With the first column too, a row is not taken for a note because these few are empty.
    return table.read(header, dict.fromkeys([once[0], *names], pl.String))


def _proposed(roles: Roles, header: Header) -> dict[str, str | list[str]]:
    """Each key of `[data.columns]` that can be given, or must be filled in."""
    found = {role: header.spelled[name].lstrip("-") for role, name in roles.columns.items()}
    proposed: dict[str, str | list[str]] = {role: found.get(role, FILL_IN) for role in NEEDED}
    proposed["rate_unit"] = roles.rate_unit() or FILL_IN
    if not candidates("id", header.names):
        del proposed["id"]
    if "last_payment" in found and "closed" not in found:
        del proposed["closed"]
    if roles.paid_has_recoveries():
        proposed["paid"] = [found["paid"], f"-{found['recoveries']}"]
    elif "paid" not in found and found.keys() >= {"principal_paid", "interest_paid"}:
        proposed["paid"] = [found["principal_paid"], found["interest_paid"]]
    optional = {role: found[role] for role in OPTIONAL if role in found}
    return proposed | optional | {"features": [], "categories": []}


def columns_section(proposed: dict[str, str | list[str]], header: Header) -> str:
    """`[data.columns]`, with a comment on each line that must be filled in."""
    lines = ["[data.columns]\n"]
    for role, value in proposed.items():
        if value == FILL_IN:
            lines.append(f"# {NEEDED[role]}\n")
            if role in PATTERNS and (names := candidates(role, header.names)):
                spelled = ", ".join(repr(header.spelled[name]) for name in names)
                lines.append(f"# The name suits, but the values do not settle it: {spelled}\n")
        elif role == "recoveries" and isinstance(proposed["paid"], str):
            lines.append(
                '# If paid includes these, subtract them: paid = ["Total", "-Recovered"]\n'
            )
        lines.append(tomli_w.dumps({role: value}))
    return "".join(lines)


def statuses_section(roles: Roles) -> str:
    """`[data.statuses]`, with every word of the status column."""
    if "status" not in roles.columns:
        unknown = {"paid": FILL_IN, "defaulted": FILL_IN, "open": FILL_IN}
        return f"[data.statuses]\n# The status column's own words.\n{tomli_w.dumps(unknown)}"
    words = statuses.by_meaning(roles.words(roles.columns["status"]))
    lines = ["[data.statuses]\n"]
    for meaning, own in words.items():
        if meaning == FILL_IN:
            lines.append(STATUS_ADVICE)
        lines.append(tomli_w.dumps({meaning: own}))
    return "".join(lines)


def listed(heading: str, names: list[str], header: Header) -> str:
    """Column names as comments. `repr` keeps a line break in a name from ending the comment."""
    return f"# {heading}\n" + "".join(f"#   {header.spelled[name]!r}\n" for name in names)
