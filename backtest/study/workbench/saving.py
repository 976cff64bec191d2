"""A strategy saved from the workbench, as a config or as a run. Nothing is overwritten."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from backtest.config import Config
from backtest.errors import LedgerError
from backtest.results import sharing
from backtest.study.claiming import NAME_LENGTH
from backtest.study.parts import Parts
from backtest.study.running import run
from backtest.study.workbench.counting import SAVED, home_of
from backtest.tape.core import Tape

NEEDS_ITS_LEDGER = (
    "# Some of this strategy's forecasts were frozen on an earlier download or by an earlier\n"
    "# release. They are in the folder `out`: a run into any other would make new ones.\n"
)


def saved_run(folder: Path, config: Config, tape: Tape, parts: Parts) -> Path:
    """Run a config into a new folder, on a copy of the ledger in `folder`."""
    with _writing(folder):
        place = _new_folder(folder, config.name)
        try:
            sharing.copy_ledger(folder / "ledger", place / "ledger")
            run(config, tape, place, model=parts.model, features=parts.features, keep_loans=False)
        except BaseException:
            shutil.rmtree(place, ignore_errors=True)
            raise
    return place


def saved_config(folder: Path, config: Config, tape: Tape) -> Path:
    """Write a config. If a new walk would not give the ledger's forecasts, it gets a copy."""
    text = config.to_toml()
    with _writing(folder):
        if not sharing.is_as_a_new_walk(folder / "ledger", tape.fingerprint):
            place = _new_folder(folder, config.name)
            sharing.copy_ledger(folder / "ledger", place / "ledger")
            text = NEEDS_ITS_LEDGER + Config.load(config, {"out": place}).to_toml()
        paths = _places(folder, config.name, ".toml")
        while True:
            path = next(paths)
            if path.is_file() and path.read_bytes() == text.encode():
                return path
            with suppress(FileExistsError), path.open("xb") as file:
                file.write(text.encode())
                return path


def _new_folder(folder: Path, name: str) -> Path:
    places = _places(folder, name)
    while True:
        place = next(places)
        with suppress(FileExistsError):
            place.mkdir()
            return place


def _places(folder: Path, name: str, suffix: str = "") -> Iterator[Path]:
    """A safe file name, and then the same with a number."""
    saved = home_of(folder) / SAVED
    saved.mkdir(exist_ok=True)
    safe = re.sub(r"\W+", "-", name).strip("-")[:NAME_LENGTH] or "strategy"
    yield saved / f"{safe}{suffix}"
    for number in count(2):
        yield saved / f"{safe}-{number}{suffix}"


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LedgerError(f"Nothing can be saved in {home_of(folder) / SAVED}: {error}.") from None
