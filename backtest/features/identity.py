"""A user's Python object as text that is the same in every process, and changes as it does."""

import copyreg
import dis
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import polars as pl

from backtest.disk import digest
from backtest.tape.core import Tape

DIGEST_LENGTH = 12
PICKLE_PROTOCOL = 4
DEEPEST = 60  # levels of values within values


def identity(function: Any) -> str:
    """The function's name, and a hash of its code and of the values and functions that it names.

    Comments, line numbers and the file do not count. Nor does what it reads from outside Python.
    """
    name = getattr(function, "__name__", type(function).__name__)
    return f"{name} {short_digest(text_of(function))}"


def text_of(value: Any) -> str:
    """Any value, with no address in memory and no order that hashing decides."""
    return _Reader().text(value)


def tables_within(value: Any) -> list[Any]:
    """The tapes, and the polars and pandas frames, that a value holds or its code names."""
    reader = _Reader()
    reader.text(value)
    return reader.tables


def short_digest(text: str) -> str:
    """Enough of a hash to tell a few texts apart."""
    return digest(text.encode())[:DIGEST_LENGTH]


class _Reader:
    """One pass through a value and all within it."""

    def __init__(self) -> None:
        self.tables: list[Any] = []
        self._within: list[Any] = []  # the values that are being read, outermost first

    def text(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, int | float | complex | str | bytes):
            return repr(value)
        if len(self._within) > DEEPEST or any(value is outer for outer in self._within):
            return "..."
        self._within.append(value)
        text = self._of_compound(value)
        self._within.pop()
        return text

    def _of_compound(self, value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.text, value))}]"
        if isinstance(value, Set):
            return f"{{{', '.join(sorted(map(self.text, value)))}}}"
        if isinstance(value, Mapping):
            pairs = (f"{self.text(key)}: {self.text(each)}" for key, each in value.items())
            return f"{{{', '.join(sorted(pairs))}}}"
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            return self.text([value.co_code, value.co_names, value.co_consts])
        if isinstance(value, type | FunctionType):
            return self._of_definition(value)
        if isinstance(value, Tape | pl.DataFrame | pl.LazyFrame) or _is_pandas_frame(value):
            self.tables.append(value)
        return self.text(_content(value))

    def _of_definition(self, value: type | FunctionType) -> str:
        """A library's class or function by name. The user's own can be edited, so by its code."""
        if _is_installed(value.__module__) and not getattr(value, "__closure__", None):
            public = [part for part in value.__module__.split(".") if not part.startswith("_")]
            return ".".join([*public, value.__qualname__])
        if isinstance(value, FunctionType):
            own = [value.__code__, value.__defaults__, value.__kwdefaults__]
            named = _read_by(value)
        else:
            own = [value.__bases__]
            named = _members(value)
        if any(isinstance(outer, type) and hasattr(outer, "fit") for outer in self._within):
            named = {name: each for name, each in named.items() if _is_code_or_constant(each)}
        return f"{value.__name__} #{short_digest(self.text([*own, named]))}"


def _is_code_or_constant(value: Any) -> bool:
    """An estimator's counters, flags and logs change as it runs, so they do not identify it."""
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, str) for each in value)
    return callable(value) or isinstance(value, str | float)


def _is_pandas_frame(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "to_csv")


def _content(value: Any) -> Any:
    """Simpler values that stand for some data, or else what a copy would be made from."""
    if isinstance(value, Tape):
        return value.fingerprint
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == object else [value.shape, digest(value.tobytes())]
    if isinstance(value, pl.Series | pl.DataFrame | pl.LazyFrame):
        frame = pl.DataFrame(value) if isinstance(value, pl.Series) else value.lazy().collect()
        rows = frame.with_columns(pl.selectors.categorical().cast(pl.String)).hash_rows()
        # A grouped table comes in another order each time it is made.
        return [frame.columns, (rows.sort() if frame.width > 1 else rows).to_numpy()]
    if _is_pandas_frame(value):
        return digest(value.to_csv().encode())
    reduce = copyreg.dispatch_table.get(type(value))
    try:
        parts = reduce(value) if reduce else value.__reduce_ex__(PICKLE_PROTOCOL)
    except (TypeError, ValueError, RuntimeError, PicklingError):  # a lock or an open file, say
        return type(value)
    if isinstance(parts, str):  # a compiled function's name, behind which may be the user's own
        return [parts, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


def _members(kind: type) -> dict[str, Any]:
    """A class's own methods, and the attributes that its author gave it."""
    members = {}
    for name, member in vars(kind).items():
        member = inspect.unwrap(member.fget if isinstance(member, property) else member)  # type: ignore[arg-type]
        if isinstance(member, FunctionType):
            if not _is_installed(member.__module__):
                members[name] = member
        elif not (name.startswith(("__", "_abc_", "_sklearn_")) or hasattr(member, "__get__")):
            members[name] = member
    return members


def _read_by(function: FunctionType) -> dict[str, Any]:
    """The values that a function takes from around it, and from the user's own modules."""
    code = function.__code__
    values = {}
    if not _is_installed(function.__module__):
        around = function.__globals__
        values = {name: around[name] for name in _names(code, "LOAD_GLOBAL") if name in around}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    modules = [each for each in values.values() if isinstance(each, ModuleType)]
    for module in modules:
        if not _is_installed(module.__name__):
            for name in vars(module).keys() & set(_names(code, "LOAD_ATTR", "LOAD_METHOD")):
                values[f"{module.__name__}.{name}"] = vars(module)[name]
    return values


def _names(code: CodeType, *operations: str) -> Iterator[str]:
    """The names that this code, or code defined within it, looks up in these ways."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner, *operations)


@cache
def _is_installed(module: str | None) -> bool:
    package = str(module).partition(".")[0]
    if package == "__main__":
        return False
    if package in sys.stdlib_module_names or package == "backtest":
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("platlib")]
    return file is not None and any(Path(file).is_relative_to(folder) for folder in folders)
