"""What a lender's own status words mean, as `[data.statuses]` lists them."""

import numpy as np
import polars as pl

from backtest.config.data import Statuses
from backtest.errors import ConfigError
from backtest.tables.cells import Cells
from backtest.tape.core import DEFAULTED, OPEN, PAID, REMOVED, Late

NEVER_FUNDED = -1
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


def statuses_of(cells: Cells, name: str | None, statuses: Statuses, offered: bool) -> np.ndarray:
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
