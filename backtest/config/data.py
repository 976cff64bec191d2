"""The [data] section: which files to read, and how to read a lender's own layout."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from backtest.config.fields import Day, FilePath, FilePaths, Months, Section, Words
from backtest.config.history import HistoryColumns

FILL_IN = "FILL IN"  # what a starter mapping says where the file does not show the answer


NEEDED = ("issued", "amount", "rate", "rate_unit", "term")
WITHOUT_A_MAPPING = {"features", "categories", "vouched"}
OF_A_MAPPING = ("repayment", "payment_frequency", "currency", "sql")


def _currency(text: str) -> str:
    if not re.fullmatch(r"[^\W\d_]{1,4}\.?|[A-Z]{0,2}[$£¥¤\u20a0-\u20c0฿]", text):
        raise ValueError("write a currency as its sign or its code, such as '€' or 'EUR'")
    return text.upper() if re.fullmatch("[a-z]{3}", text) and text != "lei" else text


Currency = Annotated[str, AfterValidator(_currency)]


def _needed(description: str, when: str = "Required.") -> Any:
    """A key that every mapping has, and that is unset and unwritten where there is no mapping."""
    return Field(
        default=None, exclude_if=lambda value: value is None, description=f"{description} {when}"
    )


class Columns(Section):
    """Maps any lender's file. A cash total may be a list of columns to add; `-` subtracts one.

    With only `features` and `categories` it maps nothing, and adds those columns to a Lending Club
    file's. `vouched` needs no mapping either.
    """

    id: str | None = Field(
        default=None, description="The loan's id. Without it, listings give stable ids."
    )
    issued: str = _needed("The issue date.")
    amount: str = _needed("The amount lent.")
    rate: str = _needed("The yearly interest rate.")
    rate_unit: Literal["percent", "fraction"] = _needed("Whether 9% is 9 or 0.09.")
    term: str = _needed("The term, in `term_unit` unless a cell names its own.")
    term_unit: Literal["days", "weeks", "months", "years"] | None = Field(
        default=None, description="What a term of 26 counts; else months."
    )
    repayment: str | None = Field(default=None, description="Each loan's own `data.repayment`.")
    payment_frequency: str | None = Field(
        default=None, description="Each loan's own `data.payment_frequency`."
    )
    status: str = _needed(
        "The status, in the words of `[data.statuses]`.",
        "Required without `[data.history]`.",
    )
    closed: str | None = Field(default=None, description="The date of the payoff or charge-off.")
    payoff_date: str | None = Field(default=None, description="`closed`, for repaid loans.")
    charge_off_date: str | None = Field(default=None, description="`closed`, for defaulted loans.")
    last_payment: str | None = Field(default=None, description="The date of the last payment.")
    instalment: str | None = Field(
        default=None, description="The regular payment; else it is worked out."
    )
    paid: Words = Field(default=(), description="All that the borrower paid, without recoveries.")
    principal_paid: Words = Field(default=(), description="The principal within `paid`.")
    charged_off: str | None = Field(
        default=None,
        description="The principal charged off. Without `paid`, loans are priced on schedule.",
    )
    balance: str | None = Field(default=None, description="The principal still owed.")
    snapshot: str | None = Field(
        default=None, description="The date on which each row was true, if downloads differ."
    )
    recoveries: Words = Field(default=(), description="What was recovered after charge-off.")
    recovery_fees: Words = Field(default=(), description="Fees taken from recoveries.")
    service_fees: Words = Field(
        default=(), description="Fees really charged; they replace `[costs]` fees."
    )
    features: Words = Field(default=(), description="Numeric columns that were visible at listing.")
    categories: Words = Field(default=(), description="Text columns that were visible at listing.")
    vouched: Words = Field(
        default=(), description="Features to keep that the leak screen would stop."
    )
    risk_band: str | None = Field(default=None, description="The lender's grade.")
    state: str | None = Field(default=None, description="The US state, to join unemployment on.")
    description: str | None = Field(
        default=None, description="The borrower's text, for text features."
    )

    @property
    def is_mapping(self) -> bool:
        """Whether it says how to read a file, and does not just add to a known layout."""
        return bool(self.model_dump(exclude_defaults=True, exclude=WITHOUT_A_MAPPING))


class Statuses(Section):
    """What each word in a mapped file's status column means. Any other word is refused."""

    paid: Words = Field(default=(), description="Repaid in full.")
    defaulted: Words = Field(default=(), description="Charged off.")
    open: Words = Field(default=(), description="Open and up to date.")
    grace: Words = Field(default=(), description="Open, up to 15 days late.")
    late_16_30: Words = Field(default=(), description="Open, 16 to 30 days late.")
    late_31_120: Words = Field(default=(), description="Open, 31 to 120 days late.")
    late_over_120: Words = Field(default=(), description="Open, over 120 days late.")
    removed: Words = Field(default=(), description="Left the tape, neither paid nor defaulted.")
    never_funded: Words = Field(default=(), description="Set aside and counted.")


