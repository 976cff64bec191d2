"""A column mapping to start from, for a file in no known layout."""

import re

import tomli_w

from backtest.tables import Table

ROLES = {  # a role takes the first free column that matches its earliest pattern
    "id": (r"^(loan_?)?(id|key|number|no|ref|reference)$", r"(id|key)$"),
    "issued": (
        r"(issu|originat|disburs|fund|start).*(date|_d|_on|_at)$",
        r"issued|originated|date",
    ),
    "closed": (r"clos|end_|resol",),
    "last_payment": (r"last.*pay.*(date|_d|_on|_at)$",),
    "status": (r"^(loan_?)?status$", r"status|outcome|state$"),
    "amount": (r"^(loan_?)?(original_?)?(amount|amnt|principal)$", r"amount|amnt|principal"),
    "rate": (r"(interest|borrower|int).*rate", r"rate|apr"),
    "term": (r"term|tenor|months",),
    "paid": (r"(total|customer).*(pay|paid|received)", r"paid|payments|received"),
}
STATUS_WORDS = {
    "defaulted": r"charge|default|writ|bad",
    "late_31_120": r"late|due|arrear|delinq",
    "paid": r"paid|complet|settled",
    "never_funded": r"cancel",
    "open": r"",
}
ADVICE = """# A mapping to start from. Check every line, and fill in any that says FILL IN.
# List as features or categories only the columns that were visible when the loan was offered.
"""


def suggest_mapping(table: Table) -> str | None:
    """TOML guessed from the names and first rows. None if the table is nothing like loans."""
    header = table.header()
    rows = [row for row in table.head[header.first_row :] if len(row) >= len(header.names)]
    free = {name: [row[at].strip() for row in rows] for at, name in enumerate(header.names) if name}
    columns: dict[str, object] = {}
    values: dict[str, list[str]] = {}
    for role, patterns in ROLES.items():
        name = next((name for each in patterns for name in free if re.search(each, name)), None)
        if name:
            columns[role], values[role] = header.spelled[name], free.pop(name)
        elif role not in ("id", "last_payment"):
            columns[role] = "FILL IN"
    if len(values) < 2 and (len(free) < 6 or not rows):
        return None
    if "last_payment" in columns and "closed" not in values:
        del columns["closed"]
    small = all(re.match(r"0?[.,]\d+$|$", rate) for rate in values.get("rate", []))
    columns |= {"rate_unit": "fraction" if small else "percent", "features": [], "categories": []}
    statuses: dict[str, list[str]] = {}
    for word in sorted(set(values.get("status", [])) - {""}):
        meaning = next(key for key, sign in STATUS_WORDS.items() if re.search(sign, word.lower()))
        statuses.setdefault(meaning, []).append(word)
    others = "".join(f"#   {header.spelled[name]!r}\n" for name in free)
    mapping = tomli_w.dumps({"data": {"columns": columns, "statuses": statuses}})
    return f"{ADVICE}\n{mapping}\n# The other columns:\n{others}"
