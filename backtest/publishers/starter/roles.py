"""Which column plays which role, where both its name and its values say so."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from backtest.errors import DataError
from backtest.money.amortisation import instalment
from backtest.months import months_of
from backtest.publishers.mapped_terms import FREQUENCY_WORDS, REPAYMENT_WORDS, shape_words
from backtest.publishers.starter import statuses
from backtest.publishers.starter.names import PATTERNS, named_for, squashed
from backtest.tables.cells import Cells
from backtest.tables.states import STATE_CODES
from backtest.tape.totals import term_in_months

NEARLY_ALL = 0.95
MANY = 0.25
MOST_STATUSES = 200
LONGEST_CODE = 4  # letters
MOST_PERCENT = 400
LEAST_PERCENT = 0.5  # a rate below this is a fraction
MOST_FRACTION = 4  # and one above this a percentage
MONTHS_ONLY = {6, 9, 12, 18, 24, 36, 48, 72, 84}  # seldom a term in days or years
MONTHS_OR_DAYS = {60, 120, 180, 240, 300, 360}
MOST_OF_AMOUNT = 4  # that a borrower pays in all
LEAST_OF_AMOUNT = 0.02  # that the furthest along has paid
ROUNDING = 1.01
INSTALMENT_SLACK = 0.1
SERIAL_DAYS = (32_874, 54_789)  # 1990 to 2050, as a spreadsheet counts days
US_STATES = {word.lower() for pair in STATE_CODES.items() for word in pair}


@dataclass
class Roles:
    """The roles found so far. Each is judged against those before it."""

    cells: Cells
    columns: dict[str, str] = field(default_factory=dict)
    needs_date_order: bool = False

    @classmethod
    def of(cls, cells: Cells) -> "Roles":
        """Fill each role that exactly one column suits."""
        roles = cls(cells)
        for role in PATTERNS:
            if name := roles._column_for(role):
                roles.columns[role] = name
        roles.needs_date_order = not roles._dates_show_their_order()
        return roles

    def values(self, role: str) -> pl.Series | None:
        """A numeric role's numbers, if it was found."""
        return self.cells.number(self.columns[role]) if role in self.columns else None

    def words(self, name: str) -> list[str]:
        """Every distinct word in a column, as the reader will see it."""
        return self.cells.words(name).drop_nulls().unique().cast(pl.String).to_list()

    def rate_unit(self) -> str | None:
        """`percent` or `fraction`, if the rates can only be one."""
        rates = self.values("rate")
        if rates is None:
            return None
        if _nearly_all(self.cells[self.columns["rate"]].str.contains("%", literal=True)):
            return "percent"
        rates = rates.filter(rates > 0)
        if (rates > MOST_FRACTION).any():
            return "percent" if _nearly_all(rates >= LEAST_PERCENT) else None
        small = (rates < LEAST_PERCENT).sum() > len(rates) / 2
        return "fraction" if small and (rates < 1).all() else None

    def paid_has_recoveries(self) -> bool:
        """Whether the total paid is seen to be principal, interest and recoveries together."""
        parts = ("principal_paid", "interest_paid", "recoveries")
        if not self.columns.keys() >= {"paid", *parts}:
            return False
        recovered = self.cells.number(self.columns["recoveries"])
        paid = self.cells.number(self.columns["paid"])
        beyond_parts = paid - self.cells.total([self.columns[role] for role in parts])
        return _nearly_all((beyond_parts > -recovered / 2).filter(recovered > 0))

    def _column_for(self, role: str) -> str | None:
        free = [name for name in self.cells.frame.columns if name not in self.columns.values()]
        for names in named_for(role, free):
            if fitting := [name for name in names if self.fits(role, name)]:
                first = self.cells[fitting[0]]
                agree = all(self.cells[name].equals(first) for name in fitting)
                return fitting[0] if agree or role == "id" else None
        return None

    def fits(self, role: str, name: str) -> bool:
        """Whether a column's values suit a role."""
        tests: dict[str, Callable[[str], bool]] = {
            "issued": self._is_issue_date,
            "amount": self._is_amount,
            "rate": self._is_rate,
            "term": self._is_term,
            "repayment": partial(self._has_only, REPAYMENT_WORDS),
            "payment_frequency": partial(self._has_only, FREQUENCY_WORDS),
            "status": self._is_status,
            "id": self._is_id,
            "closed": self._is_later_date,
            "last_payment": self._is_later_date,
            "paid": self._is_total_paid,
            "principal_paid": self._is_within_amount,
            "interest_paid": self._is_cash,
            "balance": self._is_balance,
            "instalment": self._is_instalment,
            "recoveries": self._is_cash,
        }
        try:
            return tests[role](name)
        except DataError:  # the values are of another kind
            return False

    def _dates(self, name: str) -> pl.Series:
        try:
            return self.cells.dates([name], "month-first")[0]
        except DataError:
            return self.cells.dates([name], "day-first")[0]

    def _dates_show_their_order(self) -> bool:
        names = [self.columns.get(role) for role in ("issued", "closed", "last_payment")]
        try:
            self.cells.dates(names)
        except DataError:
            return False
        return True

    def _is_issue_date(self, name: str) -> bool:
        return _nearly_all(self._dates(name).is_not_null())

    def _is_later_date(self, name: str) -> bool:
        days = self._dates(name)
        if "issued" not in self.columns or not days.count():
            return bool(days.count())
        # Years alone, since the order of day and month may not be known yet.
        issued = self._dates(self.columns["issued"])
        return _nearly_all(days.dt.year() >= issued.dt.year()) and bool((days != issued).any())

    def _is_amount(self, name: str) -> bool:
        return _nearly_all(self.cells.number(name).fill_null(0) > 1)

    def _is_rate(self, name: str) -> bool:
        return _nearly_all(self.cells.number(name).is_between(0, MOST_PERCENT).fill_null(False))

    def _is_term(self, name: str) -> bool:
        months = self.cells.each(name, term_in_months, pl.Int16)
        if not _nearly_all(months.is_not_null()):
            return False
        unit_in_name = squashed(name).endswith(("months", "mths", "mos", "mo"))
        unit_in_cells = _nearly_all(self.cells[name].str.contains("[A-Za-z]"))
        terms = set(months.drop_nulls().unique())
        usual = bool(terms & MONTHS_ONLY) or terms <= MONTHS_OR_DAYS
        return unit_in_name or unit_in_cells or usual or self._loans_end_after(months)

    def _has_only(self, words: Mapping[str, tuple[str, ...]], name: str) -> bool:
        return not shape_words(self.cells, name, words).has_nulls()

    def _loans_end_after(self, months: pl.Series) -> bool:
        """Whether many repaid loans lasted just this many months."""
        ended = self.columns.get("closed") or self.columns.get("last_payment")
        if not (ended and self.columns.keys() >= {"issued", "status"}):
            return False
        life = months_of(self._dates(ended)) - months_of(self._dates(self.columns["issued"]))
        on_time = (months == pl.Series(life)).filter(self._repaid())
        return on_time.sum() > MANY * len(on_time)

    def _repaid(self) -> pl.Series:
        return self.cells.each(self.columns["status"], statuses.meaning, pl.String) == "paid"

    def _is_status(self, name: str) -> bool:
        if self.cells[name].n_unique() > MOST_STATUSES:
            return False
        words = self.words(name)
        if not words or sum(word.lower() in US_STATES for word in words) > len(words) / 2:
            return False
        codes = all(len(word) <= LONGEST_CODE for word in words)
        named = "loanstatus" in squashed(name) or (codes and "status" in name)
        return named or statuses.speak_of_loans(words)

    def _is_id(self, name: str) -> bool:
        """Distinct, but for a few rows that repeat a loan."""
        ids = self.cells.ids(name)
        if ids.has_nulls() or ids.n_unique() < NEARLY_ALL * len(ids):
            return False
        facts = [
            self.columns[role] for role in ("issued", "amount", "status") if role in self.columns
        ]
        return self.cells.frame.select(ids, *facts).n_unique() == ids.n_unique()

    def _shares(self, name: str) -> pl.Series:
        """Each cell over its loan's amount. Empty if the amount is not known."""
        amount = self.values("amount")
        values = self.cells.number(name)
        return values.clear() if amount is None else (values / amount).filter(amount > 0)

    def _is_cash(self, name: str) -> bool:
        values = self.cells.number(name).drop_nulls()
        if (values == values.round()).all():
            is_flag = values.is_in([0.0, 1.0]).all() and (values == 1).any()
            if is_flag or values.is_between(*SERIAL_DAYS).all():
                return False
        if "amount" not in self.columns:
            return _nearly_all(values >= 0)
        return _nearly_all(self._shares(name).is_between(0, MOST_OF_AMOUNT))

    def _is_total_paid(self, name: str) -> bool:
        values = self.cells.number(name)
        if "term" in self.columns:
            term = self.cells.each(self.columns["term"], term_in_months, pl.Int16)
            if ((values == values.round()) & (values <= term)).all():  # a count of payments
                return False
        shares = self._shares(name)
        return self._is_cash(name) and (shares.is_empty() or (shares > LEAST_OF_AMOUNT).any())

    def _is_within_amount(self, name: str) -> bool:
        return self._is_cash(name) and _nearly_all(self._shares(name) <= ROUNDING)

    def _is_balance(self, name: str) -> bool:
        if "status" not in self.columns or not self._is_within_amount(name):
            return False
        of_repaid = self.cells.number(name).fill_null(0).filter(self._repaid())
        return of_repaid.is_empty() or _nearly_all(of_repaid < 1)

    def _is_instalment(self, name: str) -> bool:
        """Close to the level payment, for most loans."""
        amount = self.values("amount")
        rate = self.values("rate")
        unit = self.rate_unit()
        if amount is None or rate is None or unit is None or "term" not in self.columns:
            return False
        annual_rate = rate / 100 if unit == "percent" else rate
        term = self.cells.each(self.columns["term"], term_in_months, pl.Int16)
        level = instalment(amount.to_numpy(), annual_rate.to_numpy(), term.to_numpy())
        close = (self.cells.number(name) / pl.Series(level) - 1).abs() < INSTALMENT_SLACK
        return close.sum() > len(close) / 2


def _nearly_all(holds: pl.Series) -> bool:
    """Of the cells that are filled, of which there must be some."""
    return holds.count() > 0 and holds.sum() >= NEARLY_ALL * holds.count()
