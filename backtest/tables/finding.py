"""From the paths that a user gives to the files that hold tables, and those that do not."""

import glob
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from backtest.errors import DataError
from backtest.tables import formats
from backtest.tables.formats import Format, Use
from backtest.tables.limits import check_unpacking, readable
from backtest.tables.own import own_entries
from backtest.tables.sources import Source

UNSEEN_PREFIXES = (".", "~$")  # hidden files, and a spreadsheet's locks
UNSEEN_NAMES = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}
MOST_NAMED = 5


@dataclass(frozen=True)
class Found:
    """Files to read, and a phrase such as `data/a.pdf is a PDF document` for each of the rest."""

    files: list[Path]
    passed_over: list[str]


@dataclass(frozen=True)
class Contents:
    """What can be read in one file, and what is passed over in it."""

    sources: dict[Source, Format]
    passed_over: list[str]


def find(paths: Iterable[str | Path]) -> list[Path]:
    """The files with tables that these files, folders and globs name, each once."""
    return find_named(paths).files


def find_named(paths: Iterable[str | Path]) -> Found:
    """As `find`, with each file and zip member that holds no table named.

    A file that may hold a table, but is damaged or in a format that is not read, is refused.
    """
    files: dict[Path, Path] = {}
    passed_over: list[str] = []
    for given in paths:
        path = Path(given).expanduser()
        inside = {file: contents(file, asked_for=file == path) for file in _files_at(path)}
        others = [phrase for each in inside.values() for phrase in each.passed_over]
        useful = [file for file, each in inside.items() if each.sources]
        if not useful:
            raise no_tables(given, others)
        for file in useful:
            files.setdefault(file.resolve(), file)
        passed_over += others
    return Found(list(files.values()), list(dict.fromkeys(passed_over)))


def no_tables(place: str | Path, passed_over: list[str]) -> DataError:
    """The error for a folder or an archive with nothing to read."""
    reasons = f" ({'; '.join(passed_over[:MOST_NAMED])})" if passed_over else ""
    return DataError(f"{place} has no tables{reasons}. Give text, Parquet or workbook files.")


def contents(path: Path, asked_for: bool) -> Contents:
    """A file's tables. One that was `asked_for` by name is never passed over."""
    with readable(str(path)):
        whole = Source(path)
        found = {whole: formats.format_of(whole)}
        if found[whole] == formats.ZIP:
            found = {member: formats.format_of(member) for member in _members(path)}
    sources = {}
    passed_over = []
    for source, kind in found.items():
        needed = formats.should_be_a_table(source, kind) or (asked_for and source == whole)
        if kind.use == Use.READ:
            sources[source] = kind
        elif needed and kind == formats.PROSE:  # reading it will show what is wrong, and where
            sources[source] = formats.TEXT
        elif needed or kind.use == Use.CONVERT:
            raise _unreadable(source, kind)
        else:
            passed_over.append(f"{source.name} is {kind.name}")
    return Contents(sources, passed_over)


def _unreadable(source: Source, kind: Format) -> DataError:
    if kind == formats.EMPTY:
        return DataError(f"{source.name} is empty. Download or export it again.")
    return DataError(
        f"{source.name} is {kind.name}, which cannot be read as a table. Get its table as CSV, "
        "Parquet or a workbook, or leave the file out."
    )


def _members(path: Path) -> list[Source]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    check_unpacking(str(path), path.stat().st_size, sum(each.file_size for each in members))
    names = [member.filename for member in members]
    if len(set(names)) < len(names):
        raise DataError(f"{path} holds two files of one name. Unpack it, and keep both.")
    seen = (name for name in names if not any(map(_is_unseen, PurePosixPath(name).parts)))
    return [Source(path, name) for name in seen]


def _files_at(path: Path) -> Iterator[Path]:
    if path.exists():
        yield from _files_under(path, set()) if path.is_dir() else [path]
        return
    matches = sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
    if not matches:
        raise DataError(f"There is no file {path}. Check the path.")
    own = {folder: own_entries(folder) for folder in {match.parent for match in matches}}
    for match in matches:
        if match.name not in own[match.parent] and not _is_unseen(match.name):
            yield from _files_at(match) if match.is_dir() else [match]


def _files_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:  # a link has led back here
        return
    visited.add(folder.resolve())
    with readable(str(folder)):
        own = own_entries(folder)
        paths = sorted(folder.iterdir())
    for path in paths:
        if path.name in own or _is_unseen(path.name):
            continue
        if path.is_dir():
            yield from _files_under(path, visited)
        elif path.is_file() or not path.exists():  # a broken link is refused when it is opened
            yield path


def _is_unseen(name: str) -> bool:
    return name != ".." and (name.startswith(UNSEEN_PREFIXES) or name.lower() in UNSEEN_NAMES)
