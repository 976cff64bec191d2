"""Files as people save them, read as tables. Nothing here knows what a loan is."""

import glob
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtest.errors import DataError
from backtest.tables.base import MAX_WORKBOOK_BYTES, Table, check_unpacking, readable
from backtest.tables.frames import FrameTable, ParquetTable, sheets
from backtest.tables.text import TextTable

TEXT = (".csv", ".tsv", ".txt", ".psv")
SUFFIXES = (*TEXT, ".gz", ".zip", ".parquet", ".xlsx", ".xls")

__all__ = ["FrameTable", "Table", "find", "one_table", "tables"]


def find(paths: Iterable[str | Path]) -> list[Path]:
    """The files that these files, folders and globs name, each once."""
    files: list[Path] = []
    for given in paths:
        path = Path(given).expanduser()
        matches = [path] if path.exists() else [Path(match) for match in glob.glob(str(path))]  # noqa: PTH207
        if not matches:
            raise DataError(f"There is no file {given}. Check the path.")
        for match in matches:
            inside = _tables_under(match) if match.is_dir() else [match]
            if not (found := sorted(inside)):
                raise DataError(f"The folder {match} has no {', '.join(SUFFIXES)} files.")
            files += found
    return list({file.resolve(): file for file in files}.values())


def _tables_under(folder: Path) -> Iterator[Path]:
    """Results that were written among the data are not data."""
    for path in folder.iterdir():
        if not path.is_dir():
            yield from filter(_is_table, [path])
        elif not any(path.glob("ledger*/")):
            yield from _tables_under(path)


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))


def tables(path: Path) -> list[Table]:
    """The tables in a file: one, or one for each text file in a zip archive."""
    with readable(str(path)):
        suffix = path.suffix.lower()
        if not path.stat().st_size:
            raise DataError(f"{path} is empty. Download or export it again.")
        if suffix == ".parquet":
            return [ParquetTable(path)]
        if suffix == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_unpacking(str(path), path.stat().st_size, unpacked, MAX_WORKBOOK_BYTES)
        if suffix in (".xlsx", ".xls"):
            return sheets(path)
        if suffix != ".zip":
            return [TextTable(path)]
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _is_table(Path(member.filename))]
        check_unpacking(str(path), path.stat().st_size, sum(each.file_size for each in members))
        if not members or any(Path(each.filename).suffix.lower() not in TEXT for each in members):
            raise DataError(f"{path} must hold only text tables ({', '.join(TEXT)}). Unpack it.")
        return [TextTable(path, member.filename) for member in members]


def one_table(path: str | Path) -> Table:
    found = [table for file in find([path]) for table in tables(file)]
    if len(found) != 1:
        raise DataError(f"{path} holds {len(found)} tables, where one is needed.")
    return found[0]
