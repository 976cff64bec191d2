"""A frame given as a setting, where a file could be named."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr

from backtest.config.fields import FilePath, Section
from backtest.disk import digest

if TYPE_CHECKING:
    import polars as pl


class GivenFrame(Section):
    """Scores that came as a frame. A stored config names the frame, but cannot hold it."""

    frame: str = Field(description="Written by a run: a digest of the frame's content.")
    _cells: Any = PrivateAttr(default=None)

    @classmethod
    def of(cls, cells: "pl.DataFrame") -> Self:
        """Named by its content, whatever the order of its rows and columns."""
        import polars as pl

        plain = cells.select(~(pl.selectors.nested() | pl.selectors.object()))
        text = plain.select(sorted(plain.columns)).cast(pl.String).sort(pl.all())
        given = cls(frame=digest(text.write_csv().encode()))
        given._cells = cells.clone()
        return given

    @property
    def cells(self) -> "pl.DataFrame | None":
        """The frame itself. None in a config that was read from a file."""
        return self._cells


def is_pandas(value: Any) -> bool:
    """Whether a value is of one of pandas' types. pandas is slow to import, so it is not asked."""
    return type(value).__module__.partition(".")[0] == "pandas"


def as_frame(data: Any) -> "pl.DataFrame | None":
    """A polars or pandas frame as a polars one, or None for anything else."""
    import polars as pl

    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if not (is_pandas(data) and hasattr(data, "columns")):
        return None
    # A column of Python objects may mix numbers and text, which Arrow refuses.
    mixed = {
        name: "string"
        for name, kind in data.dtypes.items()
        if kind == "object" or str(kind).startswith("period")
    }
    return pl.from_pandas(
        data.astype(mixed).rename(columns=str), include_index=bool(data.index.name)
    )


def _file_or_frame(value: Any) -> Any:
    if value is None or isinstance(value, str | Path | GivenFrame):
        return value
    if isinstance(value, dict) and list(value) == ["frame"]:
        return GivenFrame(frame=str(value["frame"]))
    cells = as_frame(value)
    if cells is None or not cells.width:
        raise ValueError("give a file's path, or a polars or pandas frame with columns")
    return GivenFrame.of(cells)


FileOrFrame = Annotated[FilePath | GivenFrame | None, BeforeValidator(_file_or_frame)]
