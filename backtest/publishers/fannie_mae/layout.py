"""Where each field stands in Fannie Mae's files, counting from 1, and what its codes mean."""

from backtest.publishers.agencies.agency import LOSS_DATES
from backtest.publishers.agencies.files import Kind, numbered

COSTS = tuple(f"cost_{kind}" for kind in ("foreclosure", "repair", "recovery", "holding", "tax"))
PROCEEDS = tuple(f"proceeds_{kind}" for kind in ("sale", "enhancement", "make_whole", "other"))
LOSS_AMOUNTS = (*COSTS, *PROCEEDS, "non_interest_bearing", "forgiven")

ACQUISITION = numbered(
    1,
    """id channel seller rate amount term origination first_payment ltv cltv borrowers dti
    credit_score first_time_buyer purpose property_type units occupancy state zip3 mi_percent
    product co_borrower_score mi_type relocation""",
)
PERFORMANCE = {
    **numbered(1, "id period servicer current_rate balance age"),
    **numbered(11, "delinquent modified code code_month"),
    **numbered(15, (*LOSS_DATES, *LOSS_AMOUNTS)),
}
SINGLE = {
    **numbered(2, "id period channel seller servicer"),
    **numbered(8, "rate current_rate amount"),
    **numbered(12, "balance term origination first_payment age"),
    **numbered(
        20, "ltv cltv borrowers dti credit_score co_borrower_score first_time_buyer purpose"
    ),
    **numbered(28, "property_type units occupancy state msa zip3 mi_percent product"),
    **numbered(44, "code code_month removal_balance"),
    **numbered(51, (*LOSS_DATES, *LOSS_AMOUNTS)),
    **{"delinquent": 40, "modified": 42, "mi_type": 73, "relocation": 81, "later_score": 111},
    "payment_deferral": 108,
}

KINDS = (
    Kind(SINGLE, 108, "origination"),
    Kind(PERFORMANCE, 28, "period"),
    Kind(ACQUISITION, 22, "origination"),
)
ID_PATTERN = r"\d{9,12}(\.0)?"

NUMBERS = (
    *("credit_score", "ltv", "cltv", "dti", "borrowers", "units", "mi_percent"),
    "co_borrower_score",
)
CATEGORIES = (
    *("purpose", "occupancy", "property_type", "first_time_buyer", "channel", "state", "seller"),
    *("product", "mi_type", "relocation", "zip3"),
)
# What each zero-balance code means.
ENDINGS = {
    1: "paid",
    **dict.fromkeys((2, 3, 9, 15, 97, 98), "defaulted"),
    **dict.fromkeys((6, 16, 96), "removed"),
}

# Releases before 2015 spell their codes out.
CODES = {
    "channel": {"RETAIL": "R", "BROKER": "B", "CORRESPONDENT": "C"},
    "purpose": {"PURCHASE": "P", "CASH": "C", "NO CASH": "R", "REFINANCE": "U"},
    "occupancy": {"PRIN": "P", "PRIM": "P", "SECOND": "S", "INVEST": "I", "UNKNOWN": "U"},
    "property_type": {"SINGLE": "SF", "CONDO": "CO", "CO-OP": "CP", "PUD": "PU", "MANU": "MH"},
    "first_time_buyer": {"YES": "Y", "NO": "N", "UNKNOWN": "U"},
}


def spell(name: str, word: str) -> str:
    """A category's code. A spreadsheet drops the zeros that a postcode starts with."""
    if name == "zip3":
        return word.zfill(3)
    codes = CODES.get(name, {})
    return next((code for start, code in codes.items() if word.startswith(start)), word)
