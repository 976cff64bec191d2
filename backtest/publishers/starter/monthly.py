"""Whether tables have a row for each loan and month, and which column plays which role if so."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl

from backtest.errors import DataError
from backtest.months import month_of, months_of
from backtest.publishers.servicing.mapping import month_in_name
from backtest.publishers.starter.likeness import header_of
from backtest.publishers.starter.names import AMOUNT, PAYMENT, PRINCIPAL, RECEIVED, TOTAL, squashed
from backtest.publishers.starter.names import PATTERNS as OF_TOTALS
from backtest.publishers.starter.names import candidates as of_totals
from backtest.tables import Table
from backtest.tables.cells import ROW, Cells

SAMPLED_LOANS = 2000
LEAST_ROWS_PER_LOAN = 1.5
NEARLY_ALL = 0.9
ROUNDING_DOLLARS = 1
LOAN, MONTH = "#loan", "#month"
REPORT = r"(report(ing)?|servicing|activity|collection|statement|remittance|snapshot|tape|data)"
BALANCE = rf"({PRINCIPAL}|{PRINCIPAL}?(balance|bal|upb)){AMOUNT}?"
OPENING = r"(opening|open|beginning|begin|beg|starting|start|bop|bom|prior|previous)"
CLOSING = r"(closing|close|ending|end|eop|eom)"
CASH = rf"{TOTAL}?(actual|period|monthly)?"
TO_DATE = rf"{AMOUNT}?(todate|ltd)?"
# For each role, its patterns from the most telling down, as in `names`.
PATTERNS = {
    "period": (
        rf"(monthly)?{REPORT}?(period|month)(end(ing)?)?(date|dt)?|yyyymm|yearmonth",
        rf"({REPORT}|asof|asat|cutoff)(date|dt|month)|asof|(monthly)?{REPORT}?periodbeginningdate",
        "date",
    ),
    "opening_balance": (rf"({REPORT}?period)?(actual)?{OPENING}{BALANCE}|{BALANCE}{OPENING}",),
    "closing_balance": (
        rf"({REPORT}?period)?(actual)?{CLOSING}{BALANCE}|{BALANCE}{CLOSING}",
        *OF_TOTALS["balance"],
    ),
    "principal_paid": (rf"{CASH}{PRINCIPAL}({RECEIVED}|{PAYMENT}s?)?{TO_DATE}",),
    "interest_paid": (rf"{CASH}(interest|int)({RECEIVED}|{PAYMENT}s?)?{TO_DATE}",),
    "fees_paid": (rf"{CASH}(late)?fees?{RECEIVED}{TO_DATE}",),
    "paid": (
        rf"{CASH}({AMOUNT}|cash|{PAYMENT}s?)?({RECEIVED}|collections){TO_DATE}",
        rf"{TOTAL}?(actual)?{PAYMENT}s?{TO_DATE}",
    ),
    "charged_off": (
        rf"{CASH}(gross)?{PRINCIPAL}?(charged?offs?|writtenoff|writeoffs?|co){PRINCIPAL}?{TO_DATE}",
    ),
    "recoveries": (rf"{CASH}(gross|net)?recover(ies|y|ed){TO_DATE}",),
    "days_late": (
        r"(current)?(dpd|days(late|pastdue|overdue|delinquent|(in)?arrears))"
        r"|(delinquency|delinquent|arrears|overdue)days|currentdelinquencystatus",
    ),
}
AMOUNTS = ("paid", "principal_paid", "charged_off", "recoveries")
SHOW_CASH = ("opening_balance", "closing_balance", "principal_paid", "paid")


def candidates(role: str, names: Sequence[str]) -> list[str]:
    """Every name that suits a monthly role, the most telling first."""
    letters = {name: squashed(name).replace("loan", "") for name in names}
    found = (name for each in PATTERNS[role] for name in names if re.fullmatch(each, letters[name]))
    return list(dict.fromkeys(found))


@dataclass
class Monthly:
    """All the rows of some loans, by LOAN and MONTH, and the roles found in them."""

    cells: Cells
    tables: list[Table]
    columns: dict[str, str]
    running_totals: list[str] = field(default_factory=list)

    def number(self, role: str) -> pl.Series:
        """A role's figures, which are empty if it was not found."""
        return self.cells.number(self.columns.get(role))

    def before(self, values: pl.Series) -> pl.Series:
        """Each row's value in the loan's row before."""
        rows = self.cells.frame.select(LOAN, value=values)
        return rows.select(pl.col("value").shift().over(LOAN)).to_series()


def monthly_in(tables: Sequence[Table]) -> Monthly | None:
    """None unless loans come back month after month, or one month has both of its balances."""
    own = [table for table in tables if _could_be_monthly(table, len(tables))]
    if not own:
        return None
    own = [table for table in own if header_of(table).names == header_of(own[0]).names] or own
    names = header_of(own[0]).names
    id_name = of_totals("id", names)[0]
    with suppress(DataError):
        cells = _sample(own, id_name)
        for period in (*candidates("period", names), None):
            dated = _by_month(cells, period)
            if dated and not _ids_are_used_again(dated, period):
                monthly = Monthly(
                    dated, own, {"id": id_name} | ({"period": period} if period else {})
                )
                _fill_roles(monthly)
                comes_back = len(dated.frame) >= LEAST_ROWS_PER_LOAN * dated[LOAN].n_unique()
                if comes_back or monthly.columns.keys() >= {"opening_balance", "closing_balance"}:
                    return monthly
    return None


