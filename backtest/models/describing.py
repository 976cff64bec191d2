"""A model object in words that are the same in every process: its class and its parameters."""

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

from backtest.disk import digest
from backtest.errors import ConfigError
from backtest.models.libraries import copy_of

LONGEST_TEXT = 80  # a longer value is cut short, and ends in its digest
DIGEST_LENGTH = 12
PICKLE_PROTOCOL = 4

Within = tuple[Any, ...]  # the values that are being described, outermost first


def described(estimator: Any) -> dict[str, str]:
    """Its class, and each parameter that is not at its default, under scikit-learn's names.

    >>> described(make_pipeline(StandardScaler(), Ridge(alpha=3)))["ridge__alpha"]
    '3'
    """
    try:
        unfitted = copy_of(estimator)
        return {key or "class": _short(text) for key, text in _entries("", unfitted)}
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise ConfigError(f"The model object cannot be copied and identified: {error}") from error


def _entries(key: str, value: Any) -> Iterator[tuple[str, str]]:
    prefix = f"{key}__" if key else ""
    if not _is_estimator(value):
        yield key, _text(value)
        return
    yield key, _text(type(value))
    for name, setting in _chosen(value).items():
        if not _is_steps(setting):
            yield from _entries(f"{prefix}{name}", setting)
            continue
        yield f"{prefix}{name}", _text([(step, *columns) for step, _, *columns in setting])
        for step, inner, *_ in setting:
            yield from _entries(f"{prefix}{step}", inner)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _is_steps(value: Any) -> bool:
    """Whether it lists the named parts of a pipeline, a column transformer or an ensemble."""
    if not isinstance(value, list | tuple):
        return False
    named = all(isinstance(step, tuple) and len(step) > 1 for step in value)
    return named and any(_is_estimator(step[1]) for step in value)


def _chosen(estimator: Any) -> dict[str, Any]:
    """Its parameters less the defaults, and what it has learned, if cloning keeps that."""
    defaults: dict[str, Any] = {}
    for kind in type(estimator).__mro__[::-1]:
        parameters = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
        defaults |= {name: each.default for name, each in parameters.items()}
    chosen = {
        name: value
        for name, value in sorted(estimator.get_params(deep=False).items())
        if name not in defaults or _text(value) != _text(defaults[name])
    }
    learned = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
    return chosen | dict(sorted(learned.items()))


def _text(value: Any, within: Within = ()) -> str:
    """Any value in full, with no address in memory and no order that hashing decides."""
    if any(value is outer for outer in within):
        return "..."
    within = (*within, value)
    if isinstance(value, np.ndarray | np.generic):
        return _text(value.tolist(), within)
    if value is None or isinstance(value, int | float | complex | str | bytes):
        return repr(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(_text(each, within) for each in value)}]"
    if isinstance(value, Set):
        return f"{{{', '.join(sorted(_text(each, within) for each in value))}}}"
    if isinstance(value, Mapping):
        pairs = (f"{_text(key, within)}: {_text(each, within)}" for key, each in value.items())
        return f"{{{', '.join(sorted(pairs))}}}"
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, CodeType):
        return _text([value.co_code, value.co_names, value.co_consts], within)
    if isinstance(value, type | FunctionType):
        return _definition(value, within)
    if _is_estimator(value):
        return _text([type(value), _chosen(value)], within)
    return _text(_state(value), within)


def _state(value: Any) -> Any:
    """What a copy of any other object would be made from."""
    reduce = copyreg.dispatch_table.get(type(value))
    try:
        parts = reduce(value) if reduce else value.__reduce_ex__(PICKLE_PROTOCOL)
    except (TypeError, ValueError, RuntimeError, PicklingError):  # a lock or an open file, say
        return type(value)
    if isinstance(parts, str):  # a compiled function's name, behind which may be the user's own
        return [parts, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


def _definition(value: type | FunctionType, within: Within) -> str:
    """A library's class or function by its name. The user's own can be edited, so by its code."""
    if isinstance(value, FunctionType):
        if _is_installed(value.__module__) and not value.__closure__:
            return _public_name(value)
        content = [value.__code__, value.__defaults__, value.__kwdefaults__, _read_by(value)]
    elif _is_installed(value.__module__):
        return _public_name(value)
    else:
        content = [value.__bases__, _methods(value)]
    return f"{value.__name__} #{_digest(_text(content, within))}"


def _public_name(value: type | FunctionType) -> str:
    public = [part for part in value.__module__.split(".") if not part.startswith("_")]
    return ".".join([*public, value.__qualname__])


def _methods(kind: type) -> dict[str, Any]:
    """The code and the default arguments of a class's own methods."""
    methods = {}
    for name, member in vars(kind).items():
        function = member.fget if isinstance(member, property) else member
        function = inspect.unwrap(function)  # type: ignore[arg-type]
        if isinstance(function, FunctionType) and not _is_installed(function.__module__):
            methods[name] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    return methods


def _read_by(function: FunctionType) -> dict[str, Any]:
    """The values that a function takes from around it."""
    code = function.__code__
    values = {}
    if not _is_installed(function.__module__):
        around = function.__globals__
        values = {name: around[name] for name in _globals_of(code) if name in around}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    return values


def _globals_of(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_of(inner)


@cache
def _is_installed(module: str | None) -> bool:
    package = str(module).partition(".")[0]
    if package == "__main__":
        return False
    if package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("platlib")]
    return file is not None and any(Path(file).is_relative_to(folder) for folder in folders)


def _digest(text: str) -> str:
    return digest(text.encode())[:DIGEST_LENGTH]


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}... #{_digest(text)}"
