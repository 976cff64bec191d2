"""Seeded synthetic loan files in the publishers' own layouts."""

from pathlib import Path

from backtest.errors import ConfigError
from backtest.synthetic import fannie_mae, lending_club

FORMATS = ("lending-club", "fannie-legacy", "fannie")


def synth(
    out: str | Path, loans: int, *, format: str = "lending-club", seed: int = 0, daily: bool = False
) -> Path:
    """Write a synthetic tape: a CSV file for Lending Club, a folder for Fannie Mae.

    The seed sets the risk coefficients as well as the draws. `daily` dates a Lending Club tape
    to the day, as the files of 2013 were.
    """
    path = Path(out)
    if format not in FORMATS:
        raise ConfigError(f"Unknown format '{format}'. Choose one of: {', '.join(FORMATS)}.")
    if loans < 1 or seed < 0:
        raise ConfigError("A synthetic tape needs at least 1 loan and a seed of 0 or more.")
    if format == "lending-club":
        lending_club.write(path, loans, seed, daily)
    else:
        fannie_mae.write(path, loans, seed, legacy=format == "fannie-legacy")
    return path
