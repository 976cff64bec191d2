"""Which publisher some tables are from, and which of them hold no loans."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from backtest.config.data import Data
from backtest.errors import ConfigError, DataError
from backtest.publishers.agencies.publisher import AgencyPublisher
from backtest.publishers.fannie_mae import FannieMae
from backtest.publishers.freddie_mac import FreddieMac
from backtest.publishers.lending_club.loans import LendingClub
from backtest.publishers.mapped import Mapped
from backtest.publishers.protocol import Publisher
from backtest.publishers.servicing import Servicing
from backtest.publishers.suggest import suggest_mapping
from backtest.tables import Table

LEAST_COLUMNS = 5  # a loan needs a date, an amount, a rate, a term and a status
# The layouts that need no mapping.
PUBLISHERS: tuple[Callable[[Data], Publisher], ...] = (LendingClub, FannieMae, FreddieMac)


class UnknownLayoutError(DataError):
    """A table is in no known layout. `mapping` is TOML to start a config from."""

    def __init__(self, table: Table) -> None:
        self.mapping = suggest_mapping(table)
        *others, last = (publisher(Data()).name for publisher in PUBLISHERS)
        known = f"{', '.join(others)} or {last}"
        super().__init__(
            f"{table.name} is not a {known} loan file. For another lender's file, give a config "
            "with [data.columns]; `backtest inspect` prints one to start from."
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
    publishers = [mapped] if mapped else [each(data) for each in PUBLISHERS]
    owners = [next((each for each in publishers if each.recognises(t)), None) for t in tables]
    known = [table for table, owner in zip(tables, owners, strict=True) if owner]
    others = [table for table in tables if table not in known]
    widths = set(map(_width, known))
    wide = [table for table in others if _width(table) >= LEAST_COLUMNS]
    unknown = [table for table in wide if _width(table) in widths or suggest_mapping(table)]
    if unknown or not known:
        table = (unknown or others)[0]
        if mapped:
            mapped.require_columns(table)
        raise UnknownLayoutError(table)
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


def _mapped(data: Data) -> Mapped | Servicing | None:
    if data.history:
        return Servicing(data)
    return Mapped(data) if data.mapping else None


def _width(table: Table) -> int:
    """A table as wide as the loans' is most likely more of them, without their header."""
    return max(map(len, table.head))