class PaymentColumns(Section):
    """Maps the `data.payments` table. Lending Club's payment history needs no mapping."""

    id: str = Field(description="The loan's id.")
    date: str = Field(description="When the cash was received.")
    paid: Words = Field(description="The payment, without recoveries.")
    principal_paid: Words = Field(
        default=(), description="The principal within it; else it is worked out."
    )
    recoveries: Words = Field(default=(), description="Cash recovered after charge-off.")
    recovery_fees: Words = Field(default=(), description="Fees taken from recoveries.")


class Data(Section):
    """The loan files, and the date from which they are seen."""

    paths: FilePaths = Field(
        default=(), description="Files, folders or globs; `--data` overrides them."
    )
    as_of: Day | None = Field(
        default=None, description="See the tape as it stood as this day began."
    )
    snapshot: Day | None = Field(
        default=None, description="When the files were made; else their loans' last date."
    )
    publication_lag: Months = Field(
        default=0, description="Months until the investor sees an outcome."
    )
    date_order: Literal["month-first", "day-first"] | None = Field(
        default=None, description="How to read 01/02/2020, where the file itself cannot tell."
    )
    unfinished: Literal["leave-out", "keep"] = Field(
        default="leave-out",
        description="Loans still within their term, where open loans were removed.",
    )
    default: Literal["credit-event", "foreclosure", "late"] = Field(
        default="credit-event", description="Fannie Mae and Freddie Mac: what counts as a default."
    )
    late_months: int = Field(
        default=6, ge=1, le=99, description='Months late, for `default = "late"`.'
    )
    default_delay_months: Months = Field(
        default=5, description="Mapped files: months from the last payment to the charge-off."
    )
    payments: FilePath | None = Field(
        default=None, description="Real payments, to replace rebuilt flows."
    )
    repayment: Literal["level", "interest-only", "bullet"] | None = Field(
        default=None, description="How principal comes back; else level, or bullet for days."
    )
    payment_frequency: Literal["monthly", "fortnightly", "weekly"] | None = Field(
        default=None, description="How often loans pay; else monthly, or weekly for weeks."
    )
    currency: Currency | None = Field(
        default=None, description="A sign or code for reports; else the file's, or `$`."
    )
    sql: dict[str, str] | None = Field(
        default=None, description="Columns for the mapping, each worked out from a row's own cells."
    )
    columns: Columns | None = None
    statuses: Statuses = Statuses()
    payment_columns: PaymentColumns | None = None
    history: HistoryColumns | None = None

    @property
    def mapping(self) -> Columns | None:
        """`columns`, where they map a lender's own layout."""
        return self.columns if self.columns and self.columns.is_mapping else None

    @property
    def vouched(self) -> tuple[str, ...]:
        """The columns that the leak screen is to pass."""
        return self.columns.vouched if self.columns else ()

    def vouching_for(self, names: tuple[str, ...]) -> Self:
        """The same settings with just these columns vouched for, which changes no reading."""
        columns = (self.columns or Columns()).model_copy(update={"vouched": names})
        return self.model_copy(update={"columns": None if columns == Columns() else columns})

    @model_validator(mode="before")
    @classmethod
    def _nothing_is_left_to_fill(cls, table: Any) -> Any:
        if left := _left_to_fill(table, "data"):
            raise ValueError(f"the mapping still says {FILL_IN}. Fill in: {'; '.join(left)}")
        return table

    @model_validator(mode="after")
    def _maps_all_or_nothing(self) -> Self:
        needed = NEEDED if self.history else (*NEEDED, "status")
        missing = [key for key in needed if self.mapping and getattr(self.mapping, key) is None]
        if missing:
            keys = ", ".join(f"data.columns.{key}" for key in missing)
            raise ValueError(f"a mapping also needs {keys}")
        for key in OF_A_MAPPING:
            if getattr(self, key) and not self.mapping:
                raise ValueError(f"data.{key} is for a file that [data.columns] maps")
        return self


def _left_to_fill(value: Any, key: str) -> list[str]:
    """The keys whose value is still FILL_IN, and the status words still listed under it."""
    if not isinstance(value, dict):
        words = value if isinstance(value, list) else [value]
        return [key] if FILL_IN in words else []
    left = []
    for name, inner in value.items():
        if name != FILL_IN:
            left += _left_to_fill(inner, f"{key}.{name}")
        elif inner:
            left.append(f"{key}, the meaning of each of {inner!r}")
        else:
            left.append(f"{key}, where the emptied line '{FILL_IN}' can now be removed")
    return left
