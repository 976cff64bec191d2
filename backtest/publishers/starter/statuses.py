"""The status words whose meaning is plain. A word is matched whole, never by a part of it."""

import re
from collections.abc import Iterable

from backtest.config.data import FILL_IN

CHARGED_OFF = r"charged?off|chgd?off|writtenoff|writeoff"
PLAIN_WORDS = {  # without spaces or punctuation
    "paid": r"(fully|early)?(paid|repaid|prepaid|paidoff)(infull|early)?|completed?|pif",
    "defaulted": rf"{CHARGED_OFF}|default(ed)?|loss",
    "open": r"current|performing|uptodate|active|live|open|inrepayment|repaying",
    "grace": r"(in)?grace(period)?",
    "never_funded": r"(never|not)funded|declined|rejected",
}
DAYS_LATE = {  # the fewest and the most. Lenders put day 30 and day 120 on either side.
    "grace": (1, 15),
    "late_16_30": (16, 30),
    "late_31_120": (30, 120),
    "late_over_120": (120, float("inf")),
}
LATE = r"(late|pastdue|overdue|delinquent|(in)?arrears)"
LATE_IN_DAYS = rf"dpd|days{LATE}|{LATE}days"
# Parts of words that show a column to be about how loans went, though not what a word means.
OF_LOANS = r"paid|pay|clos|settl|sold|late|due|delinq|arrear|off|good|bad|bankr|collect|matur"


def by_meaning(words: Iterable[str]) -> dict[str, list[str]]:
    """The words under their keys in `[data.statuses]`, and under FILL_IN where it is not plain."""
    spellings = {word.lower(): word for word in sorted(words, reverse=True)}
    has_charge_offs = any(re.fullmatch(CHARGED_OFF, _letters(word)) for word in spellings)
    found: dict[str, list[str]] = {key: [] for key in (*PLAIN_WORDS, *DAYS_LATE, FILL_IN)}
    for word in sorted(spellings.values()):
        # Beside a charge-off, "Default" is often the stage before it.
        stage = has_charge_offs and _letters(word) == "default"
        found[FILL_IN if stage else meaning(word) or FILL_IN].append(word)
    return {key: listed for key, listed in found.items() if listed}


def meaning(word: str) -> str | None:
    """The key in `[data.statuses]` that a word plainly belongs under, if there is one."""
    letters = _letters(word)
    for key, pattern in PLAIN_WORDS.items():
        if re.fullmatch(pattern, letters):
            return key
    return _lateness(word.lower())


def speak_of_loans(words: Iterable[str]) -> bool:
    """Whether any of the words could be a loan's status."""
    return any(meaning(word) or re.search(OF_LOANS, word.lower()) for word in words)


def _letters(word: str) -> str:
    return re.sub(r"[\s_./()-]", "", word.lower())


def _lateness(word: str) -> str | None:
    """For a stated range of days that lies within one of ours."""
    if span := re.search(r"(\d{1,4})\s*(?:-|\u2013|to)\s*(\d{1,4})", word):
        fewest, most = int(span[1]), float(span[2])
    elif span := re.search(r"(?:>|over)\s*(\d{1,4})|(\d{1,4})\s*\+", word):
        fewest, most = int(span[1] or span[2]), float("inf")
    else:
        return None
    if not re.fullmatch(LATE_IN_DAYS, _letters(word.replace(span[0], ""))):
        return None
    fitting = (key for key, (low, high) in DAYS_LATE.items() if low <= fewest <= most <= high)
    return next(fitting, None)
