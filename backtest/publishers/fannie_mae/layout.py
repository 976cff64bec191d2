"""Where each field stands in Fannie Mae's files, counting from 1, and which file is which."""

import re
from dataclasses import dataclass
from datetime import date

from backtest.tables import Table, dates
from backtest.tables.base import Header

COSTS = tuple(f"cost_{kind}" for kind in ("foreclosure", "repair", "recovery", "holding", "tax"))
PROCEEDS = tuple(f"proceeds_{kind}" for kind in ("sale", "enhancement", "make_whole", "other"))
LOSS_DATES = ("last_paid", "foreclosure", "disposition")
LOSS_AMOUNTS = (*COSTS, *PROCEEDS, "non_interest_bearing", "forgiven")


def _from(position: int, names: str | tuple[str, ...]) -> dict[str, int]:
    names = tuple(names.split()) if isinstance(names, str) else names
    return {name: position + at for at, name in enumerate(names)}


ACQUISITION = _from(
    1,
    """id channel seller rate amount term origination first_payment ltv cltv borrowers dti
    credit_score first_time_buyer purpose property_type units occupancy state zip3 mi_percent
    product co_borrower_score mi_type relocation""",
)
PERFORMANCE = {
    **_from(1, "id period servicer current_rate balance age"),
    **_from(11, "delinquent modified code code_month"),
    **_from(15, (*LOSS_DATES, *LOSS_AMOUNTS)),
}
SINGLE = {
    **_from(2, "id period channel seller servicer"),
    **_from(8, "rate current_rate amount"),
    **_from(12, "balance term origination first_payment age"),
    **_from(20, "ltv cltv borrowers dti credit_score co_borrower_score first_time_buyer purpose"),
    **_from(28, "property_type units occupancy state msa zip3 mi_percent product"),
    **_from(44, "code code_month removal_balance"),
    **_from(51, (*LOSS_DATES, *LOSS_AMOUNTS)),
    **{"delinquent": 40, "modified": 42, "mi_type": 73, "relocation": 81, "later_score": 111},
    "payment_deferral": 108,
}

# The fewest fields that each layout has had, and a date that every row of it holds.
LAYOUTS = (
    (SINGLE, 108, "origination"),
    (PERFORMANCE, 28, "period"),
    (ACQUISITION, 22, "origination"),
)
TRIMMED_SHARE = 0.4  # of those fields, that a row of a workbook must still have
HEAD_ROWS = 10  # to look in for the first row of data
MONTH_DIGITS = len("MMYYYY")

# What each zero-balance code means.
ENDINGS = {
    1: "paid",
    **dict.fromkeys((2, 3, 9, 15, 97, 98), "defaulted"),
    **dict.fromkeys((6, 16, 96), "removed"),
}
# A third-party sale, and a home taken over. A short sale (3) has a foreclosure date, but is none.
FORECLOSURES = (2, 9)

# Releases before 2015 spell their codes out.
CODES = {
    "channel": {"RETAIL": "R", "BROKER": "B", "CORRESPONDENT": "C"},
    "purpose": {"PURCHASE": "P", "CASH": "C", "NO CASH": "R", "REFINANCE": "U"},
    "occupancy": {"PRIN": "P", "PRIM": "P", "SECOND": "S", "INVEST": "I", "UNKNOWN": "U"},
    "property_type": {"SINGLE": "SF", "CONDO": "CO", "CO-OP": "CP", "PUD": "PU", "MANU": "MH"},
    "first_time_buyer": {"YES": "Y", "NO": "N", "UNKNOWN": "U"},
}


@dataclass(frozen=True)
class File:
    """A table in one of the layouts. `positions` numbers its fields from 1, by name."""

    table: Table
    positions: dict[str, int]
    header: Header


def recognise(table: Table) -> File | None:
    """The table as one of the three layouts, going by its first row of data."""
    for at, row in enumerate(table.head[:HEAD_ROWS]):
        cells = [cell.strip() for cell in row]
        for positions, least, dated in LAYOUTS:
            # A workbook loses the single file's empty first column, and any empty last ones.
            first = 2 if table.trimmed and positions is SINGLE and _is_id(cells[0]) else 1
            field = dict(enumerate(cells, first))
            wide = len(cells) >= (int(least * TRIMMED_SHARE) if table.trimmed else least)
            if wide and _is_id(field[positions["id"]]) and _is_month(field[positions[dated]]):
                names = {position: name for name, position in positions.items()}
                return File(table, positions, Header(at, [names.get(place, "") for place in field]))
    return None


def _is_id(text: str) -> bool:
    return bool(re.fullmatch(r"\d{9,12}(\.0)?", text))


def _is_month(text: str) -> bool:
    try:
        return len(text) >= MONTH_DIGITS - 1 and month_in(text).day == 1
    except ValueError:
        return False


def month_in(text: str) -> date:
    """A spreadsheet drops the leading zero of MMYYYY."""
    text = text.removesuffix(".0")
    return dates.parse(text.zfill(MONTH_DIGITS) if text.isdigit() else text, "month-first")
