"""Which publisher some tables are from, and which of them hold no loans."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from backtest.config.data import Data
from backtest.errors import ConfigError, DataError
from backtest.publishers.agencies.publisher import AgencyPublisher
from backtest.publishers.by_loan import RowForEachLoan
from backtest.publishers.fannie_mae import FannieMae
from backtest.publishers.freddie_mac import FreddieMac
from backtest.publishers.lending_club.loans import LendingClub
from backtest.publishers.mapped import Mapped
from backtest.publishers.protocol import Publisher
from backtest.publishers.servicing import Servicing
from backtest.publishers.sql_columns import with_sql
from backtest.publishers.starter.likeness import could_hold_loans, header_of
from backtest.publishers.starter.monthly import monthly_in
from backtest.publishers.suggest import suggest_mapping
from backtest.publishers.suggest_monthly import suggest_monthly_mapping
from backtest.tables import Table

LEAST_COLUMNS = 5  # a loan needs a date, an amount, a rate, a term and a status
# The layouts that need no mapping.
PUBLISHERS: tuple[Callable[[Data], Publisher], ...] = (LendingClub, FannieMae, FreddieMac)


class UnknownLayoutError(DataError):
    """A table is in no known layout. `mapping` is TOML to start a config from."""

    def __init__(self, table: Table, beside: Sequence[Table] = ()) -> None:
        """`beside` are all the unknown tables, which may be the months of one tape."""
        monthly = monthly_in(beside)
        section = "[data.history]" if monthly else "[data.columns]"
        self.mapping = (
            suggest_monthly_mapping(monthly, beside) if monthly else suggest_mapping(table)
        )
        *others, last = (publisher(Data()).name for publisher in PUBLISHERS)
        known = f"{', '.join(others)} or {last}"
        super().__init__(
            f"{table.name} is not a {known} loan file. For another lender's file, give a config "
            f"with {section}; `backtest inspect` prints one to start from."
        )


@dataclass(frozen=True)
class Recognised:
    """One publisher's tables, and a phrase for each table that was passed over."""

    publisher: Publisher
    tables: list[Table]
    passed_over: list[str]


def recognise(tables: Sequence[Table], data: Data) -> Recognised:
    """A table is passed over only if it is nothing like loans, as a data dictionary is."""
    mapped = _mapped(data)
    tables = with_sql(tables, data)
    publishers = [mapped] if mapped else [each(data) for each in PUBLISHERS]
    owners = [next((each for each in publishers if _owns(each, t)), None) for t in tables]
    known = [table for table, owner in zip(tables, owners, strict=True) if owner]
    others = [table for table in tables if table not in known]
    widths = set(map(_width, known)) if others else set()
    wide = [table for table in others if _width(table) >= LEAST_COLUMNS]
    unknown = [table for table in wide if _width(table) in widths or _is_like_loans(table)]
    if unknown or not known:
        table = (unknown or others)[0]
        if mapped:
            with pointing_to_history(mapped, [table, *known]):
                mapped.require_columns(table)
        raise UnknownLayoutError(table, () if known else others)
    found = {owner.name: owner for owner in owners if owner}
    if len(found) > 1:
        raise DataError(
            f"The files mix {' and '.join(sorted(found))} loans. Give one kind at a time."
        )
    (publisher,) = found.values()
    if isinstance(publisher, AgencyPublisher) and data.vouching_for(()).columns:
        raise ConfigError(
            "data.columns adds columns only to a Lending Club file, and these are "
            f"{publisher.name}'s."
        )
    passed_over = [f"{Path(table.name).name} holds no loans" for table in others]
    return Recognised(publisher, known, passed_over)


@contextmanager
def pointing_to_history(publisher: Publisher, tables: Sequence[Table]) -> Iterator[None]:
    """Where a mapping of totals fails on a monthly tape, say that this is why."""
    try:
        yield
    except DataError as error:
        monthly = monthly_in(tables) if isinstance(publisher, Mapped) else None
        if monthly is None:
            raise
        raise DataError(
            f"{monthly.tables[0].name} seems to have a row for each loan and month. If so, map "
            "the monthly columns in [data.history]: `backtest inspect` without a config prints a "
            f"mapping to start from. With one row for each loan, it is refused: {error}"
        ) from error


def _owns(publisher: Publisher, table: Table) -> bool:
    has_read = isinstance(publisher, RowForEachLoan) and publisher.has_read(table)
    return has_read or publisher.recognises(table)


def _is_like_loans(table: Table) -> bool:
    return could_hold_loans(table, header_of(table))


def _mapped(data: Data) -> Mapped | Servicing | None:
    if data.history:
        return Servicing(data)
    return Mapped(data) if data.mapping else None


def _width(table: Table) -> int:
    """A table as wide as the loans' is most likely more of them, without their header."""
    return max(map(len, table.head))
