"""What an agency must say of its files for the shared reader to read them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from backtest.errors import DataError
from backtest.publishers.agencies.files import File, Kind
from backtest.tables.cells import Cells
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.terms import AGE

SERVICING = 0.0035  # the yearly share of the balance that both loss formulas leave out of interest
LOSS_PUBLISHED_MONTHS = 3  # after the disposition
LOSS_DATES = ("last_paid", "foreclosure", "disposition")
# A third-party sale, and a home taken over. A short sale (3) has a foreclosure date, but is none.
FORECLOSURES = (2, 9)
ECONOMICS = Economics(
    default_delay_months=12,
    annual_fee=SERVICING,
    recovery_rate=0.65,
    recovery_delay_months=12,
    write_downs=(0.0, 0.0, 0.03, 0.1, 0.25),
)

RowError = Callable[[int, str], DataError]  # given a row's place, and what is wrong there


@dataclass(frozen=True, kw_only=True)
class Agency:
    """One agency's layouts, codes and loss formula.

    `figures` reads the rows of a file that have a zero-balance code, with their `loss_fields`. It
    gives LOSS_DATES as dates, the `removal_balance`, `costs` and `proceeds` in dollars, and
    whatever else `with_losses` needs.

    `with_losses` gets a row for each loan: those figures with the dates as months, its `ending`,
    the row `at` which it ended and the number of that row's `file`, and its `Cash.standing`. It
    adds the `cents` that came back from a sale and the `net_loss` in dollars, where they are known.
    """

    name: str
    listings_file: str  # what the agency calls it
    kinds: tuple[Kind, ...]
    id_pattern: str
    numbers: tuple[str, ...]  # listing columns, the most telling first
    categories: tuple[str, ...]
    missing: Mapping[str, int] = field(default_factory=dict)  # each column's code for "not known"
    spell: Callable[[str, str], str]  # a category's word, from its name and the cell in capitals
    endings: Mapping[int, str]  # what each zero-balance code means
    loss_fields: tuple[str, ...]
    figures: Callable[[Cells, File], pl.DataFrame]
    with_losses: Callable[[pl.DataFrame, RowError], pl.DataFrame]
    known_later: tuple[str, ...]
    rounded_months: int | None = None  # the age up to which balances are rounded to thousands
    economics: Economics = ECONOMICS
    foreclosure_delay_months: int | None = None  # from the last payment, if sooner than a default

    @property
    def layout(self) -> Layout:
        """The roles of the listing columns."""
        monthly = ("balance", "current_rate", "delinquent", "modified", "code")
        return Layout(
            source=self.name,
            features=("annual_rate", "term_months", "amount", *self.numbers, *self.categories),
            known_later=(*monthly, "foreclosure_status", "net_loss", *self.known_later),
            aliases={"rate": "annual_rate", "term": "term_months"},
            directions={"annual_rate": 1, "ltv": 1, "cltv": 1, "dti": 1, "credit_score": -1},
            risk_band="score_band",
            profile=("occupancy", "purpose"),
            state="state",
            worked_out=(AGE,),
            records_lateness=True,
        )


def removal_balance() -> pl.Expr:
    """The dollars owed as a loan ended: as its last row has them, or else as the row before."""
    return pl.col("removal_balance").replace(0, None).fill_null(pl.col("owed") / 100)


def lost_interest(until: str) -> pl.Expr:
    """Dollars of interest, less servicing, from the last paid instalment `until` a month."""
    bearing = (removal_balance() - pl.col("deferred") / 100).clip(0)
    months = (pl.col(until) - pl.col("last_paid")).fill_null(0)
    return months * (pl.col("annual_rate") - SERVICING) / 12 * bearing
