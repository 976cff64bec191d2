"""What a command reads, and the results folder that it may write to without harming that."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from backtest.config import Config, reading
from backtest.disk import digest
from backtest.results import folder as stored
from backtest.results import sharing
from backtest.results.spec import Spec, spec_digest
from backtest.study.loading import ConfigSource, DataSource
from backtest.study.parts import Parts
from backtest.tables import find
from backtest.tables.own import LEDGER_FOLDERS, SUMMARY
from backtest.tape.core import Tape

NAME_LENGTH = 60
TAG_LENGTH = 6
RESULT_TAG_LENGTH = 10  # hundreds of results may share a name


def files_named(data: DataSource) -> Iterator[Path]:
    """The files behind a path, a list of paths or a tape. A frame has none."""
    if isinstance(data, Tape):
        yield from filter(Path.is_file, map(Path, data.read_with.paths))
    elif isinstance(data, str | Path):
        yield from find([data])
    elif isinstance(data, list | tuple) and data:
        yield from find(data)


def files_read(configs: Sequence[Config], data: DataSource) -> Iterator[Path]:
    """The loan files, and every other file that these configs name: series, payments, scores."""
    others: set[Path] = set()

    def note(_: str, path: str) -> str:
        others.add(Path(path))
        return path

    for config in configs:
        table = config.model_dump(mode="json", exclude={"out": True, "data": {"paths"}})
        reading.change_paths(table, note)
    yield from others
    for source in {config.data.paths for config in configs} if data is None else [data]:
        yield from files_named(source)


def edited_configs(folder: Path, sources: Sequence[ConfigSource]) -> Iterator[Path]:
    """The config files that hold a user's work. One that the folder's result wrote holds none."""
    for source in sources:
        if isinstance(source, str | Path):
            path = reading.locate(source)
            if not stored.is_as_written(folder, path):
                yield path


def folder_name(name: str, *identity: str, tag_length: int = TAG_LENGTH) -> str:
    """A safe file name, with a tag that differs where the identity does."""
    safe = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip("-.")[:NAME_LENGTH] or "strategy"
    return f"{safe}-{digest(' '.join(identity).encode())[:tag_length]}"


def settings_text(config: Config) -> str:
    """The settings that were chosen, the same wherever the files lie."""
    placeless: Any = {"out": True, "data": {"paths"}}
    table = config.model_dump(mode="json", exclude=placeless, exclude_defaults=True)
    reading.change_paths(table, lambda _, path: Path(path).name)
    return json.dumps(table, sort_keys=True)


def place_of_strategy(name: str) -> str:
    """Where a comparison keeps one strategy's files."""
    return f"strategies/{folder_name(name, name)}"


@dataclass(frozen=True)
class Destination:
    """Where a run or a comparison is stored. `out` is checked at once, before any loan is read."""

    kind: Literal["run", "comparison"]
    out: str | Path | None
    under: str | Path | None  # where a folder is named for it, if there is no `out`
    sources: Sequence[ConfigSource]
    configs: Sequence[Config]
    data: DataSource

    def __post_init__(self) -> None:
        if self.out:
            self._check(Path(self.out).expanduser())

    @contextmanager
    def held(self, name: str, *identity: str) -> Iterator[Path | None]:
        """Be the folder's only writer. Gives None if nothing is to be stored."""
        if self.out:
            folder = Path(self.out).expanduser()
        elif self.under:
            named = folder_name(name, *identity, tag_length=RESULT_TAG_LENGTH)
            folder = Path(self.under).expanduser() / named
            self._check(folder)
        else:
            yield None
            return
        with stored.claimed(folder, self.kind):
            yield folder

    @contextmanager
    def held_for_run(self, config: Config, fingerprint: str, parts: Parts) -> Iterator[Path | None]:
        """As `held`, for the run of a config that has been filled in.

        Each distinct strategy is named a folder of its own, whose ledger starts from a neighbour's.
        """
        walk = config.walk_spec.identity(parts.model)
        identity = [spec_digest(walk), fingerprint, settings_text(config)]
        with self.held(config.name, *identity) as folder:
            if folder:
                self.seed(folder, folder / LEDGER_FOLDERS["run"], walk, fingerprint)
            yield folder

    def seed(self, folder: Path, ledger: Path, walk: Spec, fingerprint: str) -> None:
        """Spare a ledger of the held folder the walk that another folder under `under` has made."""
        if self._is_named_by_us and not (folder / SUMMARY).exists():
            sharing.seed(ledger, folder.parent, walk, fingerprint)

    @property
    def _is_named_by_us(self) -> bool:
        return bool(self.under) and not self.out

    def _check(self, folder: Path) -> None:
        inputs = chain(files_read(self.configs, self.data), edited_configs(folder, self.sources))
        compared = self.configs if self.kind == "comparison" else ()
        subfolders = [place_of_strategy(config.name) for config in compared]
        stored.check_claim(folder, self.kind, inputs, subfolders)
