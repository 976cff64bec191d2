"""A config's column mapping under the plain names that tables are read by."""

from backtest.config.data import Columns
from backtest.tables.base import plain

UNITS = {"rate_unit", "term_unit"}  # the keys that name no column


def signed(name: str) -> str:
    """A plain column name that keeps the `-` that subtracts it."""
    return f"-{plain(name)}" if name.startswith("-") else plain(name)


def plain_names(columns: Columns) -> Columns:
    """The same mapping, without letter case, spaces or punctuation in the names."""
    given = columns.model_dump(exclude_none=True, exclude=UNITS)
    return columns.model_copy(
        update={
            key: plain(value) if isinstance(value, str) else tuple(map(signed, value))
            for key, value in given.items()
        }
    )


def as_given(columns: Columns) -> dict[str, str]:
    """The config's own spelling of each plain name."""
    values = columns.model_dump(exclude_none=True, exclude=UNITS).values()
    names = (name for value in values for name in ([value] if isinstance(value, str) else value))
    return {plain(name): name.removeprefix("-") for name in names}
