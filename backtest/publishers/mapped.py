"""Any lender's file, read through the column mapping in a config."""

from dataclasses import replace

import numpy as np
import polars as pl

from backtest.config.data import Columns, Data, Statuses
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.money.amortisation import instalment
from backtest.months import months_of
from backtest.tables import Table
from backtest.tables.base import plain
from backtest.tables.cells import Cells
from backtest.tape.core import DEFAULTED, OPEN, PAID, REMOVED, Late, Tape, Terms
from backtest.tape.hashing import ids_from_content
from backtest.tape.merging import FIRST_COLUMNS, cents_paid, check_repeats
from backtest.tape.totals import Totals, cents, check_loan_terms, from_totals, term_in_months

NEVER_FUNDED = -1
ODD_CASH_SHARE = 0.02
MEANINGS = {
    "open": (OPEN, Late.CURRENT),
    "paid": (PAID, Late.CURRENT),
    "defaulted": (DEFAULTED, Late.CURRENT),
    "grace": (OPEN, Late.GRACE),
    "late_16_30": (OPEN, Late.DAYS_16_30),
    "late_31_120": (OPEN, Late.DAYS_31_120),
    "late_over_120": (OPEN, Late.OVER_120),
    "removed": (REMOVED, Late.CURRENT),
    "never_funded": (NEVER_FUNDED, Late.CURRENT),
}


def signed(name: str) -> str:
    """A plain column name that keeps the `-` that subtracts it."""
    return "-" * name.startswith("-") + plain(name)


def plain_names(columns: Columns) -> Columns:
    given = columns.model_dump(exclude_none=True, exclude={"rate_unit"})
    return columns.model_copy(
        update={
            key: plain(value) if isinstance(value, str) else tuple(map(signed, value))
            for key, value in given.items()
        }
    )


def as_given(columns: Columns) -> dict[str, str]:
    """The config's own spelling of each plain name."""
    values = columns.model_dump(exclude_none=True, exclude={"rate_unit"}).values()
    names = (name for value in values for name in ([value] if isinstance(value, str) else value))
    return {plain(name): name.removeprefix("-") for name in names}


def read(table: Table, data: Data, offered: bool = False) -> Tape:
    """One file's loans. Loans that are `offered` need no outcome columns, and are all open."""
    assert data.columns is not None
    columns = plain_names(data.columns)
    outcomes = _outcome_kinds(columns)
    terms = _terms(columns, data, tuple(outcomes))
    required = dict.fromkeys(filter(None, (columns.id, columns.issued, columns.term)), pl.String)
    kinds: dict[str, type[pl.DataType]] = {
        **dict.fromkeys(columns.features, pl.Float32),
        **dict.fromkeys(filter(None, (*_categories(columns), columns.description)), pl.String),
        **dict.fromkeys(
            filter(None, (columns.amount, columns.rate, columns.instalment)), pl.Float64
        ),
        **required,
        **({} if offered else outcomes),
    }
    header = table.header(kinds)
    spelled = as_given(data.columns)
    header = replace(header, spelled=spelled | header.spelled)
    table.require(header, [*required, columns.amount, columns.rate] if offered else kinds)
    cells = table.read(header, kinds)
    status, late = _statuses(cells, columns.status, data.statuses, offered)
    funded = status != NEVER_FUNDED
    cells, status, late = cells.filter(pl.Series(funded)), status[funded], late[funded]
    if not funded.any():
        raise DataError(f"{table.name} has no funded loan.")

    issued, last_payment, closed = cells.dates(
        [columns.issued, columns.last_payment, columns.closed], data.date_order
    )
    listings = _listings(cells, columns, issued)
    totals = Totals(
        status=status,
        late=late,
        funded=listings["amount"],
        instalment=cells.number(columns.instalment),
        paid=_cash(cells, columns.paid, required=not offered),
        principal=_cash(cells, columns.principal_paid),
        recovered=_cash(cells, columns.recoveries),
        recovery_fee=_cash(cells, columns.recovery_fees),
        service_fees=cells.total(columns.service_fees) if columns.service_fees else None,
        last_payment=last_payment,
        closed=closed.zip_with(pl.Series(status != OPEN), cells[None].cast(pl.Date)),
    )
    if columns.id:
        cells.refuse(listings["loan_id"].is_null(), columns.id, "Every loan needs an id.")
    else:
        ids = ids_from_content(listings, listings.columns, cents(totals.paid))
        listings = listings.with_columns(ids)
    check_repeats(cells, columns.id, listings, status)
    unused = tuple(name for name in header.names if name and name not in kinds)
    terms = replace(terms, unused=unused, has_outcomes=not offered)
    tape = from_totals(cells, listings, totals, terms, None if offered else data.snapshot)
    return replace(tape, set_aside={"never funded": int((~funded).sum())})


def _categories(columns: Columns) -> list[str]:
    return list(
        dict.fromkeys(filter(None, (columns.risk_band, *columns.categories, columns.state)))
    )


def _outcome_kinds(columns: Columns) -> dict[str, type[pl.DataType]]:
    cash = (
        *(*columns.paid, *columns.principal_paid, *columns.service_fees),
        *(*columns.recoveries, *columns.recovery_fees),
    )
    return {
        **dict.fromkeys(
            filter(None, (columns.status, columns.closed, columns.last_payment)), pl.String
        ),
        **dict.fromkeys((name.removeprefix("-") for name in cash), pl.Float64),
    }


