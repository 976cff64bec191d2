"""The names that lenders give each column. A name is matched whole, never by a part of it."""

import re

AMOUNT = r"(amount|amnt|amt)"
PRINCIPAL = r"(principal|prncp|prin)"
ORIGINAL = r"(original|orig|initial)"
TOTAL = r"(total|tot|cumulative|cum|customer|lifetime)"
RECEIVED = r"(paid|repaid|received|collected)"
PAYMENT = r"(payment|repayment|pymnt|pmt)"
KEY = r"(id|key|number|num|no|nr|ref|reference|identifier)"


def _dated(event: str) -> str:
    return rf"(date(of)?)?({event})(date|dt|d|on|at|month)?"


def _paid_part(part: str) -> str:
    after = rf"{part}({RECEIVED}|payments)(todate|{AMOUNT})?"
    return rf"{TOTAL}?({after}|({RECEIVED}|rec){part})"


# For each role, its patterns from the most telling down. They see no spaces or punctuation.
PATTERNS = {
    "issued": (
        _dated(r"issued?|issuance|originat(ion|ed)|orig|disburs(ed|ement|al)|fund(ed|ing)"),
        _dated(r"start(ed)?|open(ed)?|book(ed|ing)|contract|agreement") + "|loandate",
    ),
    "amount": (
        rf"(funded|disbursed|financed){AMOUNT}|{AMOUNT}(funded|lent|financed|disbursed|borrowed)",
        rf"{ORIGINAL}({AMOUNT}|{PRINCIPAL}({AMOUNT}|balance)?|balance|bal|upb)|loan{AMOUNT}",
        rf"{AMOUNT}|{PRINCIPAL}{AMOUNT}?|loansize",
    ),
    "rate": (
        rf"(annual|yearly|nominal|borrower|note|contract|{ORIGINAL})*(interest|int)?rate"
        r"(pct|percent(age)?|pa|annual)?|coupon(rate)?|interest(pct|percent)",
    ),
    "status": (
        r"(current|account|payment|repayment)?status(desc|description|code|cd|name)?",
        r"outcome|state|performance",
    ),
    "id": (rf"(account|acct|contract|note|agreement|asset)?{KEY}", rf"(listing|application){KEY}"),
    "closed": (_dated(r"closed?|closure|resolved|resolution|ended|terminat(ed|ion)"),),
    "last_payment": (_dated(rf"(last|latest)({PAYMENT}|pay|paid)(received)?"),),
    "term": (rf"{ORIGINAL}?(term|tenor|tenure|duration)(in)?(months|mths|mos?|m)?|loanmonths",),
    "repayment": (r"(repayment|amorti[sz]ation)(type|method|kind|profile)?",),
    "payment_frequency": (rf"({PAYMENT}|pay)?freq(uency)?",),
    "paid": (
        rf"{TOTAL}{AMOUNT}?({RECEIVED}|{PAYMENT}s?|collections)({AMOUNT}|received|todate)?",
        rf"({AMOUNT}|cash|{PAYMENT}s)?{RECEIVED}(todate|{AMOUNT}|total)?",
    ),
    "principal_paid": (_paid_part(PRINCIPAL),),
    "interest_paid": (_paid_part("(interest|int)"),),
    "balance": (
        rf"(current|curr?|outstanding|remaining|unpaid)?{PRINCIPAL}?(balance|bal|upb)(outstanding)?"
        rf"|(outstanding|remaining|unpaid|out){PRINCIPAL}|{PRINCIPAL}(outstanding|remaining|owed)",
    ),
    "instalment": (
        rf"(monthly|scheduled|regular)({PAYMENT}|install?ment){AMOUNT}?|install?ment{AMOUNT}?|emi",
        rf"{PAYMENT}{AMOUNT}?",
    ),
    "recoveries": (rf"(total|gross)?recover(ies|y|ed){AMOUNT}?|{AMOUNT}recovered",),
}


def squashed(name: str) -> str:
    """A name's letters and digits, without a currency: `Loan Amount (USD)` is `loanamount`."""
    return re.sub(r"(usd|eur|gbp|cad|aud)$", "", re.sub(r"[\W_]", "", name.lower()))


def named_for(role: str, names: list[str]) -> list[list[str]]:
    """The names that match each of a role's patterns, with or without the word `loan`."""

    def matches(pattern: str, name: str) -> bool:
        whole = squashed(name)
        return any(re.fullmatch(pattern, each) for each in (whole, re.sub("^lp|loan", "", whole)))

    return [[name for name in names if matches(pattern, name)] for pattern in PATTERNS[role]]


def candidates(role: str, names: list[str]) -> list[str]:
    """Every name that suits a role, the most telling first."""
    return list(dict.fromkeys(name for tier in named_for(role, names) for name in tier))
