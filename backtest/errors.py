"""The errors that a user can act on. The command prints them and exits with status 2."""

import difflib
from collections.abc import Iterable


class BacktestError(Exception):
    """Something the user can fix; the message says what was found and what to do."""

    key: str | None = None  # on the workbench, the part of a strategy that is at fault


class ConfigError(BacktestError):
    """A config key or value is wrong."""


class DataError(BacktestError):
    """A file is missing, damaged, ambiguous or not enough to run on."""


class LookAheadError(BacktestError):
    """A feature, rule or score would use what was not known at its date."""


class FitError(BacktestError):
    """A model could not be fitted, so no score was frozen."""


class LedgerError(BacktestError):
    """A results folder is damaged, in use, or belongs to another walk."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or nothing if none is near."""
    spellings = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