def _terms(columns: Columns, data: Data, known_later: tuple[str, ...]) -> Terms:
    own = [*columns.features, *_categories(columns)]
    roles = {columns.amount, columns.rate, columns.term}
    for name in own:
        if name in known_later:
            given = as_given(data.columns or columns)[name]
            raise LookAheadError(
                f"data.columns: '{given}' is an outcome, so it cannot be a feature."
            )
        if name in (columns.id, columns.issued) or (name in FIRST_COLUMNS and name not in roles):
            raise ConfigError(f"data.columns: '{name}' cannot be a feature under that name.")
    features = (
        "annual_rate",
        "term_months",
        "amount",
        *(name for name in own if name not in roles),
    )
    return Terms(
        source="mapped",
        features=tuple(dict.fromkeys(features)),
        known_later=known_later,
        aliases={
            columns.rate: "annual_rate",
            columns.term: "term_months",
            columns.amount: "amount",
            columns.issued: "issued",
        },
        directions={"annual_rate": 1},
        risk_band=columns.risk_band,
        description=columns.description,
        state=columns.state,
        default_delay_months=data.default_delay_months,
    )


def _statuses(cells: Cells, name: str, statuses: Statuses, offered: bool) -> np.ndarray:
    """Two rows: each loan's status and its lateness."""
    meanings: dict[str, int] = {}
    for index, meaning in enumerate(MEANINGS):
        for word in getattr(statuses, meaning):
            if meanings.setdefault(" ".join(word.lower().split()), index) != index:
                raise ConfigError(f"data.statuses gives '{word}' two meanings.")

    def meaning_of(word: str) -> int:
        if word.lower() not in meanings:
            raise ValueError("That status is unknown. Add it to [data.statuses] in the config.")
        return meanings[word.lower()]

    indices = cells.each(name, meaning_of, pl.Int8)
    cells.refuse(indices.is_null() & (not offered), name, "Every loan needs a status.")
    return np.array(list(MEANINGS.values()), np.int8)[indices.fill_null(0).to_numpy()].T


def _listings(cells: Cells, columns: Columns, issued: pl.Series) -> pl.DataFrame:
    own = {
        **{name: cells.number(name).cast(pl.Float32) for name in columns.features},
        **{
            name: cells.words(name, str.upper) if name == columns.state else cells.labels(name)
            for name in _categories(columns)
        },
        **({columns.description: cells.text(columns.description)} if columns.description else {}),
    }
    rate = cells[columns.rate] / (100 if columns.rate_unit == "percent" else 1)
    listings = pl.DataFrame(
        {
            **{name: column for name, column in own.items() if name in cells},
            "loan_id": cells.ids(columns.id),
            "issued": issued,
            "amount": cells[columns.amount],
            "annual_rate": rate.round(8),
            "term_months": cells.each(columns.term, term_in_months, pl.Int16),
        }
    )
    names = {"issued": columns.issued, "amount": columns.amount, "annual_rate": columns.rate}
    check_loan_terms(cells, listings, names | {"term_months": columns.term})
    if columns.rate_unit == "percent" and rate.is_between(1e-9, 0.01, closed="left").mean() > 0.9:  # type: ignore[operator]
        raise DataError(
            f"{cells.source}: nearly every {columns.rate} is under 1%. If 0.09 there means 9%, "
            'set data.columns.rate_unit = "fraction".'
        )
    return listings


def _cash(cells: Cells, names: tuple[str, ...], required: bool = False) -> pl.Series:
    if not names:
        return cells.number(None)
    first = names[0].removeprefix("-")
    empty = cells[first].is_null()
    cells.refuse(empty & required, first, "Every loan needs its total, even if it is 0.")
    return cells.total(names).alias(first).zip_with(~empty | (len(names) > 1), cells.number(None))


def check_cash(tape: Tape) -> Tape:
    """Cash that loans' statuses rule out means a wrong column or unit, or a partial history."""
    listings, funded = tape.listings, tape.outcomes["funded"].to_numpy()
    term, paid = listings["term_months"].to_numpy(), cents_paid(tape.payments, len(tape))
    due = instalment(funded, listings["annual_rate"].to_numpy(), term) * term
    current = (tape.status == OPEN) & (tape.outcomes["late"].to_numpy() == Late.CURRENT)
    silent = current & (paid <= 0) & (months_of(tape.outcomes["seen"]) - tape.issue_months > 4)
    odd = silent | (tape.status == PAID) & ((paid < 0.95 * funded) | (paid > 1.25 * due))
    if not odd.any():
        return tape
    at = int(odd.argmax())
    found = (
        f"Repaid or current loans with cash that does not fit: {odd.sum():,}. Loan "
        f"{listings['loan_id'][at]} paid {paid[at] / 100:,.2f} on {funded[at] / 100:,.2f}."
    )
    if odd.sum() > max(2, ODD_CASH_SHARE * len(tape)):
        raise DataError(
            f"{found} Check the cash columns and their unit, and that payments are whole."
        )
    return replace(tape, notes=(*tape.notes, found))
