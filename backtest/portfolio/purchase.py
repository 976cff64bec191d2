"""What is paid for each loan, and the return to expect at that price."""

from datetime import date

import numpy as np
import polars as pl

from backtest.config.purchase import LEAST_PRICE, MOST_PRICE, WHAT_A_PRICE_IS, Purchase
from backtest.config.strategy import FORECASTS
from backtest.errors import ConfigError
from backtest.features import sql
from backtest.models.timing import assumed_durations
from backtest.money.terms import Repayment
from backtest.money.yields import Yields
from backtest.months import Array
from backtest.tables.base import plain
from backtest.tape.core import Tape
from backtest.walk.loop import DURATIONS

AT_PAR = Purchase()
KEY = "purchase.price"
WITH_ACCRUED = (
    "1 + CASE WHEN repayment_kind = 'bullet' THEN annual_rate * age_at_purchase / 12 ELSE 0 END"
)


def named_in(purchase: Purchase) -> set[str]:
    """Every name under which the price could read a column."""
    return purchase.words | set(map(plain, purchase.words))


def prices(
    tape: Tape, purchase: Purchase, as_of: date | None = None, check_values: bool = False
) -> Array:
    """What each loan costs, as a share of its principal. Loans from `as_of` on need no price."""
    if not isinstance(purchase.price, str):
        return np.full(len(tape), purchase.price)
    if read := sorted(named_in(purchase).intersection(FORECASTS)):
        raise ConfigError(
            f"{KEY} reads {read[0]}, but a price is what the seller asks, whatever a model "
            "thinks. For a price that follows the model, set purchase.target_irr and score."
        )
    cells = sql.evaluate(purchase.price, KEY, tape, check_values).cells
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Null):
        raise ConfigError(f"{KEY} must give a number for each loan, but it gives {cells[0]!r}.")
    price = cells.cast(pl.Float64)
    _refuse_absurd(price.head(tape.issued_before(as_of)) if as_of else price, tape)
    return price.to_numpy()


def refuse_free_interest(tape: Tape, purchase: Purchase) -> None:
    """A bullet pays all its interest at the end, so par would leave out what has accrued."""
    terms = tape.terms
    accrued = (terms.repayment == Repayment.BULLET) & (terms.age_months * terms.annual_rate > 0)
    if purchase.price == 1 and accrued.any():
        raise ConfigError(
            f"Bullets that are bought after they were made: {accrued.sum():,}. At par the buyer "
            "would get the interest accrued until then for nothing. To pay for it, set "
            f'{KEY} = "{WITH_ACCRUED}". To buy at par all the same, set it to "1 + 0".'
        )


def _refuse_absurd(price: pl.Series, tape: Tape) -> None:
    wrong = (~price.is_between(LEAST_PRICE, MOST_PRICE)).fill_null(True).arg_true()
    if wrong.is_empty():
        return
    found = price[wrong[0]]
    loans = f"loan {tape.listings['loan_id'][wrong[0]]!r}"
    if len(wrong) > 1:
        loans += f" (and {len(wrong) - 1:,} more have no usable price)"
    if found is None:
        raise ConfigError(
            f"{KEY} gives no price for {loans}. Every loan needs one, as the yardsticks buy them "
            "all: give a CASE an ELSE, or put COALESCE around a column that can be empty."
        )
    raise ConfigError(f"{KEY} gives {found:g} for {loans}, but {WHAT_A_PRICE_IS}.")


def at_price(by_loan: pl.DataFrame, price: Array, tape: Tape) -> pl.DataFrame:
    """The FORECASTS that a selection sees: `expected_return` is at each loan's price."""
    forecasts = by_loan.select(FORECASTS)
    if (price == 1).all():
        return forecasts
    returns = yields_of(by_loan, tape).return_at(price)
    return forecasts.with_columns(expected_return=pl.Series(returns, nan_to_null=True))


def lacking_durations(by_loan: pl.DataFrame) -> Array:
    """Which loans have an expected return that was frozen without its duration."""
    lacking = by_loan["expected_return"].is_not_null() & by_loan["duration_years"].is_null()
    return lacking.to_numpy()


def yields_of(by_loan: pl.DataFrame, tape: Tape) -> Yields:
    """The frozen returns and durations, with an assumed duration where one is lacking."""
    durations = np.array([by_loan[name].to_numpy() for name in DURATIONS], np.float64)
    lacking = lacking_durations(by_loan)
    if lacking.any():
        durations[:, lacking] = assumed_durations(tape.terms.take(lacking))
    return Yields(by_loan["expected_return"].to_numpy(), *durations)
