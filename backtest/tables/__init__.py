"""Files as people save them, read as tables. Nothing here knows what a loan is."""

from collections.abc import Collection
from pathlib import Path

from backtest.errors import DataError
from backtest.tables import formats, frames
from backtest.tables.base import Table
from backtest.tables.finding import Found, contents, find, find_named, no_tables
from backtest.tables.frames import FrameTable
from backtest.tables.limits import readable
from backtest.tables.text import TextTable

__all__ = ["Found", "FrameTable", "Table", "find", "find_named", "one_table", "tables"]

NAMES_SHOWN = 3


def tables(path: Path) -> list[Table]:
    """The tables in a file: one, or one for each sheet of a workbook and member of an archive."""
    inside = contents(path, asked_for=True)
    if not inside.sources:
        raise no_tables(path, inside.passed_over)
    found: list[Table] = []
    for source, kind in inside.sources.items():
        with readable(source.name):
            match kind:
                case formats.WORKBOOK:
                    found += frames.sheets(source)
                case formats.PARQUET:
                    found.append(frames.parquet(source))
                case formats.FEATHER:
                    found.append(frames.feather(source))
                case _:
                    found.append(TextTable(source))
    return found


def one_table(path: str | Path, wanted: Collection[str] = ()) -> Table:
    """The only table at a path, leaving aside a workbook's cover and notes.

    Those are the sheets with under half as many of the `wanted` columns as the best sheet has.
    If no sheet has any, they are those with under half as many rows of figures at their top.
    """
    files = find([path])
    found = [table for file in files for table in tables(file)]
    if len(files) == 1 and all(table.trimmed for table in found):
        scores = [len(set(wanted).intersection(table.header(wanted).names)) for table in found]
        if not any(scores):
            scores = [_rows_of_figures(table) for table in found]
        best = max(scores)
        found = [table for table, score in zip(found, scores, strict=True) if 2 * score >= best]
    if len(found) != 1:
        names = ", ".join(table.name for table in found[:NAMES_SHOWN])
        raise DataError(f"{path} holds {len(found)} tables ({names}), where one is needed.")
    return found[0]


def _rows_of_figures(table: Table) -> int:
    return sum(sum(cell[:1].isdigit() for cell in row) > 1 for row in table.head)
