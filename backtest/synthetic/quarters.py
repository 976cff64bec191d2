"""Writes synthetic mortgages into a folder, a file or a pair for each quarter."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from backtest.disk import check_replaceable
from backtest.errors import ConfigError
from backtest.months import first_days
from backtest.synthetic.mortgages import SELLER, Chunk, chunks

LayOut = Callable[[Chunk], dict[str, pl.DataFrame]]  # rows, by their file's name

PREFIX = "synthetic_"
# A performance file names no seller, so the other file of its pair speaks for it.
PAIRS = {"Performance": "Acquisition", "historical_data_time": "historical_data", "perf": "orig"}
QUARTER = r"\d{4}Q[1-4]"
FIRST_LINE_BYTES = 1000
DATES = (
    *("period", "origination", "first_payment", "maturity", "code_month", "last_paid"),
    *("foreclosure", "disposition"),
)
CALENDAR_MONTHS = 900  # from 1970 to past the last maturity


def write(folder: Path, lay_out: LayOut, loans: int, seed: int, crisis: bool) -> None:
    """Replace the folder's synthetic quarters. Every layout holds the same loans."""
    check_replaceable(folder.glob(f"{PREFIX}*[0-9]Q[1-4].*"), _is_ours, "a synthetic tape")
    if folder.is_file():
        raise ConfigError(f"{folder} is a file. Name a folder for the mortgage files.")
    old = list(folder.glob("*[0-9]Q[1-4].*"))
    if real := [path for path in old if not path.name.startswith(PREFIX)]:
        raise ConfigError(f"{folder} holds {real[0].name}, which is not synthetic. Choose another.")
    for path in old:
        path.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    for chunk in chunks(loans, seed, crisis):
        for name, rows in lay_out(chunk).items():
            with (folder / f"{PREFIX}{name}").open("ab") as file:
                rows.write_csv(file, separator="|", include_header=False, quote_style="never")


def fields(
    frame: pl.DataFrame, positions: Mapping[str, int], width: int, date_form: str
) -> pl.DataFrame:
    """The frame's columns in a file's positions, with its months spelled out."""
    spelled = first_days(np.arange(CALENDAR_MONTHS)).dt.strftime(date_form)
    frame = frame.with_columns(
        spelled.gather(frame[name]).alias(name) for name in DATES if name in frame.columns
    )
    names = {at: name for name, at in positions.items() if name in frame.columns}
    return frame.select(
        (pl.col(names[at]) if at in names else pl.lit(None, pl.String)).alias(str(at))
        for at in range(1, width + 1)
    )


def _is_ours(path: Path) -> bool:
    halves = "|".join((*PAIRS, *PAIRS.values()))
    match = re.fullmatch(rf"{PREFIX}(?:({halves})_{QUARTER}\.txt|{QUARTER}\.csv)", path.name)
    if not match:
        return False
    if match[1] in PAIRS:
        path = path.with_name(path.name.replace(match[1], PAIRS[match[1]]))
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return SELLER.encode() in file.readline(FIRST_LINE_BYTES)
