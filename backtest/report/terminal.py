"""A Page's first screen as plain text."""

import io
import shutil
import textwrap

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from backtest.report.blocks import Page, PageTable

SIZE_WITHOUT_A_TERMINAL = (100, 24)
MOST_COLUMNS = 120
LEAST_NAME_WIDTH = 20
RULE_WIDTH = 3  # between two columns


def as_text(page: Page) -> str:
    """The title, the answers, their tables and the notes, wrapped to the terminal's width."""
    width = min(shutil.get_terminal_size(SIZE_WITHOUT_A_TERMINAL).columns, MOST_COLUMNS)
    notes = (textwrap.fill(f"Note: {note}", width, subsequent_indent="  ") for note in page.notes)
    paragraphs = [
        f"{page.title}\n{page.subtitle}",
        *(textwrap.fill(answer, width) for answer in page.answers),
        *(_grid(table, width) for table in page.tables),
        "\n".join(notes),
    ]
    return _printable("\n\n".join(filter(None, paragraphs)))


def _printable(text: str) -> str:
    """A name from a file or a config must not reach the terminal as a control code."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def _grid(table: PageTable, width: int) -> str:
    """Long names are folded. Figures are never cut, so a table may outgrow a narrow terminal."""
    grid = Grid(box=box.ASCII2, show_edge=False, pad_edge=False)
    # A unit goes below its heading, to keep the column narrow.
    name, *headings = (each.replace(" (", "\n(") for each in table.headings)
    grid.add_column(Text(name), justify="left", overflow="fold")
    needed = LEAST_NAME_WIDTH
    for at, heading in enumerate(headings, start=1):
        grid.add_column(Text(heading), justify="right", no_wrap=True)
        lines = [*heading.split("\n"), *(row[at] for row in table.cells)]
        needed += RULE_WIDTH + max(map(cell_len, lines))
    for row in table.cells:
        grid.add_row(*map(Text, row))
    buffer = io.StringIO()
    console = Console(file=buffer, width=max(width, needed), color_system=None, force_jupyter=False)
    console.print(grid)
    return f"{table.title}\n{buffer.getvalue().rstrip()}"
