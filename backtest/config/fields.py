"""The kinds of value that config sections are made of."""

import json
import math
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

IN_WORDS = {"None": None, "inf": math.inf, "-inf": -math.inf}  # as parameters are stored
MOST_DOLLARS = 1e13


class Section(BaseModel):
    """A table of settings. It is a value: two with the same settings are equal, and hash alike."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._as_text() == other._as_text()

    def __hash__(self) -> int:
        return hash(self._as_text())

    def _as_text(self) -> str:
        """Compared as text, since `1` is not `1.0` to a model."""
        inner = [value._as_text() for _, value in self if isinstance(value, Section)]
        return json.dumps([self.model_dump(mode="json"), inner], sort_keys=True)


def words_in(sql: str) -> set[str]:
    """Every word or quoted name in some SQL that could be a column's."""
    return {*re.findall(r"\w+", sql), *re.findall(r'"([^"]+)"', sql)}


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


def _parameter(value: Any) -> Any:
    """A model's parameter as plain Python values. TOML has no None, and JSON no infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value  # numpy's numbers and arrays
    if isinstance(value, dict):
        return {key: _parameter(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_parameter, value))
    if isinstance(value, str):
        return IN_WORDS.get(value, value)
    if value is None or (isinstance(value, int | float) and not math.isnan(value)):
        return value
    raise ValueError("give numbers, text, truth values or lists, or pass a whole model object")


def _parameter_as_stored(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _parameter_as_stored(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_parameter_as_stored(each) for each in value]
    return str(value) if value in IN_WORDS.values() else value


Parameter = Annotated[
    Any, AfterValidator(_parameter), PlainSerializer(_parameter_as_stored, when_used="json")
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
