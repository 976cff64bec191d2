"""`workbench.json`: what was tried on a run, what is pinned, and whether the seal was opened.

It changes after the run is stored, so it is none of the folder's checksummed files.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from backtest.config.fields import Day
from backtest.disk import write_atomically
from backtest.errors import LedgerError
from backtest.portfolio.tries import DRAWS, drawn_luck, is_tested, tries_as_lucky
from backtest.portfolio.uncertainty import Estimate
from backtest.results.folder import FORMAT_VERSION, check_version
from backtest.tables.own import WORKBENCH, json_object

LUCK = np.dtype("<f2")  # three digits are more than the draws can tell
LOCK = f".{WORKBENCH}.lock"
WAIT_SECONDS = 30


class Entry(BaseModel):
    """A part of the file."""

    model_config = ConfigDict(
        extra="forbid", ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )


class Tally(Entry):
    """Distinct strategies, and all that the verdict on luck needs to know of them."""

    keys: list[str] = []
    tested: int = 0  # those that luck could have helped
    best_luck: bytes = b""  # the best `drawn_luck` of any, in each draw

    @field_validator("best_luck")
    @classmethod
    def _is_whole(cls, luck: bytes) -> bytes:
        if len(luck) not in (0, DRAWS * LUCK.itemsize):
            raise ValueError("it is cut short")
        return luck

    def add(self, key: str | None, lift: Estimate | None) -> bool:
        """Count a strategy, and say whether it is new. One that bought nothing has no key."""
        if key is None or key in self.keys:
            return False
        self.keys.append(key)
        if lift and is_tested(lift):
            self.tested += 1
            luck = drawn_luck(lift).astype(LUCK)
            if self.best_luck:
                luck = np.maximum(luck, np.frombuffer(self.best_luck, LUCK))
            self.best_luck = luck.tobytes()
        return True

    @property
    def independent_tries(self) -> float:
        """How many unrelated strategies these amount to."""
        if not self.best_luck:
            return 1.0
        return tries_as_lucky(np.frombuffer(self.best_luck, LUCK), self.tested)


class Opened(Entry):
    """The first look at the sealed months."""

    when: datetime
    how: Literal["reveal", "report"]
    tries: int


class Pinned(Entry):
    """A strategy's settings."""

    filter: str | None
    rank: str | None
    share: float | None
    price: float | str
    start: date | None
    end: date | None


class SearchLog(Entry):
    """The whole file."""

    format_version: int = FORMAT_VERSION
    sealed_from: Day | None = None
    opened: Opened | None = None
    pins: dict[str, Pinned] = {}
    bars_seen: dict[str, int] = {}  # the most in a chart, by the column charted
    bars_chosen_from: dict[str, int] = {}  # the same, once a later strategy has read the column
    tried: Tally = Tally()
    revealed: Tally = Tally()  # on the sealed months


def read_log(folder: Path) -> SearchLog:
    """As it stands. A run that was never explored has an empty one."""
    path = folder / WORKBENCH
    try:
        return SearchLog.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return SearchLog()
    except (OSError, ValidationError):
        check_version(json_object(path), path)
        raise LedgerError(
            f"{path} is damaged, or is not the workbench's. Restore it, or move it away: the count "
            "of tries then starts again, and verdicts will not allow for the earlier ones."
        ) from None


@contextmanager
def changing(folder: Path) -> Iterator[SearchLog]:
    """The log, held against other threads and processes. Any change to it is stored."""
    try:
        with FileLock(folder / LOCK, timeout=WAIT_SECONDS):
            log = read_log(folder)
            before = log.model_dump_json(indent=1)
            yield log
            after = log.model_dump_json(indent=1)
            if after != before:
                write_atomically(folder / WORKBENCH, after.encode())
    except OSError as error:
        raise LedgerError(
            f"The count of tries cannot be stored in {folder}: {error}. Make the folder writable, "
            "or explore a copy of it."
        ) from None
