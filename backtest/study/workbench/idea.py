"""A strategy as the workbench varies it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from operator import attrgetter
from typing import Self

from backtest.config import Config
from backtest.errors import BacktestError, ConfigError
from backtest.features.sql.parsing import TOKEN
from backtest.study.workbench.conditions import bracketed

SETTINGS = {
    "filter": "selection.filter",
    "rank": "selection.rank",
    "share": "selection.share",
    "price": "purchase.price",
    "start": "walk.start",
    "end": "walk.end",
}


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """Mark an error with the part of a strategy that is at fault."""
    try:
        yield
    except BacktestError as error:
        error.key = error.key or key
        raise


@dataclass(frozen=True, kw_only=True)
class Idea:
    """Six settings of a config. Each may be given as text, and empty text leaves it unset.

    >>> Idea(filter="dti < 20", rank="annual_rate", share=0.2, start="2010-01")
    """

    filter: str | None = None
    rank: str | None = None
    share: float | None = None
    price: float | str = 1.0
    start: date | None = None
    end: date | None = None

    def __post_init__(self) -> None:
        for name, key in SETTINGS.items():
            value = getattr(self, name)
            if isinstance(value, str):
                value = value.strip() or None
            with blaming(name):
                checked = Config.load(Config(), {key: value})
            object.__setattr__(self, name, attrgetter(key)(checked))
        if self.start and self.end and self.start > self.end:
            with blaming("end"):
                raise ConfigError(f"The last date, {self.end}, is before the first, {self.start}.")

    @classmethod
    def of(cls, config: Config) -> Self:
        """A config's own."""
        return cls(**{name: attrgetter(key)(config) for name, key in SETTINGS.items()})

    def where(self, condition: str) -> Self:
        """The same, but a loan must also meet this condition."""
        parts = [part for part in (self.filter, condition.strip()) if part]
        if len(parts) > 1:
            parts = [_as_operand(part) for part in parts]
        return replace(self, filter=" AND ".join(parts))

    def applied_to(self, config: Config) -> Config:
        """The config with these settings. Dates beyond its own have no forecasts, so are cut."""
        walk = config.walk
        within = {
            "start": max(filter(None, [self.start, walk.start]), default=None),
            "end": min(filter(None, [self.end, walk.end]), default=None),
        }
        for name, key in SETTINGS.items():
            with blaming(name):
                config = Config.load(config, {key: within.get(name, getattr(self, name))})
        return config


def _as_operand(condition: str) -> str:
    """A condition that means the same beside AND."""
    depth = 0
    for token in TOKEN.findall(condition):
        depth += {"(": 1, ")": -1}.get(token, 0)
        is_comment = not token
        if is_comment or (not depth and token.upper() == "OR"):
            return bracketed(condition)
    return condition
