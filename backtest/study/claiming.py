"""What a command reads, and the results folder that it may write to without harming that."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from backtest.config import Config, reading
from backtest.results import folder as stored
from backtest.study.loading import ConfigSource, DataSource
from backtest.tables import find
from backtest.tape.core import Tape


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
        if not isinstance(source, Config):
            path = reading.locate(source)
            if not stored.is_as_written(folder, path):
                yield path


@contextmanager
def holding(folder: Path | None, kind: str) -> Iterator[None]:
    """Be the only writer to a results folder, if there is one."""
    if folder is None:
        yield
    else:
        with stored.claimed(folder, kind):
            yield
