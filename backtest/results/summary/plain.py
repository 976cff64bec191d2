"""A typed summary as the plain data of its JSON, and back."""

from enum import Enum
from functools import cache
from typing import Any, Final, TypeVar, cast

from pydantic import TypeAdapter

Value = TypeVar("Value")


class Absent(Enum):
    """The default of a key that may be left out, where null has a meaning of its own."""

    ABSENT = "absent"


ABSENT: Final = Absent.ABSENT


def or_none(value: Value | Absent) -> Value | None:
    """The value of such a key, for a reader to whom left out and null are the same."""
    return None if isinstance(value, Absent) else value


def as_plain(summary: object) -> dict[str, Any]:
    """Dictionaries, lists, text and numbers, without the keys that do not apply."""
    kind: type = type(summary)
    return _adapter(kind).dump_python(summary, mode="json", exclude_defaults=True, fallback=str)


def from_plain(kind: type[Value], plain: dict[str, Any]) -> Value:
    """The typed summary that was stored as this plain data."""
    adapter = _adapter(cast(type, kind))
    return adapter.validate_python(plain)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    """Built on first use, so that a command pays only for the summary that it makes."""
    return TypeAdapter(kind)
