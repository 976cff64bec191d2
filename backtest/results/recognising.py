"""Whether a file is one that we wrote, judged by its content: a name proves nothing."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from backtest.tables.own import json_object

# Every page that we write has these lines near its top.
PAGE_MARK = (
    b"script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:\">\n"
    b'<link rel="icon" href="data:,">\n'
)
PAGE_HEAD_BYTES = 1000


def is_page(path: Path) -> bool:
    """Whether this is a report or an inspection page."""
    with path.open("rb") as file:
        return PAGE_MARK in file.read(PAGE_HEAD_BYTES)


def is_json(path: Path, keys: Sequence[str]) -> bool:
    """Whether this is a JSON object with all these keys."""
    return set(keys) <= json_object(path).keys()


def is_parquet(path: Path, columns: Sequence[str]) -> bool:
    """Whether this has these columns and our compression, which a user's own save would change."""
    if not path.is_file():
        return False
    import pyarrow.parquet  # slow to import, and a new folder never needs it

    try:
        stored = pyarrow.parquet.read_metadata(path)
    except (OSError, ValueError):
        return False
    if not set(columns) <= set(stored.schema.names):
        return False
    return not stored.num_rows or stored.row_group(0).column(0).compression.startswith("LZ4")


def is_csv(path: Path, header: Sequence[str]) -> bool:
    """Whether this has exactly this header, and whole rows laid out as we write them."""
    first_line = f"{','.join(header)}\r\n".encode()
    with path.open("rb") as file:
        if file.read(len(first_line)) != first_line:
            return False
        content = file.read()
    try:
        rows = list(csv.reader(io.StringIO(content.decode(), newline="")))
    except (ValueError, csv.Error):
        return False
    rewritten = io.StringIO()
    csv.writer(rewritten).writerows(rows)
    return rewritten.getvalue().encode() == content and all(len(row) == len(header) for row in rows)
