"""Seeded synthetic loan files in the publishers' own layouts."""

import re
from pathlib import Path

from backtest.disk import check_replaceable
from backtest.errors import ConfigError
from backtest.synthetic import fannie_mae, lending_club

FORMATS = ("lending-club", "fannie-legacy", "fannie")
QUARTER_FILE = r"synthetic_((Acquisition|Performance)_\d{4}Q[1-4]\.txt|\d{4}Q[1-4]\.csv)"
FIRST_LINE_BYTES = 1000


def synth(
    out: str | Path,
    loans: int,
    *,
    format: str = "lending-club",
    seed: int = 0,
    daily: bool = False,
    crisis: bool = True,
) -> Path:
    """Write a synthetic tape: a CSV file for Lending Club, a folder for Fannie Mae.

    The seed sets the risk coefficients as well as the draws. `daily` dates a Lending Club tape
    to the day, as the files of 2013 were. Without the `crisis`, the same mortgages live through
    calm years.
    """
    path = Path(out).expanduser()
    if format not in FORMATS:
        raise ConfigError(f"Unknown format '{format}'. Choose one of: {', '.join(FORMATS)}.")
    if loans < 1 or seed < 0:
        raise ConfigError("A synthetic tape needs at least 1 loan and a seed of 0 or more.")
    if format == "lending-club":
        check_replaceable([path], _is_download, "a synthetic tape")
        lending_club.write(path, loans, seed, daily)
    else:
        quarters = path.glob("synthetic_*[0-9]Q[1-4].*")
        check_replaceable(quarters, _is_quarter, "a synthetic tape")
        fannie_mae.write(path, loans, seed, legacy=format == "fannie-legacy", crisis=crisis)
    return path


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(FIRST_LINE_BYTES)


def _is_download(path: Path) -> bool:
    return _first_line(path) == f"{lending_club.TITLE}\n".encode()


def _is_quarter(path: Path) -> bool:
    """A performance file names no seller, so its acquisition file speaks for it."""
    if not re.fullmatch(QUARTER_FILE, path.name):
        return False
    with_seller = path.with_name(path.name.replace("Performance", "Acquisition"))
    return with_seller.is_file() and fannie_mae.SELLER.encode() in _first_line(with_seller)
