"""What a page is made of. The terminal, the notebook and the HTML file all show the same Page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

NOT_KNOWN = "n/a"
CURRENCY_NAMES = {"$": "Dollars", "€": "Euros", "£": "Pounds"}
Format = Callable[[Any], str]


def _or_not_known(format_value: Format) -> Format:
    return lambda value: NOT_KNOWN if value is None else format_value(value)


text = _or_not_known(str)
count = _or_not_known(lambda value: f"{value:,}")
percent = _or_not_known(lambda value: f"{value:z.2%}")
share = _or_not_known(lambda value: f"{value:z.1%}")
points = _or_not_known(lambda value: f"{100 * value:+z.2f}")
decimal = _or_not_known(lambda value: f"{value:z.3f}")
years = _or_not_known(lambda value: f"{value:.1f}")


@dataclass(frozen=True)
class Currency:
    """How amounts are shown: with the sign that the loan files carried."""

    sign: str

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> "Currency":
        """From a summary's facts about its tape. Those of 0.1.0 name no currency."""
        return cls(data.get("currency", "$"))

    @property
    def name(self) -> str:
        """For an axis title."""
        return CURRENCY_NAMES.get(self.sign, f"Amount in {self.sign}")

    @property
    def prefix(self) -> str:
        """What stands before the digits."""
        return f"{self.sign} " if self.sign[-1:].isalpha() else self.sign

    def whole(self, amount: float | None) -> str:
        """An amount to the nearest unit."""
        if amount is None:
            return NOT_KNOWN
        minus = "-" if amount <= -0.5 else ""
        return f"{minus}{self.prefix}{abs(amount):,.0f}"

    def exact(self, amount: float) -> str:
        """A balance to the cent."""
        return f"{self.prefix}{amount:,.2f}"


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Any]]  # as stored, for the CSV
    formats: list[Format]
    folded: bool = False

    @classmethod
    def of(
        cls,
        title: str,
        records: Iterable[Mapping[str, Any]],
        columns: Sequence[tuple[str, str, Format]],
        folded: bool = False,
    ) -> "Table":
        """`columns` gives each one's heading, its key in the records, and its format."""
        rows = [[record.get(key) for _, key, _ in columns] for record in records]
        return cls(
            title,
            [column[0] for column in columns],
            rows,
            [column[2] for column in columns],
            folded,
        )

    @classmethod
    def pairs(
        cls, title: str, header: tuple[str, str], values: Mapping[str, Any], folded: bool = False
    ) -> "Table":
        return cls(
            title, list(header), [list(pair) for pair in values.items()], [text, text], folded
        )

    @property
    def cells(self) -> list[list[str]]:
        return [
            [show(value) for show, value in zip(self.formats, row, strict=True)]
            for row in self.rows
        ]


@dataclass(frozen=True)
class Chart:
    title: str
    figure: dict[str, Any]  # plotly's `data` and `layout`
    caption: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Table | Chart]
    words: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    answers: list[str]  # the first screen, in plain words
    figures: list[tuple[str, str]]  # a few large numbers and what they are
    tables: list[Table]  # shown with the answers
    notes: list[str]
    sections: list[Section] = field(default_factory=list)

    @property
    def charts(self) -> list[Chart]:
        return [
            block
            for section in self.sections
            for block in section.blocks
            if isinstance(block, Chart)
        ]
