"""A name for a feature function that is the same in every process, and changes as it does."""

from collections.abc import Iterator, Mapping, Set
from datetime import date, timedelta
from decimal import Decimal
from dis import get_instructions
from functools import partial
from inspect import unwrap
from pathlib import PurePath
from re import Pattern
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import polars as pl

from backtest.disk import digest
from backtest.tape.core import Tape

DIGEST_LENGTH = 12
DEEPEST = 12  # levels of values within values
PLAIN = (type(None), int, float, complex, str, bytes, date, timedelta, Decimal, PurePath, Pattern)


def identity(function: Any) -> str:
    """The function's name, and a hash of its code and of the values and functions that it names.

    Comments, line numbers and the file do not count. Nor does what it reads from outside Python.
    """
    name = getattr(function, "__name__", type(function).__name__)
    return f"{name} {digest(_text(function, ()).encode())[:DIGEST_LENGTH]}"


def _text(value: Any, within: tuple[int, ...]) -> str:
    """`within` has the ids of the values that hold this one, so that a cycle ends."""
    if isinstance(value, (*PLAIN, np.generic)):
        return repr(value)
    if id(value) in within or len(within) > DEEPEST:
        return "..."
    parts = [_text(part, (*within, id(value))) for part in _parts(value)]
    if isinstance(value, Set | Mapping):  # whose order may differ between processes
        parts.sort()
    return f"{type(value).__name__}({', '.join(parts)})"


def _parts(value: Any) -> list[Any]:
    """The simpler values that make this one what it is."""
    if isinstance(value, list | tuple | Set):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, FunctionType):
        return _of_function(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, type):
        methods = [each for each in vars(value).values() if isinstance(each, FunctionType)]
        return [value.__qualname__, *methods]
    return _of_data(value)


def _of_data(value: Any) -> list[Any]:
    if isinstance(value, Tape):
        return [value.fingerprint]
    if isinstance(value, pl.Expr):
        return [value.meta.serialize()]
    if isinstance(value, np.ndarray):
        return [value.tolist() if value.dtype == object else digest(value.tobytes())]
    if isinstance(value, pl.Series | pl.DataFrame):
        frame = pl.DataFrame(value)
        words = pl.selectors.categorical().cast(pl.String)
        rows = frame.with_columns(words).hash_rows()
        # A grouped table comes in another order each time it is made.
        return [frame.columns, (rows.sort() if frame.width > 1 else rows).to_numpy()]
    if type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "to_csv"):
        return [digest(value.to_csv().encode())]
    if hasattr(value, "__wrapped__"):
        return [unwrap(value)]
    return [type(value), getattr(value, "__dict__", None)]


def _of_function(function: FunctionType) -> list[Any]:
    code = function.__code__
    if "site-packages" in code.co_filename and not hasattr(function, "__wrapped__"):
        return [function.__module__, function.__qualname__, code]
    named = {
        name: function.__globals__[name] for name in _names(code) if name in function.__globals__
    }
    closed_over = [cell.cell_contents for cell in function.__closure__ or ()]
    return [code, function.__defaults__, function.__kwdefaults__, closed_over, named]


def _names(code: CodeType) -> Iterator[str]:
    """The global names that this code, or code defined within it, looks up."""
    yield from (step.argval for step in get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
