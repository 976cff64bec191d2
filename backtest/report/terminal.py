"""A Page's first screen as plain text."""

import io
import shutil
import textwrap

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from backtest.report.blocks import Page, Table


def as_text(page: Page) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 120)
    parts = [
        f"{page.title}\n{page.subtitle}",
        *(textwrap.fill(answer, width) for answer in page.answers),
    ]
    parts += [_grid(table, width) for table in page.tables]
    parts += [
        "\n".join(
            textwrap.fill(f"Note: {note}", width, subsequent_indent="  ") for note in page.notes
        )
    ]
    # A name from a file or a config must not reach the terminal as a control code.
    return "".join(
        c if c.isprintable() or c == "\n" else " " for c in "\n\n".join(filter(None, parts))
    )


def _grid(table: Table, width: int) -> str:
    grid = Grid(box=box.ASCII2, show_edge=False, pad_edge=False)
    for at, heading in enumerate(table.header):
        grid.add_column(
            Text(heading), justify="right" if at else "left", overflow="fold", no_wrap=bool(at)
        )
    for row in table.cells:
        grid.add_row(*map(Text, row))
    buffer = io.StringIO()
    Console(file=buffer, width=width, color_system=None, force_jupyter=False).print(grid)
    return f"{table.title}\n{buffer.getvalue().rstrip()}"
