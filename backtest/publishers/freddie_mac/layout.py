"""Where each field stands in Freddie Mac's files, counting from 1, and what its codes mean."""

from backtest.publishers.agencies.files import Kind, numbered

# Past the seller the layouts differ. The servicer and "MI cancelled" stand there in the older one,
# and are as of the download.
ORIGINATION = numbered(
    1,
    """credit_score first_payment first_time_buyer maturity msa mi_percent units occupancy cltv dti
    amount ltv rate channel penalty product state property_type zip3 id purpose term borrowers
    seller""",
)
PROCEEDS = ("proceeds_insurance", "proceeds_sale", "proceeds_other")
PERFORMANCE = {
    **numbered(1, "id period balance delinquent age months_left repurchase modified code"),
    **numbered(10, "code_month current_rate non_interest_bearing last_paid"),
    **numbered(14, (*PROCEEDS, "expenses")),
    "actual_loss": 22,
    **numbered(27, "removal_balance delinquent_interest"),
}
RELEASE_47 = PERFORMANCE | numbered(33, "mi_cancelled servicer cramdown")

# Newer releases append fields, so a file has as many of these as its rows are wide.
KINDS = (
    Kind(RELEASE_47, PERFORMANCE["actual_loss"], "period"),
    Kind(ORIGINATION, len(ORIGINATION), "first_payment"),
)
ID_PATTERN = r"(?i)[A-Z]\d{2,3}Q[1-4]\d{6,7}"
ROUNDED_MONTHS = 6

NUMBERS = ("credit_score", "ltv", "cltv", "dti", "borrowers", "units", "mi_percent")
CATEGORIES = (
    *("purpose", "occupancy", "property_type", "first_time_buyer", "channel", "state", "seller"),
    *("product", "zip3"),
)
MISSING = {
    "credit_score": 9999,
    **dict.fromkeys(("mi_percent", "ltv", "cltv", "dti"), 999),
    **dict.fromkeys(("units", "borrowers", "property_type"), 99),
    **dict.fromkeys(("occupancy", "channel", "first_time_buyer", "purpose"), 9),
}
ENDINGS = {
    1: "paid",
    **dict.fromkeys((2, 3, 9, 15), "defaulted"),
    **dict.fromkeys((6, 16, 96), "removed"),
}


def spell(name: str, word: str) -> str:
    """A postcode is three digits and two zeros, less any that a spreadsheet took from its front."""
    return word.removesuffix("00").zfill(3) if name == "zip3" else word
