"""How a text table is written, judged on its first lines."""

import csv
import re
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from backtest.tables import numbers
from backtest.tables.formats import SEPARATORS

QUOTED = re.compile(r'"[^"]*"')
R_WORDS = {"NA", "TRUE", "FALSE", "NaN", "Inf"}  # R quotes every other word
CELLS_TO_SHOW_A_MARK = 2
FEWEST_ROWS = 2  # a header and a row
_CSV_LIMIT = threading.Lock()


@dataclass(frozen=True)
class DecimalMark:
    """`in_doubt` if the file gives too little to tell what 1.234 and 1,234 mean."""

    comma: bool
    in_doubt: bool


def split(lines: Sequence[str], separator: str, most: int | None = None) -> list[list[str]]:
    """Rows of fields, up to `most`. The csv module's limit is the process's, so it is put back."""
    with _CSV_LIMIT:
        callers_limit = csv.field_size_limit()
        csv.field_size_limit(max(callers_limit, sum(map(len, lines))))
        try:
            return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), most))
        finally:
            csv.field_size_limit(callers_limit)


def separator_of(lines: Sequence[str]) -> str:
    """The mark that splits most lines alike, so that no one line or cell decides."""
    unquoted = [QUOTED.sub("", line) for line in lines]

    def evidence(mark: str) -> tuple[int, int, int]:
        counts = Counter(line.count(mark) for line in unquoted)
        alike = max((count * often for count, often in counts.items() if often > 1), default=0)
        return alike, sum(mark in line for line in unquoted), sum(counts.elements())

    spaced_as_r_does = lines and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', lines[0])
    return " " if spaced_as_r_does else max(SEPARATORS, key=evidence)


def decimal_mark(cells: Iterable[str], separator: str) -> DecimalMark:
    """The mark that most numbers show. One cell alone does not settle it."""
    lead = numbers.commas_over_points(cells)
    if abs(lead) >= CELLS_TO_SHOW_A_MARK:
        return DecimalMark(comma=lead > 0, in_doubt=False)
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    return DecimalMark(comma=lead > 0, in_doubt=lead > 0 or separator == ";")


def quotes_only_text(lines: Sequence[str], separator: str) -> bool:
    """Whether words are quoted and numbers are bare, as R writes. A bare NA is then missing."""
    unquoted = QUOTED.sub("", "".join(lines)).partition('"')[0]
    bare = {cell.strip() for line in unquoted.splitlines() for cell in line.split(separator)}
    bare.discard("")
    return bool(bare) and not any(cell[0].isalpha() for cell in bare - R_WORDS)


def lines_in_header(lines: Sequence[str], separator: str) -> int:
    """How many lines a header at the very top takes, since a spreadsheet keeps breaks in names."""
    rows = split(lines, separator, FEWEST_ROWS)
    if len(rows) < FEWEST_ROWS or len(rows[0]) != len(rows[1]):
        return 1
    if any(separator in name or name[:1].isdigit() for name in rows[0]):
        return 1  # it is data, or a stray quote has run on into data
    return 1 + sum(name.count("\n") for name in rows[0])


def has_unheaded_row_names(lines: Sequence[str], separator: str) -> bool:
    """Whether each row starts with a name of its own that the header leaves out, as R's may."""
    top = split(lines, separator, FEWEST_ROWS)
    if len(top) == FEWEST_ROWS and all(top) and len(top[1]) != len(top[0]) + 1:
        return False
    header, *rows = filter(None, split(lines, separator))
    whole_rows = rows[:-1] or rows  # the lines may break off inside the last
    if {len(row) for row in whole_rows} != {len(header) + 1}:
        return False
    names = [row[0] for row in whole_rows]
    if len(set(names)) < len(names):
        return False
    counted = any(names == [str(at + start) for at in range(len(names))] for start in (0, 1))
    quoted = lines[1].startswith('"') and quotes_only_text(lines, separator)
    ends_in_a_separator = not any(row[-1].strip() for row in whole_rows)
    return (counted or quoted) and not ends_in_a_separator
