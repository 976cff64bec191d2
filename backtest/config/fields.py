"""The kinds of value that config sections are made of."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

NONE = "None"  # TOML has no null, so a parameter's None is written as text
MOST_DOLLARS = 1e13


class Section(BaseModel):
    """A table of settings. It is a value: two with the same settings are equal, and hash alike."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __eq__(self, other: object) -> bool:
        # As text, since the order of a table's keys can matter, and `1` is not `1.0` to a model.
        return isinstance(other, type(self)) and self.model_dump_json() == other.model_dump_json()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


def _period(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d{0,3}(d|w|mo|y)", text):
        raise ValueError("write a period as a number and d, w, mo or y, such as '1d' or '3mo'")
    return text


def _day(value: Any) -> Any:
    if isinstance(value, int | float) or (isinstance(value, str) and value.isdigit()):
        raise ValueError("write a date as 2010-01-01")
    return f"{value}-01" if re.fullmatch(r"\d{4}-\d\d", str(value)) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _absolute(value: Any) -> Any:
    return str(Path(value).expanduser().absolute()) if isinstance(value, str | Path) else value


def _swapped(value: Any, old: str | None, new: str | None) -> Any:
    if isinstance(value, dict):
        return {key: _swapped(each, old, new) for key, each in value.items()}
    if isinstance(value, list):
        return [_swapped(each, old, new) for each in value]
    return new if isinstance(value, str | None) and value == old else value


Parameter = Annotated[
    Any,
    AfterValidator(lambda value: _swapped(value, NONE, None)),
    PlainSerializer(lambda value: _swapped(value, None, NONE), when_used="json"),
]
Period = Annotated[str, AfterValidator(_period)]
Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2200, 1, 1)), BeforeValidator(_day)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Dollars = Annotated[float, Field(ge=0.01, le=MOST_DOLLARS)]
Months = Annotated[int, Field(ge=0, le=600)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Words = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
FilePath = Annotated[str, BeforeValidator(_absolute)]
FilePaths = Annotated[tuple[FilePath, ...], BeforeValidator(_as_list)]
