"""A Page's first screen as plain text."""

import io
import shutil
import textwrap

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from backtest.report.blocks import Page, PageTable

SIZE_WITHOUT_A_TERMINAL = (100, 24)
MOST_COLUMNS = 120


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
    grid = Grid(box=box.ASCII2, show_edge=False, pad_edge=False)
    for at, with_unit in enumerate(table.headings):
        heading = with_unit.replace(" (", "\n(")  # a unit goes below, to keep the column narrow
        if at == 0:
            grid.add_column(Text(heading), justify="left", overflow="fold")
        else:
            grid.add_column(Text(heading), justify="right", overflow="fold", no_wrap=True)
    for row in table.cells:
        grid.add_row(*map(Text, row))
    buffer = io.StringIO()
    Console(file=buffer, width=width, color_system=None, force_jupyter=False).print(grid)
    return f"{table.title}\n{buffer.getvalue().rstrip()}"
