"""What a page is made of. The terminal, the notebook and the HTML file all show the same Page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from backtest.report.formats import Format, Quantity, text

Row = TypeVar("Row")
Row_contra = TypeVar("Row_contra", contravariant=True)


@dataclass(frozen=True)
class TableColumn(Generic[Row_contra]):
    """A heading, how to read its value from a row, and how to show that value."""

    heading: str
    read: Callable[[Row_contra], object]
    show: Format


@dataclass(frozen=True)
class PageTable:
    """Rows of values, with a format for each column. A folded table starts closed."""

    title: str
    header: list[str]
    rows: list[list[Any]]  # as stored
    formats: list[Format]
    folded: bool = False

    @classmethod
    def of(
        cls,
        title: str,
        label_heading: str,
        rows: Iterable[tuple[str, Row]],
        columns: Sequence[TableColumn[Row]],
        folded: bool = False,
    ) -> "PageTable":
        """A table of labelled rows: the labels come first, and then the columns."""
        header = [label_heading, *(column.heading for column in columns)]
        values = [[label, *(column.read(row) for column in columns)] for label, row in rows]
        formats = [text, *(column.show for column in columns)]
        return cls(title, header, values, formats, folded)

    @classmethod
    def pairs(
        cls, title: str, header: tuple[str, str], values: Mapping[str, Any], folded: bool = False
    ) -> "PageTable":
        """A table of names and their values, both shown as text."""
        rows = [[name, value] for name, value in values.items()]
        return cls(title, list(header), rows, [text, text], folded)

    @property
    def cells(self) -> list[list[str]]:
        """The rows as they are shown."""
        return [
            [show(value) for show, value in zip(self.formats, row, strict=True)]
            for row in self.rows
        ]

    @property
    def numeric(self) -> list[bool]:
        """Whether each column is of numbers."""
        return [isinstance(show, Quantity) for show in self.formats]

    @property
    def headings(self) -> list[str]:
        """The header as a page shows it: with the units that the cells do not show."""
        return [
            _with_unit(heading, show.unit)
            if isinstance(show, Quantity) and not show.shows_unit
            else heading
            for heading, show in zip(self.header, self.formats, strict=True)
        ]

    @property
    def csv_header(self) -> list[str]:
        """The header with every unit. A heading that would be repeated is numbered."""
        by_folded: dict[str, str] = {}
        for heading, show in zip(self.header, self.formats, strict=True):
            unit = show.unit if isinstance(show, Quantity) else ""
            name = _with_unit(heading, unit)
            number = 1
            while name.casefold() in by_folded:
                number += 1
                name = _with_unit(f"{heading} {number}", unit)
            by_folded[name.casefold()] = name
        return list(by_folded.values())

    @property
    def csv_rows(self) -> list[list[Any]]:
        """The rows with bare, unrounded numbers, in the units that the page shows."""
        return [
            [
                show.in_unit(value) if isinstance(show, Quantity) else value
                for show, value in zip(self.formats, row, strict=True)
            ]
            for row in self.rows
        ]


def _with_unit(heading: str, unit: str) -> str:
    if not unit or heading.endswith((f" {unit}", f"({unit})")):
        return heading
    return f"{heading} ({unit})"


@dataclass(frozen=True)
class Chart:
    """A figure from `plots`, under a title."""

    title: str
    figure: dict[str, Any]  # plotly's `data` and `layout`
    caption: str = ""


@dataclass(frozen=True)
class ChartChoice:
    """Several figures in the place of one, with a select box that shows the first to begin with.

    The box follows the title, so `ChartChoice("Returns by", {"grade": ..., "term": ...})` reads
    "Returns by [grade]". Off the page it is a chart for each option: "Returns by grade" and so on.
    """

    title: str
    options: Mapping[str, dict[str, Any]]  # figures from `plots`, by name: at least one
    caption: str = ""

    @property
    def charts(self) -> list[Chart]:
        """Each option as a chart of its own."""
        return [
            Chart(f"{self.title} {name}", figure, self.caption)
            for name, figure in self.options.items()
        ]


Block = PageTable | Chart | ChartChoice


@dataclass(frozen=True)
class PageSection:
    """A heading, some sentences, and then tables and charts."""

    title: str
    blocks: Sequence[Block]
    words: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    """A first screen, which is all that a terminal or a notebook shows, and then sections."""

    title: str
    subtitle: str
    answers: list[str]  # in plain words
    figures: list[tuple[str, str]]  # a few large numbers and what they are
    tables: list[PageTable]  # shown with the answers
    notes: list[str]
    sections: list[PageSection] = field(default_factory=list)

    @property
    def charts(self) -> list[Chart]:
        """Every section's charts, in order, with each option of a choice among them."""
        charts = []
        for section in self.sections:
            for block in section.blocks:
                if isinstance(block, Chart):
                    charts.append(block)
                elif isinstance(block, ChartChoice):
                    charts += block.charts
        return charts
