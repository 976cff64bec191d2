"""Seeded synthetic loan files in the publishers' own layouts."""

from pathlib import Path

from backtest.disk import check_replaceable
from backtest.errors import ConfigError
from backtest.synthetic import fannie_mae, freddie_mac, lending_club, quarters, servicing

MORTGAGE_FORMATS = {
    "fannie-legacy": fannie_mae.legacy,
    "fannie": fannie_mae.single,
    "freddie-legacy": freddie_mac.legacy,
    "freddie": freddie_mac.release_47,
}
FORMATS = ("lending-club", *MORTGAGE_FORMATS, "servicing")


def synth(
    out: str | Path,
    loans: int,
    *,
    format: str = "lending-club",
    seed: int = 0,
    daily: bool = False,
    crisis: bool = True,
) -> Path:
    """Write a synthetic tape: a CSV file for Lending Club, a folder for mortgages.

    A `servicing` tape is one long file if `out` ends in .csv, and else a file for each month.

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
    elif format == "servicing":
        files = [path] if path.suffix == ".csv" else path.glob("synthetic_????-??.csv")
        check_replaceable(files, servicing.is_synthetic, "a synthetic tape")
        servicing.write(path, loans, seed)
    else:
        quarters.write(path, MORTGAGE_FORMATS[format], loans, seed, crisis)
    return path


def _is_download(path: Path) -> bool:
    title = f"{lending_club.TITLE}\n".encode()
    with path.open("rb") as file:
        return file.read(len(title)) == title