def _could_be_monthly(table: Table, tables: int) -> bool:
    names = header_of(table).names
    is_dated = tables > 1 or candidates("period", names)
    shows_cash = any(candidates(role, names) for role in SHOW_CASH)
    return bool(is_dated and shows_cash and of_totals("id", names))


def _sample(tables: Sequence[Table], id_name: str) -> Cells:
    """Every row of the first loans. MONTH is the one in its file's name, if there is one."""
    header = header_of(tables[0])
    once = [name for name in header.names if name and header.names.count(name) == 1]
    names = [name for role in OF_TOTALS for name in of_totals(role, once)]
    names += [name for role in PATTERNS for name in candidates(role, once)]
    kinds = dict.fromkeys([once[0], *names], pl.String)
    parts = []
    ids = pl.Series(dtype=pl.String)
    for table in tables:
        named = None
        with suppress(DataError):
            named = month_of(month_in_name(table.name))
        for cells, _ in table.blocks(header_of(table), kinds):
            loan = cells.ids(id_name).alias(LOAN)
            if len(ids) < SAMPLED_LOANS:
                ids = pl.concat([ids, loan.drop_nulls()]).unique(maintain_order=True)
                ids = ids.head(SAMPLED_LOANS)
            rows = cells.frame.with_columns(loan, pl.lit(named, pl.Int32).alias(MONTH))
            parts.append(replace(cells, frame=rows.filter(loan.is_in(ids.implode())).rechunk()))
    if not parts:
        raise DataError(f"{tables[0].name} has a header but no rows.")
    return replace(parts[0], frame=pl.concat(part.frame for part in parts))


def _by_month(cells: Cells, period: str | None) -> Cells | None:
    """The rows in order, if this column, or else the files' names, gives each its own month."""
    frame = cells.frame
    for order in ("month-first", "day-first"):
        with suppress(DataError):
            if period:
                (days,) = cells.dates([period], order)
                frame = cells.frame.with_columns(pl.Series(MONTH, months_of(days)))
                frame = frame.filter(days.is_not_null())
            frame = frame.drop_nulls(MONTH).unique(pl.exclude(ROW))
            if len(frame) and frame.n_unique([LOAN, MONTH]) >= NEARLY_ALL * len(frame):
                return replace(cells, frame=frame.sort(LOAN, MONTH))
    return None


def _ids_are_used_again(cells: Cells, period: str | None) -> bool:
    """A loan keeps its issue date. Files of new loans may each be numbered from 1."""
    names = [name for name in of_totals("issued", cells.frame.columns) if name != period]
    rows = cells.frame.select(pl.col(names).ne(pl.col(names).shift().over(LOAN)))
    return bool(names) and all(map(_nearly_all, rows))


def _fill_roles(monthly: Monthly) -> None:
    """A role goes to its only name whose values are figures. Then the figures must bear it out."""
    cells = monthly.cells
    for role in list(PATTERNS)[1:]:
        free = [name for name in cells.frame.columns if name not in monthly.columns.values()]
        fitting = [name for name in candidates(role, free) if _holds_figures(monthly, name, role)]
        if len(fitting) == 1:
            monthly.columns[role] = fitting[0]
    _settle_balance(monthly)
    closing = monthly.number("closing_balance")
    fall = monthly.before(closing) - closing
    if not fall.count():
        fall = monthly.before(monthly.number("opening_balance")) - monthly.number("opening_balance")
    for role in AMOUNTS:
        name = monthly.columns.get(role) or monthly.columns.get("principal_paid")
        if role == "paid" or role in monthly.columns:
            values = cells.number(name)
            earlier = monthly.before(values)
            never_falls = _nearly_all((values >= earlier).filter(earlier > 0))
            grows = _nearly_all((values - earlier >= fall / 2).filter(fall > 0))
            if never_falls and (grows or role in ("charged_off", "recoveries")):
                monthly.running_totals.append(role)


def _holds_figures(monthly: Monthly, name: str, role: str) -> bool:
    """A payment that never changes is the instalment due, and a loss of 0 or 1 is a flag."""
    try:
        values = monthly.cells.number(name)
    except DataError:
        return False
    if role in ("charged_off", "recoveries", "days_late"):
        return not ((values == 1).any() and values.drop_nulls().is_in([0.0, 1.0]).all())
    earlier = monthly.before(values)
    changes = values != earlier
    if role == "paid":  # an instalment may be 0 before the first is due, and after the end
        changes &= (values != 0) & (earlier != 0)
    return bool(values.count()) and (not earlier.count() or changes.any())


def _settle_balance(monthly: Monthly) -> None:
    """A plain `balance` is the opening one if it falls by the cash of the row before."""
    columns = monthly.columns
    if "opening_balance" in columns or "closing_balance" not in columns:
        return
    balance = monthly.number("closing_balance")
    fall = monthly.before(balance) - balance
    if "principal_paid" in columns:
        principal = monthly.number("principal_paid")
        off_now = (fall - principal).abs()
        off_before = (fall - monthly.before(principal)).abs()
        is_opening = (off_before < off_now).sum() > len(fall) / 2
        is_opening &= _nearly_all(off_before <= ROUNDING_DOLLARS)
    else:  # only a missed or an extra payment shows which row's cash a fall follows
        most = monthly.number("paid").fill_null(0) + ROUNDING_DOLLARS
        fall = fall.set(balance <= 0, None)  # a charge-off needs no cash
        is_opening = (fall > most).sum() > (fall > monthly.before(most)).sum()
    if is_opening:
        columns["opening_balance"] = columns.pop("closing_balance")


def _nearly_all(holds: pl.Series) -> bool:
    return holds.count() > 0 and holds.sum() >= NEARLY_ALL * holds.count()
